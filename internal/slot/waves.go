package slot

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/outage"
)

// Wave is some nodes whose planned work comes before that of the next wave.
type Wave struct {
	Name     string
	Selector labels.Selector
	// MaxNodes caps the wave besides the budget's limits, unless it is zero.
	MaxNodes int
	// Soak is how long a node that has settled goes on holding the later waves.
	Soak time.Duration
}

// LastWave has the nodes that no wave selects. No wave of a configuration can have this name.
const LastWave = "(others)"

// Rank is the place of a Node's wave, counted from 0.
func (b Budget) Rank(node *corev1.Node) int {
	if rank := slices.IndexFunc(b.Waves, func(w Wave) bool { return w.Selector.Matches(labels.Set(node.Labels)) }); rank >= 0 {
		return rank
	}
	return len(b.Waves)
}

// Wave returns the one of that rank.
func (b Budget) Wave(rank int) Wave {
	if rank < len(b.Waves) {
		return b.Waves[rank]
	}
	return Wave{Name: LastWave, Selector: labels.Everything()}
}

// WaveOf returns a Node's.
func (b Budget) WaveOf(node *corev1.Node) Wave { return b.Wave(b.Rank(node)) }

// Turn is a waiter's place in the order of a budget. A fault has the zero Turn, which waits for no wave and no group.
type Turn struct {
	Planned bool
	// Urgent work passes the waves' order, and the other waiters leave it the next free slot.
	Urgent bool
	// Since is when the node began to wait, or zero if that is now.
	Since time.Time
}

// Before reports whether a node may start sooner with this Turn than with another.
func (t Turn) Before(other Turn) bool {
	switch {
	case t.Planned != other.Planned:
		return !t.Planned
	case t.Urgent != other.Urgent:
		return t.Urgent
	default:
		return !t.Since.IsZero() && (other.Since.IsZero() || t.Since.Before(other.Since))
	}
}

// Checks returns those that a Turn adds to a node's census.
func (b Budget) Checks(node *corev1.Node, t Turn) (waves, caps bool) {
	return t.Planned && !t.Urgent && b.Rank(node) > 0, t.Planned && len(b.capsOn(node)) > 0
}

// Plans reports whether a rule's work under this budget is planned. Unless the budget knows the rule for a fault, it is.
func (b Budget) Plans(rule string, requested bool) bool {
	return requested || !slices.Contains(b.Faults, rule)
}

// IsOutForWork reports whether a Node starts or is out under the budget, and not only for a fault.
func (b Budget) IsOutForWork(a outage.Account) bool {
	return b.has(a, func(u outage.Use) bool {
		isOut := u.IsStarting() || u.IsTainted() || u.IsSettling()
		return isOut && b.Plans(u.Rule, u.Requested || u.Worked)
	})
}

// isOutOrStarts is the same in an admission queue as in its budget.
func (b Budget) isOutOrStarts(a outage.Account) bool {
	b.queue = nil
	return b.Starts(a) || b.IsOut(a)
}
