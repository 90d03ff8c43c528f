package plan

import (
	"slices"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// ruleView is what is known of one rule before its stage is.
type ruleView struct {
	*config.Rule
	life rule.Life
	// stored is the rule's record in the state.
	stored state.Record
	// request is nil unless a person asks for the rule.
	request                   *state.Request
	selected, ignored, paused bool
	// forPerson is true while the node waits for a person under this rule. change is what keeps the rule from serving that person, or "".
	forPerson bool
	change    state.RuleChange
	// reboots is true if the rule ends the boot whenever it fires, as things are now.
	reboots bool
	// passesWindows is true if neither a window nor a blackout holds it up.
	passesWindows bool
	clearance     clearance
	// admission is what the rule has been allowed to do, and what it still needs leave for.
	admission admission
	// started is true once the rule's own taint has been allowed to stand.
	started    bool
	retirement retirement
	permit     permit
	deferral   deferral
}

// deferral is for planned work that gives its node back for now.
type deferral struct {
	// begins is true in the plan that gives the node back.
	begins bool
	// until is when a drain that has given up may start again, or zero.
	until time.Time
}

func (p *pass) view(c *config.Rule, retirers []decision) *ruleView {
	r := &ruleView{Rule: c, life: p.Lives[c.Name], stored: p.State.Rules[c.Name], selected: Selects(c, p.Node), ignored: p.ignored(c.Name)}
	_, r.paused = p.Pause.Set.Covers(c.Name, p.names)
	if request, requested := p.requests[c.Name]; requested {
		r.request = &request
	}
	r.forPerson = p.waitsForPerson(c.Name)
	r.change, r.reboots, r.passesWindows = p.changeOf(r), p.reboots(c), r.isUrgent() || r.granted() && r.stored.Task.IsOpen()
	if c.Taint != nil && r.life.Active() {
		r.clearance = p.clearanceOf(r)
		r.admission = p.admissionOf(r)
	}
	r.started = p.hasStarted(r)
	r.retirement = p.retirementOf(r, retirers)
	r.deferral, r.permit = p.deferralOf(r)
	return r
}

// rounds are the stored ones of the rule with this name, as they stand now. That rule need not be configured.
func (p *pass) rounds(name string) state.Rounds {
	rounds := p.State.Rules[name].Rounds
	if rounds.Task = p.task(name).Task; p.wasReset(name) {
		rounds.Verify.Failed = ""
	}
	return rounds
}

// reboots reports whether a rule ends the boot whenever it fires.
func (p *pass) reboots(r *config.Rule) bool {
	if request, requested := p.requests[r.Name]; requested {
		return request.Reboot != nil && r.Drain
	}
	// A request that has just ended must not leave a reboot behind.
	return r.Reboot != nil && (!p.Lives[r.Name].OnlyRequested() || p.task(r.Name).IsOpen())
}

func (p *pass) hasStarted(r *ruleView) bool {
	switch {
	case r.Taint == nil:
		return true
	case r.admission.incomplete() && r.Budget != nil && !r.Budget.Stands(p.account):
		return false // with neither a taint nor an admission left, it starts afresh
	default:
		return r.granted() || r.life.Active() && p.stands(*r.Taint)
	}
}

// applies is false for a rule that is ignored, or does not select the node.
func (r *ruleView) applies() bool { return r.selected && !r.ignored }

// acts reports whether the rule applies, and fires or has yet to recover.
func (r *ruleView) acts() bool { return r.applies() && r.life.Active() }

// granted reports whether the state says that the rule has the node.
func (r *ruleView) granted() bool { return r.stored.Taint != "" }

// hasDrained reports whether the rule has the node for a drain, also under an earlier configuration.
func (r *ruleView) hasDrained() bool {
	return r.granted() && (r.Drain || !r.stored.Drain.Done.IsZero())
}

// factsOf gathers what a rule's stage is derived from.
func (p *pass) factsOf(r *ruleView) outage.Facts {
	f := outage.Facts{
		Cause: r.cause(), HasTaint: r.Taint != nil, Taint: p.taintProgress(r), Host: p.reboot.host,
		Drains: r.Drain, HasDrained: r.hasDrained(), MayEvict: r.admission.allows(state.ActDrain),
		OwesVerify: p.owesVerify(r), ForPerson: p.needsKeeping(r), Retired: p.yields(r),
	}
	task := p.task(r.Name)
	f.Works = task.Runs() || task.HasFailed()
	if f.Drains && f.Taint == outage.Stands {
		f.Empty = p.observeDrain(r).record.Empty
	}
	for _, recovery := range p.recoveries {
		if slices.Contains(recovery.settle.Rebooted, r.Name) {
			f.AwaitsWell = r.granted() && r.applies()
		}
		if p.speaksFor(r.Rule, recovery) {
			f.Settles = !recovery.settle.Since.IsZero()
		}
	}
	if p.daemons.record.Due && p.awaitsDaemons(r.Rule) && !f.ForPerson {
		f.AwaitsWell = r.applies()
	}
	return f
}

func (r *ruleView) cause() outage.Cause {
	switch {
	case !r.acts():
		return outage.NoCause
	case r.deferral != deferral{}:
		return outage.Deferred
	default:
		return outage.Present
	}
}

func (p *pass) taintProgress(r *ruleView) outage.Progress {
	switch {
	case r.granted() && r.Taint != nil && p.isOnNode(r):
		return outage.Stands
	case r.granted():
		return outage.Granted
	case r.stored.Starting != "":
		return outage.Announced
	default:
		return outage.NotAsked
	}
}

// isOnNode reports whether the rule's own taint is, with its value, and was allowed to be.
func (p *pass) isOnNode(r *ruleView) bool {
	return taint.Contains(p.taints, *r.Taint) && p.stands(*r.Taint)
}
