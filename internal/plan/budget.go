package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/slot"
)

// need is why a node keeps or wants its slots of one budget.
type need struct {
	keeps bool // nothing else is true without this
	inUse bool // a taint stands on it
	wants bool // a taint waits for it
	// starts means that it has a Lease, and the taint waits for a census.
	starts bool
	// checks are what that census has to ask besides.
	checks slot.Checks
	// turn is the place in the budget's order, if it wants or starts.
	turn slot.Turn
}

// plus joins the needs of two rules, which share one census. The rule with fewer checks
// goes first, so a fault's taint never waits at a gate that is for another rule's drain.
func (n need) plus(other need) need {
	sum := need{keeps: n.keeps || other.keeps, inUse: n.inUse || other.inUse, wants: n.wants || other.wants, starts: n.starts, checks: n.checks, turn: n.turn}
	if other.starts && (!n.starts || other.checks.Count() < n.checks.Count()) {
		sum.starts, sum.checks, sum.turn = true, other.checks, other.turn
	}
	if !sum.starts && other.wants && (!n.wants || other.turn.Before(n.turn)) {
		sum.turn = other.turn
	}
	return sum
}

// answer is what a rule has heard about its turn.
type answer int

const (
	// notAsked is also for a rule that has the node.
	notAsked answer = iota
	awaited
	refused
	// failed means that the claim has met an error, and is tried again.
	failed
)

// slotQueue is where a rule stands with a budget.
type slotQueue struct {
	need
	answer answer
	// announces is the taint of which the Node tells the others' censuses, or "".
	announces string
	// notYet is why its turn has not come, or zero.
	notYet outage.Wait
}

func (q slotQueue) refused() bool { return q.answer == refused || q.answer == failed }

// behind returns q with the answer of the admission queue, for a rule that waits there.
func (q slotQueue) behind(e entry) slotQueue {
	if e.queue != nil {
		q.answer, q.announces, q.notYet = e.place.answer, e.place.announces, e.place.notYet
	}
	return q
}

// gateAnswerLasts is how long an open gate admits a taint.
const gateAnswerLasts = time.Minute

// usable returns the Leases of a budget's group that may back a taint, best first.
func (p *pass) usable(b *config.Budget) []slot.Slot { return p.usableIn(b, b.Budget) }

// usableIn is usable for any tier of the budget.
func (p *pass) usableIn(b *config.Budget, tier slot.Budget) []slot.Slot {
	if len(p.View.Slots) == 0 {
		return nil
	}
	// An overflow Lease counts a taint that stood already. It admits no other.
	stood := b.IsOut(p.account) || b.HasAllowed(p.account)
	pool := tier.Pool(p.Node)
	slots := slices.DeleteFunc(slices.Clone(p.View.Slots), func(s slot.Slot) bool {
		admitsNothing := s.Overflow && !stood
		return s.Pool != pool || slices.Contains(p.State.Released, s.UID) || admitsNothing
	})
	// Numbers sort before "over". Overlapping agents thus keep the same Lease.
	slices.SortFunc(slots, func(a, b slot.Slot) int { return cmp.Compare(a.Name, b.Name) })
	return slots
}

// backed reports whether a Lease of the tier was read after this version of
// the Node. Releasing it would change the version, and so fail the PATCH.
func (p *pass) backed(b *config.Budget, tier slot.Budget) bool {
	slots := p.usableIn(b, tier)
	return len(slots) > 0 && slots[0].After == p.Node.ResourceVersion
}

// passed reports whether the node has its group's Lease, and the last census found
// room and open gates. Only then may it claim a slot of the total.
func (p *pass) passed(b *config.Budget) bool {
	return len(p.usable(b)) > 0 && p.View.Counts[b.Pool(p.Node)].Free
}

// full reports whether a tier has refused the node its Lease.
func (p *pass) full(b *config.Budget) bool {
	return slices.ContainsFunc(b.Tiers(), func(tier slot.Budget) bool {
		_, refused := p.View.Full[tier.Pool(p.Node)]
		return refused && len(p.usableIn(b, tier)) == 0
	})
}

// cleared reports whether a census found room while the Node was starting, as
// it has been ever since. Whoever starts later counts this node.
func (p *pass) cleared(b *config.Budget) bool {
	count := p.View.Counts[b.Pool(p.Node)]
	if ages := b.Gated() || count.Checks.Any(); ages && !p.Now.Before(count.At.Add(gateAnswerLasts)) {
		return false
	}
	return count.Free && b.Starts(p.account) && count.StartID == p.State.StartID
}

// crowded reports whether the node has a Lease, and the last census no room.
func (p *pass) crowded(b *config.Budget) bool {
	count, known := p.View.Counts[b.Pool(p.Node)]
	if !known || count.Free {
		return false
	}
	return len(p.usable(b)) > 0 && !b.Stands(p.account)
}

// mayTaint reports whether a budget lets a rule's own taint be set now. A node that
// counts already needs no census.
func (p *pass) mayTaint(b *config.Budget) bool {
	unbacked := slices.ContainsFunc(b.Tiers(), func(tier slot.Budget) bool { return !p.backed(b, tier) })
	return !unbacked && (b.Stands(p.account) || p.cleared(b))
}

// mayStart is mayTaint, after a census that has made all these checks.
func (p *pass) mayStart(b *config.Budget, checks slot.Checks) bool {
	return p.mayTaint(b) && p.asked(b, checks)
}

// asked reports whether the last census has made all these checks.
func (p *pass) asked(b *config.Budget, checks slot.Checks) bool {
	return p.View.Counts[b.Pool(p.Node)].Checks.Cover(checks)
}

// askForSlot keeps or asks for a rule's slot of b, which is its budget, its admission queue or nil. The rule's own taint
// can be due even on a node that the rule has, through an escalation or a former taint.
func (p *pass) askForSlot(r *ruleView, a admission, b *config.Budget, permit permit, t ownTaint, pastTheGates bool) slotQueue {
	q := slotQueue{answer: p.answerFor(b, permit, t)}
	if b == nil {
		return q
	}
	if q.turn = r.turn(); q.answer == awaited || q.answer == refused {
		q = p.withTurn(q, b, permit)
	}
	due := permit.allows(mayKeep) && !t.placed
	q.inUse, q.wants = t.hasNode, due && (t.hasNode || permit.allows(mayQueue))
	if lacksTaint := !t.placed || t.refused; lacksTaint && permit.allows(mayQueue) {
		q.starts = len(p.usable(b)) > 0 && !b.Stands(p.account)
	}
	// After a restart, a slot is kept until the probe has spoken.
	undecided := r.life.Verdict == "" || permit.obstacle == unreported
	needed := q.inUse || q.wants || q.starts
	if q.keeps = needed || undecided; !q.starts {
		return q
	}
	q.checks = p.checksFor(r, a, b.Gated() && !pastTheGates)
	if p.mayAnnounce(b, q.checks.Any()) {
		q.announces = r.TaintString()
	}
	return q
}

func (p *pass) answerFor(b *config.Budget, permit permit, t ownTaint) answer {
	switch {
	case t.hasNode:
		return notAsked
	case permit.obstacle == unreported:
		return awaited
	case !permit.allows(mayKeep):
		return notAsked
	case b == nil && permit.allows(mayStart):
		return awaited // only a fresh verdict is missing
	case b == nil || !permit.allows(mayQueue):
		return refused
	case p.full(b) || p.crowded(b):
		return refused
	case p.SlotError != "":
		return failed
	default:
		return awaited
	}
}

// mayAnnounce is false while there is no room, so a start is withdrawn. Where there
// are gates, a first census comes before it, so that a closed one costs no write.
func (p *pass) mayAnnounce(b *config.Budget, gated bool) bool {
	lacksTotal := b.Total != nil && len(p.usableIn(b, *b.Total)) == 0
	if p.crowded(b) || lacksTotal {
		return false
	}
	return !gated || p.passed(b)
}

// startID names the start that the next state announces. Each new one gets
// the version of the Node that it is written against, which no other can have.
func (p *pass) startID(rules []decision) (id string) {
	for i := range rules {
		switch d := &rules[i]; {
		case d.record.Starting == "":
		case d.stored.Starting == "":
			return p.Node.ResourceVersion
		default:
			id = p.State.StartID
		}
	}
	return id
}
