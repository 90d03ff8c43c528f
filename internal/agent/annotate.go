package agent

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// annotator says why: it writes conditions and Events.
type annotator struct {
	busy    bool
	retry   backoff
	repairs repairLimit
	events  chan *corev1.Event
}

func (a *Agent) writeConditions(ctx context.Context, in plan.Input, p plan.Plan) {
	n := &a.notes
	if n.busy {
		return
	}
	set, remove := plan.Conditions(in, p)
	if len(set)+len(remove) == 0 {
		a.note(topicConditions, nil)
		return
	}
	if !a.reached(n.retry.until) || !n.repairs.allows(a) {
		return
	}
	n.busy = true
	n.repairs.spend()
	a.workers.Go(func() {
		node, err := a.Cluster.PatchConditions(ctx, in.Node, set, remove)
		a.post(ctx, func() {
			n.busy = false
			n.retry.record(err, a.random)
			a.note(topicConditions, err)
			if err != nil {
				return
			}
			if a.own.node != nil {
				a.offer(node)
			}
			for _, c := range set {
				a.conditionEvent(in.Node, c)
			}
		})
	})
}

// conditionEvent covers the changes that no change of a taint reports.
func (a *Agent) conditionEvent(before *corev1.Node, c corev1.NodeCondition) {
	name := strings.TrimPrefix(string(c.Type), state.Prefix)
	was, is := state.Conditions(before)[name].Status == corev1.ConditionTrue, c.Status == corev1.ConditionTrue
	message := fmt.Sprintf("rule %s: %s", name, c.Message)
	switch {
	case c.Reason == state.ReasonDrainBlocked:
		a.event(before, corev1.EventTypeWarning, c.Reason, message)
	case c.Reason == state.ReasonDrained:
		a.event(before, corev1.EventTypeNormal, c.Reason, message)
	case a.rule(name).Taint != nil || was == is:
	case is:
		a.event(before, a.eventType([]string{name}), "RuleFiring", message)
	default:
		a.event(before, corev1.EventTypeNormal, "RuleCleared", message)
	}
}

func (a *Agent) eventType(rules []string) string {
	for _, name := range rules {
		if r := a.rule(name); r != nil && r.Severity == config.Warning {
			return corev1.EventTypeWarning
		}
	}
	return corev1.EventTypeNormal
}

// event queues an Event, or drops it if the queue is full: the log has it too.
func (a *Agent) event(node *corev1.Node, kind, reason, message string) {
	const maxName = 200
	now := metav1.Now()
	name := fmt.Sprintf("%s.%x%04x", strings.TrimRight(node.Name[:min(len(node.Name), maxName)], ".-"), now.UnixNano(), a.random.IntN(1<<16))
	select {
	case a.notes.events <- &corev1.Event{
		// Kubernetes keeps the Events of a Node in the default namespace.
		ObjectMeta:     metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID},
		Source:         corev1.EventSource{Component: "taintd", Host: node.Name},
		Type:           kind, Reason: reason, Message: text.Clean(message),
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}:
	default:
	}
}

func (a *Agent) sendEvents(ctx context.Context) {
	const attempts = 8
	random := rand.New(rand.NewPCG(a.Seed, 2))
	for {
		var event *corev1.Event
		select {
		case <-ctx.Done():
			return
		case event = <-a.notes.events:
		}
		var retry backoff
		for range attempts {
			err := a.Cluster.CreateEvent(ctx, event)
			if apierrors.IsAlreadyExists(err) {
				err = nil // an earlier attempt landed
			}
			a.post(ctx, func() { a.note(topicEvents, err) })
			if retry.fail(err, random); err == nil || denied(err) || !sleep(ctx, time.Until(retry.until)) {
				break
			}
		}
	}
}
