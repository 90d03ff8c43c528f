package model

import (
	"maps"
	"slices"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// The laws are checked at each plan, write, eviction and reboot, and whenever the agents have come to rest.

func (n *node) checkPlan(p plan.Plan) {
	for name, o := range p.Outcomes {
		if o.Wait.Reason == outage.RebootDidNotHelp && !n.laws.rebooted[idOf(name)] {
			n.w.fail("law 1: it says RebootDidNotHelp, and no reboot was tried in this outage")
		}
	}
}

func (n *node) checkWrite(before state.State) {
	n.noteAttempt(before)
	maps.DeleteFunc(n.laws.drained, func(id string, _ bool) bool { return !n.hasTaintOf(id) && !n.settles(id) })
	n.checkFaultCount(before)
	n.checkWaitsForAPerson()
	for i := range n.w.rules.config.Rules {
		r := &n.w.rules.config.Rules[i]
		n.checkBudget(r, before)
		n.checkAdmission(r, before)
		n.checkOrder(r, before)
	}
	n.checkCordon(before)
	n.checkGivingWay(before)
}

func (n *node) checkEviction(name string) {
	if len(n.w.pause) > 0 || !n.hasTaintOf(idOf(name)) {
		n.w.fail("it evicts under a pause, or without its taint")
	}
}

func (n *node) checkReboot() {
	n.checkTaskAtReboot()
	n.checkLastCheck("reboots")
}

// checkLastCheck is for an act that needs one.
func (n *node) checkLastCheck(act string) {
	switch {
	case n.workload.present:
		n.w.fail("it " + act + " undrained")
	case len(n.w.pause) > 0 || n.isSetAside():
		n.w.fail("it " + act + " under a pause, or while a person has set it aside")
	case n.goingDown:
	case n.skipsRebootGate():
		n.w.fail("it " + act + " without having found the gates of protect open")
	case n.exceedsGuard((*node).isLostAtTheLastCheck):
		n.w.fail("law 4: it " + act + " while the control plane has lost all that it may")
	case n.hasStorage():
		n.checkRoom(act)
	}
}

func (w *World) checkAtRest() {
	for _, n := range w.nodes {
		if n.agent == nil {
			continue
		}
		for _, id := range w.rules.ids {
			n.noteRest(id)
			n.checkStage(id)
			n.checkReason(id)
			n.checkPlannedWork(id)
			n.checkFaultsTaint(id)
		}
		n.checkRooms()
	}
}

// noteRest remembers what has begun and ended for one rule.
func (n *node) noteRest(id string) {
	o, r := n.agent.outcomes[n.w.rules.nameOf(id)], n.w.rules.rule(id)
	if !n.hasTaintOf(id) {
		delete(n.laws.returned, id)
		if n.says(id) == health.OK && o.Phase == rule.OK {
			delete(n.laws.rebooted, id)
		}
		return
	}
	if n.stored().Reboot.Over(n.boot) {
		set(&n.laws.returned, id, true)
	}
	if r == nil || n.ignores(id) {
		return
	}
	w := n.laws.waits[id]
	w.requested = w.requested || n.isRequested(id) && o.Request != nil
	w.failed = w.failed || o.Wait.Reason == outage.VerifyFailed
	w.retired = w.retired || r.Probe.Retire != nil && n.agent.lives[r.Name].Own == health.Firing
	if w.had == nil && w != (wait{}) {
		w.had = r
	}
	if w.had != nil {
		w.cordoned = w.cordoned || w.had.Cordon && r.Cordon && n.laws.drained[id] && n.object.Spec.Unschedulable
		set(&n.laws.waits, id, w)
	}
}

// settles reports whether the node has yet to, under the rule's budget.
func (n *node) settles(id string) bool {
	r := n.w.rules.rule(id)
	return r != nil && r.Budget != nil && slices.ContainsFunc(n.stored().Settles, r.Budget.Owns)
}

func (n *node) saysAny(reasons ...outage.Reason) bool {
	for _, o := range n.agent.outcomes {
		if slices.Contains(reasons, o.Wait.Reason) {
			return true
		}
	}
	return false
}
