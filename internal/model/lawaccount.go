package model

import (
	"slices"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// Law 3: there is one account of who is out.

// peers passes over one whose Node was deleted while its host went down. To delete a Node is how a person frees what it has.
func (n *node) peers(counts func(*node) bool) (count int) {
	for _, peer := range n.w.nodes {
		freed := peer.laws.newNode && peer.goingDown && len(peer.laws.drained) == 0 && state.Ready(peer.object) && !peer.etcdDead
		if peer != n && !freed && counts(peer) {
			count++
		}
	}
	return count
}

// recordOf finds a rule's under either of its names.
func recordOf(s *state.State, id string) state.Record {
	if record, found := s.Rules[id]; found && record.Taint != "" {
		return record
	}
	return s.Rules[id+renamedSuffix]
}

func (n *node) checkBudget(r *config.Rule, before state.State) {
	if r.Budget == nil || n.w.Setup.ControlPlane > 0 || !n.hasTaintOf(idOf(r.Name)) {
		return
	}
	had := slices.ContainsFunc(r.Budget.Rules, func(name string) bool { return recordOf(&before, idOf(name)).Taint != "" })
	others := n.peers(func(peer *node) bool {
		isOut := slices.ContainsFunc(r.Budget.Rules, func(name string) bool { return peer.hasTaintOf(idOf(name)) })
		return isOut && r.Budget.Group(peer.object) == r.Budget.Group(n.object)
	})
	if !had && others >= r.Budget.Limit(workers, workers) {
		n.w.fail("law 3: it starts beyond its budget")
	}
}

func allows(record state.Record, act state.Act) bool {
	return record.Admission != nil && record.Admission.Has(act)
}

func (n *node) checkAdmission(r *config.Rule, before state.State) {
	was, is := recordOf(&before, idOf(r.Name)), n.stored().Rules[r.Name]
	gains := func(act state.Act) bool { return allows(is, act) && !allows(was, act) }
	if guarded := gains(state.ActReboot) || gains(state.ActDrain) && r.Budget != nil; guarded && n.exceedsGuard((*node).usesGuard) {
		n.w.fail("law 3: it is admitted while the control plane has lost all that it may")
	}
	if gains(state.ActDrain) {
		n.checkDrainGate(r)
	}
	if allows(is, state.ActDrain) {
		set(&n.laws.drained, idOf(r.Name), true)
	}
}

// exceedsGuard allows for the way out: a reboot that a person asks of a node by its name.
func (n *node) exceedsGuard(counts func(*node) bool) bool {
	if n.w.Setup.ControlPlane == 0 || n.peers(counts) < n.w.Setup.ControlPlane {
		return false
	}
	return !n.laws.named || n.peers((*node).isDown) > 0
}

// isDown is false for a host that runs on long after it has accepted a reboot, once its agent no longer awaits that.
func (n *node) isDown() bool {
	const shutdownBegins = 2 * time.Minute
	expected := n.stored().Reboot.Boot != "" || n.w.Now.Sub(n.accepted) < shutdownBegins
	return n.goingDown && expected || n.etcdDead || !state.Ready(n.object)
}

func (n *node) usesGuard() bool { return n.isLostAtTheLastCheck() || len(n.laws.drained) > 0 }

func (n *node) isLostAtTheLastCheck() bool {
	waits := slices.ContainsFunc(n.w.rules.ids, func(id string) bool {
		w, found := n.laws.waits[id]
		return found && (!n.laws.requests[id].reboot || w.failed || w.retired) && (n.laws.drained[id] || w.retired)
	})
	sick := len(n.laws.drained) > 0 && n.saysAny(outage.NotSettled, outage.RebootDidNotHelp)
	return n.isDown() || n.hasTaskLabel() || n.cordonedByHand() || waits || sick
}

// hasAPersonsRule reports whether a rule by which a person holds the node has its taint there.
func (n *node) hasAPersonsRule() bool {
	return slices.ContainsFunc(n.w.rules.ids, func(id string) bool { return n.holdsBy(id) && n.hasTaintOf(id) })
}

func (n *node) holdsBy(id string) bool {
	if n.isRequested(id) && !n.laws.requests[id].reboot {
		return true
	}
	r := n.w.rules.rule(id)
	return r != nil && r.Holds() && n.selected(id) && n.says(id) == health.Firing
}

func (n *node) isSetAside() bool {
	return n.cordonedByHand() || slices.ContainsFunc(n.w.rules.ids, n.holdsBy)
}

// checkPlannedWork wants it to leave a node to the person who has taken it.
func (n *node) checkPlannedWork(id string) {
	r := n.w.rules.rule(id)
	if r == nil || r.Reboot == nil || r.Probe.Fault || n.says(id) != health.Firing || n.hasBegunATask() {
		return
	}
	hasRebooted := n.laws.rebooted[id] || n.laws.returned[id] || n.stored().Reboot.Boot != ""
	if len(n.w.pause) > 0 || hasRebooted || n.isRequested(id) {
		return
	}
	if n.hasTaintOf(id) && n.hasAPersonsRule() && n.agent.outcomes[r.Name].Request == nil {
		n.w.fail("law 3: planned work keeps its slot, though a person has the node")
	}
}
