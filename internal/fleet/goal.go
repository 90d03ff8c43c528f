package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/rule"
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
	// Back is the return from the reboot that a request has asked for.
	Back Goal = "back"
)

// follower is a Wait on one node.
type follower struct {
	Wait
	name string
	// followed is the digest of the last request that it has seen open, or "". spent is true once that has had its reboot.
	followed string
	spent    bool
	// left is the last word on it, and behind what the last look found staying.
	left, behind string
	// emptied is when it was first seen with no pod to go, or zero.
	emptied time.Time
}

// whatIsLeft returns "" once the goal is reached.
func (f *follower) whatIsLeft(ctx context.Context, node *corev1.Node) (string, error) {
	if node == nil {
		return "", fmt.Errorf("%w node %q; see kubectl get nodes", ErrUnknown, f.name)
	}
	stored, _ := state.Of(node)     // ruleLeft says why there is none
	f.Rule = stored.Present(f.Rule) // it may be renamed during the wait
	if left, err := f.requestLeft(node, stored); err != nil || left != "" {
		f.emptied = time.Time{}
		return left, err
	}
	if f.Goal == Back {
		return f.returnLeft(node, stored), nil
	}
	record, left, err := f.ruleLeft(node, f.Client.Now())
	if err != nil || left != "" || f.Goal != Drained {
		f.emptied = time.Time{}
		return left, err
	}
	list, err := f.listPods(ctx, record)
	if err != nil {
		return "", err
	}
	if len(list.Left) > 0 {
		f.emptied = time.Time{}
		return podsLeft(list.Left, record, state.Conditions(node)[f.Rule]), nil
	}
	// The taint must have outlasted that read.
	if node, err = Node(ctx, f.Client, f.name); err != nil {
		return "", err
	}
	if record, left, err = f.ruleLeft(node, f.Client.Now()); err != nil || left != "" {
		return left, err
	}
	return f.volumesLeft(node, record, list), nil
}

func (f *follower) ruleLeft(node *corev1.Node, now time.Time) (record state.Record, left string, err error) {
	stored, stateErr := state.Of(node)
	if stateErr != nil && !errors.Is(stateErr, state.ErrAbsent) {
		return record, "", stateErr
	}
	if err := checkRule(node, stored, f.Rule); err != nil {
		return record, "", fmt.Errorf("%w%s", err, otherRules(stored))
	}
	if stateErr != nil {
		return record, "", stateErr
	}
	record = stored.Rules[f.Rule]
	_, stands := standing(node, &stored, record)
	condition := state.Conditions(node)[f.Rule]
	status := ruleStatus(node, f.Rule, stored, condition)
	request, requested := liveRequests(node, &stored, now)[f.Rule]
	rebootsItself := request.Reboot != nil || !requested && !record.Drain.Began.IsZero()
	inWords := strings.TrimSuffix(fmt.Sprintf("rule %s is %s: %s", f.Rule, status.State, status.Message), ": ")
	switch ended := !record.Active(); {
	case f.Goal != Clear && !stands && cannotTaint(stored, f.Rule) != "":
		return record, "", refusal(node, cannotTaint(stored, f.Rule))
	case f.Goal == Drained && stored.Reboot.Boot != "" && !rebootsItself:
		return record, rebootUnderWay, nil
	case f.Goal == Drained && stands && record.Paused:
		return record, "rule " + f.Rule + " is paused; see taintd status", nil
	case f.Goal == Drained && stands && record.Drain.Delayed:
		return record, "the drain has not begun: " + status.Message, nil
	case f.Goal != Clear && stands, f.Goal == Clear && ended && len(status.Taints) == 0:
		return record, "", nil
	case f.Goal == Clear && ended:
		return record, fmt.Sprintf("rule %s has ended, but %s still stands; see the agent's log", f.Rule, text.Some(status.Taints)), nil
	case requested && status.State == rule.OK:
		return record, notTakenUp, nil
	case f.Goal != Clear && status.State == rule.Firing && condition.Status != corev1.ConditionTrue:
		return record, "rule " + f.Rule + " has fired, and has no taint yet", nil
	case ended:
		return record, inWords + otherRules(stored), nil
	default:
		return record, inWords, nil
	}
}

// otherRules is for a wait whose rule has nothing to do. The wait does not follow them by itself, since they may give the node back at any time.
func otherRules(s state.State) (words string) {
	for _, name := range slices.Sorted(maps.Keys(s.Rules)) {
		if s.Rules[name].Taint != "" {
			words += fmt.Sprintf("; rule %s has the node, and --rule %[1]s follows that", name)
		}
	}
	return words
}

// listPods polls the cache, which is cheap, but only a consistent read may say "empty".
func (f *follower) listPods(ctx context.Context, record state.Record) (pods.List, error) {
	list, err := listPods(ctx, f.Client, f.name, record, cluster.Cached)
	if err != nil || len(list.Left) > 0 {
		return list, err
	}
	return listPods(ctx, f.Client, f.name, record, cluster.Consistent)
}

// volumesLeft is for a node that has no pod to go.
func (f *follower) volumesLeft(node *corev1.Node, record state.Record, list pods.List) string {
	f.emptied = retry.Sooner(f.emptied, record.Drain.Emptied, f.Client.Now())
	volumes := pods.VolumesLeft(node, list.MayHold)
	if len(volumes) > 0 && f.Client.Now().Sub(f.emptied) < pods.VolumeWait {
		return text.Count(len(volumes), "volume") + " still attached: " + text.Some(volumes)
	}
	var behind []string
	if len(list.Staying) > 0 {
		behind = append(behind, "staying: "+strings.Join(pods.Named(list.Staying), ", "))
	}
	if len(volumes) > 0 {
		behind = append(behind, fmt.Sprintf("still attached after %s: %s", pods.VolumeWait, text.Some(volumes)))
	}
	f.behind = strings.Join(behind, "; ")
	return ""
}

func podsLeft(remaining []pods.Ref, record state.Record, c corev1.NodeCondition) string {
	for i := range remaining {
		if remaining[i].Disposition == pods.Stranded {
			remaining[i].Why = "" // the agent says so, if the rule drains
		}
	}
	left := text.Count(len(remaining), "pod") + " left: " + text.Some(pods.Named(remaining))
	switch reason := outage.Reason(c.Reason); {
	case reason == outage.DrainBlocked:
		if blockers := stillBlocking(c.Message, record, remaining); blockers != "" {
			left += "; blocked by " + blockers
		}
	case reason == outage.DrainFrozen || outage.Reasons[reason].Waiting != "":
		left += "; " + c.Message
	}
	return left
}
