package plan

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/controlplane"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
)

// clearance is what a rule has to pass for its node's own sake, whatever its budget says.
type clearance struct {
	// guard is true if it needs room in the control plane, and beforeDrain if it has to pass those gates of protect.
	guard, beforeDrain bool
	// afterTaint is true for a fault whose taint does not stand yet. That needs no clearance, so only the drain and the reboot wait.
	afterTaint bool
}

func (p *pass) clearanceOf(r *ruleView) clearance {
	c := clearance{
		guard:       (r.reboots || r.Budget != nil && r.Drain) && controlplane.Has(p.Node),
		beforeDrain: r.Drain && p.Config.GatesDrain(p.Node) && !r.ignoresGates() && !r.losesItsMachine(),
	}
	c.afterTaint = c != clearance{} && r.isFault() && !p.stands(*r.Taint)
	return c
}

// ignoresGates reports whether a person has asked for the rule with --ignore-gates.
func (r *ruleView) ignoresGates() bool { return r.request != nil && r.request.IgnoreGates }

// losesItsMachine reports whether the cloud is about to take that away, so that no wait could protect anything.
func (r *ruleView) losesItsMachine() bool {
	return !r.life.OnlyRequested() && r.Probe.AnnouncesTheEnd(r.life.Last)
}

// checksFor are those that a rule with this admission has to pass for its next. gated is true if its budget's gates are among them.
func (p *pass) checksFor(r *ruleView, a admission, gated bool) slot.Checks {
	toDrain, toReboot := !a.allows(state.ActDrain), !a.allows(state.ActReboot)
	checks := slot.Checks{
		Gated:       gated,
		HoldWhile:   gated && len(r.Budget.HoldWhile) > 0 && !r.ignoresGates(),
		BeforeDrain: r.clearance.beforeDrain && toDrain,
		Guard:       r.clearance.guard && (toDrain || toReboot),
	}
	if r.Budget != nil {
		checks.Waves, checks.Caps = r.Budget.Checks(p.Node, r.turn())
	}
	return checks
}

// gatedNode is the Node, if the last check before a rule's reboot has to ask gates about it. Otherwise it is nil.
func (p *pass) gatedNode(r *ruleView) *corev1.Node {
	if r.ignoresGates() || !p.Config.GatesReboot(p.Node) {
		return nil
	}
	return p.Node
}

// waitsAtRebootGate reports whether the latest check before a rule's reboot has found a gate closed.
func (p *pass) waitsAtRebootGate(r *ruleView) bool {
	check := &p.Reboot.Preflight
	return check.GateClosed && check.Drain.Taint == *r.Taint && p.gatedNode(r) != nil
}
