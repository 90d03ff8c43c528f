package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/slot"
)

// gatePatience is how long a node keeps its slot at a closed gate.
const gatePatience = time.Minute

// slotWork is what is to be done about Leases.
type slotWork struct {
	request slot.Work
	// keep are the Leases that stay, and released is what the next state records.
	keep, released []types.UID
	// needed are the pools in which the node keeps or wants a slot.
	needed []slot.Pool
	// leaseless means that a taint stands with no Lease in its pool.
	leaseless bool
	// orphaned are the budgets whose slot a rule keeps that is no longer under them.
	orphaned []string
	wake     time.Time
}

// planSlots turns the needs into claims, censuses and releases.
func (p *pass) planSlots(rules []decision, wanted []wants, next outage.Account) slotWork {
	w := slotWork{request: slot.Work{Node: p.Node, Released: p.State.Released}}
	for i := range p.Config.Budgets {
		b := &p.Config.Budgets[i]
		// It is in use also if its rule has ended, and the API server keeps the taint.
		inUse := b.IsOut(next)
		n := need{keeps: inUse, inUse: inUse}
		for r := range rules {
			if rules[r].Budget == b {
				n = n.plus(rules[r].slot.need)
			}
		}
		if n.keeps {
			w = p.meetNeed(w, b, n, b.Settles(next))
		}
		if inUse {
			w.request.Signs = append(w.request.Signs, b.Signs(p.Node, b.IsOutForWork(next))...)
		}
	}
	for _, q := range p.admissionQueues(rules) {
		w = p.meetNeed(w, q.queue, q.place.need, false)
	}
	for i := range wanted {
		hasBudget := i < len(rules) && rules[i].Budget != nil
		if wanted[i].stage.Keeps() && !hasBudget {
			w.orphaned = append(w.orphaned, wanted[i].record.Budget)
		}
	}
	w.released = p.release(w)
	return w
}

// admissionQueues has the needs of all rules that wait in one, once for each queue.
func (p *pass) admissionQueues(rules []decision) (queues []entry) {
	for r := range rules {
		e := rules[r].entry
		if !e.place.keeps {
			continue
		}
		if i := slices.IndexFunc(queues, func(other entry) bool { return other.queue.Pool(p.Node) == e.queue.Pool(p.Node) }); i >= 0 {
			queues[i].place.need = queues[i].place.plus(e.place.need)
		} else {
			queues = append(queues, e)
		}
	}
	return queues
}

// meetNeed returns w with the work on one more budget.
func (p *pass) meetNeed(w slotWork, b *config.Budget, n need, settles bool) slotWork {
	for _, tier := range b.Tiers() {
		w.needed = append(w.needed, tier.Pool(p.Node))
	}
	if n.starts && p.crowded(b) && !settles {
		now, at := p.stepsBack(b)
		if w.wake = p.upcoming(w.wake, at); now {
			return w
		}
	}
	w.request.Waits = append(w.request.Waits, p.orderPools(b, n)...)
	for _, tier := range b.Tiers() {
		switch slots := p.usableIn(b, tier); {
		case tier.Overall && !n.inUse && !p.passed(b):
			// A group that cannot go must not keep the others from going.
		case len(slots) == 0:
			w.request, w.leaseless = p.claim(w.request, tier, n), w.leaseless || n.inUse
		case p.backed(b, tier):
			w.keep = append(w.keep, slots[0].UID)
		default:
			// Duplicates go only once the best is known to exist.
			w.request.List = w.request.List || n.wants || len(slots) > 1
			for _, s := range slots {
				w.keep = append(w.keep, s.UID)
			}
		}
	}
	w.request.Censuses = append(w.request.Censuses, p.census(b, n)...)
	return w
}

// stepsBack reports whether a node that cannot start gives its Lease back, and waits like any other; or else when it will.
func (p *pass) stepsBack(b *config.Budget) (now bool, at time.Time) {
	count := p.View.Counts[b.Pool(p.Node)]
	if count.Gate == "" || count.Surplus {
		return count.Surplus, time.Time{}
	}
	end := count.ClosedSince.Add(gatePatience)
	return !p.Now.Before(end), end
}

func (p *pass) claim(r slot.Work, tier slot.Budget, n need) slot.Work {
	if !n.inUse {
		r.Waits = append(r.Waits, tier.Pool(p.Node))
	}
	// An overflow Lease is claimed only once a list has shown that the node has none.
	claims := n.wants
	if n.inUse {
		claims = p.View.Listed
	}
	if claims {
		claim := slot.Claim{Budget: tier, Overflow: n.inUse}
		if !n.inUse {
			claim.Turn = n.turn
		}
		if r.Claims = append(r.Claims, claim); claim.Turn.Urgent {
			r.Urgent = append(r.Urgent, tier.Name)
		}
	}
	return r
}

// census returns one, or none. A node that has passed needs none while it waits for the total.
func (p *pass) census(b *config.Budget, n need) []slot.Census {
	if !n.starts || p.cleared(b) && p.asked(b, n.checks) {
		return nil
	}
	if looksFirst := n.checks.Any(); looksFirst && p.passed(b) && !b.Starts(p.account) {
		return nil
	}
	census := slot.Census{Budget: b.Budget, Checks: n.checks, Turn: n.turn}
	if n.checks.Guard {
		census.Guard = p.guard()
	}
	if b.Starts(p.account) {
		census.StartID = p.State.StartID
	}
	return []slot.Census{census}
}

// release records every Lease that is not kept. A taint that moves to another pool is counted there first.
func (p *pass) release(w slotWork) []types.UID {
	released := slices.DeleteFunc(slices.Clone(p.State.Released), func(uid types.UID) bool { return slices.Contains(p.View.Gone, uid) })
	for _, s := range p.View.Slots {
		standsIn := w.leaseless || slices.Contains(w.orphaned, s.Budget)
		kept := slices.Contains(w.keep, s.UID) || standsIn && !slices.Contains(w.needed, s.Pool)
		if !kept && !slices.Contains(p.State.Released, s.UID) {
			released = append(released, s.UID)
		}
	}
	return released
}
