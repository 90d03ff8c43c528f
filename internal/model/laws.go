package model

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/drain"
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
	}
}

func (n *node) checkEviction(name string) {
	if len(n.w.pause) > 0 || !n.hasTaintOf(idOf(name)) {
		n.w.fail("it evicts under a pause, or without its taint")
	}
}

func (n *node) checkReboot() {
	switch {
	case n.workload.present:
		n.w.fail("it reboots undrained")
	case len(n.w.pause) > 0 || n.isSetAside():
		n.w.fail("it reboots under a pause, or while a person has set it aside")
	case n.goingDown:
	case n.exceedsGuard((*node).isLostAtTheLastCheck):
		n.w.fail("law 4: it reboots while the control plane has lost all that it may")
	case n.hasStorage():
		n.checkRoom("reboots")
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

// Law 1: an outage is one thing.

func (n *node) noteAttempt(before state.State) {
	under := n.stored().Reboot
	if under.Boot == "" || under.Same(before.Reboot.Attempt) {
		return
	}
	n.noteBoot()
	for name, o := range n.agent.outcomes {
		if o.Attempt != "" && o.Request == nil {
			n.laws.attempts = append(slices.Clip(n.laws.attempts), attempt{under.Attempt, n.agent.rules.config.Rule(name).Probe.Fault})
		}
	}
}

func faults(s *state.State) (count int, latest time.Time) {
	for _, times := range s.Faults {
		count, latest = len(times), times[len(times)-1]
	}
	return count, latest
}

func (n *node) checkFaultCount(before state.State) {
	had, hadLatest := faults(&before)
	has, latest := faults(n.stored())
	retired := slices.ContainsFunc(n.w.rules.ids, func(id string) bool { return n.laws.waits[id].retired })
	switch {
	case has < had && retired:
		n.w.fail("law 2: a retired node loses its count of faults")
	case has <= had && !latest.After(hadLatest):
	case slices.ContainsFunc(n.w.rules.ids, func(id string) bool { return n.laws.waits[id].requested }):
		n.w.fail("law 1: it counts a fault while a request has the node")
	case !n.spendNewFault():
		n.w.fail("law 1: it counts one fault twice")
	}
}

// spendNewFault also allows for a new Node, which counts the outage that it has inherited before the rule takes it again.
func (n *node) spendNewFault() (spent bool) {
	for _, id := range n.w.rules.ids {
		if n.laws.newFaults[id] && (n.hasTaintOf(id) || n.laws.rebooted[id]) {
			delete(n.laws.newFaults, id)
			spent = true
		}
	}
	return spent
}

// checkReason wants each reason to be true, and each wait to have one.
func (n *node) checkReason(id string) {
	r, reason := n.w.rules.rule(id), outage.Reason(n.condition(id).Reason)
	_, waits := n.laws.waits[id]
	changed := r == nil || r.Taint == nil || !n.selected(id)
	switch {
	case n.stored().Reboot.Boot != "" || n.agent.lives[n.w.rules.nameOf(id)].Phase == rule.Pending:
	case changed && (waits || n.isRequested(id)) && reason != outage.RuleChanged:
		n.w.fail("law 2: a person's rule has changed, and the reason is not RuleChanged")
	case changed || r.Reboot == nil || reason != outage.RebootDidNotHelp && reason != outage.RebootLimit:
	case len(slices.DeleteFunc(slices.Clone(n.laws.attempts), func(a attempt) bool { return a.forFault != r.Probe.Fault })) < r.Reboot.MaxAttempts:
		n.w.fail("law 1: it has no attempt left, though the reboots were for other work")
	}
}

// checkStage holds the stage that the commands show against the host and its pods.
func (n *node) checkStage(id string) {
	o := n.agent.outcomes[n.w.rules.nameOf(id)]
	if o.Progress == nil {
		return
	}
	record := n.stored().Rules[n.w.rules.nameOf(id)]
	hasPod := n.workload.present || n.hasStorage() && !strings.HasPrefix(record.Taint, toleratedKey+"=")
	empty := !hasPod && !record.Drain.Delayed
	switch stage := o.Shown; {
	case stage == outage.Draining && empty:
		n.w.fail("law 1: a node that is empty has the stage draining")
	case stage == outage.IsDrained && !empty:
		n.w.fail("law 1: a node with a pod has the stage drained")
	}
}

// Law 2: there is one way out.

func (n *node) checkWaitsForAPerson() {
	for _, id := range n.w.rules.ids {
		if r := n.w.rules.rule(id); r != nil && r.Probe.Retire != nil && n.hasTaintOf(id) {
			for _, named := range r.Probe.Retire.Rules {
				n.endWait(idOf(named), wait{failed: true}) // the retirement takes its place
			}
		}
	}
	for _, id := range n.w.rules.ids {
		w, waits := n.laws.waits[id]
		if !waits {
			continue
		}
		if lost := n.lacks(id, w.had); lost != "" {
			n.w.fail("law 2: a node that " + w.String() + " loses its " + lost)
		}
	}
}

func (w wait) String() string {
	switch {
	case w.retired:
		return "is retired"
	case w.failed:
		return "has failed its verify"
	default:
		return "is requested"
	}
}

// lacks names what a rule sets and the Node does not have, or is "".
func (n *node) lacks(id string, r *config.Rule) string {
	switch {
	case !n.hasTaintOf(id):
		return "taint"
	case r.Cordon && !n.object.Spec.Unschedulable:
		return "cordon"
	case r.Label != nil && n.object.Labels[r.Label.Key] != r.Label.Value:
		return "label"
	}
	for key, value := range r.Annotations {
		if n.object.Annotations[key] != value {
			return "annotations"
		}
	}
	return ""
}

// Law 3: there is one account of who is out.

func (n *node) peers(counts func(*node) bool) (count int) {
	for _, peer := range n.w.nodes {
		if peer != n && counts(peer) {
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
		return slices.ContainsFunc(r.Budget.Rules, func(name string) bool { return peer.hasTaintOf(idOf(name)) })
	})
	if !had && others >= r.Budget.Limit(workers) {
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
	return n.goingDown && expected || !state.Ready(n.object)
}

func (n *node) usesGuard() bool { return n.isLostAtTheLastCheck() || len(n.laws.drained) > 0 }

func (n *node) isLostAtTheLastCheck() bool {
	waits := slices.ContainsFunc(n.w.rules.ids, func(id string) bool {
		w, found := n.laws.waits[id]
		return found && (!n.laws.requests[id].reboot || w.failed || w.retired) && (n.laws.drained[id] || w.retired)
	})
	sick := len(n.laws.drained) > 0 && n.saysAny(outage.NotSettled, outage.RebootDidNotHelp)
	return n.isDown() || n.cordonedByHand() || waits || sick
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
	if r == nil || r.Reboot == nil || r.Probe.Fault || n.says(id) != health.Firing {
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

// Law 4: announce, then look. checkReboot has the rest of it.

func (n *node) checkRoom(act string) {
	if n.peers(func(peer *node) bool { return peer.isDown() || peer.storageEvicted }) >= n.w.Setup.Room {
		n.w.fail("law 4: it " + act + " beyond the room of a disruption budget")
	}
}

func (n *node) checkRooms() {
	const podsReport = 15 * time.Second
	under := n.stored().Reboot
	if under.Boot != "" && !under.Refused || n.isDown() || n.w.Now.Sub(n.agent.readySince) <= podsReport {
		return
	}
	for _, lease := range n.w.leases {
		if lease.Labels[drain.RoomLabel] != "" && *lease.Spec.HolderIdentity == n.name {
			n.w.fail("law 4: it keeps its room in a disruption budget, though it does not go")
		}
	}
}
