package slot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/controlplane"
)

// Store is the API server, as far as slots need it.
type Store interface {
	// ListLeases reads consistently, never from a cache that may lag.
	ListLeases(ctx context.Context, selector string) ([]coordinationv1.Lease, error)
	// LeaseHolders is ListLeases for only the holder of each, by its name.
	LeaseHolders(ctx context.Context, selector string) (map[string]string, error)
	CreateLease(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error)
	// DeleteLease succeeds if no Lease with that UID is left.
	DeleteLease(ctx context.Context, name string, uid types.UID) error
	CountNodes(ctx context.Context) (int, error)
	GetNode(ctx context.Context, name string) (*corev1.Node, error)
	controlplane.Store
}

// View is what a node knows of its slots. Sync does not modify a View.
type View struct {
	// Listed is false at the start and after an uncertain call, when Slots
	// may lack some.
	Listed bool
	Slots  []Slot
	// WaiterLeases are the Leases by which this node tells the other waiters something.
	WaiterLeases []Slot
	// Gone are released Leases that no longer exist.
	Gone []types.UID
	// Full holds the limit of each pool that refused the last claim.
	Full map[Pool]int
	// Turns has the pools in which the node's turn had not come when it last asked.
	Turns map[Pool]NotYet
	// Counts are the last censuses' answers.
	Counts map[Pool]Count

	// waits is how long each pool that said no in the last Sync is left alone.
	waits  map[Pool]time.Duration
	sizes  map[Pool]groupSize
	sights map[Pool]sight
	// lastFull has the pools at which a glance may do.
	lastFull map[Pool]fullPool
	// yielded has the pools in which it has left room to an urgent node, since they were last full.
	yielded map[Pool]bool
}

func (v *View) take(pool Pool, mine []Slot) {
	v.Slots = append(without(v.Slots, pool), mine...)
	delete(v.Full, pool)
	clear(v.yielded)
}

func (v *View) refuse(pool Pool, limit int, wait time.Duration) {
	v.Slots = without(v.Slots, pool)
	v.Full[pool], v.waits[pool] = limit, wait
}

func without(slots []Slot, pool Pool) []Slot {
	return slices.DeleteFunc(slices.Clone(slots), func(s Slot) bool { return s.Pool == pool })
}

// Work is what one version of the Node calls for.
type Work struct {
	Node *corev1.Node
	// Released are the Leases that this version records as released. No other
	// slot is ever deleted: recording it changed the Node's version, so a
	// PATCH that relied on the Lease can no longer land.
	Released []types.UID
	// List asks for this node's Leases to be read again.
	List     bool
	Claims   []Claim
	Censuses []Census
	// Waits are the pools in which the node may keep a waiter Lease, and Signs those in which it has to show one.
	Waits []Pool
	Signs []Sign
	// Urgent are the budgets for which it has such a claim, whether or not that is due now.
	Urgent []string
}

// Empty reports whether Sync would make no call.
func (r Work) Empty(v View) bool {
	pending := slices.ContainsFunc(r.Released, func(uid types.UID) bool { return !slices.Contains(v.Gone, uid) })
	return v.Listed && !r.List && len(r.Claims)+len(r.Censuses)+len(r.obsoleteWaiterLeases(v))+len(r.missingSigns(v)) == 0 && !pending
}

// RetryAfter is the mean wait of a waiting node. It grows with the budget, so the
// load of all waiting nodes does not grow with the square of the fleet.
func RetryAfter(limit int) time.Duration {
	return max(10*time.Second, time.Duration(limit)*time.Second/2)
}

// Syncer does a node's work on Leases.
type Syncer struct {
	Store Store
	// IntN returns a random number in [0, n).
	IntN func(n int) int
	Now  func() time.Time
}

// Sync carries out a request, and returns the new view even on an error.
func (s Syncer) Sync(ctx context.Context, r Work, v View) (View, error) {
	v.Slots, v.waits = slices.Clone(v.Slots), map[Pool]time.Duration{}
	v.Full, v.Turns, v.Counts = writable(v.Full), writable(v.Turns), writable(v.Counts)
	v.sizes, v.sights, v.yielded = writable(v.sizes), writable(v.sights), writable(v.yielded)
	v.lastFull = writable(v.lastFull)
	v.Gone = slices.DeleteFunc(slices.Clone(v.Gone), func(uid types.UID) bool { return !slices.Contains(r.Released, uid) })
	err := s.sync(ctx, r, &v)
	// A call that a busy server has turned away has changed nothing.
	if !apierrors.IsTooManyRequests(err) {
		v.Listed = err == nil
	}
	return v, err
}

// writable returns a copy that is never nil.
func writable[V int | bool | NotYet | Count | groupSize | sight | fullPool](byPool map[Pool]V) map[Pool]V {
	clone := make(map[Pool]V, len(byPool))
	maps.Copy(clone, byPool)
	return clone
}

func (s Syncer) sync(ctx context.Context, r Work, v *View) error {
	find := func(uid types.UID) int { return slices.IndexFunc(v.Slots, func(s Slot) bool { return s.UID == uid }) }
	unaccounted := slices.ContainsFunc(r.Released, func(uid types.UID) bool { return find(uid) < 0 && !slices.Contains(v.Gone, uid) })
	if r.List || !v.Listed || unaccounted {
		leases, err := s.Store.ListLeases(ctx, NodeLabel+"="+string(r.Node.UID))
		if err != nil {
			return fmt.Errorf("listing this node's slots: %w", err)
		}
		found := split(leases)
		v.Slots, v.WaiterLeases = own(found.slots, r.Node), own(found.waiters, r.Node)
	}
	for _, uid := range r.Released {
		if i := find(uid); i >= 0 {
			if err := s.Store.DeleteLease(ctx, v.Slots[i].Name, uid); err != nil {
				return fmt.Errorf("releasing a slot of budget %q: %w", v.Slots[i].Budget, err)
			}
			v.Slots = slices.Delete(v.Slots, i, i+1)
		}
	}
	v.Gone = r.Released
	if err := s.keepWaiterLeases(ctx, r, v); err != nil {
		return err
	}
	for _, c := range r.Claims {
		if err := s.claim(ctx, r.Node, c, v); err != nil {
			return fmt.Errorf("claiming a slot of budget %q: %w", c.Budget.Name, err)
		}
	}
	for _, c := range r.Censuses {
		if err := s.census(ctx, r.Node, c, v); err != nil {
			return fmt.Errorf("counting the Nodes of budget %q: %w", c.Budget.Name, err)
		}
	}
	return nil
}

func own(leases []coordinationv1.Lease, node *corev1.Node) []Slot {
	var slots []Slot
	for i := range leases {
		// The admission policy vouches for the holder's name, not for the label.
		holder := leases[i].Spec.HolderIdentity
		if leases[i].Labels[NodeLabel] == string(node.UID) && holder != nil && *holder == node.Name {
			slots = append(slots, slotOf(&leases[i], node))
		}
	}
	return slots
}
