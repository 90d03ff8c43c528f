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
	next, owned := taint.Merge(current, p.State.Owned(), p.allowedTaints(), p.Now)
	for _, t := range owned {
		rules := p.State.RulesOf(t)
		if w := p.wanted(t); w != nil {
			rules = w.rules
		}
		p.plan.State.Taints = append(p.plan.State.Taints, state.OwnedTaint(t, rules))
		if !taint.Contains(current, t) {
			p.change(taintChange(t, true), rules)
		}
	}
	if startup := p.Config.StartupTaint; startup != nil && taint.Occupied(next, *startup) && p.probed() && !p.refuses(taintPart(*startup)) {
		next = taint.Without(next, *startup)
	}
	for _, t := range current {
		if !taint.Contains(next, t) {
			p.change(taintChange(t, false), p.State.RulesOf(t))
		}
	}
	p.plan.Node.Spec.Taints = next
}

// allowedTaints are the desired ones, with each that is refused left as it is.
func (p *planner) allowedTaints() (allowed []corev1.Taint) {
	for _, t := range p.plan.Desired {
		if !p.refuses(taintPart(t)) {
			allowed = append(allowed, t)
		}
	}
	for _, t := range p.State.Owned() {
		if taint.Contains(p.Node.Spec.Taints, t) && p.refuses(taintPart(t)) {
			allowed = append(allowed, t)
		}
	}
	return allowed
}

// probed reports whether the startup taint has done its job. It looks at the
// next Node, because a label from this very write can select another rule.
func (p *planner) probed() bool {
	for _, d := range p.decisions {
		if !Selects(d.Rule, p.plan.Node) || state.Ignored(p.Node, d.Name) {
			continue
		}
		if !d.selected || d.life.Verdict == "" || d.life.Phase == rule.Pending || d.awaiting || d.barred {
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
		w, removal := p.labels[key], labelChange(key, value, false)
		if w != nil && (!w.add || w.value == value) || p.refuses(removal.Part()) {
			owned[key] = value
			continue
		}
		delete(next, key)
		p.change(removal, nil)
	}
	for _, key := range slices.Sorted(maps.Keys(p.labels)) {
		w := p.labels[key]
		addition := labelChange(key, w.value, true)
		if _, present := next[key]; !present && w.add && !p.refuses(addition.Part()) {
			next[key], owned[key] = w.value, w.value
			p.change(addition, w.rules)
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
	if p.refuses(Part{Kind: CordonKind}) {
		wanted = cordoned
	}
	p.plan.State.Cordon, p.plan.Node.Spec.Unschedulable = wanted, wanted
	if wanted != cordoned {
		p.change(cordonChange(wanted), p.cordon.rules)
	}
}
