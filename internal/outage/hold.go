package outage

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// HoldKind is a way in which a person has a node, or may have.
type HoldKind int

// The kinds of a Hold.
const (
	// ByCordon is a cordon that is not taintd's.
	ByCordon HoldKind = iota
	// ByUnreadableRequest may be anybody's.
	ByUnreadableRequest
	ByRequest
	// AtTheHost is a rule for planned work that fires, such as that of maintenance.target. PerhapsAtTheHost is such a rule that cannot tell.
	AtTheHost
	PerhapsAtTheHost
	// ByRebootRequest ends by itself, and keeps no reboot away.
	ByRebootRequest
)

// Hold is one way in which a person has a node.
type Hold struct {
	Kind HoldKind
	// Rule is "" for a cordon, and for a request that is unreadable.
	Rule string
	// Request is set where the Kind is that of a request.
	Request state.Request
}

// Requested reports whether taintd maintenance stop ends it.
func (h Hold) Requested() bool { return h.Kind == ByRequest || h.Kind == ByRebootRequest }

// SetsAside reports whether it keeps the node from rebooting.
func (h Hold) SetsAside() bool { return h.Kind != ByRebootRequest }

// People is what is known of those who may have a node.
type People struct {
	// Requests are those that have begun, and RequestsErr is why they cannot be read.
	Requests    state.Requests
	RequestsErr error
	// AtTheHost has the verdict of each rule by which a person at the host can hold it.
	AtTheHost map[string]health.Verdict
}

// StoredVerdicts is People.AtTheHost for a command, which cannot ask the probes.
func StoredVerdicts(s *state.State) map[string]health.Verdict {
	verdicts := map[string]health.Verdict{}
	for _, name := range s.Can.Holding {
		if record := s.Rules[name]; record.Active() && !record.Requested {
			verdicts[name] = health.Firing
		}
	}
	return verdicts
}

// HoldsOf is the one answer to "does a person have this node?", for the agent and the commands alike.
func HoldsOf(node *corev1.Node, s *state.State, people People) (holds []Hold) {
	if people.RequestsErr != nil {
		holds = append(holds, Hold{Kind: ByUnreadableRequest})
	}
	for _, name := range slices.Sorted(maps.Keys(people.Requests)) {
		hold := Hold{Kind: ByRequest, Rule: name, Request: people.Requests[name]}
		if hold.Request.Reboot != nil {
			hold.Kind = ByRebootRequest
		}
		holds = append(holds, hold)
	}
	for _, name := range slices.Sorted(maps.Keys(people.AtTheHost)) {
		switch people.AtTheHost[name] {
		case health.Firing:
			holds = append(holds, Hold{Kind: AtTheHost, Rule: name})
		case health.Unknown:
			holds = append(holds, Hold{Kind: PerhapsAtTheHost, Rule: name})
		}
	}
	if s.CordonedByHand(node) {
		holds = append(holds, Hold{Kind: ByCordon})
	}
	return holds
}

// String reads on from "since" or "while".
func (h Hold) String() string {
	switch h.Kind {
	case ByCordon:
		return "somebody has cordoned it"
	case ByUnreadableRequest:
		return "the annotation " + state.RequestAnnotation + " is unreadable"
	case AtTheHost:
		return "rule " + h.Rule + " fires on its host"
	case PerhapsAtTheHost:
		return "rule " + h.Rule + " cannot tell whether somebody is at work"
	default:
		return h.Rule + " is requested " + h.Request.String()
	}
}
