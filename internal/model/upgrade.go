package model

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// Stored is what a release has left of one node, and the rules under which it ran.
type Stored struct {
	Rules  string                 `json:"rules"`
	Node   *corev1.Node           `json:"node"`
	Leases []coordinationv1.Lease `json:"leases"`
	Pause  map[string]string      `json:"pause"`
}

// Upgrade starts an agent on such a node, a second after the release's last word. The probes of those rules fire.
func Upgrade(stored Stored, firing ...string) (*World, error) {
	s, err := state.Of(stored.Node)
	if err != nil {
		return nil, err
	}
	setup := Setup{Rules: stored.Rules, Nodes: 1}
	w := &World{Setup: setup, rules: rulesOf(setup), family: &family{random: rand.New(steady{})}}
	w.family.running, w.leases, w.pause = w, stored.Leases, pause.Of(&corev1.ConfigMap{Data: stored.Pause})
	for _, c := range stored.Node.Status.Conditions {
		w.Now = retry.Later(w.Now, c.LastHeartbeatTime.Add(time.Second).UTC())
	}
	n := w.newNode(0)
	w.nodes = []*node{n}
	labels := n.object.Labels
	maps.Copy(labels, stored.Node.Labels)
	n.name, n.boot, n.object = stored.Node.Name, s.Boot, stored.Node.DeepCopy()
	n.object.Labels = labels
	n.setReady(true)
	for _, id := range firing {
		n.setTruth(id, health.Firing)
	}
	n.recall(s)
	n.startAgent()
	w.rest()
	return w, nil
}

// recall gives the host and the laws the past that a state tells of.
func (n *node) recall(s state.State) {
	n.goingDown = s.Reboot.Boot != ""
	for name, record := range s.Rules {
		if record.Taint == "" {
			continue
		}
		drained := state.Conditions(n.object)[name].Reason != "DrainBlocked" && !record.Paused
		n.workload = workload{present: !drained, blocked: !drained}
		set(&n.laws.rebooted, name, len(s.Attempts) > 0)
	}
	for _, a := range s.Attempts {
		n.laws.attempts = append(slices.Clip(n.laws.attempts), attempt{a, true}, attempt{a, false})
	}
}
