package plan

import (
	"slices"
	"time"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
)

// wants is what one rule asks of the Node in its stage, and what it waits for there.
type wants struct {
	rule  string
	stage outage.Stage
	wait  outage.Wait
	// hasNode is true if the rule has the node out of service, as a budget counts that.
	hasNode bool
	taints  []wish
	// These marks stay while they are there. Those in sets are also added if mayAdd is true.
	sets, keeps marks
	mayAdd      bool
	// round is that of a pod of the user's, while the rule follows one.
	round roundStep
	// record is the rule's part of the next state.
	record state.Record
}

// decision is the wants of a rule in the configuration, with the work that goes with them. A stage leaves at zero what it has no part in.
type decision struct {
	*ruleView
	wants
	phase rule.Phase
	// undecided is true while the words of its wait depend on an answer that is due in a moment.
	undecided bool
	// failure is set once the rule's own repair has failed: its verify, or its last reboot.
	failure *Failure
	release outage.Release

	// admission and permit replace those of the ruleView.
	admission admission
	permit    permit
	entry     entry
	ownTaint  ownTaint
	slot      slotQueue
	drain     drainStep
	reboot    rebootStep
	verify    verifyStep
	// unanswered is since when its taint or its admission has waited for an answer, or zero.
	unanswered time.Time
}

// decide is where a stage becomes a plan. sofar is the node's reboot after the rules before this one.
func (p *pass) decide(r *ruleView, sofar nodeReboot) decision {
	d := decision{ruleView: r, phase: r.phase(), admission: r.admission, permit: r.permit}
	d.rule, d.stage = r.Name, outage.StageOf(p.factsOf(r))
	d.record = state.Record{Probe: r.Probe.Identity(), Facts: r.life.Facts.Stored, Retry: r.deferral.until}
	d.record.Retired = p.staysRetired(r.Name) || r.retires() && r.Taint != nil
	d = p.byStage(d, sofar)
	d.record.OutageBegan, d.release = p.followOutage(&d)
	d.record.SetAside, d.record.Rebooted = p.setsAside(&d), p.hasRebooted(d.Name) && d.record.Taint != ""
	d.record.FiresIgnored = d.firesIgnored()
	d.wants = p.withTask(d.wants)
	return d
}

func (p *pass) byStage(d decision, sofar nodeReboot) decision {
	switch d.stage {
	case outage.Waiting:
		return p.waiting(d)
	case outage.Starting:
		return p.starting(d)
	case outage.Tainted:
		return p.tainted(p.holdNode(d))
	case outage.Draining:
		return p.draining(p.holdNode(d))
	case outage.IsDrained:
		return p.drained(p.holdNode(d), sofar)
	case outage.Working:
		return p.working(p.holdNode(d))
	case outage.IsRebooting:
		return p.rebooting(p.holdNode(d), sofar)
	case outage.IsReturning:
		return p.returning(p.holdNode(d))
	case outage.IsVerifying:
		return p.verifying(d)
	case outage.IsSettling:
		return p.settling(d)
	case outage.KeptForReboot:
		return p.keptForReboot(d)
	case outage.KeptUntilWell:
		return p.keptUntilWell(d)
	case outage.KeptForPerson:
		return p.keptForPerson(d)
	case outage.Yielded:
		return p.yielded(d)
	default:
		return p.inService(d)
	}
}

func (r *ruleView) phase() rule.Phase {
	switch {
	case !r.selected:
		return rule.OK
	case r.ignored:
		return rule.Ignored
	default:
		return r.life.Phase
	}
}

// decideRules returns the decisions in the order of the configuration, and the node's reboot after them. It begins
// with the rules that retire, since the rules that those name yield to them. The first rule that may reboot does.
func (p *pass) decideRules() ([]decision, nodeReboot) {
	rules, next := make([]decision, len(p.Config.Rules)), p.reboot
	var retirers []decision
	for _, retires := range []bool{true, false} {
		for i := range rules {
			c := &p.Config.Rules[i]
			if (c.Probe.Retire != nil) != retires {
				continue
			}
			rules[i] = p.decide(p.view(c, retirers), next)
			if rules[i].reboot.order.Step != reboot.Rest {
				next = p.withStep(next, &rules[i])
			}
			if retires {
				retirers = append(retirers, rules[i])
			}
		}
	}
	return rules, p.withUpkeep(next)
}

// wantsOf has one for each decision, in their order, and then those of the rules that the configuration has lost.
// A rule that speaks for a node that is not well also wants its soft taint, which is its budget's decision.
func (p *pass) wantsOf(rules []decision) []wants {
	all := make([]wants, len(rules))
	for i := range rules {
		all[i] = rules[i].wants
		all[i].taints = slices.Concat(all[i].taints, p.softTaintOfTheSick(&rules[i], rules))
	}
	for _, removed := range p.removedRules() {
		all = append(all, p.withTask(removed))
	}
	return all
}

// deadlines are the times at which the rule wants a verdict. Some may be zero.
func (d *decision) deadlines() []time.Time {
	times := []time.Time{d.ownTaint.escalates, d.ownTaint.stale, d.permit.until, d.entry.permit.until, d.entry.stale, d.verify.recheck, d.reboot.recheck}
	if d.life.Phase == rule.Recovering || d.life.Phase == rule.Pending && d.verify.record.Owed() {
		times = append(times, d.life.Due(d.Policy))
	}
	return times
}
