package agent

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// pretend carries out a plan on the agent's own copy of the Node, with every
// claim granted. It reports whether anything changed.
func (a *Agent) pretend(p plan.Plan) bool {
	if p.Write {
		for _, c := range p.Changes {
			op := "remove"
			if c.Added {
				op = "add"
			}
			a.Log.Info("dry run: would change the Node", "op", op, string(c.Kind), c.What, "why", a.why(c.Rules))
		}
		a.own.node, a.own.state, a.own.text = p.Node, p.State, p.Node.Annotations[state.Annotation]
		a.accept(a.own.real)
		return true
	}
	view := &a.slots.view
	if p.Slots.Empty(*view) {
		return false
	}
	view.Listed, view.Gone = true, p.Slots.Released
	view.Slots = slices.DeleteFunc(view.Slots, func(s slot.Slot) bool { return slices.Contains(view.Gone, s.UID) })
	for _, c := range p.Slots.Claims {
		view.Slots = append(view.Slots, slot.Slot{Pool: c.Budget.Pool(p.Node), UID: types.UID(strconv.FormatUint(a.random.Uint64(), 36))})
	}
	for i := range view.Slots {
		view.Slots[i].After = p.Node.ResourceVersion
	}
	return true
}

// overlay returns the real Node as it would be after the pretended writes.
func (a *Agent) overlay(actual *corev1.Node) *corev1.Node {
	own := &a.own
	if own.node == nil || own.node.UID != actual.UID || own.text == "" {
		return actual
	}
	node := actual.DeepCopy()
	// Another agent may be at work on the real Node; its marks give way.
	theirs, _ := state.Of(actual)
	node.Spec.Taints, _ = taint.Merge(node.Spec.Taints, theirs.Owned(), own.state.Owned(), time.Now())
	if startup := a.Config.StartupTaint; startup != nil {
		if is := func(t corev1.Taint) bool { return t.MatchTaint(startup) }; !slices.ContainsFunc(own.node.Spec.Taints, is) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, is)
		}
	}
	for key := range theirs.Labels {
		delete(node.Labels, key)
	}
	for key, value := range own.state.Labels {
		metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
	}
	node.Spec.Unschedulable = own.state.Cordon || node.Spec.Unschedulable && !theirs.Cordon
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, state.Annotation, own.text)
	return node
}
