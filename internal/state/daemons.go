package state

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/pkg/taint"
)

// Daemons is what a node that drains remembers of its DaemonSets, so that it gets their pods back after a reboot.
type Daemons struct {
	// Had is by the DaemonSet's namespace/name.
	Had map[string]Daemon `json:"had,omitempty"`
	// Rebooted is true once the host has booted. Due is true from each boot until the pods are first all back.
	Rebooted bool `json:"rebooted,omitempty"`
	Due      bool `json:"due,omitempty"`
	// Missing is since when a pod has been, after a reboot.
	Missing time.Time `json:"missing,omitzero"`
	// GaveWay is since when the agent's NoSchedule taints have been off the Node, so that such a pod can come. Its cordon stands for them meanwhile.
	GaveWay time.Time `json:"gaveWay,omitzero"`
}

// Daemon is one DaemonSet's pod, as it was before.
type Daemon struct {
	// MustBeReady is true for a critical pod that was Ready. Containers then is a digest of its containers.
	MustBeReady bool   `json:"mustBeReady,omitempty"`
	Containers  string `json:"containers,omitempty"`
}

// GivesWay reports whether an owned taint is off the Node only for a DaemonSet's sake.
func (d Daemons) GivesWay(t corev1.Taint) bool {
	return !d.GaveWay.IsZero() && t.Effect == corev1.TaintEffectNoSchedule
}

// TaintsOn are the taints that a Node counts as having: its own, and those that have given way to the cordon.
func (s *State) TaintsOn(node *corev1.Node) []corev1.Taint {
	taints := slices.Clip(node.Spec.Taints)
	for _, owned := range s.Taints {
		if t := owned.Core(); s.Daemons.GivesWay(t) && !taint.Occupied(taints, t) {
			taints = append(taints, t)
		}
	}
	return taints
}
