package slot

import (
	"context"
	"slices"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/outage"
)

// Claim asks for a slot.
type Claim struct {
	Budget Budget
	// Overflow is for a taint that already stands, and must count whether or
	// not there is room.
	Overflow bool
	Turn     Turn
}

// poolLeases is a pool as one list shows it.
type poolLeases struct {
	slots []coordinationv1.Lease
	// waiters has the pool's waiter Lease, if a node has created one.
	waiters []coordinationv1.Lease
}

// retryAfter is shorter for a total while its queue moves fast, since each of its waiters keeps
// a slot of its group idle. The waiter Lease's age tells that, alike to all of them.
func (found poolLeases) retryAfter(b Budget, limit int, now time.Time) time.Duration {
	most := RetryAfter(limit)
	if !b.Overall {
		return most
	}
	var waited time.Duration
	if len(found.waiters) > 0 {
		waited = now.Sub(found.waiters[0].CreationTimestamp.Time).Abs()
	}
	return min(max(waited/4, most/10), most)
}

// readPool selects by group, since a waiter Lease lacks the budget's label.
func (s Syncer) readPool(ctx context.Context, pool Pool) (found poolLeases, err error) {
	leases, err := s.Store.ListLeases(ctx, GroupLabel+"="+pool.Group)
	leases = slices.DeleteFunc(leases, func(lease coordinationv1.Lease) bool { return PoolOf(&lease) != pool })
	return split(leases), err
}

func split(leases []coordinationv1.Lease) (found poolLeases) {
	for _, lease := range leases {
		if lease.Labels[WaitingLabel] != "" {
			found.waiters = append(found.waiters, lease)
		} else {
			found.slots = append(found.slots, lease)
		}
	}
	return found
}

// maxCollisions ends a claim whose names are taken by Leases that are not in
// the pool. A collision within the pool is progress for some other node.
const maxCollisions = 16

// claim asks first whatever has refused it last, so that a waiter makes one call in each round.
func (s Syncer) claim(ctx context.Context, node *corev1.Node, c Claim, v *View) error {
	pool := c.Budget.Pool(node)
	lastLimit, wasFull := v.Full[pool]
	before, wasPostponed := v.Turns[pool]
	waves, caps := c.Budget.Checks(node, c.Turn)
	if waves {
		if waits, err := mustWait(ctx, node, c, v, s.awaitWaves); waits {
			return err
		}
	}
	if caps && before.Reason == outage.BudgetExhausted {
		if waits, err := mustWait(ctx, node, c, v, s.awaitCaps); waits {
			return err
		}
		caps = false
	}
	delete(v.Turns, pool)
	if wasFull {
		full, err := s.isStillFull(ctx, node, c, v)
		if full {
			v.refuse(pool, lastLimit, RetryAfter(lastLimit))
		}
		if full || err != nil {
			return err
		}
	}
	limit := 0
	for collisions := 0; ; collisions++ {
		found, err := s.readPool(ctx, pool)
		if err != nil {
			return err
		}
		delete(v.lastFull, pool)
		if mine := own(found.slots, node); len(mine) > 0 {
			v.take(pool, mine)
			return nil
		}
		if collisions == 0 {
			if limit, err = s.limitForClaim(ctx, node, c.Budget, found, wasFull, v); err != nil {
				return err
			}
		}
		if hasRoom, err := s.findRoom(ctx, node, c, found, limit, wasFull || wasPostponed, v); !hasRoom {
			return err
		}
		if caps {
			if waits, err := mustWait(ctx, node, c, v, s.awaitCaps); waits {
				return err
			}
		}
		created, err := s.Store.CreateLease(ctx, s.lease(node, c, found.slots, limit))
		if err == nil {
			v.take(pool, []Slot{slotOf(created, node)})
		}
		if !apierrors.IsAlreadyExists(err) || collisions == maxCollisions {
			return err
		}
	}
}

// hasRivals reports whether another node has said that it waits.
func (found poolLeases) hasRivals(node *corev1.Node) bool {
	return len(found.waiters) > len(own(found.waiters, node))
}

// limitForClaim spares the count of Nodes where the pool is full by the last claim's, since the holder of the waiter Lease counts for all.
// That holder may be dead. So a node that lists again counts for itself, unless that would take a list of Nodes.
func (s Syncer) limitForClaim(ctx context.Context, node *corev1.Node, b Budget, found poolLeases, wasFull bool, v *View) (int, error) {
	recorded := recordedLimit(found.slots)
	staysFull := b.Percent != 0 && found.hasRivals(node) && recorded > 0 && len(found.slots) >= recorded
	if staysFull && (b.readsNodes() || !wasFull) {
		return recorded, nil
	}
	return s.limit(ctx, node, b, v)
}

// findRoom reports whether the node may create a slot. Otherwise the View says that it has to wait.
func (s Syncer) findRoom(ctx context.Context, node *corev1.Node, c Claim, found poolLeases, limit int, hasWaited bool, v *View) (bool, error) {
	pool := c.Budget.Pool(node)
	isNewcomer := found.hasRivals(node) && !hasWaited && !c.Turn.Urgent
	switch room, again := limit-len(found.slots), found.retryAfter(c.Budget, limit, s.Now()); {
	case c.Overflow:
	case room <= 0:
		v.refuse(pool, limit, again)
		delete(v.yielded, pool)
		err := s.showWaiting(ctx, node, c, found, v)
		if !v.speaksFor(pool) {
			v.lastFull[pool] = fullPool{slots: len(found.slots), at: s.Now()}
		}
		return false, err
	case v.yieldsToUrgent(node, c, pool, found) || room == 1 && isNewcomer:
		// It leaves the slot for as long as every waiter needs to ask once more. So a dead waiter's Lease blocks nobody.
		v.refuse(pool, limit, 2*again)
		return false, nil
	}
	return true, nil
}

func (s Syncer) lease(node *corev1.Node, c Claim, taken []coordinationv1.Lease, limit int) *coordinationv1.Lease {
	pool := c.Budget.Pool(node)
	if !c.Overflow {
		return c.Budget.Lease(node, s.pick(pool, taken, limit), limit)
	}
	lease := c.Budget.Lease(node, pool.name("over-"+string(node.UID)), limit)
	lease.Labels[OverflowLabel] = "true"
	return lease
}

// pick chooses among only as many of the lowest free numbers as there is room
// for. Nodes that saw the same list then collide before they can overfill it,
// even where Leases out of range take up part of the budget.
func (s Syncer) pick(pool Pool, leases []coordinationv1.Lease, limit int) string {
	taken := make(map[string]bool, len(leases))
	for i := range leases {
		taken[leases[i].Name] = true
	}
	// Spreading wider than this spares no more collisions.
	const widest = 1 << 12
	skip := s.IntN(min(limit-len(leases), widest))
	for number := 0; ; number++ {
		if name := pool.name(strconv.Itoa(number)); !taken[name] {
			if skip == 0 {
				return name
			}
			skip--
		}
	}
}
