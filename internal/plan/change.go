package plan

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// Kind is a sort of thing that the agent puts on a Node.
type Kind string

// The kinds of change.
const (
	TaintKind      Kind = "taint"
	LabelKind      Kind = "label"
	AnnotationKind Kind = "annotation"
	CordonKind     Kind = "cordon"
	MarkKind       Kind = "mark"
	ReceiptsKind   Kind = "receipts"
)

// Bookkeeping reports whether the kind is only for taintd itself. Such a change
// is not announced.
func (k Kind) Bookkeeping() bool { return k == MarkKind || k == ReceiptsKind }

// Part is one thing on a Node that admission can refuse by itself.
type Part struct {
	Kind Kind
	// Key and Effect are set where the kind has them.
	Key    string
	Effect corev1.TaintEffect
}

func taintPart(t corev1.Taint) Part { return Part{Kind: TaintKind, Key: t.Key, Effect: t.Effect} }

// Change is one difference between the Node and the plan. It is announced once
// it has landed.
type Change struct {
	Kind  Kind
	Added bool
	// Taint is set for a taint, and Key and Value for a label, an annotation, the
	// mark or the receipts.
	Taint      corev1.Taint
	Key, Value string
	// Rules want or wanted it, as far as that is known.
	Rules []string
	// ForDaemons is true for a taint that gives way to the cordon, or that returns after that.
	ForDaemons bool
}

func (c Change) forDaemons(is bool) Change {
	c.ForDaemons = is
	return c
}

func taintChange(t corev1.Taint, added bool, rules ...string) Change {
	return Change{Kind: TaintKind, Added: added, Taint: t, Rules: rules}
}

// entryChange is for a label or an annotation.
func entryChange(kind Kind, key, value string, added bool, rules ...string) Change {
	return Change{Kind: kind, Added: added, Key: key, Value: value, Rules: rules}
}

func cordonChange(added bool, rules ...string) Change {
	return Change{Kind: CordonKind, Added: added, Rules: rules}
}

func markChange(node *corev1.Node, added bool) Change {
	return Change{Kind: MarkKind, Added: added, Key: state.MarkLabel, Value: cmp.Or(node.Labels[state.MarkLabel], "true")}
}

func receiptsChange(value string, added bool) Change {
	return Change{Kind: ReceiptsKind, Added: added, Key: state.ReceiptsAnnotation, Value: value}
}

func (c Change) receipt() string {
	switch c.Kind {
	case TaintKind:
		return state.TaintReceipt(c.Taint)
	case CordonKind:
		return state.CordonReceipt
	case AnnotationKind:
		return state.AnnotationReceipt(c.Key, c.Value)
	default:
		return state.LabelReceipt(c.Key, c.Value)
	}
}

// Part is what it changes.
func (c Change) Part() Part {
	switch c.Kind {
	case TaintKind:
		return taintPart(c.Taint)
	case LabelKind, AnnotationKind:
		return Part{Kind: c.Kind, Key: c.Key}
	default:
		return Part{Kind: c.Kind}
	}
}

// What is the thing that it changes, in words.
func (c Change) What() string {
	switch c.Kind {
	case TaintKind:
		return c.Taint.ToString()
	case CordonKind:
		return "spec.unschedulable"
	default:
		return c.Key + "=" + c.Value
	}
}

// String is the whole change in words.
func (c Change) String() string { return c.Op() + " " + string(c.Kind) + " " + c.What() }

// Apply makes the change on a Node in memory.
func (c Change) Apply(node *corev1.Node) {
	switch c.Kind {
	case TaintKind:
		node.Spec.Taints = taint.Without(node.Spec.Taints, c.Taint)
		if c.Added {
			node.Spec.Taints = append(node.Spec.Taints, c.Taint)
		}
	case CordonKind:
		node.Spec.Unschedulable = c.Added
	case ReceiptsKind, AnnotationKind:
		delete(node.Annotations, c.Key)
		if c.Added {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, c.Key, c.Value)
		}
	default:
		delete(node.Labels, c.Key)
		if c.Added {
			metav1.SetMetaDataLabel(&node.ObjectMeta, c.Key, c.Value)
		}
	}
}

// LandedOn reports whether a Node shows the change.
func (c Change) LandedOn(node *corev1.Node) bool {
	switch c.Kind {
	case TaintKind:
		return c.Added == taint.Contains(node.Spec.Taints, c.Taint)
	case CordonKind:
		return c.Added == node.Spec.Unschedulable
	case ReceiptsKind:
		value, present := node.Annotations[c.Key]
		return c.Added == present && value == c.Value
	case AnnotationKind:
		value, present := node.Annotations[c.Key]
		return c.Added == (present && value == c.Value)
	default:
		value, present := node.Labels[c.Key]
		return c.Added == (present && value == c.Value)
	}
}

// Op is "add" or "remove".
func (c Change) Op() string {
	if c.Added {
		return "add"
	}
	return "remove"
}

// AnyTaint reports whether one of the changes is to a taint.
func AnyTaint(changes []Change) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return c.Kind == TaintKind })
}

// applied returns a copy of a Node with some changes.
func applied(node *corev1.Node, changes ...Change) *corev1.Node {
	next := *node
	next.Labels, next.Annotations = maps.Clone(node.Labels), maps.Clone(node.Annotations)
	for _, c := range changes {
		c.Apply(&next)
	}
	return &next
}

// OnlySoftTaints reports whether some changes add a PreferNoSchedule taint, and do nothing else but record its receipt.
func OnlySoftTaints(changes []Change) bool {
	isSoft := func(c Change) bool {
		return c.Kind == TaintKind && c.Added && c.Taint.Effect == corev1.TaintEffectPreferNoSchedule
	}
	isMore := func(c Change) bool { return !isSoft(c) && c.Kind != ReceiptsKind }
	return slices.ContainsFunc(changes, isSoft) && !slices.ContainsFunc(changes, isMore)
}
