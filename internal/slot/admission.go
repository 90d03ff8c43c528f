package slot

import (
	"slices"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
)

// admissionQueue makes a Budget count the nodes that are admitted, and not those that are tainted. More
// taints may stand than a budget allows, and all of those nodes have a slot. So they take turns by the
// same protocol, in pools of their own, whose Leases they keep only until they are admitted.
type admissionQueue struct {
	// counted are the acts for which another node's admission uses up the budget.
	counted []state.Act
}

// suffix gives each first act a pool. Otherwise a node that waits for an admitted one could keep the Lease that this needs to go on.
func (q *admissionQueue) suffix() string {
	switch {
	case q == nil:
		return ""
	case len(q.counted) == 0:
		return " gates"
	default:
		return " " + string(q.counted[0])
	}
}

// AdmissionQueue returns the budget as a node with this account meets it, if one of its rules wants these acts.
// It counts the nodes that are admitted to the mildest act that is new for this node, or to a harsher one that is.
func (b Budget) AdmissionQueue(a outage.Account, wanted []state.Act) Budget {
	has := b.admitted(a)
	b.queue = &admissionQueue{}
	for _, act := range state.Acts {
		isWanted := act == state.ActBudget || slices.Contains(wanted, act)
		if !slices.Contains(has, act) && (isWanted || len(b.queue.counted) > 0) {
			b.queue.counted = append(b.queue.counted, act)
		}
	}
	if b.Total != nil {
		total := *b.Total
		total.queue, b.Total = b.queue, &total
	}
	return b
}

// admitted are the acts that the budget has allowed a node's rules.
func (b Budget) admitted(a outage.Account) (acts []state.Act) {
	for _, u := range a.Uses {
		if u.Admission.Has(state.ActBudget) && b.caps(u.Rule, u.Taint) {
			acts = append(acts, u.Admission.Acts...)
		}
	}
	return acts
}

// counts reports whether another node's Use of the budget uses up the queue. A node that has yet to settle does.
func (q *admissionQueue) counts(u outage.Use) bool {
	return u.Kind == outage.Unsettled || u.Admission.Has(state.ActBudget) && slices.ContainsFunc(q.counted, u.Admission.Has)
}
