package plan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// Inherit gives what a removed or changed rule recorded to the rules that now
// name its taint or label, so that renaming a rule leaves no gap.
func Inherit(c *config.Config, s state.State) state.State {
	recorded := s.Rules
	s.Rules = make(map[string]state.Record, len(recorded))
	maps.Copy(s.Rules, recorded)
	for _, name := range slices.Sorted(maps.Keys(recorded)) {
		old := recorded[name]
		if !old.Active() {
			continue
		}
		taints := append(s.TaintsOf(name), old.Granted()...)
		var heirs []string
		for i := range c.Rules {
			r := &c.Rules[i]
			sameLabel := len(taints) == 0 && r.Label != nil && old.Label == r.Label.String()
			if sameLabel || slices.ContainsFunc(taints, func(t corev1.Taint) bool { return taint.Occupied(r.Taints(), t) }) {
				heirs = append(heirs, r.Name)
			}
		}
		if slices.ContainsFunc(heirs, func(heir string) bool { return recorded[heir].Active() }) {
			continue
		}
		for _, heir := range heirs {
			record := old
			if facts := recorded[heir].Facts; len(facts) > 0 {
				record.Facts = facts
			}
			s.Rules[heir] = record
		}
	}
	return s
}
