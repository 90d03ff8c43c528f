package plan

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/controlplane"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

const (
	// voterLag is how old the word of the condition EtcdIsVoter may be.
	voterLag = 15 * time.Second
	// staticsReturn is how long after the Node a static pod may be missing, before it counts as removed.
	staticsReturn = 2 * time.Minute
)

// guard is as this node meets it, or nil unless the node is of the control plane.
func (p *pass) guard() *controlplane.Guard {
	if !controlplane.Has(p.Node) {
		return nil
	}
	guard := p.Config.ControlPlane.Guard
	for _, request := range p.requests {
		if request.Reboot != nil && request.Scope == state.Named {
			guard.ByName = controlplane.Occupies(p.account)
		}
	}
	return &guard
}

// controlPlaneNotBack is what a control-plane node that has rebooted and is Ready still waits for, or "".
func (p *pass) controlPlaneNotBack() string {
	if !controlplane.Has(p.Node) {
		return ""
	}
	seen := p.Pods.Daemons
	if seen == nil || seen.ListError != "" {
		return "its static pods have been read"
	}
	before, lacking := p.State.Reboot.Statics, map[string]bool{}
	for pod := range before {
		lacking[pod] = p.Now.Sub(p.ReadySince) < staticsReturn
	}
	for pod := range seen.Daemons {
		if pod.Static && pod.Pod != "" {
			stale := pod.Containers != "" && pod.Containers == before[pod.Pod] && !p.State.Reboot.Ended
			lacking[pod.Pod] = !pod.Ready || stale
		}
	}
	if maps.DeleteFunc(lacking, func(_ string, lacks bool) bool { return !lacks }); len(lacking) > 0 {
		return "its static pods are Ready in this boot: " + text.Some(slices.Sorted(maps.Keys(lacking)))
	}
	voter, has := state.ForeignConditions(p.Node)[controlplane.EtcdIsVoter]
	if has && (voter.Status != string(corev1.ConditionTrue) || p.Now.Sub(p.ReadySince) < voterLag) {
		return "its condition " + controlplane.EtcdIsVoter + " is True in this boot"
	}
	return ""
}
