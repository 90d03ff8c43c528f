package model

import (
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// These are the events of the probes, the rollouts, the hosts and the cluster. commands.go has those of people.

func comesTo(verdict health.Verdict) func(*node, string) {
	return func(n *node, id string) { n.setTruth(id, verdict) }
}

// canComeTo is false for a probe that has no verdict of its own.
func canComeTo(verdict health.Verdict) func(*node, string) bool {
	return func(n *node, id string) bool { return !hostless(n.w.rules.written.Rule(id)) && n.says(id) != verdict }
}

// lasts waits until a new verdict counts.
func lasts(n *node, id string) {
	r := n.w.rules.written.Rule(id)
	if n.says(id) == health.OK {
		n.w.wait(r.ClearAfter)
	} else {
		n.w.wait(r.For)
	}
}

func verdictKinds() []*kind {
	fires, passes := sequence(comesTo(health.Firing), lasts), sequence(comesTo(health.OK), lasts)
	canFire := canComeTo(health.Firing)
	return []*kind{
		{name: "%s fires", scope: everyRule, onPeers: true, happen: fires, possible: func(n *node, id string) bool {
			r := n.w.rules.written.Rule(id)
			underWaves := r.Budget != nil && len(r.Budget.Waves) > 0
			return canFire(n, id) && (n.index == 0 || r.Drain || underWaves)
		}},
		{name: "%s passes", scope: everyRule, possible: canComeTo(health.OK), happen: passes},
		{name: "%s cannot tell", scope: drainingRules, possible: canComeTo(health.Unknown), happen: comesTo(health.Unknown)},
		{name: "%s flaps", scope: rulesInPlay, possible: canFire, happen: sequence(fires, passes)},
		{
			name: "%s has an outage", scope: drainingRules, happen: sequence(fires, func(n *node, _ string) { n.w.goOn() }),
			possible: func(n *node, id string) bool { return canFire(n, id) && n.w.rules.written.Rule(id).Reboot != nil },
		},
	}
}

// rollOut replaces every agent's pod. That takes a second, so that what follows has a later time in the state.
func (w *World) rollOut(next *rules) {
	w.rules, w.Now = next, w.Now.Add(time.Second)
	for _, n := range w.nodes {
		if n.agent != nil {
			n.noteRollout()
			n.replacePod()
		}
	}
}

func rolloutKinds() (all []*kind) {
	for _, name := range slices.Sorted(maps.Keys(editKinds)) {
		toggle := func(n *node, id string) { n.w.rollOut(n.w.rules.with(edit{name, id})) }
		can := func(made bool) func(*node, string) bool {
			return func(n *node, id string) bool {
				return n.w.rules.has(name, id) == made && n.w.rules.with(edit{name, id}) != nil
			}
		}
		all = append(all,
			&kind{name: name + " %s", scope: rulesInPlay, possible: can(false), happen: toggle},
			&kind{name: "undo " + name + " %s", scope: rulesInPlay, possible: can(true), happen: toggle})
		if name == "dry-run" || name == "remove" {
			all = append(all, &kind{name: name + " %s and back", scope: rulesInPlay, possible: can(false), happen: sequence(toggle, toggle, lasts)})
		}
	}
	deselect := func(n *node, id string) {
		n.edit(func(object *corev1.Node) { delete(object.Labels, selectorLabel(id)) })
	}
	reselect := func(n *node, id string) {
		n.edit(func(object *corev1.Node) { object.Labels[selectorLabel(id)] = "true" })
	}
	return append(all,
		&kind{name: "deselect %s", scope: rulesInPlay, possible: (*node).selected, happen: deselect},
		&kind{name: "undo deselect %s", scope: rulesInPlay, possible: func(n *node, id string) bool { return !n.selected(id) }, happen: reselect},
		&kind{name: "deselect %s and back", scope: rulesInPlay, possible: (*node).selected, happen: sequence(deselect, reselect, lasts)},
		&kind{name: "the agent restarts", happen: func(n *node, _ string) { n.startAgent() }},
	)
}

// cure passes the probes of the rules that reboot.
func (n *node) cure() {
	for _, r := range n.w.rules.written.Rules {
		if r.Reboot != nil && n.says(r.Name) == health.Firing {
			n.setTruth(r.Name, health.OK)
		}
	}
}

func (n *node) boots(soft bool) {
	n.noteBoot()
	// No agent can tell a soft reboot that it has not asked for.
	n.laws.task.owesReboot = n.laws.task.owesReboot && soft && !n.goingDown
	n.task.killed = n.task.killed || n.task.runs()
	n.w.Now = n.w.Now.Add(30 * time.Second)
	n.reboot(soft)
}

// registerAnew deletes the Node, and with it the Leases that it owns.
func (n *node) registerAnew() {
	n.w.leases = slices.DeleteFunc(slices.Clone(n.w.leases), func(lease coordinationv1.Lease) bool {
		return slices.ContainsFunc(lease.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == n.object.UID })
	})
	n.noteNewNode()
	n.register()
}

func hostKinds() []*kind {
	on := func(happen func(n *node)) func(*node, string) { return func(n *node, _ string) { happen(n) } }
	while := func(holds func(n *node) bool) func(*node, string) bool {
		return func(n *node, _ string) bool { return holds(n) }
	}
	ready := func(n *node) bool { return state.Ready(n.object) }
	hasEtcd := func(n *node) bool { return n.index > 0 && n.w.Setup.ControlPlane > 0 && !n.etcdDead }
	boots, isReady := on(func(n *node) { n.boots(false) }), on(func(n *node) { n.setReady(true) })
	burning := while(func(n *node) bool { return n.burnIn.uid != "" && !n.burnIn.passed && !n.burnIn.failed })
	return []*kind{
		{name: "it boots", happen: on(func(n *node) { n.cure(); n.boots(false) })},
		{name: "it reboots in vain", happen: sequence(boots, isReady)},
		{name: "it reboots softly", happen: sequence(on(func(n *node) { n.boots(true) }), isReady)},
		{name: "it is Ready", possible: while(func(n *node) bool { return !ready(n) }), happen: isReady},
		{name: "it dies", onPeers: true, possible: while(ready), happen: on(func(n *node) { n.setReady(false) })},
		{name: "its etcd dies", onPeers: true, possible: while(hasEtcd), happen: on(func(n *node) { n.etcdDead = true })},
		{name: "its Node is registered anew", happen: on((*node).registerAnew)},
		{name: "it is installed anew", happen: on(func(n *node) { n.boots(false); n.registerAnew(); n.replacePod() })},
		{name: "the host refuses", possible: while(func(n *node) bool { return !n.refuses && n.w.rules.hasRebooter }), happen: on(func(n *node) { n.refuses = true })},
		{name: "the host accepts", possible: while(func(n *node) bool { return n.refuses }), happen: on(func(n *node) { n.refuses = false })},
		{name: "a pod blocks", possible: while(func(n *node) bool { return !n.workload.blocked }), happen: on(func(n *node) { n.workload = workload{true, true} })},
		{name: "the pod may go", possible: while(func(n *node) bool { return n.workload.blocked }), happen: on(func(n *node) { n.workload.blocked = false })},
		{name: "the burn-in passes", possible: burning, happen: on(func(n *node) { n.burnIn.passed = true })},
		{name: "the burn-in fails", possible: burning, happen: on(func(n *node) { n.burnIn.failed = true })},
	}
}

// calendar reports whether every window is open now, and when one next opens or closes.
func (w *World) calendar() (open bool, changes time.Time) {
	open = true
	for _, b := range w.rules.written.Budgets {
		is, until := b.Calendar.Open(w.Now)
		open, changes = open && is, retry.Sooner(changes, until)
	}
	return open, changes
}

func (w *World) waitForCalendar() {
	_, changes := w.calendar()
	w.wait(changes.Sub(w.Now))
}

func clusterKinds() []*kind {
	waits := func(d time.Duration) func(*node, string) { return func(n *node, _ string) { n.w.wait(d) } }
	window := func(name string, open bool) *kind {
		return &kind{name: name, happen: func(n *node, _ string) { n.w.waitForCalendar() }, possible: func(n *node, _ string) bool {
			is, changes := n.w.calendar()
			return is == open && !changes.IsZero()
		}}
	}
	return []*kind{
		window("the window closes", true), window("the window opens", false),
		{name: "4 minutes pass", happen: waits(4 * time.Minute)},
		{name: "90 minutes pass", happen: waits(90 * time.Minute)},
		{name: "a day passes", happen: waits(25 * time.Hour)},
		{name: "15 seconds pass", onlyByName: true, happen: func(n *node, _ string) { n.w.Now = n.w.Now.Add(15 * time.Second) }},
		{name: "all calms down", onlyByName: true, happen: func(n *node, _ string) { n.w.calm(map[uint64]bool{}) }},
	}
}
