package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// ownNode is the agent's knowledge of its Node.
type ownNode struct {
	// node is nil until it has been read, and while it does not exist.
	node *corev1.Node
	// real differs from node only in a dry run.
	real *corev1.Node
	// state is the last good copy, and text the annotation that it came from.
	// Its Version is zero while there is none.
	state state.State
	text  string
	// blocked is why the agent may not write.
	blocked    error
	damaged    bool
	conditions map[string]health.Condition
}

// watchProven is how long a watch must last to count as working. Its first
// read alone does not show that: a server may list and still refuse to watch.
const watchProven = 2 * time.Second

func (a *Agent) watch(ctx context.Context) {
	var retry backoff
	random := rand.New(rand.NewPCG(a.Seed, 1))
	for {
		var proven *time.Timer
		err := a.Cluster.WatchNode(ctx, a.NodeName, func(node *corev1.Node) {
			first := proven == nil
			if first {
				proven = time.AfterFunc(watchProven, func() { a.post(ctx, func() { a.note(topicWatch, nil) }) })
			}
			a.post(ctx, func() {
				a.offer(node)
				if first {
					a.reconnected(node)
				}
			})
		})
		if proven != nil && !proven.Stop() {
			// One break of a working watch says little; the next attempt will tell.
			retry = backoff{}
		} else {
			a.post(ctx, func() { a.note(topicWatch, err) })
		}
		retry.fail(err, random)
		if !sleep(ctx, time.Until(retry.until)) {
			return
		}
	}
}

func (a *Agent) reconnected(node *corev1.Node) {
	if !a.troubles[topicWrite].denied {
		a.write.retry.until = time.Time{}
	}
	// An older version is probably just late, but after a restore of etcd
	// versions do go back.
	if node != nil && node.ResourceVersion != a.own.node.ResourceVersion {
		a.write.stale = true
	}
}

// offer takes a version of the Node unless a later one is known. The watch and
// the replies to writes overtake each other.
func (a *Agent) offer(node *corev1.Node) {
	if node == nil || a.own.node == nil {
		a.accept(node)
		return
	}
	order, err := resourceversion.CompareResourceVersion(node.ResourceVersion, a.own.node.ResourceVersion)
	if err != nil || order > 0 {
		a.accept(node)
	}
}

// accept takes a version of the Node as the present one.
func (a *Agent) accept(node *corev1.Node) {
	if a.own.real = node; node == nil {
		a.own.node = nil
		a.note(topicNode, fmt.Errorf("there is no Node named %q; --node-name must be the name that kubectl get nodes shows", a.NodeName))
		return
	}
	a.note(topicNode, nil)
	if a.DryRun {
		node = a.overlay(node)
	}
	a.own.node = node
	a.resolveUnsure()
	a.readState()
	a.readConditions()
	a.readReset()
	for _, r := range a.rules {
		r.setSelected(plan.Selects(r.Rule, node))
	}
}

func (a *Agent) readState() {
	own := &a.own
	if own.state.Version != 0 && own.state.Node != own.node.UID {
		a.Log.Warn("the Node was re-created; dropping ownership and slots, keeping remembered facts")
		own.state, own.text, own.damaged = own.state.For(own.node.UID), "", true
		a.slots.forget()
		a.proof.passed = false
	}
	text := own.node.Annotations[state.Annotation]
	if text == own.text && text != "" {
		own.blocked, own.damaged = nil, false
		a.note(topicState, nil)
		return
	}
	found, err := state.Of(own.node)
	if err == nil && found.Install != a.Install {
		err = fmt.Errorf("the Node belongs to the taintd install in namespace %q", found.Install)
	}
	own.blocked = nil
	lost := errors.Is(err, state.ErrAbsent) || errors.Is(err, state.ErrDamaged)
	switch {
	case err == nil && own.state.Version != 0 && !strings.Contains(text, string(own.node.UID)):
		// A copy from another Node says less than what the agent knows.
	case err == nil:
		own.state, own.text, own.damaged = plan.Inherit(a.Config, found), text, false
		a.resume()
	case lost && own.state.Version != 0:
		if !own.damaged && own.text != "" {
			a.Log.Warn("restoring the Node's state from the last copy", "cause", err.Error())
		}
		own.damaged = true
	case errors.Is(err, state.ErrAbsent):
		own.state = state.State{Version: state.Version, Install: a.Install, Node: own.node.UID}
	default:
		own.blocked = fmt.Errorf("writing nothing: %w; see the runbook's entry on unusable state", err)
	}
	a.note(topicState, own.blocked)
}

// resume takes over from whoever wrote the state: an earlier process, or one
// that overlaps with this.
func (a *Agent) resume() {
	a.slots.touch()
	for _, r := range a.rules {
		r.resume(a.own.state.Rules[r.Name])
	}
}

func (a *Agent) readConditions() {
	conditions := map[string]health.Condition{}
	for _, c := range a.own.node.Status.Conditions {
		if !strings.HasPrefix(string(c.Type), state.Prefix) {
			conditions[string(c.Type)] = health.Condition{Status: string(c.Status), Reason: c.Reason, Message: c.Message}
		}
	}
	if a.own.conditions != nil && maps.Equal(conditions, a.own.conditions) {
		return
	}
	a.own.conditions = conditions
	for _, r := range a.rules {
		r.prober.update(func(in *proberInput) { in.Conditions = conditions })
		r.prober.wake()
	}
}

func (a *Agent) readReset() {
	if a.own.blocked != nil {
		return
	}
	for _, r := range a.rules {
		token := state.ResetToken(a.own.node.Annotations[state.ResetAnnotation], r.Name)
		if token != "" && token != r.resetAsked && token != state.ResetToken(a.own.state.Reset, r.Name) {
			a.Log.Info("forgetting remembered faults", "rule", r.Name)
			r.reset(token)
		}
	}
}

// resetDone is the request that may be recorded as handled. It is recorded
// with the facts that it led to, so a crash repeats a reset and never skips it.
func (a *Agent) resetDone() string {
	asked := a.own.node.Annotations[state.ResetAnnotation]
	for _, r := range a.rules {
		if r.resetting || asked == "" {
			return a.own.state.Reset
		}
	}
	return asked
}
