package slot

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
)

// NotYet is the answer to planned work whose turn has not come. Its Wait is zero while the wave's lookout has yet to post.
type NotYet struct {
	outage.Wait
	// Urgent is that of the Turn that was asked about.
	Urgent bool
}

// Answers reports whether it is for such a Turn.
func (n NotYet) Answers(t Turn) bool { return t.Planned && t.Urgent == n.Urgent }

// NoFreeSlot is the wait of a node for which the budget has no more to say.
func (b Budget) NoFreeSlot() outage.Wait {
	return outage.BudgetExhausted.Because(fmt.Sprintf("budget %q has no free slot", b.Name))
}

func (v *View) postpone(pool Pool, t Turn, why outage.Wait, wait time.Duration) {
	delete(v.Full, pool)
	v.Turns[pool], v.waits[pool] = NotYet{why, t.Urgent}, wait
}

// waiting is one thing that a claim may have to wait for. It returns for how long, or zero.
type waiting func(context.Context, *corev1.Node, Claim, *View) (outage.Wait, time.Duration, error)

// mustWait asks one, and records a no.
func mustWait(ctx context.Context, node *corev1.Node, c Claim, v *View, ask waiting) (bool, error) {
	why, wait, err := ask(ctx, node, c, v)
	if wait > 0 {
		pool := c.Budget.Pool(node)
		v.postpone(pool, c.Turn, cmp.Or(why, v.Turns[pool].Wait), wait)
	}
	return wait > 0 || err != nil, err
}

// countOrder is the part of a census that keeps planned work in order. A node that it stops gives its slot back at once.
// Only a node that has announced its start reads the earlier waves: until then, the lookout's word will do.
func (s Syncer) countOrder(ctx context.Context, node *corev1.Node, c Census, count *Count, v *View) (err error) {
	var why outage.Wait
	if c.Checks.Waves && c.StartID != "" {
		since := cmp.Or(c.Turn.Since, s.Now())
		blocker, err := s.look(ctx, node, c.Budget, since)
		if err != nil {
			return err
		}
		if blocker.Holds(since) {
			why, v.sights[c.Budget.Lookouts(node)] = c.Budget.waitsFor(blocker.Wave), sight{doubts: true}
		}
	}
	if why.Reason == "" && c.Checks.Caps {
		if why, err = s.countCaps(ctx, node, c.Budget, v); err != nil {
			return err
		}
	}
	if why.Reason != "" {
		count.Free, count.Surplus = false, true
		v.postpone(c.Budget.Pool(node), c.Turn, why, RetryAfter(0))
	}
	return nil
}
