package state

import (
	"cmp"
	"time"

	"github.com/taintd/taintd/internal/text"
)

// Note is who asked for something, when and why. It is the person's own word.
type Note struct {
	By     string    `json:"by"`
	At     time.Time `json:"at,omitzero"`
	Reason string    `json:"reason"`
	// Until is when a pause or an override ends by itself, or zero.
	Until time.Time `json:"until,omitzero"`
	// Scope is how the nodes of an override or a request were chosen, or "" if that is not known.
	Scope Scope `json:"scope,omitempty"`
	// Identity is a paused rule's, for a Node that joins after the rule was renamed.
	Identity string `json:"identity,omitempty"`
}

// Scope is how a command's nodes were chosen.
type Scope string

// The scopes. A command is wide if it has -l or --all.
const (
	Named Scope = "named"
	Wide  Scope = "wide"
)

// Ended reports whether Until has come.
func (n Note) Ended(now time.Time) bool { return !n.Until.IsZero() && !now.Before(n.Until) }

// String reads on from a verb, as in "paused by ...".
func (n Note) String() string {
	s := "by " + cmp.Or(n.By, "somebody")
	if !n.At.IsZero() {
		s += " at " + n.At.UTC().Format(time.RFC3339)
	}
	if !n.Until.IsZero() {
		s += " until " + n.Until.UTC().Format(time.RFC3339)
	}
	if n.Reason != "" {
		s += ": " + n.Reason
	}
	return text.Clean(s)
}
