package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/fleet"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/state"
)

// These are people's events. Each runs the real command's change of one Node.

// caller is who types a command, and how it chooses its nodes.
type caller struct {
	name                              string
	wide, force, ignoresGates, urgent bool
}

var (
	// admin names the node. A colleague's command is for many nodes, and so is one of admin's with --all.
	admin     = caller{name: "admin"}
	adminWide = caller{name: "admin", wide: true}
	colleague = caller{name: "colleague", wide: true}
	impatient = caller{name: "admin", ignoresGates: true}
	hurried   = caller{name: "admin", force: true, urgent: true}
	forceful  = caller{name: "colleague", wide: true, force: true}
)

// meansIt reports whether the command may end a node's wait for a person.
func (c caller) meansIt() bool { return !c.wide || c.force }

// command applies a change that may be refused. Typing one takes a second, so that no two have the same time.
func (n *node) command(c caller, change func(*corev1.Node, state.Note) error) {
	n.w.Now = n.w.Now.Add(time.Second)
	next := n.object.DeepCopy()
	if change(next, state.Note{By: c.name, At: n.w.Now, Reason: "a test"}) == nil {
		n.store(next)
	}
}

func start(c caller, withReboot bool, in time.Duration) func(*node, string) {
	return func(n *node, id string) {
		n.command(c, func(object *corev1.Node, note state.Note) error {
			m := fleet.Maintenance{Wide: c.wide, Rule: n.w.rules.nameOf(id), Note: note, Reboot: withReboot, IgnoreGates: c.ignoresGates, Urgent: c.urgent, Force: c.force}
			if in > 0 {
				m.From = n.w.Now.Add(in)
			}
			_, made, err := m.StartOn(object, n.w.Now)
			if made != nil {
				n.noteRequest(id, c, *made)
			}
			return err
		})
	}
}

func stop(c caller) func(*node, string) {
	return func(n *node, id string) {
		n.noteStop(id, c)
		n.command(c, func(object *corev1.Node, note state.Note) error {
			_, _, err := fleet.Maintenance{Wide: c.wide, Rule: n.w.rules.nameOf(id), Note: note}.StopOn(object, n.w.Now)
			return err
		})
	}
}

// ignore is for every rule if the id is "".
func ignore(c caller, lasting time.Duration) func(*node, string) {
	return func(n *node, id string) {
		n.noteIgnore(id, c)
		n.command(c, func(object *corev1.Node, note state.Note) error {
			if lasting > 0 {
				note.Until = n.w.Now.Add(lasting)
			}
			_, err := n.override(c, id).AddOn(object, note, n.w.Now)
			return err
		})
		n.w.wait(lasting)
	}
}

func undoIgnore(n *node, id string) {
	n.command(admin, func(object *corev1.Node, _ state.Note) error {
		_, err := n.override(admin, id).UndoOn(object, nil, n.w.Now)
		return err
	})
}

func (n *node) override(c caller, id string) fleet.Override {
	o := fleet.Override{Rule: state.AllRules, Wide: c.wide, Force: c.force}
	if id != "" {
		o.Rule = n.w.rules.nameOf(id)
	}
	return o
}

// reset is for every rule if the id is "".
func reset(c caller) func(*node, string) {
	return func(n *node, id string) {
		n.command(c, func(object *corev1.Node, _ state.Note) error {
			_, changed, err := fleet.Reset{Rule: n.w.rules.nameOf(id), Wide: c.wide, Force: c.force}.RunOn(object, n.w.Now)
			n.noteReset(id, c, changed)
			return err
		})
	}
}

func (n *node) ignores(id string) bool {
	return state.IgnoresOf(n.object).At(n.w.Now).Cover([]string{id, id + renamedSuffix})
}

func (n *node) requested(id string) bool {
	_, is := n.laws.requests[id]
	return is
}

func (n *node) cordonedByHand() bool { return n.object.Spec.Unschedulable && !n.stored().Cordon }

func cordon(is bool) func(*node, string) {
	return func(n *node, _ string) { n.edit(func(object *corev1.Node) { object.Spec.Unschedulable = is }) }
}

func commandKinds() []*kind {
	unignored := func(n *node, id string) bool { return !n.ignores(id) }
	unrequested := func(n *node, id string) bool { return !n.requested(id) && !n.ignores(id) }
	mayReboot := func(n *node, id string) bool { return n.w.rules.hasRebooter && !n.ignores(id) }
	pastAGate := func(n *node, id string) bool { return mayReboot(n, id) && n.w.closed != gates{} }
	inAQueue := func(n *node, id string) bool {
		return mayReboot(n, id) && slices.Contains([]outage.Reason{outage.OutsideWindow, outage.EarlierWave, outage.BudgetExhausted}, outage.Reason(n.condition(id).Reason))
	}
	paused := func(is bool) func(*node, string) bool {
		return func(n *node, _ string) bool { return len(n.w.pause) > 0 == is }
	}
	return []*kind{
		{name: "start %s", scope: drainingRules, possible: unrequested, happen: start(admin, false, 0)},
		{name: "start %s --reboot", scope: rulesInPlay, possible: mayReboot, happen: start(admin, true, 0)},
		{name: "start %s --reboot --all", scope: rulesInPlay, possible: mayReboot, happen: start(colleague, true, 0)},
		{name: "start %s --reboot --ignore-gates", scope: rulesInPlay, possible: pastAGate, happen: start(impatient, true, 0)},
		{name: "start %s --reboot --urgent", scope: rulesInPlay, possible: inAQueue, happen: start(hurried, true, 0)},
		{name: "start %s --at +1h", scope: rulesInPlay, possible: unrequested, happen: start(admin, false, time.Hour)},
		{name: "stop %s", scope: rulesInPlay, possible: (*node).requested, happen: stop(admin)},
		{name: "stop %s --all", scope: rulesInPlay, possible: (*node).requested, happen: stop(adminWide)},
		{name: "stop %s --all, by another", scope: rulesInPlay, possible: (*node).requested, happen: stop(colleague)},
		{name: "ignore %s", scope: rulesInPlay, possible: unignored, happen: ignore(admin, 0)},
		{name: "ignore %s --for 10s", scope: rulesInPlay, possible: unignored, happen: ignore(admin, 10*time.Second)},
		{name: "ignore %s --all", scope: rulesInPlay, possible: unignored, happen: ignore(colleague, 0)},
		{name: "ignore %s --undo", scope: rulesInPlay, possible: (*node).ignores, happen: undoIgnore},
		{name: "ignore every rule --all --for 10s", happen: ignore(colleague, 10*time.Second)},
		{name: "reset", happen: reset(admin)},
		{name: "reset %s", scope: rulesInPlay, happen: reset(admin)},
		{name: "reset %s --all", scope: rulesInPlay, happen: reset(colleague)},
		{name: "reset --all --force", onlyByName: true, happen: reset(forceful)},
		{name: "pause", possible: paused(false), happen: func(n *node, _ string) { n.w.pause = pause.Set{pause.All: {By: admin.name}} }},
		{name: "resume", possible: paused(true), happen: func(n *node, _ string) { n.w.pause = nil }},
		{name: "cordon", possible: func(n *node, _ string) bool { return !n.object.Spec.Unschedulable }, happen: cordon(true)},
		{name: "uncordon", possible: func(n *node, _ string) bool { return n.cordonedByHand() }, happen: cordon(false)},
	}
}
