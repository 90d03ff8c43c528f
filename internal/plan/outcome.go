package plan

import (
	"cmp"
	"time"

	"github.com/taintd/taintd/internal/controlplane"
	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/podwatch"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
)

// Outcome is where a rule stands in the cluster.
type Outcome struct {
	Phase rule.Phase
	// Stage is the one that this plan follows from. Shown is the one that the commands read from the Node once the plan is written.
	Stage, Shown outage.Stage
	Wait         outage.Wait
	// Undecided is true while an answer that the rule waits for is due in a moment.
	Undecided bool
	// Selected is true if the rule applies to the Node, and Paused while a pause names it, whether or not it fires.
	Selected, Paused bool
	// Removed is true for a rule that the configuration has lost.
	Removed bool
	// Request is nil unless a person asks for the rule.
	Request *state.Request
	// Standing is true if the rule's own taint is on the Node now, and OutOfService if the rule has the node, as a budget counts that.
	Standing, OutOfService bool
	// Progress is nil unless the rule's drain runs and has reported. Drained is true once its pods and their Volumes have gone.
	Progress *drain.Progress
	Volumes  []string
	Drained  bool
	// Reboots is true if the rule reboots the node whenever it fires, as things are now.
	Reboots bool
	// Attempt has the words for the reboot, on the rule for which this plan asks for one.
	Attempt string

	// LacksPod is true while a pod of the user's has not come, and Verified is true in the plan that takes the word of the verify's.
	LacksPod, Verified bool
	// Failure is nil unless the rule's repair has failed.
	Failure *Failure
	// Release is why the rule is without the node, unless it has the node or waits for it.
	Release outage.Release
	// RetiredBy is the rule to which this rule has yielded the node, or "".
	RetiredBy string
	// Faults are those that a rule that retires counts now, and RetireCause is why its probe should fire, or "".
	Faults      int
	RetireCause string

	// giveUpClock may not have been stored.
	giveUpClock state.Clock
	// unanswered is since when the rule's taint or admission has waited for an answer, or zero.
	unanswered time.Time
}

// Failure is a verify that has failed, or a fault that reboots have not cured. Either retires a node at once.
type Failure struct {
	Reason outage.Reason
	// Detail is the word of the pod, or of the probe.
	Detail string
}

// withOutcomes returns the plan with what it says of each rule, and what it asks of the probes, the drains and the watches.
func (p *pass) withOutcomes(plan Plan, rules []decision, wanted []wants, settles settles) Plan {
	plan.Outcomes, plan.Lives, plan.Drains = make(map[string]Outcome, len(wanted)), make(Lives, len(rules)), map[string]drain.Order{}
	verifiers := map[pods.Match]int{}
	for i := range rules {
		d := &rules[i]
		plan.Outcomes[d.Name] = p.outcome(&plan, d, settles.waits[d.Name])
		deadlines := d.deadlines()
		life, ask := d.life.Stand(d.ownTaint.standing, p.clocksStand(d.ruleView, d.admission, d.permit), p.Now).Ask(deadlines, p.Now)
		if plan.Lives[d.Name] = life; ask {
			plan.Recheck = append(plan.Recheck, d.Name)
		}
		plan.Wake = p.upcoming(plan.Wake, p.upcoming(deadlines...), d.drain.wake, d.unanswered.Add(patience))
		if d.drain.order != nil {
			plan.Drains[d.Name] = *d.drain.order
		}
		if d.phase == rule.Waiting && d.permit.obstacle == pauseUnreadable && d.Taint != nil {
			plan.Overdue = append(plan.Overdue, *cmp.Or(d.SoftTaint(), d.Taint))
		}
	}
	for i := range wanted {
		if round := &wanted[i].round; round.watch != (pods.Match{}) {
			verifiers[round.watch], plan.Wake = max(verifiers[round.watch], round.watchNumber), p.upcoming(plan.Wake, round.wake)
		}
	}
	for _, w := range wanted[len(rules):] {
		plan.Outcomes[w.rule] = Outcome{Phase: rule.OK, Stage: w.stage, Shown: plan.shown(w.rule), Wait: w.wait, OutOfService: w.hasNode, Removed: true}
	}
	p.addRetireCauses(plan.Outcomes)
	watchesStatics := p.reboot.host == outage.Booted && controlplane.Has(p.Node) && !p.ReadOnly
	plan.Watches = podwatch.Orders{Daemons: settles.watchesDaemons || p.daemons.watches || watchesStatics, Verifiers: verifiers}
	return plan
}

func (p *Plan) shown(rule string) outage.Stage { return outage.FactsOf(p.Node, &p.State, rule).Shown() }

// outcome takes the rule's own wait first, and else its budget's.
func (p *pass) outcome(plan *Plan, d *decision, settle settleWait) Outcome {
	o := Outcome{
		Phase: d.phase, Stage: d.stage, Shown: plan.shown(d.Name), Wait: d.wait, Undecided: d.undecided,
		Selected: d.selected, Paused: d.paused, Request: d.request, Standing: d.ownTaint.standing, OutOfService: d.hasNode,
		Progress: d.drain.progress, Volumes: d.drain.volumes, Drained: d.drain.done,
		Reboots: d.reboots && !d.verify.record.Owed(), Attempt: d.reboot.attempt,
		LacksPod: d.round.lacksPod, Verified: d.verify.passed, Failure: d.failure, Release: d.release,
		giveUpClock: d.record.Drain.Clock, unanswered: d.unanswered,
	}
	if o.Wait.Reason == "" && settle.Reason != "" {
		o.Wait, o.Undecided = settle.Wait, settle.undecided
	}
	if d.stage == outage.Yielded {
		o.RetiredBy = d.retirement.by
	}
	return o
}
