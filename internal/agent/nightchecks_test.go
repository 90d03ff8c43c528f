package agent_test

import (
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// grounds is how old the grounds of a reboot may be, with a moment for the call.
const grounds = reboot.Fresh + time.Second

func out(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return (t.Key == patch || t.Key == xid) && t.Effect == corev1.TaintEffectNoSchedule
	})
}

func (n *night) draining(h *host) bool {
	return out(h.node) || h.has(maintenance, corev1.TaintEffectNoSchedule) || h.has(repair, corev1.TaintEffectNoSchedule)
}

// counts reports whether a node uses up the budget. Where taints stood before there was one, it does from its first eviction.
func (n *night) counts(h *host) bool { return out(h.node) && !n.of[h].stoodBefore }

// checkStep also plays the kubelets.
func (n *night) checkStep() {
	inRack, all := map[string]int{}, 0
	for _, h := range n.hosts {
		of := n.of[h]
		if !of.upAt.IsZero() && !time.Now().Before(of.upAt) {
			of.upAt = time.Time{}
			n.setReady(h, true)
		}
		n.runBurnIn(h)
		if n.draining(h) {
			of.drainable = time.Now()
		}
		n.mark(h, repair, h.has(repair, corev1.TaintEffectNoSchedule) && !h.controlPlane)
		if n.counts(h) {
			inRack[h.rack]++
			all++
		}
		if inRack[h.rack] > perRack && !n.t.Failed() {
			n.fail(h, fmt.Sprintf("is in a rack where the budget is exceeded: %d nodes are out", inRack[h.rack]))
		}
	}
	if all > inAll && !n.t.Failed() {
		n.t.Errorf("maxTotal is exceeded: %d nodes are out", all)
	}
}

func (n *night) checkClaim(*coordinationv1.Lease) {}

func (n *night) checkWrite(h *host, s setup, before *corev1.Node) {
	for _, t := range h.node.Spec.Taints {
		if !taint.Occupied(before.Spec.Taints, t) && n.pauses.lasted(t.Key) > n.lag() && !h.deaf {
			n.fail(h, fmt.Sprintf("got %s under a pause", t.ToString()))
		}
	}
	if n.lasted(h, "cordon") >= 0 && !h.node.Spec.Unschedulable {
		n.fail(h, "lost a person's cordon")
	}
	n.checkRepair(h, s, before)
	if out(before) && !out(h.node) && !n.of[h].upAt.IsZero() && !tainted(h, lemon)() {
		n.fail(h, "was given back before it was Ready")
	}
	if !out(before) && out(h.node) {
		if n.of[h].stoodBefore = s.onlyTaints; !s.onlyTaints {
			n.checkStart(h)
		}
	}
}

func (n *night) checkStart(h *host) {
	if n.stormy {
		n.faults["starts in a storm"]++
	}
	// A gate's answer is from before the write's own delay.
	stale := n.lag()
	if stale == afterglow {
		stale += time.Minute
	}
	if !n.alert.IsZero() && time.Since(n.alert) > stale {
		n.fail(h, "started at a closed gate")
	}
	if now := time.Now(); !windowOpen(now) && !windowOpen(now.Add(-n.lag())) && !n.of[h].urgent {
		n.fail(h, "started outside the window")
	}
	away := 0
	for _, peer := range n.hosts {
		if peer != h && peer.rack == h.rack && (out(peer.node) || max(n.lasted(peer, "not Ready"), n.lasted(peer, "cordon"), n.lasted(peer, repair)) > stale) {
			away++
		}
	}
	if away >= perRack {
		n.fail(h, fmt.Sprintf("started while %d of its peers were unavailable", away))
	}
}

func (n *night) checkEviction(h *host, _ setup) {
	if n.of[h].stoodBefore && !n.alert.IsZero() {
		n.fail(h, "evicts behind a closed gate")
	}
	n.of[h].stoodBefore = false
	if time.Since(n.of[h].drainable) > afterglow {
		n.fail(h, fmt.Sprintf("evicts with the taints %v", h.node.Spec.Taints))
	}
	if min(n.pauses.lasted(patch), n.pauses.lasted(xid), n.pauses.lasted(maintenance)) > n.lag() && !h.deaf {
		n.fail(h, "evicts under a pause")
	}
}

// checkReboot runs before each.
func (n *night) checkReboot(h *host) {
	if n.stormy {
		n.faults["reboots in a storm"]++
	}
	of := n.of[h]
	n.checkAdmitted(h, state.ActReboot, grounds)
	if time.Since(retry.Later(h.probed[patch], retry.Later(h.probed[xid], h.probed[maintenance]))) > time.Minute {
		n.fail(h, "reboots on a verdict that is minutes old")
	}
	if stored, err := state.Of(h.node); err == nil && stored.Reboot.Boot != h.boot && time.Since(n.restored) > grounds {
		n.fail(h, "reboots before the attempt is stored")
	}
	if time.Since(of.drainable) > grounds || slices.ContainsFunc(h.pods, func(pod *corev1.Pod) bool {
		return len(pod.Spec.Tolerations) == 0 && time.Since(pod.CreationTimestamp.Time) > n.lag()
	}) {
		n.fail(h, fmt.Sprintf("reboots undrained, with %v and %d pods", h.node.Spec.Taints, len(h.pods)))
	}
	if slices.ContainsFunc(h.pods, func(pod *corev1.Pod) bool { return pod.Labels[guardedLabel] != "" }) {
		n.fail(h, "reboots against a disruption budget")
	}
	for _, kind := range holdKinds {
		if n.lasted(h, kind) > grounds {
			n.fail(h, fmt.Sprintf("reboots under a hold: a %s", kind))
		}
	}
	if min(n.pauses.lasted(patch), n.pauses.lasted(xid), n.pauses.lasted(maintenance)) > grounds {
		n.fail(h, "reboots under a pause")
	}
	for _, peer := range n.hosts {
		away := !n.of[peer].upAt.IsZero() && time.Since(n.restored) > afterglow || max(n.lasted(peer, "not Ready"), n.lasted(peer, "cordon")) > grounds
		if h.controlPlane && peer.controlPlane && peer != h && away {
			n.fail(h, "reboots while the control plane has lost "+peer.name)
		}
	}
	if of.requestedBoot == h.boot {
		return
	}
	if now := time.Now(); !windowOpen(now) && !windowOpen(now.Add(-grounds)) && n.rewrite == nil { // a task takes its reboot past the window
		n.fail(h, "reboots outside the window")
	}
	if of.unrequested++; of.unrequested > of.allowance {
		n.fail(h, "reboots more often than maxAttempts")
	}
}
