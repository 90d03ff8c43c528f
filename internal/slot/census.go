package slot

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// Census asks whether the other Nodes leave room in a budget, whatever became
// of their Leases. A node records that it is starting before it asks. So of two
// that start at once, at least one sees the other.
type Census struct {
	Budget Budget
	// Ticket is the state's while the Node is starting, and else "".
	Ticket string
	// Unmarked means that this agent may not set the mark, so others may not either.
	Unmarked bool
}

// Count is a Census's answer.
type Count struct {
	Ticket string
	Room   bool
	// Surplus means that the pool would be full without this node's Lease.
	// Otherwise that Lease stands in for one that is missing.
	Surplus bool
}

const (
	// smallCluster is the size up to which every Node is read. That also finds
	// the taints of a release that set no mark.
	smallCluster = 500
	// nodesPerRetry is how many Nodes cost about as much to read as one claim.
	nodesPerRetry = 100
)

func (b Budget) caps(rule string, t corev1.Taint) bool {
	return slices.Contains(b.Rules, rule) || taint.Occupied(b.Taints, t)
}

// Stands reports whether a Node has a taint that the budget caps. It goes by
// rule and by taint, so the name that the budget had then does not matter.
func (b Budget) Stands(node *corev1.Node, s state.State) bool {
	for rule, record := range s.Rules {
		for _, t := range record.Granted() {
			if b.caps(rule, t) && taint.Occupied(node.Spec.Taints, t) {
				return true
			}
		}
	}
	// An escalation, or a taint that admission keeps from being removed.
	return slices.ContainsFunc(s.Taints, func(owned state.Taint) bool {
		t := owned.Core()
		return t.Effect != corev1.TaintEffectPreferNoSchedule && taint.Contains(node.Spec.Taints, t) &&
			slices.ContainsFunc(owned.Rules, func(rule string) bool { return b.caps(rule, t) })
	})
}

// Starts reports whether a state announces such a taint.
func (b Budget) Starts(s state.State) bool {
	for rule, record := range s.Rules {
		for _, t := range record.Announced() {
			if b.caps(rule, t) {
				return true
			}
		}
	}
	return false
}

// counts reports whether another Node uses up the budget.
func (b Budget) counts(node *corev1.Node) bool {
	s, err := state.Of(node)
	if err == nil {
		return b.Stands(node, s) || b.Starts(s)
	}
	// Its agent may be about to restore the state.
	_, marked := node.Labels[state.MarkLabel]
	tainted := slices.ContainsFunc(b.Taints, func(t corev1.Taint) bool { return taint.Occupied(node.Spec.Taints, t) })
	return marked || tainted && !errors.Is(err, state.ErrAbsent)
}

func (s Syncer) census(ctx context.Context, node *corev1.Node, c Census, v *View) error {
	size, err := s.Store.CountNodes(ctx)
	if err != nil {
		return err
	}
	selector := state.MarkLabel
	if c.Unmarked || size <= smallCluster {
		selector = ""
	}
	read, others, group := 0, 0, c.Budget.Group(node)
	if err := s.Store.EachNode(ctx, selector, func(other *corev1.Node) {
		read++
		if other.Name != node.Name && c.Budget.Group(other) == group && c.Budget.counts(other) {
			others++
		}
	}); err != nil {
		return err
	}
	pool, limit := c.Budget.Pool(node), c.Budget.Limit(size)
	count := Count{Ticket: c.Ticket, Room: others < limit}
	if !count.Room {
		found, err := s.readPool(ctx, pool)
		if err != nil {
			return err
		}
		count.Surplus = len(found.slots) > limit
		if count.Surplus {
			v.Full[pool] = limit
		}
		v.waits[pool] = recountAfter(limit, read)
	}
	v.Counts[pool] = count
	return nil
}

// recountAfter grows with what a census reads, since as many nodes as the limit
// may be repeating it.
func recountAfter(limit, read int) time.Duration {
	return min(RetryAfter(limit*(1+read/nodesPerRetry)), repairEvery)
}
