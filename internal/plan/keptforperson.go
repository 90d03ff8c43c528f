package plan

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// A node waits for a person if it is requested, has failed its verify, or is retired. No edit of the rules gives such a node back.

// keptForPerson is for such a node, under a rule that can no longer do what it did. It is
// also for a rule that can, and has yet to fire for the request: after a deselection, its probe starts afresh.
func (p *pass) keptForPerson(d decision) decision {
	d = p.keep(d)
	d.permit, d.wait = d.ruleView.permit, p.keptWait()
	if d.record.RuleChanged = d.change; d.change != "" {
		d.permit = d.ruleChanged()
		d.wait = cmp.Or(d.wait, d.permit.wait)
	}
	return d
}

// waitsForPerson reports whether the node does so under the rule with this name, which need not be configured.
func (p *pass) waitsForPerson(name string) bool {
	record := p.State.Rules[name]
	if record.Taint == "" || p.ignored(name) {
		return false
	}
	if _, requested := p.requests[name]; requested || p.requestsErr != nil && record.Requested {
		return true
	}
	return p.staysRetired(name) || p.rounds(name).Unfinished() != ""
}

// needsKeeping reports whether the node waits for a person, and the rule's ordinary stages would not keep it.
func (p *pass) needsKeeping(r *ruleView) bool {
	switch {
	case !r.forPerson:
		return false
	case r.change != "":
		return true
	default:
		// A failed verify has a stage of its own.
		return !r.life.Active() && p.storedVerification(r).Failed == ""
	}
}

// changeOf is what keeps a configured rule from serving the person who waits for it, or "".
func (p *pass) changeOf(r *ruleView) state.RuleChange {
	request, requested := p.openRequests[r.Name]
	switch unfinished := p.rounds(r.Name).Unfinished(); {
	case !r.forPerson && (!requested || r.ignored):
		return ""
	case !r.selected:
		return state.Deselected
	case r.DryRun != nil:
		return state.InDryRun
	case r.Taint == nil || r.weakens():
		return state.LostTaint
	case r.forPerson && unfinished != "" && !r.HasPod(unfinished):
		return state.RuleChange(unfinished)
	case r.forPerson && p.staysRetired(r.Name) && !r.retires():
		return state.LostRetirement
	case requested && r.life.Own != health.Firing:
		return r.lostTerms(request)
	default:
		return ""
	}
}

// weakens reports whether the rule's taint has become a mere preference, since it took the node.
func (r *ruleView) weakens() bool {
	granted := r.stored.Granted()
	return len(granted) > 0 && granted[0].Effect != r.Taint.Effect && r.Taint.Effect == corev1.TaintEffectPreferNoSchedule
}

// lostTerms is for a rule that fires only for a request.
func (r *ruleView) lostTerms(request state.Request) state.RuleChange {
	switch {
	case request.Budgeted && r.Budget == nil:
		return state.LostBudget
	case request.Drains && !r.Drain:
		return state.LostDrain
	default:
		return ""
	}
}

// retires reports whether the rule's own probe has retired the node. That probe has no other fact.
func (r *ruleView) retires() bool { return r.Probe.Retire != nil && len(r.life.Facts.Stored) > 0 }

// staysRetired reports whether the state has the node retired by this rule, and no reset ends that now.
func (p *pass) staysRetired(name string) bool {
	return p.State.Rules[name].Retired && !p.wasReset(name)
}

func (r *ruleView) ruleChanged() permit {
	return deny(mayKeep, changedWait(r.change, r.stored.NeedsReset())).because(ruleChanged)
}

func changedWait(change state.RuleChange, needsReset bool) outage.Wait {
	if needsReset {
		return outage.RuleChanged.Because(change.String() + ", and the node still waits for its repair; restore the rule, or run taintd reset")
	}
	return outage.RuleChanged.Because(change.String() + " since the request, which so causes nothing new; restore the rule, or run taintd maintenance start again or stop")
}
