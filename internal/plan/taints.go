package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

type wantedTaint struct {
	want
	taint corev1.Taint
}

// occupies reports whether list has a taint with t's key and effect.
func occupies(list []corev1.Taint, t corev1.Taint) bool {
	return slices.ContainsFunc(list, func(other corev1.Taint) bool { return other.MatchTaint(&t) })
}

func recordedTaint(r state.Record) []corev1.Taint {
	if r.Taint == "" {
		return nil
	}
	t, err := taint.Parse(r.Taint)
	if err != nil {
		return nil
	}
	return []corev1.Taint{t}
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

// wantTaint reports whether the taint will be there on this rule's account.
func (p *planner) wantTaint(r *config.Rule, t corev1.Taint, add bool) bool {
	if _, kept := p.ours(t); !kept && !add {
		return false
	}
	w := p.wanted(t)
	if w == nil {
		w = &wantedTaint{taint: t}
		p.taints = append(p.taints, w)
	}
	if add {
		w.taint = t
	}
	w.by(r, add)
	return true
}

func (p *planner) wanted(t corev1.Taint) *wantedTaint {
	for _, w := range p.taints {
		if w.taint.MatchTaint(&t) {
			return w
		}
	}
	return nil
}

// granted reports whether t was allowed to stand, for whichever rule. Being on
// the Node is not enough: a held node's soft taint is there too.
func (p *planner) granted(t corev1.Taint) bool {
	for _, record := range p.State.Rules {
		if occupies(recordedTaint(record), t) {
			return true
		}
	}
	return false
}

// decideTaints is for an active rule. It reports whether the rule holds the
// node, which is what a budget counts.
func (p *planner) decideTaints(r *config.Rule, out *Outcome, record *state.Record) (holds bool) {
	now, was := p.Rules[r.Name], p.State.Rules[r.Name]
	confirmed, frozen := now.Confirmed(), r.Budget != nil && r.Budget.Frozen()
	stands := p.granted(*r.Taint) && occupies(p.Node.Spec.Taints, *r.Taint)
	out.Standing = stands && taint.Contains(p.Node.Spec.Taints, *r.Taint)

	// Taints from an earlier configuration stay until the new one can follow.
	former := slices.DeleteFunc(p.State.TaintsOf(r.Name), func(t corev1.Taint) bool {
		_, kept := p.ours(t)
		return !kept || occupies(r.Taints(), t) || was.Taint == ""
	})
	allowed := confirmed && (r.Budget == nil || p.backed(r.Budget) && (!frozen || len(former) > 0))
	placed := stands || allowed
	if holds = placed; placed {
		record.Taint = r.TaintString()
		p.wantTaint(r, *r.Taint, confirmed)
	} else {
		for _, t := range former {
			holds = p.wantTaint(r, t, false)
		}
	}
	if escalation := r.Escalation(); escalation != nil && (holds || was.Taint != "") {
		due := out.Standing && confirmed && !frozen && escalationDue(r, now, out)
		holds = p.wantTaint(r, *escalation, due) || holds
	}
	if r.Budget != nil {
		p.needSlot(r, out, holds, confirmed && !placed)
		if soft := r.SoftTaint(); soft != nil && !holds {
			p.wantTaint(r, *soft, out.refused)
		}
		if !holds && now.Phase == rule.Firing && (out.refused || !confirmed) {
			out.Phase = rule.Held
		}
	}
	// A taint that was removed by hand keeps its grant while its slot is read.
	if record.Taint == "" && (holds || out.awaiting) {
		record.Taint = was.Taint
	}
	return holds
}

func escalationDue(r *config.Rule, now Rule, out *Outcome) bool {
	if now.Standing.IsZero() {
		return false
	}
	due := slices.MaxFunc([]time.Time{now.From, now.Standing}, time.Time.Compare).Add(*r.EvictAfter)
	if now.To.Before(due) {
		out.Due = due
		return false
	}
	return true
}

func (p *planner) mergeTaints() {
	for _, w := range p.taints {
		if !w.add {
			w.taint, _ = p.ours(w.taint)
		}
		p.plan.Desired = append(p.plan.Desired, w.taint)
	}
	current := p.Node.Spec.Taints
	next, owned := taint.Merge(current, p.State.Owned(), p.plan.Desired, p.Now)
	for _, t := range owned {
		rules := p.wanted(t).rules
		p.plan.State.Taints = append(p.plan.State.Taints, state.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect, Rules: rules})
		if !taint.Contains(current, t) {
			p.plan.Changes = append(p.plan.Changes, Change{Kind: TaintKind, Added: true, Taint: t, What: t.ToString(), Rules: rules})
		}
	}
	if startup := p.Config.StartupTaint; startup != nil && occupies(next, *startup) && p.probed() {
		next = slices.DeleteFunc(next, func(t corev1.Taint) bool { return t.MatchTaint(startup) })
	}
	for _, t := range current {
		if taint.Contains(next, t) {
			continue
		}
		change := Change{Kind: TaintKind, Taint: t, What: t.ToString()}
		for _, owned := range p.State.Taints {
			if owned.Key == t.Key && owned.Effect == t.Effect {
				change.Rules = owned.Rules
			}
		}
		p.plan.Changes = append(p.plan.Changes, change)
	}
	p.plan.Node.Spec.Taints = next
}

// probed reports whether the startup taint has done its job. It looks at the
// next Node, because a label from this very write can select another rule.
func (p *planner) probed() bool {
	for i := range p.Config.Rules {
		r := &p.Config.Rules[i]
		now, out := p.Rules[r.Name], p.plan.Rules[r.Name]
		if !Selects(r, p.plan.Node) || state.Ignored(p.Node, r.Name) {
			continue
		}
		if !out.selected || now.Verdict == "" || now.Phase == rule.Pending || out.awaiting {
			return false
		}
	}
	return true
}
