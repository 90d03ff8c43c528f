package slot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// These say what a budget counts of a Node's account. They go by rule and by taint, so the name that the budget had then does not matter.

func (b Budget) caps(rule string, t corev1.Taint) bool {
	return slices.Contains(b.Rules, rule) || taint.Occupied(b.Taints, t)
}

func (b Budget) has(a outage.Account, matches func(outage.Use) bool) bool {
	return a.Has(func(u outage.Use) bool { return matches(u) && b.caps(u.Rule, u.Taint) })
}

// Stands reports whether a Node has a taint that the budget caps. In an admission queue, no taint counts.
func (b Budget) Stands(a outage.Account) bool {
	return b.queue == nil && b.has(a, outage.Use.IsTainted)
}

// Starts reports whether a Node announces such a taint.
func (b Budget) Starts(a outage.Account) bool { return b.has(a, outage.Use.IsStarting) }

// Settles reports whether a Node keeps the slot beyond its taint.
func (b Budget) Settles(a outage.Account) bool { return b.has(a, outage.Use.IsSettling) }

// IsOut reports whether a Node uses a slot: it is tainted, or has yet to settle.
func (b Budget) IsOut(a outage.Account) bool { return b.Stands(a) || b.Settles(a) }

// HasAllowed reports whether a rule of the budget has the node, even if somebody has removed its taint. In an admission queue, none has.
func (b Budget) HasAllowed(a outage.Account) bool {
	return b.queue == nil && b.has(a, func(u outage.Use) bool { return u.Kind == outage.Allowed })
}

// KeepsPodsOff reports whether a rule's own taint stands that is more than a preference.
func (b Budget) KeepsPodsOff(a outage.Account) bool {
	return b.has(a, func(u outage.Use) bool {
		return u.Kind == outage.Allowed && u.OnNode && u.Taint.Effect != corev1.TaintEffectPreferNoSchedule
	})
}

// Owns reports whether a Settle is of this budget.
func (b Budget) Owns(settle state.Settle) bool {
	return slices.ContainsFunc(settle.Taints(), func(t corev1.Taint) bool { return b.caps(settle.Rule, t) })
}

// counts reports whether another Node uses up the budget.
func (b Budget) counts(node *corev1.Node, a outage.Account) bool {
	if !a.HasState {
		// Its agent may be about to restore the state.
		_, marked := node.Labels[state.MarkLabel]
		return marked || a.Unreadable && slices.ContainsFunc(b.Taints, func(t corev1.Taint) bool { return taint.Occupied(node.Spec.Taints, t) })
	}
	if b.queue != nil {
		return b.Starts(a) || b.has(a, b.queue.counts)
	}
	return b.Starts(a) || b.IsOut(a)
}

// unavailable returns why a Node is out of service without this budget's say, or "".
func (b Budget) unavailable(a outage.Account) string {
	if why := a.Lost(); why != "" {
		return why
	}
	if a.Rebooting || a.RebootRefused {
		return "rebooting"
	}
	if use, found := a.Find(b.emptiesElsewhere); found {
		return "rule " + use.Rule
	}
	// A node whose taint stands is not held up by a node that is only cordoned, or each could wait for the other's admission.
	if a.Cordoned && b.queue == nil {
		return "cordoned"
	}
	return ""
}

// emptiesElsewhere reports whether a rule is about to drain or cordon a node, or drains it under another budget.
func (b Budget) emptiesElsewhere(u outage.Use) bool {
	if u.IsStarting() {
		return u.Drains || u.Cordons
	}
	return u.Drains && u.Admission.Has(state.ActDrain) && !slices.Contains(b.Rules, u.Rule)
}
