package agent

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/podwatch"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
)

// message is what a worker tells the loop. deliver runs in the loop; it brings
// the agent's knowledge up to date, and decides nothing.
type message interface{ deliver(a *Agent) }

// checked is one run of a rule's probe.
type checked struct {
	rule  string
	check rule.Check
}

func (m checked) deliver(a *Agent) {
	a.reporter.Checked(m.rule, m.check)
	before := a.lives[m.rule]
	after := before.Observe(m.check, a.Config.Rule(m.rule).Policy)
	a.lives[m.rule] = after
	if before.Phase != after.Phase || before.Verdict != after.Verdict {
		a.writer.hurry()
		a.conditions.Hurry()
	}
}

// stalled only wakes the loop, which looks for a stall before every message.
type stalled struct{}

func (stalled) deliver(*Agent) {}

// nodeSeen is a version of the Node from the watch, or nil while there is none.
type nodeSeen struct {
	node *corev1.Node
	// first marks the read with which a watch begins.
	first bool
}

func (m nodeSeen) deliver(a *Agent) {
	if m.first {
		a.reconnected(m.node)
	} else {
		a.offer(m.node)
	}
}

// attempted is the result of a job that has nothing else to tell.
type attempted struct {
	job report.Job
	err error
}

func (m attempted) deliver(a *Agent) { a.troubles.Note(m.job, m.err) }

type drainLooked struct{ drain.Report }

func (m drainLooked) deliver(a *Agent) { a.drains.Take(m.Report) }

type podsSeen struct{ podwatch.Report }

func (m podsSeen) deliver(a *Agent) { a.watches.Take(m.Report) }

type slotsSynced struct{ slot.Done }

func (m slotsSynced) deliver(a *Agent) { a.troubles.Note(report.KeepingSlots, a.slots.Finish(m.Done)) }

type gatesAnswered struct{ slot.GateAnswer }

func (m gatesAnswered) deliver(a *Agent) { a.slots.Answered(m.GateAnswer) }

type conditionsWritten struct {
	report.ConditionsDone
	// watches is ownNode's count from before the write. A reply from before a
	// break may have a version that a restore has undone.
	watches int
}

func (m conditionsWritten) deliver(a *Agent) {
	a.conditions.Finish(m.ConditionsDone)
	a.troubles.Note(report.WritingConditions, m.Err)
	if m.Err != nil {
		return
	}
	if a.own.node != nil && m.watches == a.own.watches {
		a.offer(m.Node)
	}
	for _, e := range m.Events {
		a.reporter.Record(m.Node, e)
	}
}

// pauseRead is the pause as it is now, or why it could not be read.
type pauseRead struct {
	set pause.Set
	err error
}

func (m pauseRead) deliver(a *Agent) {
	before := cmp.Or(a.pause, &pause.Reading{})
	next := &pause.Reading{Set: m.set}
	if m.err != nil {
		next = &pause.Reading{Set: before.Set, Failure: m.err.Error()}
	}
	a.troubles.Note(report.WatchingPause, cluster.WithHint(m.err, "it needs the right to list and watch the ConfigMap "+pause.Name))
	a.reporter.PauseChanged(before.Set, next.Set)
	a.pause = next
}

// rebooterSeen says that the rebooter is there, or why not.
type rebooterSeen struct {
	count state.RebooterCount
	err   error
}

func (m rebooterSeen) deliver(a *Agent) {
	before := a.reboots.View()
	a.reboots.Attended(m.count, m.err)
	// Most installs have none, and need none.
	if was := before.Known && before.Missing == ""; was != (m.err == nil) || !before.Known && a.Config.Reboots() {
		a.reporter.RebooterChanged(a.reboots.View().Missing)
	}
}

type rebootStepped struct {
	reboot.Done
	// watches is as in conditionsWritten.
	watches int
}

func (m rebootStepped) deliver(a *Agent) {
	if m.Node != nil && a.own.node != nil && m.watches == a.own.watches {
		a.offer(m.Node)
	}
	// Versions cannot be compared across a restore of etcd, so a read settles which is the present one.
	if m.Node != nil && (a.own.node == nil || m.Node.ResourceVersion != a.own.node.ResourceVersion) {
		a.writer.distrust()
	}
	a.reboots.Finish(m.Done)
}

// dryRunChecked is the result of a dry-run check.
type dryRunChecked struct {
	// refusals is nil if the check could not tell.
	refusals plan.Refusals
	err      error
	// unconfined is true if no admission policy binds the agent.
	unconfined bool
}

func (m dryRunChecked) deliver(a *Agent) {
	if learned := a.checker.finish(m); learned {
		a.writer.retryNow() // the next write leaves that out
	}
	if m.unconfined && a.own.node != nil {
		a.reporter.Unconfined(a.own.node)
	}
	if !apierrors.IsConflict(m.err) {
		a.troubles.Note(report.CheckingDryRun, m.err)
	}
}
