package state

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// This file has all that reads what an older release has stored. Its fixtures are in internal/model/testdata.

// upgraded returns a Node's state with the fields that its release did not write.
func (s State) upgraded(node *corev1.Node) State {
	s.Rules = maps.Clone(s.Rules)
	for _, name := range slices.Sorted(maps.Keys(s.Rules)) {
		record := s.Rules[name]
		// Version 0.1 named the boot only in the facts that end with it.
		s.Boot = cmp.Or(s.Boot, record.Facts["boot"])
		if record.Admission == nil && len(record.Granted()) > 0 {
			record.Admission = new(s.impliedAdmission(name, Conditions(node)[name]))
		}
		if record.Admission != nil && record.OutageBegan.IsZero() { // no release before 0.4 stored that
			record = s.completed(name, record)
		}
		s.Rules[name] = record
	}
	if s.Pause != "" { // 0.2 and 0.3 knew of a drain only that it had looked
		s.Settles = slices.Clone(s.Settles)
		for i, settle := range s.Settles {
			s.Settles[i].Drained = settle.Listed || slices.Contains(s.Can.Draining, settle.Rule)
		}
		s.Reboot.Serves = s.impliedServes(node)
	}
	s.Pause = ""
	return s
}

// impliedServes is for a reboot that 0.2 or 0.3 had under way. They took it to serve every request that had begun.
func (s State) impliedServes(node *corev1.Node) (digests []string) {
	if s.Reboot.Boot == "" {
		return nil
	}
	requests, _ := RequestsOf(node) // unreadable ones ask for nothing
	for rule, request := range requests {
		if s.Begun(rule, request, s.Reboot.At) {
			digests = append(digests, request.Digest())
		}
	}
	slices.Sort(digests)
	return digests
}

// completed is for a rule that had the node under a release before 0.4. That did not store whose the cordon and the annotations are.
func (s State) completed(rule string, record Record) Record {
	record.OutageBegan = cmp.Or(record.Drain.Began, record.Since)
	record.Cordon = s.Cordon && (len(s.Can.Cordoning) == 0 || slices.Contains(s.Can.Cordoning, rule))
	record.Annotations = slices.Sorted(maps.Keys(s.Annotations))
	record.Retired = s.Names[rule].Retires() && len(record.Facts) > 0
	record.SetAside = record.Requested && !record.Admission.Has(ActReboot) || !record.Requested && slices.Contains(s.Can.Holding, rule)
	record.Rebooted = slices.ContainsFunc(s.Attempts, func(a Attempt) bool { return a.Boot != s.Boot && !a.At.Before(record.OutageBegan) })
	if len(record.Admission.Acts) == 0 && !record.Drain.Done.IsZero() {
		record.Admission = &Admission{Lapsed: true}
	}
	for _, terms := range s.Budgets {
		if slices.Contains(terms.Rules, rule) {
			record.Budget = terms.Name
		}
	}
	return record
}

// impliedAdmission is for versions 0.1 and 0.2, which stored none. What they had under way counts as admitted.
func (s State) impliedAdmission(rule string, c corev1.NodeCondition) Admission {
	record := s.Rules[rule]
	// Only the condition tells of a drain of 0.1.
	if s.Pause == "" && (c.Reason == "Drained" || c.Reason == "DrainBlocked") {
		return Admission{At: record.Since, Acts: []Act{ActBudget, ActNoSchedule, ActDrain}}
	}
	drains := slices.Contains(s.Can.Draining, rule)
	reboots := !record.Drain.Began.IsZero() || record.Requested || s.Reboot.Boot != ""
	underWay := map[Act]bool{
		ActBudget: slices.Contains(s.Can.Budgeted, rule), Act(record.Granted()[0].Effect): true, ActDrain: drains, ActReboot: drains && reboots,
	}
	return Admission{At: record.Since, Acts: slices.DeleteFunc(slices.Clone(Acts), func(act Act) bool { return !underWay[act] })}
}

// KnownRules describes the rules under which the state was written. Before 0.3 it had no Names, so
// those are then the rules with a record or a condition. What their release did not store of them is "".
func (s State) KnownRules(node *corev1.Node) map[string]Name {
	if s.Names != nil {
		return s.Names
	}
	known := map[string]Name{}
	for name := range Conditions(node) {
		known[name] = Name{}
	}
	for name, record := range s.Rules {
		known[name] = Name{Probe: record.Probe, Taint: record.Taint}
	}
	return known
}

// seenWithoutBinding reports whether version 0.2 had taken up a rule's request for a reboot. It stored no Boots, and no digest.
func (s State) seenWithoutBinding(rule string) bool {
	record := s.Rules[s.Present(rule)]
	if !record.Active() || record.Request != "" {
		return false
	}
	return record.Requested || s.Reboot.Boot != ""
}
