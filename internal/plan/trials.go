package plan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// Trials are one change to each Part that a plan may touch, for a dry run. Each
// adds its thing, or removes it if it is there: a policy sees nothing in a write
// that changes nothing. What is left from an earlier configuration is only removed.
func Trials(c *config.Config, node *corev1.Node, s state.State) []Change {
	var trials []Change
	try := func(change Change) {
		if !slices.ContainsFunc(trials, func(other Change) bool { return other.Part() == change.Part() }) {
			trials = append(trials, change)
		}
	}
	taints := c.Taints()
	if c.StartupTaint != nil {
		taints = append(taints, *c.StartupTaint)
	}
	for _, t := range taints {
		try(taintChange(t, !taint.Occupied(node.Spec.Taints, t)))
	}
	for _, r := range c.Rules {
		if r.Label != nil {
			_, present := node.Labels[r.Label.Key]
			try(labelChange(r.Label.Key, r.Label.Value, !present))
		}
		if r.Cordon {
			try(cordonChange(!node.Spec.Unschedulable))
		}
	}

	for _, t := range s.Owned() {
		try(taintChange(t, false))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		try(labelChange(key, s.Labels[key], false))
	}
	if s.Cordon {
		try(cordonChange(false))
	}
	if _, marked := node.Labels[state.MarkLabel]; marked || len(c.Budgets) > 0 {
		try(markChange(node, !marked))
	}
	_, present := node.Annotations[state.ReceiptsAnnotation]
	try(receiptsChange("", !present))
	return trials
}
