package agent_test

import (
	"context"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
	"github.com/taintd/taintd/pkg/taint"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the simulation's first seed")
	runs      = flag.Uint64("runs", 4, "how many seeds to simulate")
)

// TestSimulation runs a fleet of real agents in virtual time, through a storm
// of faults and into the calm after it. A seed fixes the dice; goroutines that
// wake at the same instant may still take turns differently.
func TestSimulation(t *testing.T) {
	total := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*runs; seed++ {
		synctest.Test(t, func(t *testing.T) {
			defer func() {
				if t.Failed() {
					t.Logf("to repeat: make soak SEED=%d RUNS=1", seed)
				}
			}()
			w := newWorld(t, seed)
			w.simulate(t.Context())
			for name, count := range w.faults {
				total[name] += count
			}
		})
	}
	fmt.Printf("simulated seeds %d to %d: %v\n", *firstSeed, *firstSeed+*runs-1, total)
	for _, name := range []string{"claims", "crashes", "late calls", "lost replies", "overlaps", "hand edits"} {
		if total[name] == 0 {
			t.Errorf("there were no %s, so the run shows nothing", name)
		}
	}
}

func (w *world) simulate(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer w.tasks.Wait()
	defer stop()
	during := func(length, step time.Duration, act func()) {
		for end := time.Now().Add(length); time.Now().Before(end) && !w.t.Failed(); time.Sleep(step) {
			w.locked(func() {
				w.supervise(ctx)
				act()
				w.checkBudget()
			})
		}
	}
	calm := func(length time.Duration) { during(length, 10*time.Second, func() {}) }

	w.stormy = true
	during(10*time.Minute, 500*time.Millisecond, func() { w.disturb(ctx) })

	// The faults stay and the network heals. A slot that a late call left
	// behind is found by the repair that runs every ten minutes.
	w.locked(func() {
		w.stormy = false
		for _, h := range w.hosts {
			for _, rule := range ruleNames {
				h.set(rule, []health.Verdict{health.OK, health.OK, health.Firing}[w.random.IntN(3)])
			}
		}
	})
	calm(2 * time.Minute)
	w.locked(w.checkNodes)
	calm(13 * time.Minute)
	w.locked(func() {
		w.checkConverged()
		for _, h := range w.hosts {
			for _, rule := range ruleNames {
				h.set(rule, health.OK)
			}
		}
	})
	calm(16 * time.Minute)
	w.locked(func() { w.checkConverged(); w.calls = 0 })
	calm(11 * time.Minute)
	w.locked(func() {
		if w.calls > 0 {
			w.t.Errorf("a healthy fleet made %d calls", w.calls)
		}
	})
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.t.Failed() {
		do()
	}
}

func (w *world) disturb(ctx context.Context) {
	h, rule := w.hosts[w.random.IntN(len(w.hosts))], ruleNames[w.random.IntN(len(ruleNames))]
	switch dice := w.random.IntN(200); {
	case dice < 90:
		h.set(rule, health.OK)
	case dice < 130:
		h.set(rule, health.Firing)
	case dice < 140:
		h.set(rule, health.Unknown)
	case dice < 150: // a flicker, which often ends while its claim is under way
		h.set("gpu", health.Firing)
		length := between(w.random, 0, 300*time.Millisecond)
		w.tasks.Go(func() {
			time.Sleep(length)
			w.locked(func() { h.set("gpu", health.OK) })
		})
	case dice < 152: // the whole fleet at once
		v := []health.Verdict{health.Firing, health.OK}[dice%2]
		for _, h := range w.hosts {
			h.set("disk", health.OK)
			h.set("gpu", v)
		}
	case dice < 158:
		if len(h.agents) == 1 && !h.restoring() {
			w.faults["overlaps"]++
			w.startAgent(ctx, h)
		}
	case dice == 158 && w.random.IntN(2) == 0:
		w.faults["budget changes"]++
		w.limit = w.random.IntN(5)
		w.limits[w.limit] = time.Now().Add(afterglow)
	case dice > 175:
		w.faults["hand edits"]++
		w.editByHand(h)
	}
}

func (w *world) editByHand(h *host) {
	stored, unreadable := state.Of(h.node)
	switch dice := w.random.IntN(20); {
	case dice < 7: // a foreign taint, which may be the twin of one of ours
		t := corev1.Taint{Key: []string{"other", "maintenance"}[dice%2], Effect: corev1.TaintEffectNoExecute}
		if unreadable == nil && !taint.Contains(h.node.Spec.Taints, t) && !taint.Contains(stored.Owned(), t) {
			h.foreign = append(h.foreign, t)
			w.edit(h, func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, t) })
		}
	case dice < 15 && len(h.node.Spec.Taints) > 0:
		t := h.node.Spec.Taints[w.random.IntN(len(h.node.Spec.Taints))]
		is := func(other corev1.Taint) bool { return other.MatchTaint(&t) }
		h.foreign = slices.DeleteFunc(h.foreign, is)
		w.edit(h, func(n *corev1.Node) { n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, is) })
	case dice == 15 && len(w.leasesOf(h)) > 0:
		h.excused = time.Now()
		victim := w.leasesOf(h)[0]
		w.leases = slices.DeleteFunc(w.leases, func(lease *coordinationv1.Lease) bool { return lease == victim })
	case dice == 16:
		w.recreate(h)
	case dice > 16:
		// The promise is for a running agent that has a current copy.
		if len(h.agents) == 1 && h.agents[0].ctx.Err() == nil && h.agents[0].limit == w.limit &&
			unreadable == nil && time.Since(h.busyUntil) > 15*time.Second {
			w.faults["damaged states"]++
			w.edit(h, func(n *corev1.Node) { n.Annotations[state.Annotation] = "{" + strconv.Itoa(dice) })
		}
	}
}

func (w *world) leasesOf(h *host) []*coordinationv1.Lease {
	return slices.DeleteFunc(slices.Clone(w.leases), func(lease *coordinationv1.Lease) bool {
		return *lease.Spec.HolderIdentity != h.name || lease.Labels[slot.WaitingLabel] != ""
	})
}

func (w *world) group(h *host) string {
	if w.perRack {
		return h.rack
	}
	return ""
}

func (h *host) has(key string, effect corev1.TaintEffect) bool {
	return taint.Contains(h.node.Spec.Taints, corev1.Taint{Key: key, Effect: effect})
}

// counts reports whether the node has a taint that the budget is there to cap.
func (h *host) counts() bool {
	return slices.ContainsFunc(h.node.Spec.Taints, func(t corev1.Taint) bool {
		return (t.Key == "disk" || t.Key == "gpu") && t.Effect != corev1.TaintEffectPreferNoSchedule
	})
}

// checkBudget runs after every step.
func (w *world) checkBudget() {
	if w.t.Failed() {
		return
	}
	allowed := w.limit
	for limit, until := range w.limits {
		if time.Now().Before(until) {
			allowed = max(allowed, limit)
		}
	}
	tainted := map[string]int{}
	for _, h := range w.hosts {
		if !h.excused.IsZero() {
			// An overflow Lease gives back a taint that was removed by hand.
			if !h.counts() && len(w.leasesOf(h)) == 0 && time.Since(h.excused) > afterglow {
				h.excused = time.Time{}
			}
		} else if h.counts() {
			tainted[w.group(h)]++
			if len(w.leasesOf(h)) == 0 {
				w.t.Errorf("%s is tainted without a slot: %v %v", h.name, h.node.Spec.Taints, h.node.Annotations)
			}
		}
	}
	for group, count := range tainted {
		// A lowered budget removes nothing, so only growth can exceed it.
		if count > allowed && count > w.tainted[group] {
			w.t.Errorf("the budget is exceeded: %d nodes of group %q are tainted, and %d may be", count, group, allowed)
		}
	}
	w.tainted = tainted
}

// checkWrite runs after every write by an agent.
func (w *world) checkWrite(h *host, before *corev1.Node) {
	for _, t := range h.foreign {
		if !slices.ContainsFunc(h.node.Spec.Taints, func(other corev1.Taint) bool { return reflect.DeepEqual(other, t) }) {
			w.t.Errorf("%s lost the foreign taint %s", h.name, t.ToString())
		}
	}
	for _, t := range h.node.Spec.Taints {
		if !taint.Contains(before.Spec.Taints, t) && !h.lately(t.Key, health.Firing) {
			w.t.Errorf("%s got %s while its probe was %s", h.name, t.ToString(), h.truth[t.Key])
		}
	}
	for _, t := range before.Spec.Taints {
		if t.Effect != corev1.TaintEffectPreferNoSchedule && !taint.Contains(h.node.Spec.Taints, t) && !h.lately(t.Key, health.OK) {
			w.t.Errorf("%s lost %s while its probe was %s", h.name, t.ToString(), h.truth[t.Key])
		}
	}
}

func (w *world) unconverged(h *host, what string) {
	w.t.Errorf("%s has not converged: %s\ntruth %v\ntaints %v\n%v", h.name, what, h.truth, h.node.Spec.Taints, h.node.Annotations)
}

// checkNodes holds as soon as the last late call has landed.
func (w *world) checkNodes() {
	for _, h := range w.hosts {
		for _, rule := range ruleNames {
			firing := h.truth[rule] == health.Firing
			ours := slices.ContainsFunc(h.node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == rule && !taint.Contains(h.foreign, t) })
			twin := rule == "maintenance" && taint.Contains(h.foreign, corev1.Taint{Key: rule, Effect: corev1.TaintEffectNoExecute})
			if ours != (firing && !twin) {
				w.unconverged(h, "the taint of rule "+rule)
			}
			if (state.Conditions(h.node)[rule].Status == corev1.ConditionTrue) != firing {
				w.unconverged(h, "the condition of rule "+rule)
			}
		}
		if w.limit > 0 && h.has("disk", corev1.TaintEffectNoExecute) && !h.has("disk", corev1.TaintEffectNoSchedule) {
			w.unconverged(h, "it is escalated without its taint")
		}
		if _, labelled := h.node.Labels["gpu"]; labelled != h.has("gpu", corev1.TaintEffectNoSchedule) {
			w.unconverged(h, "the label")
		}
	}
}

// checkConverged holds once every node has repaired its slots too.
func (w *world) checkConverged() {
	w.checkNodes()
	holders, waiting := map[string]int{}, map[string]bool{}
	for _, h := range w.hosts {
		slots := 0
		if h.counts() {
			slots = 1
		}
		if holders[w.group(h)] += slots; len(w.leasesOf(h)) != slots {
			w.unconverged(h, fmt.Sprintf("it has %d slots, not %d", len(w.leasesOf(h)), slots))
		}
		if w.limit > 0 && h.has("disk", corev1.TaintEffectNoSchedule) && !h.has("disk", corev1.TaintEffectNoExecute) {
			w.unconverged(h, "it has not escalated")
		}
		if h.has("disk", corev1.TaintEffectPreferNoSchedule) || h.has("gpu", corev1.TaintEffectPreferNoSchedule) {
			waiting[w.group(h)] = true
		}
	}
	for group := range waiting {
		if holders[group] < w.limit {
			w.t.Errorf("nodes of group %q wait while only %d of %d slots are taken", group, holders[group], w.limit)
		}
	}
}
