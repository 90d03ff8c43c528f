package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
)

// surroundings are what a new request may wait for, as far as the user may read that.
type surroundings struct {
	// agents is nil if it is not known which run.
	agents map[string]agentPod
	pauses map[string]pause.Set
	// uninstalled is true if the agents have neither a DaemonSet nor, on the first node, a pod.
	uninstalled bool
}

func readSurroundings(ctx context.Context, c *cluster.Client, nodes []*corev1.Node) surroundings {
	around := surroundings{pauses: map[string]pause.Set{}}
	if len(nodes) == 0 {
		return around
	}
	for _, node := range nodes {
		if s, _ := state.Of(node); around.pauses[s.Install] == nil {
			object, _ := c.In(s.Install).GetConfigMap(ctx, pause.Name) // what cannot be read is not claimed
			around.pauses[s.Install] = pause.Of(object)
		}
	}
	agents, err := readAgents(ctx, c)
	if !agents[nodes[0].Name].running {
		sets, err := c.DaemonSets(ctx, cluster.AgentLabel)
		around.uninstalled = err == nil && len(sets) == 0
	}
	if err == nil && !around.uninstalled {
		around.agents = agents
	}
	return around
}

// obstacles are what keeps a request from its goal, apart from its budget and gates.
func (a surroundings) obstacles(node *corev1.Node, rule string, r state.Request, now time.Time) (all []string) {
	s, _ := state.Of(node) // a request is made only where there is one
	if note, paused := a.pauses[s.Install].At(retry.Later(r.From, now)).Covers(rule, s.Names); paused {
		all = append(all, "the rule is paused "+note.String())
	}
	since, down := downSince(node)
	switch {
	case s.Reboot.Boot != "" && r.From.IsZero():
		all = append(all, rebootUnderWay)
	case down:
		all = append(all, "the node is not Ready since "+stamp(since))
	case a.agents != nil && !a.agents[node.Name].running:
		all = append(all, "no agent runs there")
	}
	if held := heldBy(node, now, outage.Hold.SetsAside); held != "" && r.Reboot != nil {
		all = append(all, held)
	}
	return all
}

const rebootUnderWay = "the host has been asked to reboot, and is not back yet"

// tryForAnAgent tells an uninstall from agents that run outside pods. It makes the request on one Node, and takes it back unless an agent answers.
func (m Maintenance) tryForAnAgent(ctx context.Context, node *corev1.Node) error {
	const patience = 3 * time.Second
	var request state.Request
	var before state.Requests
	store := &cluster.Annotator{Client: m.Client}
	node, err := cluster.EditNode(ctx, store, node, func(next *corev1.Node) (changed bool, err error) {
		before = openRequests(next, m.Client.Now())
		request, err = m.put(next, m.Client.Now())
		return true, err
	})
	if err != nil {
		return err
	}
	for end := time.Now().Add(patience); time.Now().Before(end) && retry.Sleep(ctx, patience/20); {
		if later, err := m.Client.GetNode(ctx, node.Name); err == nil {
			s, _ := state.Of(later)
			if _, bound := s.Boots[request.Digest()]; bound || s.Rules[m.Rule].Request == request.Digest() {
				return nil
			}
		}
	}
	_, err = cluster.EditNode(context.WithoutCancel(ctx), store, node, func(next *corev1.Node) (bool, error) { return true, before.Store(next) })
	return errors.Join(fmt.Errorf("%w: taintd is not installed: it has no DaemonSet, and no agent answers on node %s", ErrRefused, node.Name), err)
}
