package outage

import (
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// Account is what one Node takes from the fleet. Budgets, countUnavailable, the control plane, status
// and doctor each count a part of it. docs/internals.md has a table of which, and why they differ.
type Account struct {
	// HasState is false for a Node whose state is absent or Unreadable. It then has no Uses.
	HasState, Unreadable bool
	// Down is true unless the Node is Ready.
	Down bool
	// Cordoned is true whoever did that, and CordonedByHand if taintd did not.
	Cordoned, CordonedByHand bool
	// Rebooting lasts from the attempt until the node is back. RebootRefused is true instead while the host says no.
	Rebooting, RebootRefused bool
	// RebootIntent is when a control-plane node has announced that it is about to reboot, or zero.
	RebootIntent time.Time
	// Uses are in the order of their rules' names, with those that settle last.
	Uses []Use
}

// Use is one taint by which a rule has the node, is about to have it, or has had it.
type Use struct {
	Rule  string
	Taint corev1.Taint
	Kind  UseKind
	// OnNode is true if the Node has a taint with this key and effect, or its cordon stands for that.
	OnNode bool
	// Admission is set where the Kind is Allowed.
	Admission state.Admission
	// Drains and Cordons say what the rule does, as the Node's agent has it.
	Drains, Cordons bool
	// WasDrained is true from the admission to a drain until the node has settled, and Rebooted once it has booted in that time.
	WasDrained, Rebooted bool
	// OwesVerify is true while the node has yet to be proved, and AwaitsRepair if it has failed that, or is retired.
	OwesVerify, AwaitsRepair bool
	// SetAside is true if a person keeps pods off the node by this rule.
	SetAside bool
	// Requested is true if a person has asked for the rule. Worked is true for a node that settles after planned work.
	Requested, Worked bool
	// HasBegun is true from when something is done to the host, until the node has settled.
	HasBegun bool
}

// UseKind is how far a Use has come.
type UseKind int

// The kinds of a Use.
const (
	// About is for a taint or an admission that the Node has announced.
	About UseKind = iota
	// Allowed is for the rule's own taint, from when it was allowed to stand.
	Allowed
	// Besides is for any other taint of the agent's that keeps pods off: an escalation, or one that admission keeps from being removed.
	Besides
	// WillSettle is for a node that has started under a budget that settles, and Unsettled once it has rebooted or been given back.
	WillSettle
	Unsettled
)

// AccountOf is the one reading of what a Node with this state takes.
func AccountOf(node *corev1.Node, s *state.State) Account {
	a := Account{
		HasState: true, Down: !state.Ready(node), Cordoned: node.Spec.Unschedulable, CordonedByHand: s.CordonedByHand(node),
		Rebooting: hostOf(s) != Up, RebootRefused: s.Reboot.Boot != "" && s.Reboot.Refused,
		RebootIntent: s.RebootIntent,
	}
	taints := s.TaintsOn(node)
	use := func(rule string, kind UseKind, t corev1.Taint) Use {
		return Use{
			Rule: rule, Taint: t, Kind: kind, OnNode: taint.Occupied(taints, t),
			Requested: s.Rules[rule].Request != "",
			Drains:    slices.Contains(s.Can.Draining, rule), Cordons: slices.Contains(s.Can.Cordoning, rule),
		}
	}
	for _, rule := range slices.Sorted(maps.Keys(s.Rules)) {
		record := s.Rules[rule]
		for _, t := range record.Announced() {
			a.Uses = append(a.Uses, use(rule, About, t))
		}
		for _, t := range record.Granted() {
			u := use(rule, Allowed, t)
			u.Admission, u.Rebooted, u.OwesVerify, u.AwaitsRepair = s.AdmissionOf(rule), record.Rebooted, record.Verify.Owed(), record.AwaitsRepair()
			u.WasDrained, u.SetAside = u.Admission.WasToDrain(), record.SetAside && keepsPodsOff(t)
			u.HasBegun = record.HasBegun()
			a.Uses = append(a.Uses, u)
		}
	}
	for _, owned := range s.Taints {
		if !keepsPodsOff(owned.Core()) || !taint.Contains(taints, owned.Core()) {
			continue
		}
		for _, rule := range owned.Rules {
			if !taint.Occupied(s.Rules[rule].Granted(), owned.Core()) {
				a.Uses = append(a.Uses, use(rule, Besides, owned.Core()))
			}
		}
	}
	for _, settle := range s.Settles {
		for _, t := range settle.Taints() {
			u := use(settle.Rule, WillSettle, t)
			u.Worked, u.HasBegun = settle.Worked, settle.Worked
			if u.WasDrained = settle.Drained; settle.IsJudged() {
				u.Kind = Unsettled
			}
			a.Uses = append(a.Uses, u)
		}
	}
	return a
}

func keepsPodsOff(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }

// ReadAccount is AccountOf for a Node whose state has not been read. Without a state, taintd has done nothing there.
func ReadAccount(node *corev1.Node) Account {
	s, err := state.Of(node)
	a := AccountOf(node, &s)
	a.HasState, a.Unreadable = err == nil, err != nil && !errors.Is(err, state.ErrAbsent)
	return a
}

// Find returns the first Use that matches.
func (a Account) Find(matches func(Use) bool) (Use, bool) {
	if i := slices.IndexFunc(a.Uses, matches); i >= 0 {
		return a.Uses[i], true
	}
	return Use{}, false
}

// Has reports whether a Use matches.
func (a Account) Has(matches func(Use) bool) bool { return slices.ContainsFunc(a.Uses, matches) }

// Lost is why the node is out of service through none of taintd's doing, or "".
func (a Account) Lost() string {
	switch {
	case a.Down:
		return "not Ready"
	case a.CordonedByHand:
		return "cordoned"
	default:
		return ""
	}
}

// IsStarting reports whether the Node has announced it.
func (u Use) IsStarting() bool { return u.Kind == About }

// IsTainted reports whether its taint stands. The soft taint of a node that waits is no Use.
func (u Use) IsTainted() bool { return u.OnNode && (u.Kind == Allowed || u.Kind == Besides) }

// IsSettling reports whether it keeps a slot beyond its taint.
func (u Use) IsSettling() bool { return u.Kind == WillSettle || u.Kind == Unsettled }
