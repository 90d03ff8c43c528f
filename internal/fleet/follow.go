package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
)

// errNoRequest is for a wait whose request has gone. Its words begin a sentence.
var errNoRequest = errors.New("its request")

const notTakenUp = "the agent has not taken up the request yet"

// requestLeft is what the Node's request for the rule leaves to wait for, before the rule itself is looked at.
func (f *follower) requestLeft(node *corev1.Node, stored state.State) (left string, err error) {
	all, err := state.RequestsOf(node)
	if err != nil {
		return "", err
	}
	request, open := openRequests(node, f.Client.Now())[f.Rule]
	begun := open && stored.Begun(f.Rule, request, f.Client.Now())
	own, made := f.Requests[f.name]
	if made {
		f.followed, open = own.Digest(), open && request.Digest() == own.Digest()
	}
	switch record := stored.Rules[f.Rule]; {
	case f.Goal == Clear && begun:
		return "it is requested " + request.String(), nil
	case f.Goal == Clear:
		return "", nil
	case open && made && !begun:
		return "it is scheduled for " + stamp(request.From), nil
	case open:
		f.followed = request.Digest()
		return "", nil
	case f.Goal == Back:
		// One that is spent stays in the annotation, unless the Node is new.
		stays := slices.ContainsFunc(slices.Collect(maps.Values(all)), func(r state.Request) bool { return r.Digest() == f.followed })
		if f.spent = f.spent || stays || own.Reboot.Node != node.UID; f.spent {
			return "", nil
		}
	case f.followed == "" || !made && record.Active() && !record.Requested:
		return "", nil
	}
	if by := state.StoppedBy(node, f.followed); by != "" {
		return "", fmt.Errorf("%w was stopped by %s", errNoRequest, by)
	}
	return "", fmt.Errorf("%w has ended, or been replaced", errNoRequest)
}

// returnLeft is for the goal Back.
func (f *follower) returnLeft(node *corev1.Node, stored state.State) string {
	status := ruleStatus(node, f.Rule, stored, state.Conditions(node)[f.Rule])
	_, down := downSince(node)
	switch {
	case !f.spent && !status.record.Active():
		return notTakenUp
	case !f.spent || stored.Reboot.Boot != "" || status.isOnItsWayBack():
		if status.State == rule.Firing && state.Conditions(node)[f.Rule].Status != corev1.ConditionTrue {
			return "rule " + f.Rule + " has fired"
		}
		return cmp.Or(status.Why(), string(status.Stage))
	case stored.Version == 0 || down:
		return "its Node is not Ready, or its agent has not reported"
	}
	if out := keptOut(node, "", f.Client.Now()); len(out) > 0 {
		f.behind = "it stays out, since " + strings.Join(out, "; ")
	}
	return ""
}

// isOnItsWayBack reports whether a rule keeps a node that has rebooted for another cause than its probe. The condition
// is written after the state, so it may still tell of the reboot.
func (r RuleStatus) isOnItsWayBack() bool {
	recovers := r.State == rule.Recovering || r.Reason == outage.Returning || r.Reason == outage.Rebooting
	return r.record.Requested || r.record.Taint != "" && recovers
}
