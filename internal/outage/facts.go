package outage

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// FactsOf reads a rule's from a Node and its state. The agent stores there what only it can see, such as that the node is empty.
func FactsOf(node *corev1.Node, s *state.State, rule string) Facts {
	record := s.Rules[rule]
	onNode := func(t corev1.Taint) bool { return taint.Contains(s.TaintsOn(node), t) }
	granted, softTaint := record.Taint != "", slices.ContainsFunc(s.TaintsOf(rule), onNode)
	f := Facts{
		Cause: causeOf(record), HasTaint: granted || softTaint || hasTaint(s, rule), Host: hostOf(s),
		Drains: slices.Contains(s.Can.Draining, rule), Empty: record.Drain.Empty, OwesVerify: record.Verify.Owed(),
		ForPerson: record.RuleChanged != "", Works: record.Task.Runs() || record.Task.HasFailed(),
	}
	switch {
	case slices.ContainsFunc(record.Granted(), onNode):
		f.Taint = Stands
	case granted:
		f.Taint = Granted
	// A node that has waited goes on doing so until a census has found room for it.
	case record.Starting != "" && !softTaint:
		f.Taint = Announced
	}
	f.HasDrained = granted && (f.Drains || !record.Drain.Done.IsZero())
	admission := s.AdmissionOf(rule)
	f.MayEvict = admission.Has(state.ActDrain) && admission.Has(state.ActBudget) == slices.Contains(s.Can.Budgeted, rule)
	f.AwaitsWell = s.Daemons.Due && f.Drains && granted
	for _, settle := range s.Settles {
		f.AwaitsWell = f.AwaitsWell || granted && slices.Contains(settle.Rebooted, rule)
		f.Settles = f.Settles || !settle.Since.IsZero() && s.SpeaksFor(rule, settle)
	}
	return f
}

func causeOf(record state.Record) Cause {
	switch {
	case !record.Active() || record.Verify.Owed() || record.Cleared:
		return NoCause
	case !record.Retry.IsZero():
		return Deferred
	default:
		return Present
	}
}

func hasTaint(s *state.State, rule string) bool {
	return s.Names[rule].Taint != "" && !s.Names[rule].Removed && !slices.Contains(s.Can.DryRun, rule)
}

func hostOf(s *state.State) Host {
	switch {
	case s.Reboot.Over(s.Boot):
		return Booted
	case s.Reboot.Boot != "" && !s.Reboot.Refused:
		return GoingDown
	}
	for name := range s.Rules {
		if s.Rules[name].Task.Runs() {
			return AtWork
		}
	}
	return Up
}
