package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// Goal is what Wait waits for.
type Goal string

// The goals of Wait.
const (
	Tainted Goal = "tainted"
	Drained Goal = "drained"
	Clear   Goal = "clear"
)

// Wait blocks until a rule has reached the goal on a node, and tells progress
// what is left whenever that changes. It rides out an API server that does not
// answer. It reads only the Node and its pods, as a kubelet may.
func Wait(ctx context.Context, c *cluster.Client, name, rule string, goal Goal, progress func(left string)) error {
	last, admitted := "the API server has not answered", false
	poll := retry.Backoff{Last: 2 * time.Second}
	for {
		left, err := whatIsLeft(ctx, c, name, rule, goal)
		// A restarting API server denies everything for a moment.
		denied := (apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)) && !admitted
		admitted = admitted || err == nil
		switch {
		case err == nil && left == "":
			return nil
		case errors.Is(err, ErrUnknown), errors.Is(err, state.ErrNewer), denied:
			return err
		case err != nil:
			left = err.Error()
		}
		if left != last && ctx.Err() == nil {
			last = left
			poll.Reset()
			progress(left)
		}
		if !retry.Sleep(ctx, poll.Next()) {
			return fmt.Errorf("%w: %s is not %s: %s", context.Cause(ctx), name, goal, last)
		}
	}
}

// whatIsLeft returns "" once the goal is reached.
func whatIsLeft(ctx context.Context, c *cluster.Client, name, rule string, goal Goal) (string, error) {
	node, t, left, err := ruleLeft(ctx, c, name, rule, goal)
	if err != nil || left != "" || goal != Drained {
		return left, err
	}
	// The cache is cheap to poll, but only a consistent read may say "empty".
	for _, fresh := range []cluster.Freshness{cluster.Cached, cluster.Consistent} {
		var remaining []pods.Ref
		_, err := c.EachPod(ctx, name, fresh, func(pod *corev1.Pod) {
			if pods.MustGo(pod, t) {
				remaining = append(remaining, pods.RefOf(pod))
			}
		})
		if err != nil {
			return "", err
		}
		if len(remaining) > 0 {
			return podsLeft(remaining, state.Conditions(node)[rule]), nil
		}
	}
	// The taint must have outlasted that read.
	_, _, left, err = ruleLeft(ctx, c, name, rule, goal)
	return left, err
}

func ruleLeft(ctx context.Context, c *cluster.Client, name, rule string, goal Goal) (node *corev1.Node, t corev1.Taint, left string, err error) {
	if node, err = Node(ctx, c, name); err != nil {
		return nil, t, "", err
	}
	stored, stateErr := state.Of(node)
	if stateErr != nil && !errors.Is(stateErr, state.ErrAbsent) {
		return nil, t, "", stateErr
	}
	if err := checkRule(node, stored, rule); err != nil {
		return nil, t, "", err
	}
	if stateErr != nil {
		return nil, t, "", stateErr
	}
	t, stands := standing(node, stored.Rules[rule])
	status := ruleStatus(node, rule, stored, state.Conditions(node)[rule])
	ended := !stored.Rules[rule].Active()
	switch {
	case goal != Clear && stands, goal == Clear && ended && len(status.Taints) == 0:
		return node, t, "", nil
	case goal == Clear && ended:
		return node, t, fmt.Sprintf("rule %s has ended, but %s still stands; see the agent's log", rule, text.Some(status.Taints)), nil
	default:
		return node, t, strings.TrimSuffix(fmt.Sprintf("rule %s is %s: %s", rule, status.State, status.Message), ": "), nil
	}
}

func podsLeft(remaining []pods.Ref, c corev1.NodeCondition) string {
	names := make([]string, len(remaining))
	for i, pod := range remaining {
		names[i] = pod.String()
		if pod.Terminating {
			names[i] += " (terminating)"
		}
	}
	left := text.Count(len(names), "pod") + " left: " + text.Some(names)
	switch c.Reason {
	case state.ReasonDrainBlocked:
		left += "; blocked by " + c.Message
	case state.ReasonDrainFrozen:
		left += "; " + c.Message
	}
	return left
}
