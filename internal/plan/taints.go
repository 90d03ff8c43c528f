package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// wish is for a taint. Unless add is true, the taint is only kept while it is there.
type wish struct {
	taint corev1.Taint
	add   bool
}

func keeping(taints []corev1.Taint) (wishes []wish) {
	for _, t := range taints {
		wishes = append(wishes, wish{taint: t})
	}
	return wishes
}

// ownTaint is where a rule stands with the taint that it names.
type ownTaint struct {
	// wishes also have its former taints and its escalation.
	wishes []wish
	// standing is true if the taint is on the Node, placed if it stands or is set by this plan, and refused while admission keeps it off.
	standing, placed, refused bool
	// hasNode is true if the rule has the node out of service.
	hasNode bool
	// grant is the taint that the rule's record is to say was allowed, or "".
	grant string
	// escalates is when a verdict would add NoExecute, or zero.
	escalates time.Time
	// stale is when the verdict grew too old, if nothing else keeps the taint away.
	stale time.Time
}

// placeTaint is for a rule that wants its taint. configured are all the taints that it may have now, so that any other is a former one.
func (p *pass) placeTaint(d *decision, configured []corev1.Taint) ownTaint {
	former := p.formerTaints(d.ruleView, configured)
	t := ownTaint{standing: p.isOnNode(d.ruleView), placed: p.stands(*d.Taint)}
	if p.awaitsItsTurn(d.ruleView) && d.admission.incomplete() {
		t.standing, t.placed = false, false
	}
	t.refused = !t.standing && p.refuses(taintPart(*d.Taint))
	if !t.placed && p.mayPlace(d, len(former) > 0) {
		t.placed, t.stale = p.fresh(d.ruleView)
	}
	if t.placed {
		t.wishes = []wish{{*d.Taint, d.permit.allows(mayRepair)}}
	}
	// Former taints leave no gap until the present one can follow them.
	if !t.placed || t.refused {
		t.wishes = append(t.wishes, keeping(former)...)
	}
	t.hasNode = len(t.wishes) > 0 || p.keepsGrant(d)
	if t.placed {
		t.grant = d.TaintString()
	} else if t.hasNode {
		t.grant = d.stored.Taint
	}
	return t
}

// mayPlace reports whether a rule may set its taint now. To swap it for a former one is only a repair.
func (p *pass) mayPlace(d *decision, swaps bool) bool {
	needed := mayStart
	if swaps {
		needed = mayRepair
	}
	if !d.permit.allows(needed) || !d.admission.allows(state.Act(d.Taint.Effect)) {
		return false
	}
	return d.Budget == nil || p.mayTaint(d.Budget)
}

// withEscalation adds the NoExecute of evictAfter. That stays even if the rule's own taint was removed by hand.
func (p *pass) withEscalation(d *decision, t ownTaint) ownTaint {
	escalation := d.Escalation()
	if escalation == nil || !t.hasNode && !d.granted() {
		return t
	}
	add, due := p.endured(d, t.standing)
	t.wishes, t.escalates = append(t.wishes, wish{*escalation, add}), due
	if _, escalated := p.ownedOnNode(*escalation); escalated && !t.hasNode {
		t.hasNode, t.grant = true, d.stored.Taint
	}
	return t
}

// formerTaints stand for a rule from an earlier configuration.
func (p *pass) formerTaints(r *ruleView, configured []corev1.Taint) []corev1.Taint {
	if !r.granted() {
		return nil
	}
	return slices.DeleteFunc(p.State.TaintsOf(r.Name), func(t corev1.Taint) bool {
		if _, stands := p.ownedOnNode(t); !stands {
			return true
		}
		// What is now its soft taint may have been its real one.
		wasReal := t.Effect == corev1.TaintEffectPreferNoSchedule && taint.Occupied(r.stored.Granted(), t) && !t.MatchTaint(r.Taint)
		return taint.Occupied(configured, t) && !wasReal
	})
}

// keepsGrant is for a taint that was removed by hand. The rule goes on having
// the node, so its label, cordon and slot stay until the taint can be put back.
// It cannot under a freeze or a pause, or once others have filled the budget.
func (p *pass) keepsGrant(d *decision) bool {
	if !d.granted() || d.permit.obstacle == frozen || d.permit.obstacle == paused {
		return false
	}
	return d.Budget == nil || !p.crowded(d.Budget)
}

// stands reports whether t is on the Node and was allowed to be, for whichever
// rule. Being there is not enough: a waiting node's soft taint is there too.
func (p *pass) stands(t corev1.Taint) bool {
	if !taint.Occupied(p.taints, t) {
		return false
	}
	for name := range p.State.Rules {
		if taint.Occupied(p.State.Rules[name].Granted(), t) {
			return true
		}
	}
	return false
}

func (p *pass) hasTaint(t corev1.Taint) bool { return taint.Contains(p.taints, t) }

// ownedOnNode returns the agent's taint that takes t's place on the Node.
func (p *pass) ownedOnNode(t corev1.Taint) (corev1.Taint, bool) {
	for _, owned := range p.State.Taints {
		if core := owned.Core(); core.MatchTaint(&t) && p.hasTaint(core) {
			return core, true
		}
	}
	return corev1.Taint{}, false
}
