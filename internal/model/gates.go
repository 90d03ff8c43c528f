package model

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/state"
)

// gates has a flag for each kind.
type gates struct{ holdWhile, beforeDrain, beforeReboot bool }

func gateWord(closed bool) string {
	if closed {
		return "an alert fires"
	}
	return ""
}

func (a api) HoldWhile(context.Context, string, *corev1.Node) string {
	return gateWord(a.node().w.closed.holdWhile)
}

func (a api) BeforeDrain(context.Context, *corev1.Node) string {
	n := a.node()
	if !n.w.closed.beforeDrain {
		n.drainGateOpen = n.w.Now
	}
	return gateWord(n.w.closed.beforeDrain)
}

// BeforeReboot is part of a job, so its answer is replayed with the others.
func (a api) BeforeReboot(context.Context, *corev1.Node) string {
	n := a.node()
	return n.call(ownRead, func() answer {
		if !n.w.closed.beforeReboot {
			n.rebootGateOpen = n.w.Now
		}
		return answer{closed: gateWord(n.w.closed.beforeReboot)}
	}).closed
}

func gateKinds() (all []*kind) {
	add := func(name string, flag func(*gates) *bool, exists func(*config.Config, *corev1.Node) bool) {
		for _, closed := range []bool{true, false} {
			all = append(all, &kind{
				name:   name + map[bool]string{true: " closes", false: " opens"}[closed],
				happen: func(n *node, _ string) { *flag(&n.w.closed) = closed },
				possible: func(n *node, _ string) bool {
					return *flag(&n.w.closed) != closed && exists(n.w.rules.written, n.object)
				},
			})
		}
	}
	add("the gate", func(g *gates) *bool { return &g.holdWhile }, func(c *config.Config, _ *corev1.Node) bool {
		return slices.ContainsFunc(c.Budgets, func(b config.Budget) bool { return len(b.HoldWhile) > 0 })
	})
	add("the drain's gate", func(g *gates) *bool { return &g.beforeDrain }, (*config.Config).GatesDrain)
	add("the reboot's gate", func(g *gates) *bool { return &g.beforeReboot }, (*config.Config).GatesReboot)
	return all
}

// checkDrainGate is for a rule that has just been admitted to its drain.
func (n *node) checkDrainGate(r *config.Rule) {
	// No agent can know of a soft reboot that it has not asked for, so a request outlasts that.
	written, _ := state.RequestsOf(n.object)
	outlasts := written[r.Name].IgnoreGates && written[r.Name].Reboot != nil && written[r.Name].Reboot.ID == n.boot
	exempt := n.laws.requests[idOf(r.Name)].ignoresGates || outlasts || r.Probe.Abrupt
	if n.w.rules.config.GatesDrain(n.object) && !exempt && n.w.Now.Sub(n.drainGateOpen) > time.Minute {
		n.w.fail("it is admitted to a drain without having found the gates of protect open")
	}
}

func (n *node) skipsRebootGate() bool {
	for _, o := range n.agent.outcomes {
		if (o.Attempt != "" || o.Wait.Reason == outage.TaskRunning) && o.Request != nil && o.Request.IgnoreGates {
			return false
		}
	}
	return n.w.rules.config.GatesReboot(n.object) && n.w.Now.Sub(n.rebootGateOpen) > reboot.Fresh
}

// checkFaultsTaint wants no gate of protect to keep that off. A refusal that was meant for another rule stands until the next round.
func (n *node) checkFaultsTaint(id string) {
	const round = 20 * time.Second
	r, c := n.w.rules.rule(id), n.condition(id)
	if r == nil || !r.Probe.Fault || n.w.closed.holdWhile || n.agent.lives[r.Name].OnlyRequested() {
		return
	}
	atAGate := n.w.closed.beforeDrain && c.Reason == string(outage.GateClosed) && strings.HasPrefix(c.Message, "protect")
	if atAGate && n.w.Now.Sub(c.LastHeartbeatTime.Time) > round && !n.hasTaintOf(id) && n.stored().Rules[r.Name].Taint == "" {
		n.w.fail("a gate of protect keeps the taint of a fault off the node")
	}
}

// checkCordon wants a drain's cordon no sooner than its admission.
func (n *node) checkCordon(before state.State) {
	mayCordon := func(r config.Rule) bool {
		return r.Cordon && (!r.Drain || n.laws.drained[idOf(r.Name)] || recordOf(&before, idOf(r.Name)).Cordon)
	}
	if n.stored().Cordon && !before.Cordon && !slices.ContainsFunc(n.w.rules.config.Rules, mayCordon) {
		n.w.fail("it cordons before it is admitted to its drain")
	}
}

// ProtectedRules has under protect what the examples lack: a fault that drains, in one budget with planned work, and a drain with no budget.
const ProtectedRules = `protect: [{beforeDrain: [{file: {path: /unclean}}], beforeReboot: [{file: {path: /error}}]}]
budgets: {storage: {maxNodes: 1, holdWhile: [{file: {path: /alert}}]}}
rules:
- {name: patch, file: {path: /p}, severity: info, taint: p=y:NoSchedule, drain: {giveUpAfter: 1h}, reboot: true, budget: storage}
- {name: xid, gpu: {}, taint: x=y:NoSchedule, drain: true, reboot: true, budget: storage}
- {name: parked, manual: {}, taint: m=y:NoSchedule, drain: true}`
