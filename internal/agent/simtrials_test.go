package agent_test

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/pkg/health"
)

// trials are for the promises that take a working network to check: what must
// happen, and by when. They start from whatever the storm has left, with every
// probe at ok, and end so.
func (w *world) trials(ctx context.Context) {
	w.locked(func() { w.setup.limit, w.setup.gpu, w.setup.log, w.setup.sibling = 1, "gpu", "log", true })
	w.wait(ctx, 10*time.Second)
	first := w.random.IntN(len(w.hosts) - 2)
	h, rival := w.hosts[first], w.hosts[first+2] // of one rack
	for _, trial := range []struct {
		name string
		try  func(context.Context, *host, *host)
	}{
		{"AFreeze", w.tryAFreeze}, {"AHandEdit", w.tryAHandEdit}, {"ALatePod", w.tryALatePod}, {"AWaiter", w.tryAWaiter},
		{"ADamagedHolder", w.tryADamagedHolder}, {"TwoPools", w.tryTwoPools}, {"ARestore", w.tryARestore},
		{"Admission", w.tryAdmission}, {"Renames", w.tryRenames},
	} {
		if w.begins(trial.name) {
			trial.try(ctx, h, rival)
			w.locked(w.heal)
			w.wait(ctx, 15*time.Second)
		}
	}
}

// begins reports whether a trial is to run now.
func (w *world) begins(trial string) (runs bool) {
	w.locked(func() {
		if runs = *onlyTrial == "" || *onlyTrial == trial; runs {
			w.trial = trial
			w.faults["trials"]++
			w.noteAll("the trial " + trial + " begins")
		}
	})
	return runs
}

// step does something, and then lets that much time pass.
func (w *world) step(ctx context.Context, d time.Duration, do func()) {
	w.locked(do)
	w.wait(ctx, d)
}

func (w *world) want(h *host, holds func() bool, otherwise string) {
	w.locked(func() {
		if !holds() {
			w.fail(h, "fails a trial: "+otherwise)
		}
	})
}

func tainted(h *host, key string) func() bool {
	return func() bool { return h.has(key, corev1.TaintEffectNoSchedule) }
}

func not(holds func() bool) func() bool { return func() bool { return !holds() } }

func (w *world) tryAFreeze(ctx context.Context, h, _ *host) {
	w.step(ctx, 100*time.Millisecond, func() { h.set(disk, health.Firing) })
	w.step(ctx, 5*time.Second+700*time.Millisecond, func() { h.agents[0].freeze(5 * time.Second) })
	w.want(h, not(tainted(h, disk)), "a freeze counted towards a timer")
	w.wait(ctx, 3*time.Second)
	w.want(h, tainted(h, disk), "after a freeze the timer never ran out")
}

func (w *world) tryAHandEdit(ctx context.Context, h, _ *host) {
	w.step(ctx, 3*time.Second, func() { h.set(gpu, health.Firing) })
	var from *corev1.Node
	w.step(ctx, 3*time.Second, func() {
		from = h.node
		w.untaint(h, corev1.Taint{Key: gpu, Effect: corev1.TaintEffectNoSchedule})
	})
	w.want(h, tainted(h, gpu), "a taint that was removed by hand is not back")
	w.want(h, func() bool {
		for from != nil && from.Spec.Unschedulable {
			from = h.successor[from]
		}
		return from == nil
	}, "it was uncordoned for a moment")
}

func (w *world) tryALatePod(ctx context.Context, h, _ *host) {
	drained := func() bool { return w.condition(h, gpu).Reason == string(outage.Drained) }
	w.step(ctx, time.Minute, func() { h.set(gpu, health.Firing) })
	w.want(h, drained, "it is not drained")
	// Each node may list its Leases once meanwhile.
	w.step(ctx, 4*time.Minute, func() { w.calls = 0 })
	w.want(h, func() bool { return w.calls <= len(w.hosts) }, "it polls while it is drained")
	w.step(ctx, time.Second, func() { w.addPod(h, true) })
	w.want(h, not(drained), "it says Drained with a pod on it")

	// The pod may go only once a freeze has been rolled out.
	w.step(ctx, 10*time.Second, func() { w.setup.limit = 0 })
	w.step(ctx, 15*time.Second, func() {
		h.pods = nil
		w.addPod(h, false)
	})
	w.step(ctx, 10*time.Second, func() { w.setup.limit = 1 })
	w.want(h, drained, "after a freeze the drain did not go on")
}

func (w *world) tryAWaiter(ctx context.Context, h, waiter *host) {
	w.step(ctx, 3*time.Second, func() { h.set(gpu, health.Firing) })
	w.step(ctx, time.Second, func() { waiter.set(gpu, health.Firing) })
	w.step(ctx, 500*time.Millisecond, func() { h.set(gpu, health.OK) })
	w.step(ctx, 15*time.Second, func() { h.set(gpu, health.Firing) })
	w.want(waiter, tainted(waiter, gpu), "the waiter did not get its turn")
}

// tryADamagedHolder has a rival ask while neither a Lease nor a state shows the holder.
func (w *world) tryADamagedHolder(ctx context.Context, h, rival *host) {
	w.wait(ctx, afterglow) // so that no looser budget excuses it
	w.step(ctx, 3*time.Second, func() { h.set(gpu, health.Firing) })
	w.step(ctx, 10*time.Second, func() {
		h.agents[0].freeze(5 * time.Second)
		w.leases, h.excused = nil, time.Now()
		w.damage(h)
		rival.set(gpu, health.Firing)
	})
	w.want(rival, rival.waits, "it does not wait")

	// A new agent finds that its Lease is gone, and takes one beyond the limit.
	w.step(ctx, 30*time.Second, func() { h.agents[0].stop() })
	w.want(rival, func() bool { return len(w.leasesOf(rival)) == 0 }, "it keeps a surplus Lease")
}

// tryTwoPools has two nodes fire at once in the middle of a rename, so that each
// gets a Lease.
func (w *world) tryTwoPools(ctx context.Context, h, rival *host) {
	w.locked(func() {
		w.setup.budget += "-renamed"
		h.agents[0].stop()
		w.startAgent(ctx, h)
	})
	time.Sleep(2 * time.Second)
	w.locked(func() {
		h.set(gpu, health.Firing)
		rival.set(gpu, health.Firing)
	})
	time.Sleep(2 * time.Second)
	w.wait(ctx, 2*time.Minute)
	w.want(h, func() bool { return tainted(h, gpu)() != tainted(rival, gpu)() }, "of two that start at once, not exactly one is tainted")
}

func (w *world) tryARestore(ctx context.Context, h, _ *host) {
	w.locked(w.takeSnapshot)
	w.step(ctx, 3*time.Second, func() { h.set(gpu, health.Firing) })
	w.step(ctx, 5*time.Second, w.restore)
	w.want(h, tainted(h, gpu), "after a restore its taint is missing")
	w.want(h, func() bool { return len(w.leasesOf(h)) == 1 }, "after a restore its slot is missing")

	// The next restore brings back the same taint, on another Lease.
	w.locked(w.takeSnapshot)
	w.step(ctx, 3*time.Second, func() { h.set(gpu, health.OK) })
	w.step(ctx, 3*time.Second, func() { h.set(gpu, health.Firing) })
	w.step(ctx, 5*time.Second, w.restore)
	w.step(ctx, 3*time.Second, func() { h.set(gpu, health.OK) })
	w.want(h, func() bool { return len(w.leasesOf(h)) == 0 }, "after a restore a slot leaks")
}

func (w *world) tryAdmission(ctx context.Context, h, other *host) {
	w.step(ctx, 20*time.Second, func() {
		h.refused, other.dropped = kernelLog, kernelLog
		for _, h := range []*host{h, other} {
			h.log()
			h.set(maintenance, health.Firing)
		}
	})
	for _, h := range []*host{h, other} {
		w.want(h, func() bool { return h.has(maintenance, corev1.TaintEffectNoExecute) }, "a refused key held up another")
		w.want(h, func() bool { return w.condition(h, kernelLog).Reason == string(outage.TaintRefused) }, "a taint that did not land goes unreported")
	}
	w.step(ctx, 15*time.Second, func() { h.refused, other.dropped = "", "" })
	w.want(h, tainted(h, kernelLog), "the taint did not land once it was allowed")
	w.want(other, tainted(other, kernelLog), "the taint did not land once it was allowed")
}

func (w *world) tryRenames(ctx context.Context, h, unforgiven *host) {
	w.step(ctx, time.Second, func() {
		h.log()
		unforgiven.log()
	})
	w.step(ctx, 10*time.Second, func() {
		h.agents[0].stop()
		w.reset(h, "log")
		w.setup.log = "kmsg"
	})
	w.want(h, not(tainted(h, kernelLog)), "a reset was lost in a rename")
	w.step(ctx, 10*time.Second, func() { w.setup.log = "dmesg" })
	w.want(h, not(tainted(h, kernelLog)), "a forgiven line fires again after a rename")
	w.want(unforgiven, tainted(unforgiven, kernelLog), "a fault was lost in a rename")

	w.step(ctx, 10*time.Second, func() { w.setup.log, w.setup.sibling = "", false })
	w.want(unforgiven, func() bool {
		return !slices.ContainsFunc(unforgiven.node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == kernelLog })
	}, "a retired key stays")
}
