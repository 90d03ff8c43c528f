package plan

import (
	"cmp"
	"time"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/pkg/health"
)

// An outage is one thing. It begins when a rule takes the node, and lasts until the cause has gone. A rule that
// lets go of the node before that, as under an ignore, is in the same outage when it takes the node again.

// followOutage is the one way into an outage, and the one way out. It returns when the rule's outage
// began, or zero if it has none. For a rule that is without the node and does not wait for it, it also says why.
func (p *pass) followOutage(d *decision) (began time.Time, release outage.Release) {
	began = retry.Sooner(p.notAfterNow(d.stored.OutageBegan), p.inheritedOutage(d.ruleView))
	if d.record.Taint != "" {
		return cmp.Or(began, p.stamp()), outage.NotReleased
	}
	release = releaseOf(d)
	if release == outage.CauseHasGone && d.granted() || hasPassed(d.ruleView) {
		began = time.Time{}
	}
	return began, release
}

// inheritedOutage is for a Node that was registered anew during a reboot, and so has only the attempts. If a rule
// still fires that such a reboot was to cure, its outage goes on. It returns the time of that reboot, or zero.
func (p *pass) inheritedOutage(r *ruleView) time.Time {
	attempts := p.inheritedAttempts()
	if len(attempts) == 0 || r.Reboot == nil || r.life.Own != health.Firing {
		return time.Time{}
	}
	if last := attempts[len(attempts)-1]; last.CountsFor(purposeOf(r.Rule)) {
		return p.notAfterNow(last.At)
	}
	return time.Time{}
}

func releaseOf(d *decision) outage.Release {
	switch {
	case d.stage == outage.Yielded:
		return outage.ByRetirement
	case !d.applies():
		return outage.RuleDoesNotApply
	case d.Taint == nil:
		return outage.RuleHasNoTaint
	case d.life.Active():
		return outage.NotReleased // it waits for its turn
	default:
		return outage.CauseHasGone
	}
}

// hasPassed reports whether the probe has said for long enough that the cause has gone. It says so under an ignore or a dry run too.
func hasPassed(r *ruleView) bool {
	return r.life.Phase == rule.OK && r.life.Verdict == health.OK && r.life.To.Sub(r.life.From) >= r.ClearAfter
}
