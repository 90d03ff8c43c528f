package state

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Act is something that a rule may do to a node only once it is admitted.
type Act string

// The acts. ActBudget stands for the admission's having been given by a budget.
const (
	ActBudget     Act = "budget"
	ActNoSchedule Act = Act(corev1.TaintEffectNoSchedule)
	ActDrain      Act = "drain"
	ActNoExecute  Act = Act(corev1.TaintEffectNoExecute)
	ActReboot     Act = "reboot"
)

// Acts are all of them, the mildest first.
var Acts = []Act{ActBudget, ActNoSchedule, ActDrain, ActNoExecute, ActReboot}

// Admission is what a rule has been allowed to do in its present outage, and when that was first. For a rule
// that has gained its drain since, At is from when it was admitted to that.
type Admission struct {
	At   time.Time `json:"at,omitzero"`
	Acts []Act     `json:"acts,omitempty"`
	// Idle is true on a control-plane node that is back from its last attempt, and only waits for a person.
	Idle bool `json:"idle,omitempty"`
}

// Has reports whether an act is allowed.
func (a Admission) Has(act Act) bool { return slices.Contains(a.Acts, act) }

// Without returns the admission with one act taken away.
func (a Admission) Without(act Act) Admission {
	a.Acts = slices.DeleteFunc(slices.Clone(a.Acts), func(other Act) bool { return other == act })
	return a
}

// AdmissionOf returns a rule's. Versions 0.1 and 0.2 stored none, so what they had under way counts as admitted.
func (s State) AdmissionOf(rule string) Admission {
	record := s.Rules[rule]
	if record.Admission != nil {
		return *record.Admission
	}
	granted := record.Granted()
	if len(granted) == 0 {
		return Admission{}
	}
	drains := slices.Contains(s.Can.Draining, rule)
	underWay := map[Act]bool{
		ActBudget: slices.Contains(s.Can.Budgeted, rule), Act(granted[0].Effect): true, ActDrain: drains,
		ActReboot: drains && (!record.Drain.Began.IsZero() || record.Requested || s.Reboot.Boot != ""),
	}
	return Admission{At: record.Since, Acts: slices.DeleteFunc(slices.Clone(Acts), func(act Act) bool { return !underWay[act] })}
}
