package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
)

// Stage is where a rule has n1.
func (w *World) Stage(id string) outage.Stage {
	return w.nodes[0].stage(id)
}

// stage is the one that the commands show, unless the planner has a closer name for it.
func (n *node) stage(id string) outage.Stage {
	if n.agent == nil {
		return outage.InService
	}
	o := n.agent.outcomes[n.w.rules.nameOf(id)]
	if o.Stage.Keeps() || o.Stage == outage.Yielded {
		return o.Stage
	}
	return cmp.Or(o.Shown, outage.InService)
}

// Picture is what a timeline asserts. For each node it has the rules that are not quiet, with their stages
// and reasons, and then what the Node has and the host does.
func (w *World) Picture() string {
	var all []string
	for _, n := range w.nodes {
		if parts := n.picture(); len(parts) > 0 && n.index > 0 {
			all = append(all, n.name+": "+strings.Join(parts, ", "))
		} else if len(parts) > 0 {
			all = append(all, strings.Join(parts, ", "))
		}
	}
	return strings.Join(all, "; ")
}

var quietReasons = []string{"", "ok", "NotRetired", "NotRequested"}

func (n *node) picture() (parts []string) {
	for _, id := range n.w.rules.ids {
		stage, reason := n.stage(id), n.condition(id).Reason
		if stage != outage.InService || !slices.Contains(quietReasons, reason) {
			parts = append(parts, id+" "+string(stage)+"/"+reason)
		}
	}
	count, _ := faults(n.stored())
	for _, has := range []struct {
		word string
		is   bool
	}{
		{"tainted", slices.ContainsFunc(n.object.Spec.Taints, hard)},
		{"cordoned", n.object.Spec.Unschedulable},
		{"no daemon", n.daemon.isMissed()},
		{"going down", n.goingDown},
		{"not Ready", !state.Ready(n.object)},
		{"faults=" + fmt.Sprint(count), count > 0},
	} {
		if has.is {
			parts = append(parts, has.word)
		}
	}
	return parts
}
