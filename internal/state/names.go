package state

import (
	"maps"
	"slices"
	"strings"
)

// Name is what tells a rule under another name, and the names that it has had on this Node.
type Name struct {
	Probe string `json:"probe"`
	Taint string `json:"taint,omitempty"`
	// Removed is true for a rule that is no longer configured, and is described because it keeps the node or is requested.
	Removed bool `json:"removed,omitempty"`
	// Formerly has the latest first, and no name that a rule has now.
	Formerly []string `json:"formerly,omitempty"`
}

// Identity is the same for a rule whose name alone has changed.
func (n Name) Identity() string { return n.Probe + " " + n.Taint }

// NamesOf returns a rule's name, and then its former ones. What people have asked under any of them applies to it.
func (s State) NamesOf(rule string) []string {
	return append([]string{rule}, s.Names[rule].Formerly...)
}

// Present returns the name that a rule has now, if it has had this one.
func (s State) Present(name string) string {
	if _, present := s.Names[name]; present {
		return name
	}
	for _, rule := range slices.Sorted(maps.Keys(s.Names)) {
		if slices.Contains(s.Names[rule].Formerly, name) {
			return rule
		}
	}
	return name
}

// Retires reports whether the rule has the probe retire.
func (n Name) Retires() bool { return strings.HasPrefix(n.Probe, "retire/") }
