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

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
)

// Stop takes the rule's request off each Node, and keeps those for other rules. It returns the nodes that it has not passed over.
func (m Maintenance) Stop(ctx context.Context) (stopped []string, err error) {
	// A request may outlast its rule, and a selection may be wider than the rule's.
	known := func(node *corev1.Node) bool {
		requests, err := state.RequestsOf(node)
		_, requested := requests[m.Rule]
		s, _ := state.Of(node)
		return requested || err != nil || checkRule(node, s, m.Rule) == nil
	}
	if len(m.Nodes) > 0 && !slices.ContainsFunc(m.Nodes, known) {
		s, _ := state.Of(m.Nodes[0])
		return nil, checkRule(m.Nodes[0], s, m.Rule)
	}
	passedOver := map[string]bool{}
	err = editAll(ctx, m.Client, m.Nodes, m.Progress, func(node *corev1.Node) (string, bool, error) {
		before := maps.Clone(node.Annotations)
		what, passed, err := m.StopOn(node, m.Client.Now())
		passedOver[node.Name] = passed
		return what, !maps.Equal(before, node.Annotations), err
	})
	for _, node := range m.Nodes {
		if !passedOver[node.Name] && known(node) {
			stopped = append(stopped, node.Name)
		}
	}
	return stopped, err
}

// StopOn is Stop for one Node in memory. It says what it did.
func (m Maintenance) StopOn(node *corev1.Node, now time.Time) (what string, passedOver bool, err error) {
	if why := m.leavesAlone(node, now); why != "" {
		return "passed over, since " + why + "; name the node if you mean it", true, nil
	}
	s, _ := state.Of(node) // without a state, no rule has the node
	_, requested := openRequests(node, now)[s.Present(m.Rule)]
	what, err = m.end(node, now)
	if words := untested(s, s.Present(m.Rule), func(r state.Record) bool { return requested && !r.AwaitsRepair() }); words != "" {
		what += "; " + words
	}
	if out := keptOut(node, m.Rule, now); len(out) > 0 {
		what += "; it stays out, since " + strings.Join(out, "; ")
	}
	return what, false, err
}

// leavesAlone is why a wide stop passes over a Node, or "".
func (m Maintenance) leavesAlone(node *corev1.Node, now time.Time) string {
	s, _ := state.Of(node) // without a state, the rule has no other name
	request, requested := openRequests(node, now)[s.Present(m.Rule)]
	switch _, err := state.RequestsOf(node); {
	case m.Wide && err != nil:
		return "its request is unreadable, and may be somebody else's"
	case m.Wide && requested && request.By != m.Note.By:
		return m.Rule + " is requested " + request.String()
	default:
		return ""
	}
}

// end takes the request off a Node in memory, and says what it did.
func (m Maintenance) end(node *corev1.Node, now time.Time) (what string, err error) {
	s, _ := state.Of(node)
	name, requests := s.Present(m.Rule), openRequests(node, now)
	request, requested := requests[name]
	switch _, unreadable := state.RequestsOf(node); {
	case requested:
		what = fmt.Sprintf("ended the request for %s %s", m.Rule, request.Note)
		err = state.RecordStop(node, name, state.Stop{Request: request.Digest(), By: m.Note.By})
	case unreadable != nil:
		what = fmt.Sprintf("removed the unreadable request %q", node.Annotations[state.RequestAnnotation]+node.Annotations[state.ScheduledAnnotation])
	default:
		what = "had no request for " + m.Rule
	}
	delete(requests, name)
	return what, errors.Join(err, requests.Store(node))
}

// keptOut is all that keeps a Node out of service once a rule's request has ended, each with the way to end it.
func keptOut(node *corev1.Node, stopped string, now time.Time) (all []string) {
	s, _ := state.Of(node)
	conditions, named := state.Conditions(node), map[string]bool{}
	for _, h := range holdsOf(node, now) {
		switch named[h.Rule] = true; {
		case h.Requested():
			all = append(all, fmt.Sprintf("%s (end that with --rule %s)", h, h.Rule))
		case h.Kind == outage.ByCordon:
			all = append(all, h.String()+" (end that with kubectl uncordon)")
		case strings.HasPrefix(s.Names[h.Rule].Probe, "systemd/"):
			all = append(all, fmt.Sprintf("%s: %s (run systemctl disable --now for that unit on the host)", h, conditions[h.Rule].Message))
		default:
			all = append(all, fmt.Sprintf("%s: %s (remove that file on the host)", h, conditions[h.Rule].Message))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Rules)) {
		record := s.Rules[name]
		onlyRequested := (record.Requested || record.RuleChanged.SkipsVerify()) && !record.AwaitsRepair()
		if ends := name == stopped && onlyRequested; record.Taint != "" && !named[name] && !ends {
			all = append(all, fmt.Sprintf("rule %s has it: %s (see taintd status %s)", name, conditions[name].Message, node.Name))
		}
	}
	return all
}
