package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// daemonRule is the rule that checks the daemon, where a configuration has one of that name.
const daemonRule = "runtime"

// daemon is the node's pod of a critical DaemonSet, which tolerates a cordon and no taint.
type daemon struct {
	// ended is true from a graceful shutdown until the next pod has been scheduled.
	ended bool
	// owed is true if taintd had drained and cordoned the node by then.
	owed bool
	// broken is true while the pod does not become Ready, and deleted once its DaemonSet has gone.
	broken, deleted bool
}

func (d daemon) isMissed() bool { return d.ended && !d.deleted }

func (n *node) daemons() pods.Daemons {
	if n.daemon.ended {
		return pods.Daemons{}
	}
	ready := state.Ready(n.object) && !n.daemon.broken
	return pods.Daemons{{Set: "kube-system/network", Pod: "kube-system/network-" + n.name, Critical: true, Ready: ready, Containers: n.boot}: {}}
}

func daemonKinds() []*kind {
	isOut := func(n *node, _ string) bool { return n.keepsPodsOff() && !n.daemon.ended }
	boots := func(n *node, _ string) {
		n.daemon.ended, n.daemon.owed = true, n.stored().Cordon && len(n.stored().Daemons.Had) > 0
		n.cure()
		n.boots(false)
	}
	return []*kind{
		{name: "it boots without its daemon", possible: isOut, happen: sequence(boots, func(n *node, _ string) { n.setReady(true) })},
		{name: "its daemon breaks", possible: func(n *node, id string) bool { return isOut(n, id) && !n.daemon.broken }, happen: func(n *node, _ string) { n.daemon.broken = true }},
		{name: "its daemon is mended", onlyByName: true, happen: func(n *node, _ string) { n.daemon.broken = false }},
		{name: "its DaemonSet is deleted", possible: func(n *node, _ string) bool { return n.daemon.isMissed() }, happen: func(n *node, _ string) { n.daemon.deleted = true }},
	}
}

// scheduleDaemon is what the DaemonSet's controller does about a new version of the Node.
func (n *node) scheduleDaemon() {
	if !n.daemon.isMissed() || slices.ContainsFunc(n.object.Spec.Taints, hard) {
		return
	}
	if n.daemon.owed && !n.waivesDaemon() && !n.object.Spec.Unschedulable {
		n.w.fail("workloads come before its daemon")
	}
	n.daemon.ended, n.daemon.owed = false, false
}

// waivesDaemon reports whether a person has done something that may give the node back as it is.
func (n *node) waivesDaemon() bool {
	passesOver := slices.ContainsFunc(n.w.rules.ids, func(id string) bool { return n.ignores(id) || !n.selected(id) })
	return passesOver || len(n.w.rules.edits) > 0 || n.laws.newNode
}

// checkGivingWay wants a taint off the Node only for a pod that is missing, and under taintd's own cordon.
func (n *node) checkGivingWay(before state.State) {
	if n.daemon.owed && len(n.stored().Daemons.Had) == 0 && n.waivesDaemon() {
		n.daemon.owed = false
	}
	switch s := n.stored(); {
	case s.Daemons.GaveWay.IsZero():
	case !s.Cordon || !n.object.Spec.Unschedulable:
		n.w.fail("a taint gives way, and no cordon of taintd's stands for it")
	case before.Daemons.GaveWay.IsZero() && !n.daemon.ended:
		n.w.fail("a taint gives way, and no pod is missing")
	}
}

// hasOrGaveWay reports whether a taint of the agent's is on the Node, or the cordon stands for it.
func (n *node) hasOrGaveWay(t corev1.Taint) bool {
	return taint.Contains(n.object.Spec.Taints, t) || n.stored().Daemons.GivesWay(t) && n.object.Spec.Unschedulable
}
