package fleet

import (
	"context"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// doing is what a rule is doing to its node, in a few words, or "".
func doing(r RuleStatus) string {
	if (r.Stage == outage.Draining || r.Stage == outage.IsDrained) && !r.drains() {
		return ""
	}
	return outage.Doing(r.Stage, r.Reason)
}

// Why is the rule's message for people, after what it is doing, and after its reason where the runbook has an entry for that.
func (r RuleStatus) Why() string {
	why := r.Message
	if r.Reason == outage.DrainBlocked && why != "" {
		why = "blocked by " + why
	}
	// These messages begin with what the rule is doing.
	if r.Doing != "" && r.State != rule.Waiting && r.Stage != outage.IsRebooting && r.Stage != outage.IsVerifying {
		why = strings.TrimSuffix(r.Doing+"; "+why, "; ")
	}
	if outage.Reasons[r.Reason].Runbook {
		why = string(r.Reason) + ": " + why
	}
	return why
}

// drains is false while the rule has no firing verdict, since its drain then rests.
func (r RuleStatus) drains() bool {
	return (r.Stage == outage.Draining || r.Stage == outage.IsDrained) && r.State == rule.Firing && !r.Unknown
}

// countPods asks the API server what is left on the nodes that drain. That is true
// whatever their agents have written, and costs no write.
func (s *Status) countPods(ctx context.Context, c *cluster.Client) {
	const mostCounted, atOnce = 200, 16
	var counting sync.WaitGroup
	turns, counted := make(chan struct{}, atOnce), 0
	for i := range s.Rules {
		r := &s.Rules[i]
		if !r.drains() || counted == mostCounted {
			continue
		}
		counted++
		counting.Go(func() {
			turns <- struct{}{}
			defer func() { <-turns }()
			// Without a count, the agent's own word stands.
			if list, err := listPods(ctx, c, r.Node, r.record, cluster.Cached); err == nil {
				r.takePods(list)
			}
		})
	}
	counting.Wait()
}

func (r *RuleStatus) takePods(list pods.List) {
	r.PodsLeft = new(len(list.Left))
	switch {
	case len(list.Left) > 0:
		r.Stage, r.Doing = outage.Draining, "draining, "+text.Count(len(list.Left), "pod")+" left"
	// The pod that the agent last saw may have come after the drain, and gone again.
	case !r.record.Drain.Done.IsZero() && !r.record.Drain.Delayed && r.record.Drain.Emptied.IsZero():
		r.Stage, r.Doing = outage.IsDrained, string(outage.IsDrained)
	}
	if r.Reason == outage.DrainBlocked {
		r.Message = stillBlocking(r.Message, r.record, list.Left)
	}
}

func listPods(ctx context.Context, c *cluster.Client, node string, record state.Record, fresh cluster.Freshness) (list pods.List, err error) {
	judge, err := record.Drain.Judge(record.Granted()[0])
	if err == nil {
		_, err = c.EachPod(ctx, node, fresh, func(pod *corev1.Pod) { list.Add(judge, pod, c.Now()) })
	}
	return list, err
}

// stillBlocking is a DrainBlocked message without the pods that have gone. The agent
// brings it up to date only every few seconds, and not once it has stopped.
func stillBlocking(message string, record state.Record, left []pods.Ref) string {
	var blocked []pods.Ref
	for _, pod := range left {
		if pod.Why = record.Drain.Blockers[pod.String()]; pod.Why != "" {
			blocked = append(blocked, pod)
		}
	}
	if len(record.Drain.Blockers) == 0 || len(blocked) == text.Shown {
		return message
	}
	return pods.Some(blocked)
}
