package plan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Kind is a sort of thing that the agent puts on a Node.
type Kind string

// The kinds of change.
const (
	TaintKind  Kind = "taint"
	LabelKind  Kind = "label"
	CordonKind Kind = "cordon"
)

// Change is one difference between the Node and the plan.
type Change struct {
	Kind  Kind
	Added bool
	// What is the taint or label in words.
	What  string
	Taint corev1.Taint
	// Rules are those that want or wanted it, where that is known.
	Rules []string
}

func (p *planner) mergeLabels() {
	next, owned := p.plan.Node.Labels, map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(p.State.Labels)) {
		value, present := next[key]
		if !present || value != p.State.Labels[key] {
			continue
		}
		if w := p.labels[key]; w != nil && (!w.add || w.value == value) {
			owned[key] = value
			continue
		}
		delete(next, key)
		p.plan.Changes = append(p.plan.Changes, Change{Kind: LabelKind, What: key + "=" + value})
	}
	for _, key := range slices.Sorted(maps.Keys(p.labels)) {
		if _, present := next[key]; !present && p.labels[key].add {
			w := p.labels[key]
			next[key], owned[key] = w.value, w.value
			p.plan.Changes = append(p.plan.Changes, Change{Kind: LabelKind, Added: true, What: key + "=" + w.value, Rules: w.rules})
		}
	}
	p.plan.State.Labels = owned
}

func (p *planner) mergeCordon() {
	cordoned := p.Node.Spec.Unschedulable
	if cordoned && !p.State.Cordon {
		return // it is somebody else's
	}
	wanted := p.cordon.add || cordoned && len(p.cordon.rules) > 0
	p.plan.State.Cordon, p.plan.Node.Spec.Unschedulable = wanted, wanted
	if wanted != cordoned {
		p.plan.Changes = append(p.plan.Changes, Change{Kind: CordonKind, Added: wanted, What: "spec.unschedulable", Rules: p.cordon.rules})
	}
}
