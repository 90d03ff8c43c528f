package plan

import (
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
)

// withReceiptsAndMark adds what taintd keeps on a Node for itself. A plan that is not written has neither.
func (p *pass) withReceiptsAndMark(d draft, takes outage.Account) draft {
	for _, c := range slices.Concat(p.receipts(d), p.mark(d, takes)) {
		if !p.ReadOnly && !p.refuses(c.Part()) {
			d.node, d.changes = applied(d.node, c), append(slices.Clip(d.changes), c)
		}
	}
	return d
}

// mark labels a Node that counts against a budget, so that a census of a
// large cluster can read just those.
func (p *pass) mark(d draft, takes outage.Account) []Change {
	wanted := slices.ContainsFunc(p.Config.Budgets, func(b config.Budget) bool { return b.Starts(takes) || b.IsOut(takes) })
	_, marked := d.node.Labels[state.MarkLabel]
	if _, ofARule := d.state.Labels[state.MarkLabel]; ofARule || marked == wanted {
		return nil
	}
	return []Change{markChange(d.node, wanted)}
}

// receipts keeps those for what is still owned, and adds those for what
// this very write adds.
func (p *pass) receipts(d draft) []Change {
	valid := state.Receipts(p.Node)
	for _, c := range d.changes {
		if c.Added {
			valid = append(valid, c.receipt())
		}
	}
	receipts := slices.DeleteFunc(d.state.Receiptable(), func(r string) bool { return !slices.Contains(valid, r) })
	if c := receiptsChange(strings.Join(receipts, " "), len(receipts) > 0); !c.LandedOn(p.Node) {
		return []Change{c}
	}
	return nil
}

// leftovers remembers the receipts that this write drops, since only they tell what a lost state had owned.
func (p *pass) leftovers() []string {
	if p.refuses(Part{Kind: ReceiptsKind}) {
		return p.State.Leftovers // the receipts are out of date
	}
	return p.State.Unowned(p.Node)
}
