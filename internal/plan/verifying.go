package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// verifying is for a rule that would give the node back, once a pod has proved it. It keeps what it has, and puts back what somebody takes away.
func (p *pass) verifying(d decision) decision {
	d.permit = p.restraint(d.ruleView)
	// The NoExecute of evictAfter has done its work, and would only evict that pod. So it counts as a former taint, and goes.
	own, step := p.placeTaint(&d, withoutEscalation(d.Rule)), p.verify(d.ruleView, d.permit)
	if step.passed || !own.hasNode {
		d.permit, d.verify.passed = d.ruleView.permit, step.passed
		return d
	}
	d.ownTaint, d.taints, d.verify, d.wait, d.phase = own, own.wishes, step, step.wait, rule.Recovering
	d.round = step.round
	d.slot = p.askForSlot(d.ruleView, d.admission, d.Budget, d.permit, own, d.started)
	d = p.withMarks(d)
	d.undecided = step.undecided || d.slot.answer == awaited
	d.record = withMarksOf(&d.wants, p.keptRecord(&d))
	d.record.Taint, d.record.Starting, d.record.Verify, d.record.Paused = own.grant, d.slot.announces, step.record, false
	d.record.Cleared = false
	if why := step.record.Failed; why != "" {
		d.failure = &Failure{outage.VerifyFailed, why}
		d.record.Admission = p.State.AdmissionOf(d.Name).Lapse() // a fault that comes later passes the gates again
	}
	return d
}

func withoutEscalation(r *config.Rule) []corev1.Taint {
	return slices.DeleteFunc(r.Taints(), func(t corev1.Taint) bool { return r.Escalation() != nil && t == *r.Escalation() })
}

// owesVerify reports whether a rule would give the node back now, but for its verify.
func (p *pass) owesVerify(r *ruleView) bool {
	if r.Verify == nil || !r.applies() || !r.granted() {
		return false
	}
	// A taint that never landed has taken no node out.
	return r.stored.Verify.Owed() || r.stored.Verify.Failed != "" || slices.ContainsFunc(r.stored.Granted(), p.stands)
}

// storedVerification is the record's, with no failure once a reset has been acted on.
func (p *pass) storedVerification(r *ruleView) state.Verification {
	v := p.rounds(r.Name).Verify
	if r.Verify == nil {
		return state.Verification{Failed: v.Failed}
	}
	if v.Round.Label != r.Verify.Label.String() || v.Round.Match != r.Verify.Pods {
		v.Round = state.Round{}
	}
	v.Round.Came = p.notAfterNow(v.Round.Came)
	return v
}

// verifyStep is where a rule is with the pod that is to prove its node.
type verifyStep struct {
	record state.Verification
	wait   outage.Wait
	// undecided is true while the wait's words depend on an answer that is due in a moment.
	undecided bool
	passed    bool
	round     roundStep
	// recheck is when the rule wants a verdict, or zero.
	recheck time.Time
}

func (v verifyStep) waits(words string) verifyStep {
	v.wait = outage.Verifying.Because(words)
	return v
}

func (v verifyStep) waitsAMoment(words string) verifyStep {
	v.undecided = true
	return v.waits(words)
}

func (v verifyStep) failed(why string) verifyStep {
	return verifyStep{record: state.Verification{Since: v.record.Since, Failed: why}, wait: outage.VerifyFailed.Because(why)}
}

func (p *pass) verify(r *ruleView, permit permit) verifyStep {
	v := verifyStep{record: p.storedVerification(r)}
	v.record.Since = cmp.Or(v.record.Since, p.stamp())
	if v.record.Failed != "" {
		return v.failed(v.record.Failed)
	}
	if other := p.disturbance(r); other != "" {
		v.record.Round = state.Round{}
		return v.waits("it begins once " + other + " has ended")
	}
	if !v.record.Round.Begun() && !permit.allows(mayRepair) {
		return v.waits("it has not begun: " + permit.wait.Message)
	}
	if p.ReadOnly {
		return v.waits("it has not begun")
	}
	switch v.round = p.followRound(r.Verify, v.record.Round); {
	case v.round.failure != "":
		return v.failed(v.round.failure)
	case v.round.passedAt.IsZero():
		v.record.Round, v.undecided = v.round.Round, v.round.undecided
		return v.waits(v.round.words)
	default:
		v.record.Round = v.round.Round
		return judgeProbe(r, v, v.round.passedAt)
	}
}

// judgeProbe asks the rule's probe once more, since the pod may have brought the fault back.
// After a request, a probe that cannot tell will do.
func judgeProbe(r *ruleView, v verifyStep, passedAt time.Time) verifyStep {
	v.recheck = passedAt
	switch sound := isWell(r.life) || r.stored.Requested && r.life.Verdict == health.Unknown; {
	case r.life.Verdict == "" || r.life.To.Before(passedAt):
		return v.waitsAMoment("the pod has passed")
	case !sound:
		return v.waits("the pod has passed, and the probe has not: " + r.life.Last.Message)
	default:
		v.passed = true
		return v
	}
}

// disturbance is what would spoil a round, or leave the node untested after it, or "".
func (p *pass) disturbance(r *ruleView) string {
	for i := range p.Config.Rules {
		other := &p.Config.Rules[i]
		if p.Lives[other.Name].Active() && !p.ignored(other.Name) && p.disturbs(other, r.Rule) {
			return "rule " + other.Name
		}
	}
	if p.reboot.host != outage.Up {
		return "the reboot"
	}
	return ""
}

// disturbs reports whether a rule that fires keeps another from verifying the node.
func (p *pass) disturbs(firing, verifying *config.Rule) bool {
	if retire := verifying.Probe.Retire; retire != nil && slices.Contains(retire.Rules, firing.Name) {
		return true
	}
	if p.State.Rules[firing.Name].Taint == "" {
		return false
	}
	sharesTaint := firing.Taint != nil && firing.Taint.MatchTaint(verifying.Taint)
	sharesPod := firing.Verify != nil && firing.Verify.Label == verifying.Verify.Label
	return firing.Drain || sharesTaint || sharesPod
}
