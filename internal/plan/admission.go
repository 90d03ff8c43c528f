package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// freshFor is how long a verdict vouches for a new taint, an admission or a reboot. Then the probe is asked first.
const freshFor = 15 * time.Second

// fresh reports whether a rule's verdict is, or else since when it is not.
func (p *pass) fresh(r *ruleView) (is bool, stale time.Time) {
	if stale = r.life.To.Add(freshFor); p.Now.Before(stale) {
		return true, time.Time{}
	}
	return false, stale
}

// admission is what a rule has been allowed to do in its present outage.
type admission struct {
	state.Admission
	// missing are the acts that the rule is configured to do, and has yet to be admitted to.
	missing []state.Act
}

// allows reports whether a rule needs no further admission for an act.
func (a admission) allows(act state.Act) bool { return !slices.Contains(a.missing, act) }

func (a admission) incomplete() bool { return len(a.missing) > 0 }

// configuredActs are all that a rule with a taint may do to the node, the mildest first.
func (r *ruleView) configuredActs() (acts []state.Act) {
	for _, act := range state.Acts {
		does := act == state.Act(r.Taint.Effect)
		switch act {
		case state.ActDrain:
			does = r.Drain && !r.clearance.afterTaint
		case state.ActReboot:
			does = r.reboots && !r.clearance.afterTaint
		case state.ActNoExecute:
			does = does || r.EvictAfter != nil
		}
		if does {
			acts = append(acts, act)
		}
	}
	return acts
}

// admissionOf is as much of the stored admission as holds under the present configuration.
func (p *pass) admissionOf(r *ruleView) admission {
	a := p.State.AdmissionOf(r.Name)
	a.At = p.notAfterNow(a.At)
	if r.Budget == nil {
		a = a.Without(state.ActBudget)
	}
	// Pods may tolerate one key, and not another.
	if slices.ContainsFunc(r.stored.Granted(), func(t corev1.Taint) bool { return t.Key != r.Taint.Key }) {
		a = a.Without(state.ActNoExecute)
	}
	return admission{a, p.missingActs(r, a)}
}

func (p *pass) missingActs(r *ruleView, a state.Admission) []state.Act {
	// An admission from before the rule had a budget has passed none.
	valid := r.Budget == nil || a.Has(state.ActBudget)
	return slices.DeleteFunc(r.configuredActs(), func(act state.Act) bool { return valid && a.Has(act) || p.isDone(r, act) })
}

// isDone reports whether the Node shows an act already, which then needs no leave.
func (p *pass) isDone(r *ruleView, act state.Act) bool {
	if p.awaitsItsTurn(r) {
		return false
	}
	switch act {
	case state.ActNoSchedule:
		return p.stands(*r.Taint) || r.Budget != nil && r.Budget.KeepsPodsOff(p.account)
	case state.ActNoExecute:
		evicting := corev1.Taint{Key: r.Taint.Key, Effect: corev1.TaintEffectNoExecute}
		_, escalated := p.ownedOnNode(evicting)
		return escalated || taint.Occupied([]corev1.Taint{*r.Taint}, evicting) && p.stands(evicting)
	default:
		return false
	}
}

// entry is a rule's way to its admission.
type entry struct {
	// granted is true in the plan that stores the admission.
	granted bool
	// stale is when the verdict grew too old, if nothing else is in the way.
	stale time.Time
	// permit is the answer for the admission. It may be stricter than the rule's, which is for what has been admitted.
	permit permit
	// queue is where the rule asks if its node has a slot already, or if it has no budget and needs a clearance. Otherwise it is nil.
	queue *config.Budget
	place slotQueue
}

// askForAdmission is for an active rule that has a taint. An ordinary start is an admission too.
func (p *pass) askForAdmission(r *ruleView) entry {
	if !r.admission.incomplete() {
		return entry{permit: r.permit}
	}
	ask := p.askWithTheStart
	if p.needsAdmissionQueue(r) {
		ask = p.askInTheQueue
	}
	e, ready := ask(r)
	if !ready {
		return e
	}
	if e.granted, e.stale = p.fresh(r); e.granted {
		return entry{granted: true, permit: r.permit}
	}
	return e
}

// needsAdmissionQueue is true if the rule's own claim and census would not decide: the node has its slot already, or the rule has no budget.
func (p *pass) needsAdmissionQueue(r *ruleView) bool {
	if r.Budget == nil {
		return p.checksFor(r, r.admission, false).Any()
	}
	return r.Budget.Stands(p.account)
}

func (p *pass) askWithTheStart(r *ruleView) (e entry, ready bool) {
	if e.permit = r.permit; r.started && r.permit.allows(mayStart) {
		e.permit = p.permitStart(r, r.Budget)
	}
	if !e.permit.allows(mayStart) || r.Budget == nil {
		return e, e.permit.allows(mayStart)
	}
	return e, p.mayStart(r.Budget, p.checksFor(r, r.admission, r.Budget.Gated()))
}

func (p *pass) askInTheQueue(r *ruleView) (e entry, ready bool) {
	queue := *cmp.Or(r.Budget, &p.Config.ControlPlane.Queue)
	queue.Budget = queue.AdmissionQueue(p.account, r.admission.missing)
	if e.queue, e.permit = &queue, r.permit; r.permit.allows(mayStart) {
		e.permit = p.permitStart(r, e.queue)
	}
	// A person who asks more of a node that is admitted needs room, and no gate again, since a drain raises alerts of its own.
	pastTheGates := r.request != nil && r.admission.Has(state.ActBudget)
	e.place = p.askForSlot(r, r.admission, e.queue, e.permit, ownTaint{}, pastTheGates)
	if !e.permit.allows(mayStart) || !p.mayStart(e.queue, e.place.checks) {
		return e, false
	}
	return e, r.Budget == nil || p.stands(*r.Taint) || p.mayTaint(r.Budget)
}

// grant returns the rule's admission once it has been given all its acts.
func (p *pass) grant(r *ruleView) admission {
	acts, before := r.configuredActs(), r.admission
	if r.Budget != nil {
		acts = append(acts, state.ActBudget)
	}
	if r.Budget == nil || before.Has(state.ActBudget) {
		acts = append(acts, before.Acts...)
	}
	// The drain's clocks count from the admission to the drain.
	at := before.At
	if at.IsZero() || !before.allows(state.ActDrain) {
		at = p.stamp()
	}
	acts = slices.DeleteFunc(slices.Clone(state.Acts), func(act state.Act) bool { return !slices.Contains(acts, act) })
	return admission{Admission: state.Admission{At: at, Acts: acts}}
}
