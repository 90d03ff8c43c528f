package model

import (
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
)

// Law 1: an outage is one thing.

func (n *node) noteAttempt(before state.State) {
	under := n.stored().Reboot
	if under.Boot == "" || under.Same(before.Reboot.Attempt) {
		return
	}
	if under.Over(n.boot) && n.w.taskRule() != nil { // the task has rebooted it
		n.laws.attempts = append(slices.Clip(n.laws.attempts), attempt{under.Attempt, false})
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
		if n.laws.newFaults[id] && (n.hasTaintOf(id) || n.laws.newNode) {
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
	case reason == outage.TaskRunning || n.hasTaskLabel():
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
