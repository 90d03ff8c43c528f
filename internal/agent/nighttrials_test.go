package agent_test

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// cycle is ample for one node to drain, reboot and come back.
const cycle = 50 * time.Second

// trials are for what must happen, and by when. Each starts from a fleet at rest.
func (n *night) trials(ctx context.Context) {
	n.wait(ctx, 2*afterglow)
	first := n.random.IntN(racks)
	var rack []*host
	for i := first; i < len(n.hosts); i += racks {
		rack = append(rack, n.hosts[i])
	}
	for _, trial := range []struct {
		name string
		try  func(context.Context, []*host)
	}{
		{"APause", n.tryAPause}, {"AForbiddenPause", n.tryAForbiddenPause}, {"ADeafWatch", n.tryADeafWatch},
		{"AnUnseenPod", n.tryAnUnseenPod}, {"Holds", n.tryHolds},
		{"AnIncurableFault", n.tryAnIncurableFault}, {"AClosedGate", n.tryAClosedGate}, {"ASickNode", n.tryASickNode},
		{"UnavailablePeers", n.tryUnavailablePeers}, {"LostLeases", n.tryLostLeases}, {"ARequest", n.tryARequest},
		{"GivingUp", n.tryGivingUp}, {"ASlowReturn", n.tryASlowReturn}, {"AGuardedPodThatStays", n.tryAGuardedPodThatStays},
		{"ARenameInMidReboot", n.tryARenameInMidReboot}, {"DamageInMidOutage", n.tryDamageInMidOutage}, {"ARestoreInMidDrain", n.tryARestoreInMidDrain},
		{"StandingTaints", n.tryStandingTaints}, {"AnAlertThatEndsUnseen", n.tryAnAlertThatEndsUnseen}, {"AFaultThatEndsUnseenInADrain", n.tryAFaultThatEndsUnseenInADrain},
		{"SoftReboots", n.trySoftReboots}, {"ANodeThatRegistersAnew", n.tryANodeThatRegistersAnew}, {"ASlowAPIServer", n.tryASlowAPIServer},
		{"OneRoomForThreeNodes", n.tryOneRoomForThreeNodes}, {"TheControlPlane", n.tryTheControlPlane}, {"RackMatesUnderAnotherBudget", n.tryRackMatesUnderAnotherBudget},
		{"ABurnIn", n.tryABurnIn}, {"AFailedBurnIn", n.tryAFailedBurnIn}, {"ALemon", n.tryALemon}, {"AParkedNode", n.tryAParkedNode},
		{"AWindowThatCloses", n.tryAWindowThatCloses},
	} {
		if !n.begins(trial.name) {
			continue
		}
		n.step(ctx, 2*time.Second, func() {
			for _, h := range n.hosts {
				n.forgive(h)
				n.of[h].reboots = 0
			}
		})
		trial.try(ctx, rack)
		n.locked(n.clear)
		n.endRepairs(ctx)
		n.finish(ctx, 5*time.Minute)
	}
}

func (n *night) says(h *host, rule string, reason outage.Reason) func() bool {
	return func() bool { return state.Conditions(h.node)[n.nameOf(rule)].Reason == string(reason) }
}

func (n *night) rebooted(h *host, times int) func() bool {
	return func() bool { return n.of[h].reboots == times }
}

func (n *night) kill(h *host) {
	for _, p := range h.agents {
		p.stop()
	}
}

// stick has a node start, and keeps its drain from ending.
func (n *night) stick(ctx context.Context, h *host) {
	n.step(ctx, 5*time.Second, func() {
		n.addPod(h, true)
		h.set(patch, health.Firing)
	})
	n.want(h, tainted(h, patch), "it has not started")
}

// pauseThePersonsRule keeps it from taking a node over from planned work. Its target is still a hold.
func (n *night) pauseThePersonsRule(ctx context.Context) {
	n.step(ctx, 2*time.Second, func() { n.pauses.set(maintenance, true) })
}

func (n *night) tryAPause(ctx context.Context, rack []*host) {
	h := rack[0]
	n.stick(ctx, h)
	n.step(ctx, 2*time.Second, func() { n.pauses.set(pause.All, true) })
	n.step(ctx, 15*time.Second, func() {
		h.pods = nil
		n.addPod(h, false)
		rack[1].set(patch, health.Firing)
	})
	n.step(ctx, 5*time.Minute, func() { n.kill(h) }) // beyond giveUpAfter
	n.want(h, n.says(h, patch, outage.Paused), "it does not say that it is paused")
	n.want(rack[1], n.says(rack[1], patch, outage.Paused), "it does not say that it is paused")
	n.step(ctx, cycle, func() { n.pauses.set(pause.All, false) })
	n.want(h, n.rebooted(h, 1), "after a pause it did not go on")
}

func (n *night) tryAForbiddenPause(ctx context.Context, rack []*host) {
	h := rack[0]
	n.step(ctx, 2*time.Second, func() { n.pauses.set(maintenance, true) })
	n.step(ctx, 3*time.Minute, func() {
		h.mayNotReadPause = true
		n.pauses.notify()
		h.set(maintenance, health.Firing)
	})
	n.step(ctx, 5*time.Second, func() { n.pauses.set(maintenance, false) })
	n.step(ctx, 15*time.Second, func() { n.kill(h) })
	n.want(h, not(tainted(h, maintenance)), "it started while it may not read the pause")
	n.want(h, func() bool { return h.agents[0].status().NotReady != "" }, "it is ready while it may not read the pause")
	n.step(ctx, 15*time.Second, func() { h.mayNotReadPause = false })
	n.want(h, tainted(h, maintenance), "it is still deaf 15 s after its right came back")
}

func (n *night) tryADeafWatch(ctx context.Context, rack []*host) {
	h := rack[0]
	n.stick(ctx, h)
	n.step(ctx, 10*time.Second, func() {
		h.deaf = true
		n.pauses.set(pause.All, true)
	})
	n.step(ctx, cycle, func() { h.pods = nil })
	n.locked(func() { n.kill(h) })
}

// tryAnUnseenPod lands one on a drained node, and no watch tells of it.
func (n *night) tryAnUnseenPod(ctx context.Context, rack []*host) {
	h := rack[0]
	n.stick(ctx, h)
	n.pauseThePersonsRule(ctx)
	n.step(ctx, 15*time.Second, func() {
		n.hold(h, "target", true)
		h.pods = nil
	})
	n.step(ctx, 5*time.Second, func() {
		h.deaf = true
		n.addPod(h, true)
	})
	n.step(ctx, cycle, func() { n.hold(h, "target", false) })
	n.want(h, n.says(h, patch, outage.RebootBlocked), "it does not say that a pod has arrived")
}

func (n *night) tryHolds(ctx context.Context, rack []*host) {
	h := rack[0]
	for i, kind := range holdKinds {
		n.step(ctx, 10*time.Second, func() {
			n.forgive(h)
			n.hold(h, kind, true)
		})
		n.step(ctx, 10*time.Second, func() { h.set(xid, health.Firing) })
		n.want(h, n.says(h, xid, outage.RebootBlocked), "it started under a hold: a "+kind)

		// Now the hold comes once the rule has started.
		n.step(ctx, 5*time.Second, func() {
			n.addPod(h, true)
			n.hold(h, kind, false)
		})
		n.step(ctx, 10*time.Second, func() { n.hold(h, kind, true) })
		n.step(ctx, cycle, func() { h.pods = nil })
		n.want(h, n.says(h, xid, outage.RebootBlocked), "it does not say what blocks its reboot")
		n.step(ctx, cycle, func() { n.hold(h, kind, false) })
		n.want(h, n.rebooted(h, i+1), "after a hold it did not go on")
	}
}

func (n *night) tryAnIncurableFault(ctx context.Context, rack []*host) {
	h := rack[0]
	n.locked(func() {
		n.of[h].incurable = true
		h.set(xid, health.Firing)
	})
	n.during(ctx, 2*time.Minute, 130*time.Millisecond, func() {
		if n.random.IntN(5) == 0 {
			n.kill(h)
		}
	})
	n.wait(ctx, 3*cycle)
	n.want(h, n.rebooted(h, maxAttempts), "it has not had exactly maxAttempts reboots")
	n.want(h, n.says(h, xid, outage.RebootDidNotHelp), "it does not say that the reboots did not help")
	n.step(ctx, 3*cycle, func() { n.forgive(h) })
	n.want(h, n.rebooted(h, 2*maxAttempts), "a reset did not give it new attempts")
}

func (n *night) tryAClosedGate(ctx context.Context, rack []*host) {
	h := rack[0]
	n.step(ctx, 2*time.Second, func() { n.alert = time.Now() })
	n.step(ctx, 5*time.Second, func() { h.set(patch, health.Firing) })
	n.want(h, n.says(h, patch, outage.GateClosed), "it does not say that the gate is closed")
	var first []*coordinationv1.Lease
	n.locked(func() { first = n.leasesOf(h) })
	n.want(h, func() bool { return len(first) == 1 }, "it has a slot of the total at a closed gate")
	n.wait(ctx, 75*time.Second)
	n.want(h, func() bool { return !slices.Contains(n.leases, first[0]) }, "it keeps its slot at a closed gate")
	n.step(ctx, 15*time.Second+cycle, func() { n.alert = time.Time{} })
	n.want(h, n.rebooted(h, 1), "it did not go once the gate was open")
}

func (n *night) tryASickNode(ctx context.Context, rack []*host) {
	// One comes back sick, and the other falls sick while it settles.
	n.locked(func() {
		n.of[rack[0]].sickens = true
		rack[0].set(patch, health.Firing)
		rack[1].set(patch, health.Firing)
	})
	n.during(ctx, cycle, time.Second, func() {
		if n.says(rack[1], patch, outage.Settling)() {
			rack[1].set(disk, health.Firing)
		}
	})
	last := rack[perRack]
	n.step(ctx, 2*time.Minute, func() {
		last.set(patch, health.Firing)
		n.kill(rack[0])
	})
	n.step(ctx, time.Minute, func() { n.leases = nil })
	n.want(last, n.rebooted(last, 0), "sick nodes did not stop the rest")
	n.want(rack[0], n.says(rack[0], patch, outage.NotSettled), "it does not say that it has not settled")
	n.want(rack[0], tainted(rack[0], patch), "a sick node was given back")
	n.step(ctx, 25*time.Second, func() { rack[0].set(disk, health.OK) })
	n.want(last, not(tainted(last, patch)), "a node did not take its time to settle")
	n.wait(ctx, 40*time.Second+cycle)
	n.want(last, n.rebooted(last, 1), "a node that is well again kept its slot")
}

// tryUnavailablePeers leaves room for none of two holders, and then for one.
func (n *night) tryUnavailablePeers(ctx context.Context, rack []*host) {
	n.step(ctx, 2*time.Second, func() {
		n.setReady(rack[2], false)
		n.hold(rack[3], "cordon", true)
	})
	older, younger := rack[1], rack[0]
	for _, h := range []*host{older, younger} {
		n.step(ctx, 3*time.Second, func() {
			n.addPod(h, true)
			h.set(patch, health.Firing)
		})
		n.want(h, n.says(h, patch, outage.PeersUnavailable), "it does not say that its peers are unavailable")
	}
	n.wait(ctx, between(n.random, 0, 20*time.Second))
	n.step(ctx, 15*time.Second, func() { n.setReady(rack[2], true) })
	n.want(older, tainted(older, patch), "the older Lease did not go first")
}

func (n *night) tryLostLeases(ctx context.Context, _ []*host) {
	for _, h := range n.hosts[:inAll] {
		n.stick(ctx, h)
	}
	last := n.hosts[inAll]
	n.step(ctx, 30*time.Second, func() {
		n.leases = nil
		last.set(patch, health.Firing)
	})
	n.want(last, n.says(last, patch, outage.BudgetExhausted), "it does not wait for the total")
}

func (n *night) tryARequest(ctx context.Context, rack []*host) {
	h := rack[0]
	n.step(ctx, 5*time.Second, func() { n.request(h, &state.Request{}) })
	n.want(h, n.says(h, maintenance, outage.Drained), "a request did not drain it")
	n.step(ctx, 5*time.Second, func() {
		n.kill(h)
		h.set(maintenance, health.Unknown)
		n.request(h, nil)
	})
	n.want(h, not(tainted(h, maintenance)), "a probe that cannot tell kept a request's taint")
	n.step(ctx, 3*cycle, func() {
		h.set(maintenance, health.OK)
		n.requestReboot(h)
	})
	n.want(h, n.rebooted(h, 1), "a request did not get exactly one reboot")
	n.want(h, not(tainted(h, maintenance)), "a spent request kept its taint")
}

func (n *night) tryGivingUp(ctx context.Context, rack []*host) {
	h := rack[0]
	n.stick(ctx, h)
	n.pauseThePersonsRule(ctx)
	n.wait(ctx, 2*time.Minute)
	n.step(ctx, 108*time.Second, func() { n.kill(h) })
	n.want(h, tainted(h, patch), "it gave up early")
	n.step(ctx, time.Minute, func() { n.hold(h, "target", true) })
	n.want(h, tainted(h, patch), "it gave up under a hold")
	n.step(ctx, 15*time.Second, func() { n.hold(h, "target", false) })
	n.want(h, func() bool {
		return n.says(h, patch, outage.DrainGaveUp)() && len(h.node.Spec.Taints)+len(n.leasesOf(h)) == 0 && !h.node.Spec.Unschedulable
	}, "it has not given the node and its slot back")
	n.step(ctx, 3*time.Minute, func() { h.pods = nil })
	n.want(h, n.rebooted(h, 0), "it tried again early")
	n.wait(ctx, time.Minute+cycle)
	n.want(h, n.rebooted(h, 1), "it did not try again")
}

func (n *night) tryASlowReturn(ctx context.Context, rack []*host) {
	h := rack[0]
	n.step(ctx, time.Minute, func() {
		n.of[h].downFor = 2 * time.Minute
		h.set(patch, health.Firing)
	})
	n.want(h, n.says(h, patch, outage.Returning), "it does not say that it is returning")
}

func (n *night) tryAGuardedPodThatStays(ctx context.Context, rack []*host) {
	h := rack[0]
	n.step(ctx, cycle, func() {
		n.addPod(h, false)
		h.pods[0].Labels = map[string]string{guardedLabel: "yes"}
		h.pods[0].Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		h.set(patch, health.Firing)
	})
	n.want(h, n.says(h, patch, outage.RebootBlocked), "it does not say that a disruption budget blocks its reboot")
	n.step(ctx, cycle, func() { h.pods = nil })
	n.want(h, n.rebooted(h, 1), "it did not go on once the pod had gone")
}

// tryAWindowThatCloses waits for the gap from 3:00 to 3:05, so it comes last.
func (n *night) tryAWindowThatCloses(ctx context.Context, rack []*host) {
	h, late, broken := rack[0], rack[1], rack[2]
	closes := time.Now().Truncate(24 * time.Hour).Add(3 * time.Hour)
	n.want(h, func() bool { return time.Until(closes) > time.Minute }, "the trials have run past the window")
	n.during(ctx, time.Until(closes)-20*time.Second, time.Minute, func() {})
	n.stick(ctx, h)
	n.step(ctx, 30*time.Second, func() {
		n.addPod(broken, true)
		broken.set(xid, health.Firing)
	})
	n.step(ctx, 4*time.Minute, func() {
		h.pods, broken.pods = nil, nil
		n.addPod(h, false)
		n.addPod(broken, false)
		late.set(patch, health.Firing)
	})
	n.want(h, func() bool {
		return len(h.pods) == 1 && !out(h.node) && !h.node.Spec.Unschedulable && n.says(h, patch, outage.OutsideWindow)()
	}, "planned work has not given its node back")
	n.want(broken, func() bool { return len(broken.pods) == 0 && n.says(broken, xid, outage.OutsideWindow)() }, "its drain did not go on, up to the reboot")
	n.want(late, n.says(late, patch, outage.OutsideWindow), "it does not say that it waits for the window")
	n.wait(ctx, 2*time.Minute+3*cycle)
	n.want(broken, n.rebooted(broken, 1), "it did not reboot when the window opened")
	n.want(h, n.rebooted(h, 1), "it did not start again when the window opened")
	n.want(late, n.rebooted(late, 1), "it did not start when the window opened")
}
