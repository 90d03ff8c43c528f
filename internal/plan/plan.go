// Package plan decides what should happen now. From the rules' lives, the Node
// and its slots it derives the next Node, the claims and releases, the drains,
// the reboot, and when to look again. It is pure, and each pass starts from what
// is, so a restart, a hand edit or a missed event needs no path of its own.
//
// Each rule's stage is derived first, and decide then calls the one function for
// that stage, which is in the file of its name. Begin to read there.
package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/podwatch"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
)

// Input is all that a decision depends on. Its maps are by rule.
type Input struct {
	Config *config.Config
	Node   *corev1.Node
	// State is the Node's, or the agent's last copy of it, after Adopt.
	State state.State
	// Boot is the host's present boot ID.
	Boot   string
	Lives  Lives
	View   slot.View
	Drains map[string]drain.Progress
	Pods   podwatch.View
	Pause  pause.Reading
	Reboot reboot.View
	// ReadySince is from when this process has seen the Node Ready without a break, or zero.
	ReadySince time.Time
	// Before are the last plan's outcomes.
	Before map[string]Outcome
	// SlotError and WriteError are why the last work on slots and the last write failed, or "".
	SlotError, WriteError string
	// AskingGates has the budgets whose gates have yet to answer.
	AskingGates []string
	// Fence asks for a write even if nothing differs, so that an earlier
	// PATCH that may still be under way can no longer land.
	Fence    bool
	Refusals Refusals
	// ReadOnly means that the plan will not be written, so nothing may drain.
	ReadOnly bool
	Now      time.Time
}

// Plan is the result of one pass. Its maps are by rule.
type Plan struct {
	// Node is what the Node should be. Write is true if that differs.
	Node    *corev1.Node
	Write   bool
	State   state.State
	Changes []Change
	// Desired are the taints that the rules want, whoever owns them.
	Desired []corev1.Taint
	// Overdue are those that they would want if the pause could be read.
	Overdue []corev1.Taint
	// Slots and Reboot are due once nothing is left to write.
	Slots   slot.Work
	Reboot  reboot.Order
	Drains  map[string]drain.Order
	Watches podwatch.Orders

	Outcomes map[string]Outcome
	// Lives replace those of the Input.
	Lives Lives
	// Recheck are the rules whose timer has run out, and wants a verdict.
	Recheck []string
	// Wake is when the next timer runs out, or zero.
	Wake time.Time

	// before is the state that the plan replaces.
	before state.State
}

// Annotation is State as the next Node has it.
func (p Plan) Annotation() string { return p.Node.Annotations[state.Annotation] }

// WithState returns the plan with another state in its write.
func (p Plan) WithState(s state.State) Plan {
	p.Node, p.State = applied(p.Node), s
	metav1.SetMetaDataAnnotation(&p.Node.ObjectMeta, state.Annotation, s.EncodeFor(p.Node))
	return p
}

// Make decides for the node, for each rule and for each budget, and then compares.
func Make(in Input) Plan {
	p := newPass(in)

	rules, reboot := p.decideRules()
	wanted := p.wantsOf(rules)
	merged := p.merge(rules, wanted)
	settles := p.settle(rules, merged.account())
	draft := p.withAnnotations(merged, wanted, settles)
	takes := draft.account()
	draft = p.withReceiptsAndMark(draft, takes)
	slots := p.planSlots(rules, wanted, takes)

	plan := Plan{
		Node: draft.node, Changes: draft.changes, Desired: draft.desired, Slots: slots.request, Reboot: reboot.order,
		Wake: p.upcoming(reboot.wake, p.daemons.wake, settles.wake, slots.wake, p.nextAppointment()), before: in.State,
	}
	plan = p.store(plan, p.nextState(rules, wanted[len(rules):], reboot, draft, takes, slots.released))
	return p.withOutcomes(plan, rules, wanted, settles)
}
