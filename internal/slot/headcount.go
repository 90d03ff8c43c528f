package slot

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
)

// seniority is how long a holder that has not started goes before younger ones.
const seniority = 2 * time.Minute

// headcount is the other Nodes that use up one tier of a budget, each once.
type headcount struct {
	limit, read int
	// taken are those that taintd has taken, or is about to.
	taken map[string]bool
	// unavailable are the others, in words.
	unavailable map[string]string
}

func (t headcount) hasFreeSlot() bool { return len(t.taken)+len(t.unavailable) < t.limit }

func (t headcount) names() []string { return slices.Sorted(maps.Values(t.unavailable)) }

// headcount reads the Nodes of a tier, in a cluster of that size.
func (s Syncer) headcount(ctx context.Context, node *corev1.Node, c Census, tier Budget, size int, v *View) (t headcount, err error) {
	t = headcount{limit: tier.Limit(size, size), taken: map[string]bool{}, unavailable: map[string]string{}}
	if tier.readsNodes() {
		if t.limit, err = s.limit(ctx, node, tier, v); err != nil {
			return t, err
		}
	}
	all := c.Checks.Gated && tier.CountUnavailable
	selector := tier.peers(node)
	if !all && size > smallCluster {
		selector = both(state.MarkLabel, selector)
	}
	err = s.Store.EachNode(ctx, selector, func(other *corev1.Node) {
		t.read++
		if other.Name == node.Name {
			return
		}
		account := outage.ReadAccount(other)
		if c.Budget.counts(other, account) {
			t.taken[other.Name] = true
		} else if why := c.Budget.unavailable(account); all && why != "" {
			t.unavailable[other.Name] = other.Name + " (" + why + ")"
		}
	})
	if err != nil || !all {
		return t, err
	}
	// There may be more holders than room. They would otherwise all start, see each other and all step back.
	found, err := s.readPool(ctx, tier.Pool(node))
	for _, name := range olderLeaseHolders(found.slots, node, s.Now()) {
		if t.unavailable[name] == "" {
			t.taken[name] = true
		}
	}
	return t, err
}

// olderLeaseHolders are the holders that go before this node.
func olderLeaseHolders(leases []coordinationv1.Lease, node *corev1.Node, now time.Time) (names []string) {
	leases = slices.Clone(leases)
	slices.SortFunc(leases, func(a, b coordinationv1.Lease) int {
		if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
			return order
		}
		return strings.Compare(a.Name, b.Name)
	})
	for _, lease := range leases {
		holder := lease.Spec.HolderIdentity
		if holder != nil && *holder == node.Name {
			break
		}
		if holder != nil && now.Sub(lease.CreationTimestamp.Time) < seniority {
			names = append(names, *holder)
		}
	}
	return names
}
