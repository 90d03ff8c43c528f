package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
)

// Outcome is where a rule stands in the cluster.
type Outcome struct {
	Phase rule.Phase
	// Standing is true if the rule's real taint is on the Node now.
	Standing bool
	// Progress is nil unless the rule's drain runs and has reported.
	Progress *drain.Progress

	// These are kept only to tell when they change.
	unknown    bool
	resetToken string
	notice     string
}

// decision is the work on one rule in one pass.
type decision struct {
	*config.Rule
	Outcome
	life   rule.Life
	permit Permit
	// was is the rule's record in the state, and record the next one.
	was, record state.Record

	selected bool
	// former are the taints that stand for it from an earlier configuration.
	former []corev1.Taint
	// barred is true while admission refuses its real taint.
	barred bool
	// placed is true if its real taint stands, or is set by this plan.
	placed bool
	// holds is true if it has the node out of service: what a budget counts.
	holds bool
	// awaiting is true while its claim has had no answer, and refused if the
	// answer was no, or an error.
	awaiting, refused bool
}

func (p *planner) decide(r *config.Rule) *decision {
	life := p.Lives[r.Name]
	d := &decision{
		Rule: r, Outcome: Outcome{Phase: life.Phase}, life: life, permit: permit(r, life),
		was: p.State.Rules[r.Name], record: state.Record{Probe: r.Probe.Identity(), Facts: life.Facts.Stored}, selected: Selects(r, p.Node),
	}
	switch {
	case !d.selected:
		d.Phase = rule.OK
	case state.Ignored(p.Node, r.Name):
		d.Phase = rule.Ignored
	case life.Active():
		p.decideTaints(d)
		p.decideLabel(d)
		p.decideCordon(d)
		p.decideDrain(d)
		p.recordSince(d)
	}
	d.life = d.life.Stand(d.Standing, p.Now)
	p.lookAgain(d, d.permit.Until)
	if life.Phase == rule.Recovering {
		p.lookAgain(d, life.Due(r.Policy))
	}
	p.announce(d)

	p.plan.Outcomes[r.Name], p.plan.Lives[r.Name] = d.Outcome, d.life
	if d.record.Active() || len(d.record.Facts) > 0 {
		p.plan.State.Rules[r.Name] = d.record
	}
	return d
}

func (p *planner) decideLabel(d *decision) {
	if !d.holds || d.Label == nil {
		return
	}
	d.record.Label = d.Label.String()
	if p.labels[d.Label.Key] == nil {
		p.labels[d.Label.Key] = &want{value: d.Label.Value}
	}
	p.labels[d.Label.Key].by(d.Name, d.permit.Upkeep())
}

func (p *planner) decideCordon(d *decision) {
	if d.holds && d.Cordon {
		p.cordon.by(d.Name, d.permit.Upkeep())
	}
}

func (p *planner) decideDrain(d *decision) {
	if !d.Drain || !d.Standing || !d.permit.Upkeep() || p.ReadOnly {
		return
	}
	p.plan.Drains[d.Name] = drain.Order{Taint: *d.Taint, Evict: d.permit.New()}
	if progress, reported := p.Drains[d.Name]; reported {
		d.Progress = &progress
	}
}

// recordSince waits for the answer to a first claim: a write before it would
// only make that answer stale.
func (p *planner) recordSince(d *decision) {
	d.record.Since = d.was.Since
	if !d.was.Active() && (d.holds || d.refused || d.record.Starting != "") {
		d.record.Since = p.Now.UTC().Truncate(time.Second)
	}
}

// lookAgain has the rule's probe asked at due. A zero time asks for nothing.
func (p *planner) lookAgain(d *decision, due time.Time) {
	if p.Now.Before(due) {
		p.plan.Wake = retry.Sooner(p.plan.Wake, due)
		return
	}
	var ask bool
	d.life, ask = d.life.Ask(due, p.Now)
	if ask {
		p.plan.Recheck = append(p.plan.Recheck, d.Name)
	}
}
