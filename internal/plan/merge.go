package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// draft is the next Node, as much of its state as is known, and how they differ from the present.
type draft struct {
	node    *corev1.Node
	state   state.State
	changes []Change
	// desired are the taints that the rules want, whoever owns them.
	desired []corev1.Taint
}

// account is what the next Node takes from the fleet, as far as that is known.
func (d *draft) account() outage.Account { return outage.AccountOf(d.node, &d.state) }

// demand is the rules that want one thing. Unless one of them may add it, the thing is only kept while it is there.
type demand struct {
	rules []string
	add   bool
	// taint is set for a taint, and value for a label or an annotation.
	taint corev1.Taint
	value string
}

func (w demand) by(rule string, add bool) demand {
	w.rules, w.add = append(w.rules, rule), w.add || add
	return w
}

// merge puts together the taints, labels and cordon that the rules want.
func (p *pass) merge(rules []decision, wanted []wants) draft {
	labels, labelChanges := p.mergeLabels(wanted)
	cordon, cordonChanges := p.mergeCordon(wanted)
	changes := slices.Concat(labelChanges, cordonChanges)
	d := draft{node: applied(p.Node, changes...), state: state.State{Daemons: p.nextDaemons(rules, wanted, cordon)}}
	d = p.mergeTaints(d, rules, wanted)
	d.changes = append(changes, d.changes...)
	d.state.Labels, d.state.Cordon, d.state.Rules = labels, cordon, map[string]state.Record{}
	for i := range wanted {
		if record := &wanted[i].record; record.Remembers() {
			d.state.Rules[wanted[i].rule] = *record
		}
	}
	return d
}

// taintDemands has one for each key and effect.
func (p *pass) taintDemands(wanted []wants) (demands []demand) {
	for r := range wanted {
		for _, wish := range wanted[r].taints {
			standing, kept := p.ownedOnNode(wish.taint)
			if !kept && !wish.add {
				continue
			}
			i := demandFor(demands, wish.taint)
			if i < 0 {
				i, demands = len(demands), append(demands, demand{taint: standing})
			}
			if demands[i] = demands[i].by(wanted[r].rule, wish.add); wish.add {
				demands[i].taint = wish.taint
			}
		}
	}
	return demands
}

func demandFor(demands []demand, t corev1.Taint) int {
	return slices.IndexFunc(demands, func(w demand) bool { return w.taint.MatchTaint(&t) })
}

// mergeTaints completes a draft that has its next labels and its record of the daemons.
func (p *pass) mergeTaints(d draft, rules []decision, wanted []wants) draft {
	demands, current := p.taintDemands(wanted), p.Node.Spec.Taints
	for _, w := range demands {
		d.desired = append(d.desired, w.taint)
	}
	next, owned := taint.Merge(p.taints, p.State.Owned(), p.allowedTaints(d.desired), p.Now)
	for _, t := range owned {
		names := p.State.RulesOf(t)
		if i := demandFor(demands, t); i >= 0 {
			names = demands[i].rules
		}
		d.state.Taints = append(d.state.Taints, state.OwnedTaint(t, names))
		// A new taint lands first, and gives way only in the next write.
		stood := taint.Contains(p.State.Owned(), t) && p.hasTaint(t)
		if stood && d.state.Daemons.GivesWay(t) && !p.refuses(taintPart(t)) {
			next = taint.Without(next, t)
		} else if !taint.Contains(current, t) {
			d.changes = append(d.changes, taintChange(t, true, names...).forDaemons(stood))
		}
	}
	next = p.withoutStartupTaint(next, rules, d.node)
	for _, t := range current {
		if !taint.Contains(next, t) {
			d.changes = append(d.changes, taintChange(t, false, p.State.RulesOf(t)...).forDaemons(taint.Contains(owned, t)))
		}
	}
	d.node.Spec.Taints = next
	return d
}

// allowedTaints are the desired ones, with each that is refused left as it is.
func (p *pass) allowedTaints(desired []corev1.Taint) []corev1.Taint {
	allowed := slices.DeleteFunc(slices.Clone(desired), func(t corev1.Taint) bool { return p.refuses(taintPart(t)) })
	for _, t := range p.State.Owned() {
		if taint.Contains(p.Node.Spec.Taints, t) && p.refuses(taintPart(t)) {
			allowed = append(allowed, t)
		}
	}
	return allowed
}

// withoutStartupTaint takes that away once it has done its job. It looks at the
// next Node, because a label from this very write can select another rule.
func (p *pass) withoutStartupTaint(taints []corev1.Taint, rules []decision, next *corev1.Node) []corev1.Taint {
	startup := p.Config.StartupTaint
	if startup == nil || !taint.Occupied(taints, *startup) || p.refuses(taintPart(*startup)) {
		return taints
	}
	for i := range rules {
		if d := &rules[i]; Selects(d.Rule, next) && !d.ignored && d.mayYetTaint() {
			return taints
		}
	}
	return taint.Without(taints, *startup)
}

// mayYetTaint reports whether a rule that applies to the next Node could still keep pods off it.
func (d *decision) mayYetTaint() bool {
	switch {
	case !d.selected || d.life.Verdict == "":
		return true
	case d.life.Phase == rule.Pending && (d.Taint != nil || d.Label != nil):
		return true
	default:
		return d.slot.answer == awaited || d.slot.answer == failed || d.ownTaint.refused
	}
}

func (p *pass) mergeCordon(wanted []wants) (owned bool, changes []Change) {
	var w demand
	for i := range wanted {
		if r := &wanted[i]; r.sets.cordon || r.keeps.cordon || p.keepsCordonForDaemons(r) {
			w = w.by(r.rule, r.sets.cordon && r.mayAdd)
		}
	}
	cordoned := p.Node.Spec.Unschedulable
	switch isWanted := w.add || cordoned && len(w.rules) > 0; {
	case cordoned && !p.State.Cordon:
		return false, nil // it is somebody else's
	case isWanted == cordoned || p.refuses(Part{Kind: CordonKind}):
		return cordoned, nil
	default:
		return isWanted, []Change{cordonChange(isWanted, w.rules...)}
	}
}
