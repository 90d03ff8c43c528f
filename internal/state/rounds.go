package state

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/pods"
)

// Rounds is what must outlive the process about the pods of the user's that a rule brings to its node.
type Rounds struct {
	Verify Verification `json:"verify,omitzero"`
}

// PodLabels are those that bring such a pod now, each as key=value.
func (r Rounds) PodLabels() []string {
	return slices.DeleteFunc([]string{r.Verify.Round.Label}, func(label string) bool { return label == "" })
}

// Failed names the field whose pod has, or is "".
func (r Rounds) Failed() string {
	if r.Verify.Failed != "" {
		return "verify"
	}
	return ""
}

// Unfinished names the field for whose sake no edit may give the node back, or is "".
func (r Rounds) Unfinished() string { return r.Failed() }

// HasBegun reports whether something has been done to the host while the rule had the node.
func (r Record) HasBegun() bool { return r.Rebooted }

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
