package slot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Besides its slots, a node may have Leases that only tell the other waiters something: that it waits, that it is urgent, a
// lookout's post, or a sign. All have the WaitingLabel. No taint relies on one, so it needs no release.

const waitingName, urgentName = "waiting", "urgent"

func isUrgent(leaseName string) bool { return strings.HasSuffix(leaseName, "."+urgentName) }

func (b Budget) waiterLease(node *corev1.Node, pool Pool, name string) *coordinationv1.Lease {
	lease := b.Lease(node, pool.name(name), 0)
	lease.Labels = map[string]string{WaitingLabel: pool.Budget, GroupLabel: pool.Group, NodeLabel: string(node.UID)}
	delete(lease.Annotations, LimitAnnotation)
	return lease
}

// show creates such a Lease, unless its name is taken.
func (s Syncer) show(ctx context.Context, node *corev1.Node, lease *coordinationv1.Lease, v *View) (created bool, err error) {
	lease, err = s.Store.CreateLease(ctx, lease)
	if err == nil {
		v.WaiterLeases = append(slices.Clip(v.WaiterLeases), slotOf(lease, node))
	}
	if apierrors.IsAlreadyExists(err) {
		return false, nil
	}
	return err == nil, err
}

func (s Syncer) withdraw(ctx context.Context, leases []Slot, v *View) error {
	for _, lease := range leases {
		if err := s.Store.DeleteLease(ctx, lease.Name, lease.UID); err != nil {
			return fmt.Errorf("ending the wait for budget %q: %w", lease.Budget, err)
		}
		v.WaiterLeases = slices.DeleteFunc(slices.Clone(v.WaiterLeases), func(other Slot) bool { return other.UID == lease.UID })
	}
	return nil
}

// noteLeases takes the node's own in one pool, as a list has shown them.
func (v *View) noteLeases(pool Pool, mine []Slot) {
	v.WaiterLeases = append(without(v.WaiterLeases, pool), mine...)
}

// speaksFor reports whether the node holds a pool's waiter Lease, or the urgent one.
func (v *View) speaksFor(pool Pool) bool {
	return slices.ContainsFunc(v.WaiterLeases, func(l Slot) bool { return l.Pool == pool })
}

// shows reports whether the node has a sign in a pool.
func (v *View) shows(pool Pool) bool {
	return slices.ContainsFunc(v.WaiterLeases, func(l Slot) bool { return l.Pool == pool && !isUrgent(l.Name) })
}

// showWaiting tells newcomers that somebody waits. One waiter Lease speaks for all waiters.
func (s Syncer) showWaiting(ctx context.Context, node *corev1.Node, c Claim, found poolLeases, v *View) error {
	pool := c.Budget.Pool(node)
	if v.noteLeases(pool, own(found.waiters, node)); c.Turn.Urgent {
		return s.showUrgent(ctx, node, c.Budget, pool, found, v)
	}
	if len(found.waiters) > 0 {
		return nil
	}
	_, err := s.show(ctx, node, c.Budget.waiterLease(node, pool, waitingName), v)
	return err
}

// showUrgent tells all other waiters of a pool to leave the next room. One such Lease speaks for all that are urgent.
func (s Syncer) showUrgent(ctx context.Context, node *corev1.Node, b Budget, pool Pool, found poolLeases, v *View) error {
	if slices.ContainsFunc(found.waiters, func(lease coordinationv1.Lease) bool { return isUrgent(lease.Name) }) {
		return nil
	}
	_, err := s.show(ctx, node, b.waiterLease(node, pool, urgentName), v)
	return err
}

// yieldsToUrgent is for a waiter that has found room in a pool. It is true once, until the pool has been full again. So a dead node's Lease blocks nobody.
func (v *View) yieldsToUrgent(node *corev1.Node, c Claim, pool Pool, found poolLeases) bool {
	another := slices.ContainsFunc(found.waiters, func(lease coordinationv1.Lease) bool {
		return isUrgent(lease.Name) && lease.Labels[NodeLabel] != string(node.UID)
	})
	if !another || c.Turn.Urgent || v.yielded[pool] {
		return false
	}
	v.yielded[pool] = true
	return true
}

// obsoleteWaiterLeases are those that the Work no longer calls for.
func (r Work) obsoleteWaiterLeases(v View) []Slot {
	return slices.DeleteFunc(slices.Clone(v.WaiterLeases), func(l Slot) bool {
		if isUrgent(l.Name) {
			return slices.Contains(r.Urgent, l.Budget)
		}
		return slices.Contains(r.Waits, l.Pool) || slices.ContainsFunc(r.Signs, func(sign Sign) bool { return sign.Pool == l.Pool })
	})
}

func (r Work) missingSigns(v View) []Sign {
	return slices.DeleteFunc(slices.Clone(r.Signs), func(sign Sign) bool { return v.shows(sign.Pool) })
}

// keepWaiterLeases deletes those that are obsolete, and shows the signs that are missing.
func (s Syncer) keepWaiterLeases(ctx context.Context, r Work, v *View) error {
	if err := s.withdraw(ctx, r.obsoleteWaiterLeases(*v), v); err != nil {
		return err
	}
	for _, sign := range r.missingSigns(*v) {
		lease := sign.Budget.waiterLease(r.Node, sign.Pool, string(r.Node.UID))
		created, err := s.show(ctx, r.Node, lease, v)
		if err == nil && !created {
			err = fmt.Errorf("the Lease %s is there already", lease.Name) // the next list shows whose it is
		}
		if err != nil {
			return fmt.Errorf("showing that it is out under budget %q: %w", sign.Pool.Budget, err)
		}
	}
	return nil
}
