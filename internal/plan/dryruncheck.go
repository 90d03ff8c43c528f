package plan

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// DryRunChanges are one change to each Part that a plan may touch, for a dry run. Each
// adds its thing, or removes it if it is there: a policy sees nothing in a write
// that changes nothing. What is left from an earlier configuration is only removed, or put back if it has given way.
func DryRunChanges(c *config.Config, node *corev1.Node, s state.State) []Change {
	var changes []Change
	try := func(change Change) {
		if !slices.ContainsFunc(changes, func(other Change) bool { return other.Part() == change.Part() }) {
			changes = append(changes, change)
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
		for _, label := range r.Labels() {
			_, present := node.Labels[label.Key]
			try(entryChange(LabelKind, label.Key, label.Value, !present))
		}
		for _, key := range slices.Sorted(maps.Keys(r.Annotations)) {
			_, present := node.Annotations[key]
			try(entryChange(AnnotationKind, key, r.Annotations[key], !present))
		}
		if r.Cordon {
			try(cordonChange(!node.Spec.Unschedulable))
		}
	}

	for _, t := range s.Owned() {
		try(taintChange(t, s.Daemons.GivesWay(t) && !taint.Occupied(node.Spec.Taints, t)))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		try(entryChange(LabelKind, key, s.Labels[key], false))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		try(entryChange(AnnotationKind, key, s.Annotations[key], false))
	}
	if s.Cordon {
		try(cordonChange(false))
	}
	if _, marked := node.Labels[state.MarkLabel]; marked || len(c.Budgets) > 0 {
		try(markChange(node, !marked))
	}
	_, present := node.Annotations[state.ReceiptsAnnotation]
	try(receiptsChange("", !present))
	return changes
}

// WithBookkeeping returns changes with the receipts and the mark that a real write of
// them would carry. So what depends on a refused one is refused too.
func WithBookkeeping(c *config.Config, node *corev1.Node, changes []Change) []Change {
	receipts, budgeted := state.Receipts(node), false
	for _, change := range changes {
		if change.Kind.Bookkeeping() {
			continue
		}
		receipts = slices.DeleteFunc(receipts, func(r string) bool { return r == change.receipt() })
		if change.Added && (change.Kind != TaintKind || state.NeedsReceipt(change.Taint)) {
			receipts = append(receipts, change.receipt())
		}
		budgeted = budgeted || change.Added && slices.ContainsFunc(c.Budgets, func(b config.Budget) bool { return taint.Occupied(b.Taints, change.Taint) })
	}
	all := slices.Clone(changes)
	replace := func(change Change) {
		all = append(slices.DeleteFunc(all, func(other Change) bool { return other.Kind == change.Kind }), change)
	}
	if !slices.Equal(receipts, state.Receipts(node)) {
		replace(receiptsChange(strings.Join(receipts, " "), len(receipts) > 0))
	}
	if _, marked := node.Labels[state.MarkLabel]; budgeted && !marked {
		replace(markChange(node, true))
	}
	return all
}
