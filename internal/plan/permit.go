package plan

import (
	"fmt"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
)

// level is how much a rule may do. Each includes those below it.
type level int

const (
	// mayNothing is for a rule that lacks a verdict or a report. What stands stays.
	mayNothing level = iota
	// mayKeep lets a rule that has the node go on counting its pods.
	mayKeep
	// mayRepair lets it also put back its label or cordon, swap a former taint for its present one, and show that it waits.
	mayRepair
	// mayQueue lets it also ask for a slot, and keep a slot that it does not use yet.
	mayQueue
	// mayStart lets it do something new: a taint, an admission, an escalation, an eviction or a reboot.
	mayStart
)

// obstacle tells apart those denials that have consequences beyond their level.
type obstacle int

const (
	// noVerdict means that the probe does not say "firing" now.
	noVerdict obstacle = iota + 1
	// unreported means that something which decides has yet to report, and will in a moment.
	unreported
	paused
	pauseUnreadable
	// frozen means that the rule's budget is zero. The stage has the words for that.
	frozen
	ruleChanged
	noAttemptLeft
)

// permit is what a rule may do, and why it may not do more.
type permit struct {
	level    level
	obstacle obstacle
	// wait has the words for a denial. It is zero for one that passes in a moment.
	wait outage.Wait
	// until is when the answer may change by itself, or zero.
	until time.Time
}

var (
	allowed       = permit{level: mayStart}
	untilVerdict  = permit{level: mayNothing, obstacle: noVerdict}
	untilReported = permit{level: mayNothing, obstacle: unreported}
)

func deny(most level, why outage.Wait) permit { return permit{level: most, wait: why} }

func (p permit) because(o obstacle) permit {
	p.obstacle = o
	return p
}

func (p permit) lasting(until time.Time) permit {
	p.until = until
	return p
}

func (p permit) allows(l level) bool { return p.level >= l }

// firstDenial is the first of some clauses that does not allow a start, or else the last.
func firstDenial(clauses ...permit) permit {
	for _, clause := range clauses {
		if !clause.allows(mayStart) {
			return clause
		}
	}
	return clauses[len(clauses)-1]
}

func (p *pass) permitOf(r *ruleView) permit {
	switch {
	case r.life.Phase == rule.Pending:
		return untilVerdict.lasting(r.life.Due(r.Policy))
	case !r.life.Confirmed():
		return untilVerdict
	case r.request != nil && r.change != "":
		return r.ruleChanged()
	}
	if restraint := p.restraint(r); !restraint.allows(mayStart) || r.started {
		return restraint
	}
	return p.permitStart(r, r.Budget)
}

// restraint is the clause that holds whatever the rule's probe says.
func (p *pass) restraint(r *ruleView) permit {
	switch {
	case r.paused:
		note, _ := p.Pause.Set.Covers(r.Name, p.names)
		return deny(mayKeep, outage.Paused.Because("paused "+note.String())).because(paused)
	case p.Pause.Failure != "":
		return deny(mayKeep, outage.PauseUnreadable.Because("cannot tell whether it is paused")).because(pauseUnreadable)
	case r.Budget != nil && r.Budget.Frozen():
		return permit{level: mayRepair, obstacle: frozen}
	default:
		return allowed
	}
}

// permitStart has the clauses that hold only for a start or an admission. b is the budget or the queue in which the rule asks, or nil.
func (p *pass) permitStart(r *ruleView, b *config.Budget) permit {
	if r.reboots {
		if permit := firstDenial(p.couldReboot(), p.rebootLimit(r)); !permit.allows(mayStart) {
			return permit
		}
	}
	if b == nil {
		return allowed
	}
	window := p.windowFor(r)
	count := p.View.Counts[b.Pool(p.Node)]
	switch {
	case !window.allows(mayStart):
		return window
	case b.Settle > 0 && !p.allReported():
		return untilReported // settling compares with what was well at the start
	case count.Gate != "" && p.crowded(b):
		return deny(mayQueue, count.Gate.Because(count.Why)).lasting(window.until)
	default:
		return window
	}
}

// windowFor is the clause that holds for a rule's start, and again for its reboot.
func (p *pass) windowFor(r *ruleView) permit {
	if r.passesWindows {
		return allowed
	}
	return p.window(r.Budget)
}

// window takes a budget, or nil.
func (p *pass) window(b *config.Budget) permit {
	if b == nil {
		return allowed
	}
	open, until := b.Calendar.Open(p.Now)
	if open {
		return allowed.lasting(until)
	}
	format := "the next window of budget %q opens %s"
	if b.Calendar.BlackedOut(p.Now) {
		format = "budget %q has a blackout, and opens again %s"
	}
	return deny(mayRepair, outage.OutsideWindow.Because(fmt.Sprintf(format, b.Name, shown(until)))).lasting(until)
}

func shown(t time.Time) string { return t.Format("Mon 2006-01-02 15:04 MST") }
