package plan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// want is the rules that want something. Unless one may add it, it is only
// kept while it is there.
type want struct {
	rules []string
	add   bool
	value string
}

func (w *want) by(rule string, add bool) {
	w.rules, w.add = append(w.rules, rule), w.add || add
}

type wantedTaint struct {
	want
	taint corev1.Taint
}

// ours returns the owned taint that takes t's place on the Node.
func (p *planner) ours(t corev1.Taint) (corev1.Taint, bool) {
	for _, owned := range p.State.Owned() {
		if owned.MatchTaint(&t) && taint.Contains(p.Node.Spec.Taints, owned) {
			return owned, true
		}
	}
	return corev1.Taint{}, false
}

// wantTaint keeps t on the rule's account if it is ours, and otherwise sets it
// if add is true.
func (p *planner) wantTaint(d *decision, t corev1.Taint, add bool) {
	standing, kept := p.ours(t)
	if !kept && !add {
		return
	}
	w := p.wanted(t)
	if w == nil {
		w = &wantedTaint{taint: standing}
		p.taints = append(p.taints, w)
	}
	if add {
		w.taint = t
	}
	w.by(d.Name, add)
}

func (p *planner) wanted(t corev1.Taint) *wantedTaint {
	for _, w := range p.taints {
		if w.taint.MatchTaint(&t) {
			return w
		}
	}
	return nil
}

func (p *planner) mergeTaints() {
	for _, w := range p.taints {
		p.plan.Desired = append(p.plan.Desired, w.taint)
	}
	current := p.Node.Spec.Taints
	next, owned := taint.Merge(current, p.State.Owned(), p.plan.Desired, p.Now)
	for _, t := range owned {
		rules := p.wanted(t).rules
		p.plan.State.Taints = append(p.plan.State.Taints, state.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect, Rules: rules})
		if !taint.Contains(current, t) {
			p.change(Change{Kind: TaintKind, Added: true, Taint: t, What: t.ToString()}, rules)
		}
	}
	if startup := p.Config.StartupTaint; startup != nil && taint.Occupied(next, *startup) && p.probed() {
		next = taint.Without(next, *startup)
	}
	for _, t := range current {
		if !taint.Contains(next, t) {
			p.change(Change{Kind: TaintKind, Taint: t, What: t.ToString()}, p.State.RulesOf(t))
		}
	}
	p.plan.Node.Spec.Taints = next
}

// probed reports whether the startup taint has done its job. It looks at the
// next Node, because a label from this very write can select another rule.
func (p *planner) probed() bool {
	for _, d := range p.decisions {
		if !Selects(d.Rule, p.plan.Node) || state.Ignored(p.Node, d.Name) {
			continue
		}
		if !d.selected || d.life.Verdict == "" || d.life.Phase == rule.Pending || d.awaiting {
			return false
		}
	}
	return true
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
		p.change(Change{Kind: LabelKind, What: key + "=" + value}, nil)
	}
	for _, key := range slices.Sorted(maps.Keys(p.labels)) {
		if _, present := next[key]; !present && p.labels[key].add {
			w := p.labels[key]
			next[key], owned[key] = w.value, w.value
			p.change(Change{Kind: LabelKind, Added: true, What: key + "=" + w.value}, w.rules)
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
		p.change(Change{Kind: CordonKind, Added: wanted, What: "spec.unschedulable"}, p.cordon.rules)
	}
}
