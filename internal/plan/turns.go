package plan

import (
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/slot"
)

// isFault is false for planned work: a rule whose firing is somebody's intent, or one that fires only for a request.
func (r *ruleView) isFault() bool { return r.Probe.Fault && !r.life.OnlyRequested() }

func (r *ruleView) isUrgent() bool { return r.request != nil && r.request.Urgent }

// turn is the rule's place in its budget's order. A rule that has the node already has none,
// or it could wait there for an earlier wave that needs its slot.
func (r *ruleView) turn() slot.Turn {
	if r.isFault() || r.granted() {
		return slot.Turn{Urgent: r.isUrgent()}
	}
	return slot.Turn{Planned: true, Urgent: r.isUrgent(), Since: r.stored.Since}
}

// awaitsItsTurn reports whether planned work has waves or caps to pass. Until it has, it takes no share
// in a node that another rule has taken: it would keep that rule's slot from the nodes that it waits for.
func (p *pass) awaitsItsTurn(r *ruleView) bool {
	if r.Budget == nil {
		return false
	}
	waves, caps := r.Budget.Checks(p.Node, r.turn())
	return waves || caps
}

// firesIgnored tells the later waves of a node that lacks its turn, since its record would otherwise be that of a node which needs none.
func (r *ruleView) firesIgnored() bool {
	budget := r.Written().Budget
	underWaves := budget != nil && len(budget.Waves) > 0
	return underWaves && r.ignored && r.life.Active()
}

// withTurn takes the answer that a rule's turn has not come.
func (p *pass) withTurn(q slotQueue, b *config.Budget, permit permit) slotQueue {
	notYet, postponed := p.View.Turns[b.Pool(p.Node)]
	if !postponed || !notYet.Answers(q.turn) || !permit.allows(mayQueue) {
		return q
	}
	if q.notYet = notYet.Wait; notYet.Reason != "" {
		q.answer = refused
	}
	return q
}

// orderPools are where a node that waits for its turn may keep a Lease: as its wave's lookout, and for its signs once a census has passed it.
func (p *pass) orderPools(b *config.Budget, n need) (pools []slot.Pool) {
	if !n.turn.Planned || !n.wants && !n.starts {
		return nil
	}
	if waves, _ := b.Checks(p.Node, n.turn); waves {
		pools = append(pools, b.Lookouts(p.Node))
	}
	if p.passed(b) {
		for _, sign := range b.Signs(p.Node, true) {
			pools = append(pools, sign.Pool)
		}
	}
	return pools
}
