package plan

import (
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
)

// The state records whole seconds. So each time that counts from a record has a second more, and is never short.

// clocksStand reports whether those of evictAfter and giveUpAfter stand still, since no pod may go.
// While the agent cannot tell, as after a restart, they stay as they are.
func (p *pass) clocksStand(r *ruleView, a admission, permit permit) bool {
	denied := permit.allows(mayKeep) && !permit.allows(mayStart)
	if r.paused || denied || a.incomplete() {
		return true
	}
	return p.Drains[r.Name].Unreachable || p.Now.Before(a.delayEnds(r.Rule))
}

// after is so long after the admission to the drain, or zero for a rule that may not drain yet.
func (a admission) after(d time.Duration) time.Time {
	if a.At.IsZero() || !a.allows(state.ActDrain) {
		return time.Time{}
	}
	return a.At.Add(d + time.Second)
}

// delayEnds is when the first pod may be evicted, or zero if that is at once.
func (a admission) delayEnds(r *config.Rule) time.Time {
	if r.Delay == 0 {
		return time.Time{}
	}
	return a.after(r.Delay)
}

// drainPolicy is the rule's as it holds now, and until when.
func (p *pass) drainPolicy(r *ruleView, a admission) (policy pods.Policy, until time.Time) {
	if policy = r.DrainPolicy; r.WaitAtMost == nil {
		return policy, time.Time{}
	}
	if until = a.after(*r.WaitAtMost); !until.IsZero() && !p.Now.Before(until) {
		policy.WaitFor, policy.HonorDoNotDisrupt = "", false
	}
	return policy, until
}

// endured reports whether the fault has outlasted evictAfter, or else when a verdict would show that.
func (p *pass) endured(d *decision, standing bool) (bool, time.Time) {
	if !standing || !d.permit.allows(mayStart) || p.clocksStand(d.ruleView, d.admission, d.permit) {
		return false, time.Time{}
	}
	endured, due := d.life.Stand(true, false, p.Now).Endured(*d.EvictAfter, p.Now)
	if _, escalated := p.ownedOnNode(*d.Escalation()); endured && !escalated {
		return p.fresh(d.ruleView)
	}
	return endured, due
}

// giveUpClock is that of giveUpAfter. The last plan's clock counts if it has run for less
// than the stored one, since a stop cannot be stored while the API server does not answer.
func (p *pass) giveUpClock(r *ruleView) state.Clock {
	stored, planned := r.stored.Drain.Clock, p.Before[r.Name].giveUpClock
	stored.Running, planned.Running = p.notAfterNow(stored.Running), p.notAfterNow(planned.Running)
	if planned != (state.Clock{}) && planned.Read(p.stamp()) < stored.Read(p.stamp()) {
		return planned
	}
	return stored
}

// nextGiveUpClock also stops while the node is drained, unless a gate keeps it from its reboot.
func (p *pass) nextGiveUpClock(d *decision, step drainStep) state.Clock {
	clock := p.giveUpClock(d.ruleView)
	// After a restart, the clock waits for the drain's first report.
	evicts := d.permit.allows(mayStart) && (step.progress != nil || !d.granted())
	switch {
	case step.done && !p.waitsAtRebootGate(d.ruleView), p.clocksStand(d.ruleView, d.admission, d.permit):
		return state.Clock{Spent: clock.Read(p.stamp())}
	case evicts && clock.Running.IsZero():
		return state.Clock{Spent: clock.Spent, Running: p.stamp()}
	default:
		return clock
	}
}

// giveUpAt is zero for a clock that stands.
func giveUpAt(r *config.Rule, clock state.Clock) time.Time {
	if clock.Running.IsZero() {
		return time.Time{}
	}
	return clock.Running.Add(r.GiveUpAfter - clock.Spent + time.Second)
}

// giveUp is the deferral of a drain that gives up now, or has. A request does not wait for that to end.
func (p *pass) giveUp(r *ruleView, permit permit) deferral {
	if r.GiveUpAfter == 0 || !r.life.Active() || r.request != nil {
		return deferral{}
	}
	next := p.stamp().Add(r.GiveUpAfter + time.Second)
	switch {
	case p.Now.Before(r.stored.Retry):
		return deferral{until: retry.Sooner(r.stored.Retry, next)}
	case !p.isOverdue(r) || !permit.allows(mayStart) || p.clocksStand(r, r.admission, permit):
		return deferral{}
	case !p.personsHold().allows(mayStart) || p.State.Reboot.Boot != "":
		return deferral{}
	default:
		return deferral{begins: true, until: next}
	}
}

// isOverdue reports whether giveUpAfter has passed, and the node still has pods or volumes, or waits at a gate.
func (p *pass) isOverdue(r *ruleView) bool {
	end := giveUpAt(r.Rule, p.giveUpClock(r))
	progress, reported := p.Drains[r.Name]
	if end.IsZero() || p.Now.Before(end) || !reported {
		return false
	}
	return !progress.Empty() || len(pods.VolumesLeft(p.Node, progress.MayHold)) > 0 || p.waitsAtRebootGate(r)
}
