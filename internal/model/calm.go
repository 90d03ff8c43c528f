package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// Calm lets all calm down. Each node must then be in service with nothing left over, or have a reason. Calm applies
// that reason's way out, and the node must come back. known has the states that are known to; Calm adds to it.
func (w *World) Calm(known map[uint64]bool) {
	w.family.running, w.turn = w, turn{}
	w.calm(known)
}

func (w *World) calm(known map[uint64]bool) {
	const mostRounds = 40
	var passed []uint64
	for w.rest(); w.Broken == ""; {
		fingerprint := w.Fingerprint()
		if known[fingerprint] || w.leftOver() == "" {
			for _, earlier := range append(passed, fingerprint) {
				known[earlier] = true
			}
			return
		}
		passed = append(passed, fingerprint)
		moved := w.ease() || w.takeAWayOut() || w.bide() || w.passWaves()
		if (!moved || len(passed) > mostRounds) && w.leftOver() != "" {
			w.fail("it does not come back, and no reason has a way out: " + w.leftOver())
			return
		}
	}
}

// goOn takes the present outages to their ends, as far as that needs no person.
func (w *World) goOn() {
	const mostRounds = 12
	for range mostRounds {
		if !w.ease() && !w.bide() {
			return
		}
	}
}

// ease removes every obstacle that is no person's, and reports whether there was one.
func (w *World) ease() (eased bool) {
	eased, w.closed = w.closed != gates{}, gates{}
	for _, n := range w.nodes {
		eased = n.ease() || eased
	}
	if eased {
		w.wakeAgents()
		w.rest()
	}
	return eased
}

func (n *node) ease() (eased bool) {
	eased = n.refuses || n.workload.blocked || n.daemon.broken || n.goingDown || n.isDown()
	n.refuses, n.workload.blocked, n.daemon.broken, n.etcdDead = false, false, false, false
	if n.goingDown {
		n.cure()
		n.boots(false)
	}
	if !state.Ready(n.object) {
		n.setReady(true)
	}
	if n.burnIn.uid != "" && n.burnIn == (burnIn{uid: n.burnIn.uid}) {
		n.burnIn.passed, eased = true, true
	}
	if n.task.runs() {
		n.upgrades()
		eased = true
	}
	for id, verdict := range n.truth {
		if verdict == health.Unknown {
			n.setTruth(id, health.OK)
			eased = true
		}
	}
	return eased
}

// bide lets time pass until something changes, and reports whether it has.
func (w *World) bide() (changed bool) {
	if w.leftOver() == "" {
		return false
	}
	before := w.Picture()
	for _, d := range []time.Duration{6 * time.Minute, 20 * time.Minute, time.Hour, time.Minute} {
		if w.wait(d); w.Picture() != before || w.leftOver() == "" {
			return true
		}
	}
	if open, _ := w.calendar(); !open {
		w.waitForCalendar()
		return true
	}
	return w.turn.over()
}

// takeAWayOut does what the manual says for each reason, and reports whether it says anything.
func (w *World) takeAWayOut() (taken bool) {
	for _, n := range w.nodes {
		if n.agent == nil {
			continue
		}
		if n.cordonedByHand() {
			cordon(false)(n, "")
			taken = true
		}
		for _, id := range w.rules.ids {
			taken = n.takeWayOut(id) || taken
		}
	}
	if !taken {
		taken = w.breakControlPlaneTie()
	}
	w.wakeAgents()
	w.rest()
	return taken
}

func (n *node) takeWayOut(id string) (taken bool) {
	c, o := n.condition(id), n.agent.outcomes[n.w.rules.nameOf(id)]
	if record := n.stored().Rules[n.w.rules.nameOf(id)]; record.Retired && record.Taint != "" {
		n.cure() // its alert says to repair it, whatever its drain waits for
		reset(admin)(n, "")
		return true
	}
	switch outage.Reason(c.Reason) {
	case outage.Paused, outage.Verifying: // the message of the second then names the pause
		taken, n.w.pause = len(n.w.pause) > 0, nil
		return taken
	case outage.RuleChanged:
		stop(admin)(n, id)
		reset(admin)(n, id)
	case outage.TaskFailed:
		reset(admin)(n, id)
	case outage.VerifyFailed, outage.RebootDidNotHelp, outage.RebootLimit:
		n.setTruth(id, health.OK)
		reset(admin)(n, id)
	case outage.RebootBlocked:
		return n.endHolds()
	case outage.DryRun:
		if n.w.Retires(id) {
			reset(admin)(n, id)
			return true
		}
		taken = n.says(id) != health.OK
		n.setTruth(id, health.OK)
		return taken
	case outage.Drained, rule.ReasonRequested, outage.Reason(health.Firing), "KeepsFailing":
		return n.endCause(id, o.Reboots)
	default:
		return false
	}
	return true
}

// endCause is for a rule that has done all that it does by itself. One that reboots has not.
func (n *node) endCause(id string, reboots bool) (ended bool) {
	requests, _ := n.stored().LiveRequests(n.object, n.boot, n.w.Now)
	_, requested := requests[n.w.rules.nameOf(id)]
	switch {
	case reboots && n.w.rules.rule(id).Drain, id == daemonRule && n.daemon.isMissed():
		return false
	case requested:
		stop(admin)(n, id)
	case n.w.rules.written.Rule(id).Probe.Retire != nil:
		reset(admin)(n, id)
	default:
		n.setTruth(id, health.OK)
	}
	return true
}

// endHolds ends those whose own rule has nothing to say, since it is ignored or waits too.
func (n *node) endHolds() (ended bool) {
	requests, _ := n.stored().LiveRequests(n.object, n.boot, n.w.Now)
	for _, id := range n.w.rules.ids {
		if request, made := requests[n.w.rules.nameOf(id)]; made && request.Reboot == nil {
			stop(admin)(n, id)
			ended = true
		} else if r := n.w.rules.rule(id); r != nil && r.Holds() && n.says(id) == health.Firing {
			n.setTruth(id, health.OK)
			ended = true
		}
	}
	return ended
}

// breakControlPlaneTie is for control-plane nodes that are all out, and wait for each other: a person ends the work on one, or reboots it by name.
func (w *World) breakControlPlaneTie() (taken bool) {
	for _, n := range w.nodes {
		for _, id := range w.Draining() {
			switch {
			case n.condition(id).Reason != string(outage.ControlPlaneBusy) || !n.usesGuard():
			case !n.agent.outcomes[w.rules.nameOf(id)].Reboots:
				return n.endCause(id, false)
			case !n.laws.requests[id].reboot:
				start(admin, true, 0)(n, id)
				return true
			}
		}
	}
	return false
}

// leftOver names something that a node in service would not have, or is "".
func (w *World) leftOver() string {
	for _, n := range w.nodes {
		s := n.stored()
		firing := slices.ContainsFunc(n.object.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type != corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		_, marked := n.object.Labels[state.MarkLabel]
		switch {
		case len(n.object.Spec.Taints) > 0 || n.object.Spec.Unschedulable:
			return "a taint or the cordon"
		case len(s.Labels)+len(s.Annotations) > 0 || marked:
			return "a label or an annotation"
		case len(s.Settles) > 0 || s.Reboot.Boot != "" || n.goingDown || n.isDown():
			return "a reboot or a settling"
		case slices.ContainsFunc(s.Soaks, func(soak state.Soak) bool { return soak.Lasts }):
			return "a soak"
		case firing:
			return "a condition"
		}
	}
	if len(w.leases) > 0 {
		return "a Lease"
	}
	return ""
}
