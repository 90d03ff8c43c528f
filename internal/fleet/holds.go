package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
)

// DefaultRule is the one by which people take nodes, unless they name another.
const DefaultRule = "maintenance"

// holdsOf returns those that a Node shows. A command that meets an unreadable request says so itself.
func holdsOf(node *corev1.Node, now time.Time) []outage.Hold {
	s, _ := state.Of(node) // without a state, only a request or a cordon shows
	return outage.HoldsOf(node, &s, outage.People{Requests: liveRequests(node, &s, now), AtTheHost: outage.StoredVerdicts(&s)})
}

// heldBy has the words of a Node's holds that matter, or is "".
func heldBy(node *corev1.Node, now time.Time, matters func(outage.Hold) bool) string {
	var words []string
	for _, h := range holdsOf(node, now) {
		if matters(h) {
			words = append(words, h.String())
		}
	}
	return strings.Join(words, "; ")
}

// awaitedRepair says under which of its rules a Node is retired or a pod of the user's has failed, or is "". An empty rule is for all.
func awaitedRepair(s state.State, rule string) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(s.Rules)) {
		switch record := s.Rules[name]; {
		case rule != "" && rule != name:
		case record.Retired:
			words = append(words, "rule "+name+" has retired it")
		case record.AwaitsRepair():
			words = append(words, "it has failed the "+record.Failed()+" of rule "+name)
		}
	}
	return strings.Join(words, "; ")
}

// untested is for a command that ends a node's wait under a rule, or under all with an empty one. It is "" if the rule can still verify the node.
func untested(s state.State, rule string, ends func(state.Record) bool) string {
	for _, name := range slices.Sorted(maps.Keys(s.Rules)) {
		if record := s.Rules[name]; (rule == "" || rule == name) && record.RuleChanged.SkipsVerify() && ends(record) {
			return "the node returns untested, since " + strings.Replace(record.RuleChanged.String(), "the rule", "rule "+name, 1)
		}
	}
	return ""
}

// presentBoot is the boot that the Node records. Without a state, the kubelet's word will do.
func presentBoot(node *corev1.Node, s *state.State) state.Boot {
	return state.Boot{Node: node.UID, ID: cmp.Or(s.Boot, node.Status.NodeInfo.BootID)}
}

// openRequests has the scheduled ones too. It is empty if the requests are unreadable.
func openRequests(node *corev1.Node, now time.Time) state.Requests {
	if all, _ := state.RequestsOf(node); len(all) == 0 {
		return state.Requests{}
	}
	s, _ := state.Of(node) // without a state, no rule has another name
	requests, _ := s.OpenRequests(node, presentBoot(node, &s).ID, now)
	return requests
}

// liveRequests are those of openRequests that have begun.
func liveRequests(node *corev1.Node, s *state.State, now time.Time) state.Requests {
	requests, _ := s.LiveRequests(node, presentBoot(node, s).ID, now)
	return requests
}
