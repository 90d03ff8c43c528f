package plan

import (
	"slices"

	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
)

// mergeMark labels a Node that counts against a budget, so that a census of a
// large cluster can read just those. It is never among the state's labels, which
// an older agent would try to remove.
func (p *planner) mergeMark() {
	if _, ofARule := p.labels[state.MarkLabel]; ofARule {
		return
	}
	wanted := slices.ContainsFunc(p.Config.Budgets, func(b slot.Budget) bool {
		return b.Stands(p.plan.Node, p.plan.State) || b.Starts(p.plan.State)
	})
	if _, marked := p.plan.Node.Labels[state.MarkLabel]; marked != wanted {
		p.keepBooks(markChange(p.plan.Node, wanted))
	}
}

// keepBooks makes a change that the first release's policy refuses, and that the
// agent can do without.
func (p *planner) keepBooks(c Change) {
	if !p.refuses(c.Part()) {
		c.Apply(p.plan.Node)
		p.plan.Changes = append(p.plan.Changes, c)
	}
}
