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
	// Lapsed is true if the rule was admitted to a drain, and would need a new admission to go on with it.
	Lapsed bool `json:"lapsed,omitempty"`
}

// Lapse is for a rule that keeps the node after its work has ended. Nothing new may rest on its admission.
func (a Admission) Lapse() *Admission { return &Admission{Lapsed: a.WasToDrain()} }

// WasToDrain reports whether it allows a drain, or has.
func (a Admission) WasToDrain() bool { return a.Lapsed || a.Has(ActDrain) }

// Has reports whether an act is allowed.
func (a Admission) Has(act Act) bool { return slices.Contains(a.Acts, act) }

// Without returns the admission with one act taken away.
func (a Admission) Without(act Act) Admission {
	a.Acts = slices.DeleteFunc(slices.Clone(a.Acts), func(other Act) bool { return other == act })
	return a
}

// WasToDrain reports whether the rule has been admitted to a drain in this outage.
func (r Record) WasToDrain() bool { return r.Admission != nil && r.Admission.WasToDrain() }

// AdmissionOf returns a rule's, or none.
func (s State) AdmissionOf(rule string) Admission {
	if a := s.Rules[rule].Admission; a != nil {
		return *a
	}
	return Admission{}
}
