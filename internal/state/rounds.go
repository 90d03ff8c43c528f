package state

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/pods"
)

// Rounds is what must outlive the process about the pods of the user's that a rule brings to its node.
type Rounds struct {
	Task   Task         `json:"task,omitzero"`
	Verify Verification `json:"verify,omitzero"`
}

// PodLabels are those that bring such a pod now, each as key=value.
func (r Rounds) PodLabels() []string {
	return slices.DeleteFunc([]string{r.Task.Round.Label, r.Verify.Round.Label}, func(label string) bool { return label == "" })
}

// Failed names the field whose pod has, or is "".
func (r Rounds) Failed() string {
	switch {
	case r.Task.HasFailed():
		return "task"
	case r.Verify.Failed != "":
		return "verify"
	default:
		return ""
	}
}

// Unfinished names the field for whose sake no edit may give the node back, or is "".
func (r Rounds) Unfinished() string {
	if r.Task.IsOpen() {
		return "task"
	}
	return r.Failed()
}

// HasBegun reports whether something has been done to the host while the rule had the node.
func (r Record) HasBegun() bool { return r.Rebooted || r.Task.IsOpen() }

// Task is a rule's in its present outage.
type Task struct {
	// Boot is the one in which it began, until the host has booted or it has failed.
	Boot string `json:"boot,omitempty"`
	// Round and Timeout are set while its label stands.
	Round   Round         `json:"round,omitzero"`
	Timeout time.Duration `json:"timeout,omitempty"`
	// Passed is exact, so that it tells a last check that came after it.
	Passed time.Time `json:"passed,omitzero"`
	// Failed says how it has. That does not count yet while Killed is set, since a shutdown may have ended the pod at that time.
	Failed string    `json:"failed,omitempty"`
	Killed time.Time `json:"killed,omitzero"`
	// Again is true from the reset of a failure until the next round.
	Again bool `json:"again,omitempty"`
}

// IsZero reports whether it has not begun.
func (t Task) IsZero() bool { return !t.IsOpen() && t.Passed.IsZero() }

// IsOpen reports whether it has begun, and its reboot has yet to come.
func (t Task) IsOpen() bool { return t.Boot != "" || t.Failed != "" || t.Again }

// Runs reports whether its pod may be at work, or may have begun a shutdown.
func (t Task) Runs() bool { return t.Round.Begun() || !t.Killed.IsZero() }

// HasFailed is true until a reset.
func (t Task) HasFailed() bool { return t.Failed != "" && t.Killed.IsZero() }

// Verification is what must outlive the process about a rule's verify.
type Verification struct {
	// Since is when the rule would have given the node back. It is zero while the rule fires.
	Since time.Time `json:"since,omitzero"`
	Round Round     `json:"round,omitzero"`
	// Failed says how the last round did. Only a reset takes it away.
	Failed string `json:"failed,omitempty"`
}

// Owed reports whether the rule has the node for nothing else.
func (v Verification) Owed() bool { return !v.Since.IsZero() }

// Round is one time that the label stands.
type Round struct {
	// Label is key=value.
	Label string `json:"label"`
	pods.Match
	// Earlier has a digest of each pod that matched before the label.
	Earlier []string `json:"earlier,omitempty"`
	// Came is when the first other was seen, or zero.
	Came time.Time `json:"came,omitzero"`
}

// Begun reports whether there is a round.
func (r Round) Begun() bool { return r.Label != "" }

// Without returns the round with a pod that never counts.
func (r Round) Without(pod types.UID) Round {
	r.Earlier = append(slices.Clip(r.Earlier), digest(string(pod)))
	return r
}

// Counts reports whether a pod came after the label.
func (r Round) Counts(pod types.UID) bool { return !slices.Contains(r.Earlier, digest(string(pod))) }
