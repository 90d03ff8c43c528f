package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/state"
)

// DefaultRule is the one by which people take nodes, unless they name another.
const DefaultRule = "maintenance"

type holdKind int

const (
	byCordon holdKind = iota
	byRequest
	// byRebootRequest ends by itself, and keeps no reboot away.
	byRebootRequest
	atTheHost
)

// hold is one way in which a person has a node.
type hold struct {
	kind holdKind
	// rule is "" for a cordon.
	rule, words string
}

func (h hold) requested() bool { return h.kind == byRequest || h.kind == byRebootRequest }

// holdsOf returns those that a Node shows.
func holdsOf(node *corev1.Node, now time.Time) (holds []hold) {
	s, _ := state.Of(node) // without a state, only a request or a cordon shows
	requests := liveRequests(node, now)
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		kind := byRequest
		if requests[name].Reboot != nil {
			kind = byRebootRequest
		}
		holds = append(holds, hold{kind, name, name + " is requested " + requests[name].String()})
	}
	for _, name := range s.Can.Holding {
		if record := s.Rules[name]; record.Active() && !record.Requested {
			holds = append(holds, hold{atTheHost, name, "rule " + name + " fires on its host"})
		}
	}
	if node.Spec.Unschedulable && !s.Cordon {
		holds = append(holds, hold{byCordon, "", "somebody has cordoned it"})
	}
	return holds
}

// heldBy has the words of a Node's holds that matter, or is "".
func heldBy(node *corev1.Node, now time.Time, matters func(hold) bool) string {
	var words []string
	for _, h := range holdsOf(node, now) {
		if matters(h) {
			words = append(words, h.words)
		}
	}
	return strings.Join(words, "; ")
}

// presentBoot is the boot that the Node records.
func presentBoot(node *corev1.Node) state.Boot {
	s, _ := state.Of(node) // without a state, the kubelet's word will do
	return state.Boot{Node: node.UID, ID: cmp.Or(s.Boot, node.Status.NodeInfo.BootID)}
}

// openRequests has the scheduled ones too. It is empty if the requests are unreadable.
func openRequests(node *corev1.Node, now time.Time) state.Requests {
	if all, _ := state.RequestsOf(node); len(all) == 0 {
		return state.Requests{}
	}
	s, _ := state.Of(node) // without a state, no rule has another name
	requests, _ := s.OpenRequests(node, presentBoot(node).ID, now)
	return requests
}

// liveRequests are those of openRequests that have begun.
func liveRequests(node *corev1.Node, now time.Time) state.Requests {
	requests := openRequests(node, now)
	maps.DeleteFunc(requests, func(rule string, r state.Request) bool {
		s, _ := state.Of(node)
		return !s.Begun(rule, r, now)
	})
	return requests
}
