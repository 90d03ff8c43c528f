package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/slot"
)

// need is why a node keeps or wants its slot in one pool. A pool with no need
// has none.
type need struct {
	holds bool // a taint stands on it
	wants bool // a taint waits for it
}

// usable returns the Leases that may back a taint of the budget, best first.
func (p *planner) usable(b *slot.Budget) []slot.Slot {
	// An overflow Lease counts a taint that stood already. It admits no other.
	stood := slices.ContainsFunc(p.Config.Rules, func(r config.Rule) bool {
		return r.Budget == b && p.State.Rules[r.Name].Taint != ""
	})
	pool := b.Pool(p.Node)
	slots := slices.DeleteFunc(slices.Clone(p.View.Slots), func(s slot.Slot) bool {
		return s.Pool != pool || slices.Contains(p.State.Released, s.UID) || s.Overflow && !stood
	})
	// Numbers sort before "over". Overlapping agents thus keep the same Lease.
	slices.SortFunc(slots, func(a, b slot.Slot) int { return cmp.Compare(a.Name, b.Name) })
	return slots
}

// backed reports whether a Lease of the budget was read after this version of
// the Node. Releasing it would change the version, and so fail the PATCH.
func (p *planner) backed(b *slot.Budget) bool {
	slots := p.usable(b)
	return len(slots) > 0 && slots[0].After == p.Node.ResourceVersion
}

// needSlot keeps or asks for the rule's slot. Its real taint can be due even on
// a node that it holds, through an escalation or a former taint.
func (p *planner) needSlot(d *decision) {
	pool, holds := d.Budget.Pool(p.Node), d.holds
	due := d.permit.Upkeep() && !d.placed
	waits := due && !holds
	_, full := p.View.Full[pool]
	full = !d.permit.New() || full && len(p.usable(d.Budget)) == 0
	d.refused = waits && (full || p.SlotError != "")
	d.awaiting = waits && !full

	wants := due && (holds || d.permit.New())
	// After a restart, a slot is kept until the probe has spoken.
	if !holds && !wants && d.life.Verdict != "" {
		return
	}
	if p.pools[pool] == nil {
		p.pools[pool] = &need{}
	}
	n := p.pools[pool]
	n.holds, n.wants = n.holds || holds, n.wants || wants
}

func (p *planner) settleSlots() {
	request := slot.Request{Node: p.Node, Released: p.State.Released}
	keep := slices.Clone(p.State.Released) // these need no second release
	uncounted := false
	for i := range p.Config.Budgets {
		b := &p.Config.Budgets[i]
		n := p.pools[b.Pool(p.Node)]
		if n == nil {
			continue
		}
		slots := p.usable(b)
		switch {
		case len(slots) == 0:
			uncounted = uncounted || n.holds
			if n.holds && p.View.Listed || !n.holds && n.wants {
				request.Claims = append(request.Claims, slot.Claim{Budget: *b, Overflow: n.holds})
			}
		case p.backed(b):
			keep = append(keep, slots[0].UID)
		default:
			// Duplicates go only once the best is known to exist.
			request.List = request.List || n.wants || len(slots) > 1
			for _, s := range slots {
				keep = append(keep, s.UID)
			}
		}
	}
	released := slices.DeleteFunc(slices.Clone(p.State.Released), func(uid types.UID) bool { return slices.Contains(p.View.Gone, uid) })
	for _, s := range p.View.Slots {
		// A taint that moves to another pool is counted there first.
		if !slices.Contains(keep, s.UID) && (!uncounted || p.pools[s.Pool] != nil) {
			released = append(released, s.UID)
		}
	}
	p.plan.State.Released, p.plan.Slots = released, request
}
