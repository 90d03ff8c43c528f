package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// carriedAttempts are the stored ones, and those that an earlier Node of this name has left in the ledger.
// A reset leaves only the attempt that is under way.
func (p *pass) carriedAttempts(under state.Reboot) (attempts []state.Attempt) {
	stored := p.State.Attempts
	if p.Reboot.Ledger.Node != p.Node.UID {
		stored = slices.Concat(stored, p.Reboot.Ledger.Attempts)
	}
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

// earlierAttempts are those that count against a rule which took the node at began, the oldest first.
// So the answer stands while the rule fires, however long its reboots take.
func (r nodeReboot) earlierAttempts(of *ruleView, began time.Time) []state.Attempt {
	return slices.DeleteFunc(slices.Clone(r.attempts), func(a state.Attempt) bool {
		underWay := a.Same(r.under.Attempt) && r.host != outage.Booted
		return underWay || a.At.Before(began.Add(-of.Reboot.Within))
	})
}

// spent reports whether a rule that took the node at began has no attempt left.
func (r nodeReboot) spent(of *ruleView, began time.Time) bool {
	return len(r.earlierAttempts(of, began)) >= of.Reboot.MaxAttempts
}

// isOutOfAttempts is for a rule that reboots. A request uses no attempt.
func (p *pass) isOutOfAttempts(d *decision, r nodeReboot) bool {
	return d.request == nil && r.spent(d.ruleView, d.record.Drain.Began)
}

// outOfAttempts blames the reboots only once the fault has outlasted the last of them.
func (p *pass) outOfAttempts(d decision) decision {
	lasted := p.faultHasLasted(d.ruleView)
	if !d.life.Confirmed() || !lasted.allows(mayStart) || !d.admission.allows(state.ActReboot) {
		d.reboot.recheck = lasted.until
		return d
	}
	words := fmt.Sprintf("it fires after %s within %s", text.Count(d.Reboot.MaxAttempts, "reboot"), d.Reboot.Within)
	d.wait, d.failure = cmp.Or(d.wait, outage.RebootDidNotHelp.Because(words)), &Failure{outage.RebootDidNotHelp, d.life.Last.Message}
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
	earlier := p.reboot.earlierAttempts(r, p.stamp())
	if len(earlier) < r.Reboot.MaxAttempts {
		return allowed
	}
	until := earlier[len(earlier)-r.Reboot.MaxAttempts].At.Add(r.Reboot.Within + time.Second)
	words := fmt.Sprintf("the node has had %s within %s, and may have the next %s", text.Count(len(earlier), "reboot"), r.Reboot.Within, shown(until))
	return deny(mayRepair, outage.RebootLimit.Because(words)).because(noAttemptLeft).lasting(until)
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
	most := 0
	for i := range p.Config.Rules {
		if limit := p.Config.Rules[i].Reboot; limit != nil {
			most = max(most, limit.MaxAttempts)
		}
	}
	r.attempts = append(slices.Clone(r.attempts[max(len(r.attempts)-most, 0):]), r.under.Attempt)
	return r
}
