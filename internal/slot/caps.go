package slot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// A budget has two caps besides its slots: maxGroups, and a wave's maxNodes. A waiter must not keep a slot while one of those is full.
// So each node that counts against a cap shows a Lease, its sign, and waiters read the signs first. As with slots, the census decides.

// limiter is one cap, as one node meets it.
type limiter struct {
	budget Budget
	pool   Pool
	most   int
	// wave is the one that it caps, or "" for maxGroups.
	wave string
}

func (b Budget) capsOn(node *corev1.Node) (caps []limiter) {
	if b.MaxGroups > 0 {
		caps = append(caps, limiter{budget: b, pool: b.poolFor("groups"), most: b.MaxGroups})
	}
	if wave := b.WaveOf(node); wave.MaxNodes > 0 {
		caps = append(caps, limiter{budget: b, pool: b.poolFor("wave " + wave.Name), most: wave.MaxNodes, wave: wave.Name})
	}
	return caps
}

// Sign is a Lease that a node should show.
type Sign struct {
	Budget Budget
	Pool   Pool
}

// Signs are those of a node that is out. A fault takes up room in its wave, and no group.
func (b Budget) Signs(node *corev1.Node, forWork bool) (signs []Sign) {
	for _, l := range b.capsOn(node) {
		if forWork || l.wave != "" {
			signs = append(signs, Sign{b, l.pool})
		}
	}
	return signs
}

// counted is what a Node uses up of the cap: its group, or a place in its wave.
func (l limiter) counted(node *corev1.Node) string {
	if l.wave != "" {
		return node.Name
	}
	return l.budget.Group(node)
}

// shown is counted, for the holder of a sign.
func (l limiter) shown(sign coordinationv1.Lease) string {
	if l.wave != "" {
		return *cmp.Or(sign.Spec.HolderIdentity, &sign.Name)
	}
	return sign.Annotations[GroupAnnotation]
}

// judge takes what the other Nodes use up. It returns zero if there is room for this one.
func (l limiter) judge(node *corev1.Node, used map[string]bool) outage.Wait {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(used)), func(name string) bool { return name == l.counted(node) })
	switch {
	case len(others) < l.most:
		return outage.Wait{}
	case l.wave != "":
		return outage.BudgetExhausted.Because(fmt.Sprintf("wave %s of budget %q allows %s at a time", l.wave, l.budget.Name, text.Count(l.most, "node")))
	default:
		others[0] = cmp.Or(others[0], "!"+l.budget.Per)
		return outage.BudgetExhausted.Because(fmt.Sprintf("budget %q allows %s at a time, and last had nodes out in %s",
			l.budget.Name, text.Count(l.most, "group"), text.Clean(text.Some(others))))
	}
}

// signsOf is a cap's pool, as one list shows it.
type signsOf struct {
	poolLeases
	signs []coordinationv1.Lease
	used  map[string]bool
}

func (s Syncer) readSigns(ctx context.Context, l limiter) (found signsOf, err error) {
	found.poolLeases, err = s.readPool(ctx, l.pool)
	found.signs, found.used = slices.DeleteFunc(slices.Clone(found.waiters), func(lease coordinationv1.Lease) bool { return isUrgent(lease.Name) }), map[string]bool{}
	for _, sign := range found.signs {
		found.used[l.shown(sign)] = true
	}
	return found, err
}

// awaitCaps returns how long a waiter has to wait before it asks again, or zero if the signs leave room for it.
func (s Syncer) awaitCaps(ctx context.Context, node *corev1.Node, c Claim, v *View) (outage.Wait, time.Duration, error) {
	before := v.Turns[c.Budget.Pool(node)].Wait
	for _, l := range c.Budget.capsOn(node) {
		found, err := s.readSigns(ctx, l)
		if err != nil {
			return outage.Wait{}, 0, err
		}
		wait := l.judge(node, found.used)
		if wait.Reason == "" {
			if !found.used[l.counted(node)] && v.yieldsToUrgent(node, c, l.pool, found.poolLeases) {
				return c.Budget.NoFreeSlot(), 2 * RetryAfter(0), nil
			}
			continue
		}
		// Each new name of a group costs every waiter a write, so it names only one that lasts.
		lasting := slices.ContainsFunc(found.signs, func(sign coordinationv1.Lease) bool {
			return s.Now().Sub(sign.CreationTimestamp.Time) >= 3*RetryAfter(0)
		})
		if before.Reason == wait.Reason && !lasting {
			wait = before
		}
		if delete(v.yielded, l.pool); c.Turn.Urgent {
			return wait, RetryAfter(0), s.showUrgent(ctx, node, c.Budget, l.pool, found.poolLeases, v)
		}
		// A waiter for a slot reads about two Leases. So this one reads as many a second.
		return wait, min(RetryAfter(0)*time.Duration(max(len(found.signs)/2, 1)), time.Minute), nil
	}
	return outage.Wait{}, 0, nil
}

// countCaps is the census of the caps. It returns zero if the other Nodes leave room, and the node has its signs.
func (s Syncer) countCaps(ctx context.Context, node *corev1.Node, b Budget, v *View) (outage.Wait, error) {
	caps := b.capsOn(node)
	used := make([]map[string]bool, len(caps))
	for i := range used {
		used[i] = map[string]bool{}
	}
	if err := s.Store.EachNode(ctx, state.MarkLabel, func(other *corev1.Node) {
		account := outage.ReadAccount(other)
		for i, l := range caps {
			if other.Name != node.Name && l.counts(other, account) {
				used[i][l.counted(other)] = true
			}
		}
	}); err != nil {
		return outage.Wait{}, err
	}
	for i, l := range caps {
		if wait := l.judge(node, used[i]); wait.Reason != "" {
			return wait, nil
		}
	}
	for _, l := range caps {
		if wait, err := s.takeSign(ctx, node, l, v); wait.Reason != "" || err != nil {
			return wait, err
		}
	}
	return outage.Wait{}, nil
}

// counts is for a Node with the mark. One whose state is missing or unreadable may be out for anything.
func (l limiter) counts(other *corev1.Node, a outage.Account) bool {
	if l.wave != "" {
		return l.budget.WaveOf(other).Name == l.wave && (!a.HasState || l.budget.isOutOrStarts(a))
	}
	return !a.HasState || l.budget.IsOutForWork(a)
}

// takeSign gives the first sign of a group or a place the lowest free number. So nodes
// that saw the same list collide here, and not once all of them have announced a start.
func (s Syncer) takeSign(ctx context.Context, node *corev1.Node, l limiter, v *View) (outage.Wait, error) {
	for tries := 0; !v.shows(l.pool); tries++ {
		found, err := s.readSigns(ctx, l)
		if wait := l.judge(node, found.used); wait.Reason != "" || err != nil {
			return wait, err
		}
		if tries == maxCollisions {
			return l.budget.NoFreeSlot(), nil
		}
		if v.noteLeases(l.pool, own(found.waiters, node)); v.shows(l.pool) {
			break
		}
		name := string(node.UID)
		for number := 0; !found.used[l.counted(node)]; number++ {
			if name = strconv.Itoa(number); !slices.ContainsFunc(found.signs, func(sign coordinationv1.Lease) bool { return sign.Name == l.pool.name(name) }) {
				break
			}
		}
		if _, err := s.show(ctx, node, l.budget.waiterLease(node, l.pool, name), v); err != nil {
			return outage.Wait{}, err
		}
	}
	return outage.Wait{}, nil
}
