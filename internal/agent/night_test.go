package agent_test

import (
	"context"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// TestPatchNight is TestSimulation for a fleet that drains and reboots, under
// windows, gates, pauses, requests and holds, and through renames, restores and damage.
func TestPatchNight(t *testing.T) {
	expected := []string{"starts in a storm", "reboots in a storm", "crashes", "late calls", "requests", "holds", "lost Leases"}
	if *runs >= 20 {
		expected = append(expected, "pauses", "closed gates", "budget renames", "rule renames", "restores in a storm", "damaged states in a storm")
	}
	// About one storm in twenty retires a node. The trials always do.
	if *runs >= 200 {
		expected = append(expected, "burn-ins in a storm", "retirements in a storm")
	}
	eachSeed(t, expected, func(t *testing.T, seed uint64) (*world, func(context.Context)) {
		n := newNight(t, seed)
		return n.world, n.simulate
	})
}

func (n *night) simulate(ctx context.Context) {
	if *onlyTrial != "" {
		n.calm(ctx, 14*time.Minute) // until the long window opens
		n.trials(ctx)
		return
	}
	n.stormy, n.setup.repairs = true, n.random.IntN(2) == 0
	n.during(ctx, 20*time.Minute, time.Second, func() { n.disturb(ctx) })

	// People go home, every node wants a reboot, and the night must end by itself.
	n.locked(func() {
		n.stormy = false
		n.clear()
	})
	n.wait(ctx, afterglow)
	n.locked(func() {
		for _, h := range n.hosts {
			n.forgive(h)
			h.set(patch, health.Firing)
		}
	})
	n.finish(ctx, 30*time.Minute)
	n.endRepairs(ctx)
	n.trials(ctx)

	n.calm(ctx, 16*time.Minute)
	n.locked(func() { n.calls, n.queries = 0, 0 })
	n.calm(ctx, 11*time.Minute)
	n.locked(func() {
		if n.calls+n.queries > 0 || len(n.leases) > 0 {
			n.t.Errorf("after the night the fleet made %d calls and %d queries, and has %d Leases", n.calls, n.queries, len(n.leases))
		}
	})
}

// finish waits until no node wants anything, and none has a taint or a slot.
func (n *night) finish(ctx context.Context, patience time.Duration) {
	var busy *host
	for end := time.Now().Add(patience); time.Now().Before(end) && !n.t.Failed(); {
		n.wait(ctx, 10*time.Second)
		n.locked(func() {
			busy = nil
			for _, h := range n.hosts {
				_, marked := h.node.Labels[state.MarkLabel]
				if h.truth[patch] == health.Firing || marked || len(h.node.Spec.Taints)+len(n.leasesOf(h)) > 0 || h.node.Spec.Unschedulable {
					busy = h
				}
			}
		})
		if busy == nil {
			return
		}
	}
	n.locked(func() {
		n.fail(busy, "is not done, so the night is deadlocked")
	})
}
