package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// agentsEnd is how long it may take, after an uninstall, until one more agent has ended. Their grace period is 10 s.
const agentsEnd = 20 * time.Second

// awaitAgents fails while an agent runs. It waits for those whose DaemonSet has gone, since an uninstall does not.
func (c Cleanup) awaitAgents(ctx context.Context) error {
	var giveUp time.Time
	for fewest := 0; !c.DryRun; {
		agents, err := c.liveAgents(ctx)
		if err != nil || len(agents) == 0 {
			return err
		}
		if fewest == 0 || len(agents) < fewest {
			fewest, giveUp = len(agents), time.Now().Add(agentsEnd)
		}
		if !c.uninstalled(ctx) || time.Now().After(giveUp) || !retry.Sleep(ctx, time.Second) {
			return fmt.Errorf("agents still run, and would put everything back: %s; uninstall taintd first", text.Some(agents))
		}
	}
	return nil
}

// uninstalled is false if that cannot be told.
func (c Cleanup) uninstalled(ctx context.Context) bool {
	sets, err := c.Client.DaemonSets(ctx, cluster.AgentLabel)
	return err == nil && !slices.ContainsFunc(sets, func(set cluster.DaemonSet) bool { return set.DeletionTimestamp == nil })
}

// liveAgents leaves out the pods that are deleted on a node that is down, since no kubelet will ever confirm that.
func (c Cleanup) liveAgents(ctx context.Context) (agents []string, err error) {
	deleted := map[string][]string{}
	err = c.Client.EachAgentPod(ctx, cluster.Consistent, func(pod *corev1.Pod) {
		switch name := pods.RefOf(pod).String(); {
		case pods.Finished(pod):
		case pod.DeletionTimestamp != nil:
			deleted[pod.Spec.NodeName] = append(deleted[pod.Spec.NodeName], name)
		default:
			agents = append(agents, name)
		}
	})
	if err != nil || len(deleted) == 0 {
		return agents, err
	}
	err = c.Client.EachNode(ctx, "", func(node *corev1.Node) {
		if state.Ready(node) {
			agents = append(agents, deleted[node.Name]...)
		}
	})
	return agents, err
}
