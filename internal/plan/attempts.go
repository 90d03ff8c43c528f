package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// inheritedAttempts are those that an earlier Node of this name has left in the ledger.
func (p *pass) inheritedAttempts() []state.Attempt {
	if p.Reboot.Ledger.Node == p.Node.UID {
		return nil
	}
	return p.Reboot.Ledger.Attempts
}

// carriedAttempts are the stored and the inherited ones. A reset leaves only the attempt that is under way.
func (p *pass) carriedAttempts(under state.Reboot) (attempts []state.Attempt) {
	stored := slices.Concat(p.State.Attempts, p.inheritedAttempts())
	reset := slices.ContainsFunc(p.Config.Rules, func(r config.Rule) bool { return r.Reboot != nil && p.wasReset(r.Name) })
	for _, a := range stored {
		a.At = p.notAfterNow(a.At)
		underWay := a.Same(under.Attempt) && !under.Over(p.Boot)
		if !slices.ContainsFunc(attempts, a.Same) && (!reset || underWay) {
			attempts = append(attempts, a)
		}
	}
	slices.SortStableFunc(attempts, func(a, b state.Attempt) int { return a.At.Compare(b.At) })
	return attempts
}

func purposeOf(r *config.Rule) state.Purpose {
	if r.Probe.Fault {
		return state.ForFault
	}
	return state.ForWork
}

// attempts is where a rule that reboots stands with its limit.
type attempts struct {
	limit *config.Reboot
	// earlier are those that count against the rule, the oldest first. The one under way is not among them.
	earlier []state.Attempt
	// tried is true if the rule's present outage has had one.
	tried bool
}

// attemptsOf is for a rule that has had the node since taken, or with zero for one that has yet to take it.
func (p *pass) attemptsOf(r *ruleView, reboot nodeReboot, taken time.Time) attempts {
	own := slices.DeleteFunc(slices.Clone(reboot.attempts), func(a state.Attempt) bool { return !a.CountsFor(purposeOf(r.Rule)) })
	began := p.notAfterNow(r.stored.OutageBegan)
	first := slices.IndexFunc(own, func(a state.Attempt) bool { return !began.IsZero() && !a.At.Before(began) })
	// Attempts age until the first of this outage. From then on the count stands, however long the reboots take.
	until := p.stamp()
	if first >= 0 && !taken.IsZero() {
		until = retry.Later(own[first].At, taken)
	}
	return attempts{limit: r.Reboot, tried: first >= 0, earlier: slices.DeleteFunc(own, func(a state.Attempt) bool {
		underWay := a.Same(reboot.under.Attempt) && reboot.host != outage.Booted
		return underWay || a.At.Before(until.Add(-r.Reboot.Within))
	})}
}

func (a attempts) spent() bool { return len(a.earlier) >= a.limit.MaxAttempts }

// exhausted reports whether the reboots of this outage have all been tried.
func (a attempts) exhausted() bool { return a.spent() && a.tried }

// denial is for attempts that are spent. It lasts until the oldest of them has aged.
func (a attempts) denial() permit {
	until := a.earlier[len(a.earlier)-a.limit.MaxAttempts].At.Add(a.limit.Within + time.Second)
	words := fmt.Sprintf("the node has had %s within %s, and may have the next %s", text.Count(len(a.earlier), "reboot"), a.limit.Within, shown(until))
	return deny(mayRepair, outage.RebootLimit.Because(words)).because(noAttemptLeft).lasting(until)
}

// isOutOfAttempts is for a rule that reboots. A request uses no attempt.
func (p *pass) isOutOfAttempts(d *decision, reboot nodeReboot) bool {
	return d.request == nil && p.attemptsOf(d.ruleView, reboot, d.record.Drain.Began).spent()
}

// outOfAttempts blames the reboots only if this outage has had one, and the fault has outlasted the last.
func (p *pass) outOfAttempts(d decision) decision {
	had, lasted := p.attemptsOf(d.ruleView, p.reboot, d.record.Drain.Began), p.faultHasLasted(d.ruleView)
	switch {
	case !d.life.Confirmed() || !lasted.allows(mayStart) || !d.admission.allows(state.ActReboot):
		d.reboot.recheck = lasted.until
	case had.exhausted():
		words := fmt.Sprintf("it fires after %s within %s", text.Count(d.Reboot.MaxAttempts, "reboot"), d.Reboot.Within)
		d.reboot.wait, d.failure = outage.RebootDidNotHelp.Because(words), &Failure{outage.RebootDidNotHelp, d.life.Last.Message}
	case had.spent() && d.drain.done:
		d.reboot.wait, d.reboot.recheck = had.denial().wait, had.denial().until
	}
	return d
}

// rebootLimit keeps planned work from taking a node that it could not reboot.
func (p *pass) rebootLimit(r *ruleView) permit {
	if !r.isPlannedReboot() {
		return allowed
	}
	if known := p.attemptsKnown(); !known.allows(mayStart) && !p.ReadOnly {
		return known
	}
	if had := p.attemptsOf(r, p.reboot, time.Time{}); had.spent() {
		return had.denial()
	}
	return allowed
}

// attemptsKnown allows nothing until the ledger has been read.
func (p *pass) attemptsKnown() permit {
	switch {
	case p.Reboot.Recalled || !p.Config.Reboots():
		return allowed
	case p.Reboot.LedgerError != "":
		return deny(mayRepair, outage.RebootBlocked.Because("no reboot: cannot read the Lease with its attempts: "+p.Reboot.LedgerError))
	default:
		return untilReported
	}
}

// withAttempt records one attempt, however often it is asked for. The request follows only once nothing is left to write.
func (p *pass) withAttempt(r nodeReboot, d *decision) nodeReboot {
	r.under.Attempt = cmp.Or(r.under.Attempt, state.Attempt{Boot: p.Boot, At: p.stamp()})
	if !r.accepted && r.under.Rebooter.Process != p.Reboot.Rebooter.Process {
		r.under.Rebooter = p.Reboot.Rebooter
	}
	if !r.accepted {
		r.under.Statics = p.Reboot.Preflight.Statics
	}
	r.order.Attempt = r.under.Attempt
	if d.request != nil || slices.ContainsFunc(r.attempts, r.under.Same) {
		return r
	}
	attempt := r.under.Attempt
	attempt.For = purposeOf(d.Rule)
	r.attempts = append(p.withoutOldest(r.attempts, attempt.For), attempt)
	return r
}

// withoutOldest keeps no more attempts for a purpose than any rule could count.
func (p *pass) withoutOldest(all []state.Attempt, purpose state.Purpose) (kept []state.Attempt) {
	most := 0
	for i := range p.Config.Rules {
		if limit := p.Config.Rules[i].Reboot; limit != nil {
			most = max(most, limit.MaxAttempts)
		}
	}
	for _, a := range slices.Backward(all) {
		if a.CountsFor(purpose) {
			most--
		}
		if most >= 0 || !a.CountsFor(purpose) {
			kept = append(kept, a)
		}
	}
	slices.Reverse(kept)
	return kept
}
