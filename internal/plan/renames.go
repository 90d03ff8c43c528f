package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// Renames are resolved once, when an agent adopts a state. From then on the state has only the present names.
//
// Three things pass from a stored rule to a configured one, and they need not go to the same rule. Facts, and an outage whose
// rule is without the node, go with the probe. Being active goes with the taint, so that a rename leaves no gap. A name that has gone, with all
// that people have asked under it, goes to a rule that is new.

// mostFormerNames bounds what a rule that is renamed again and again adds to the state.
const mostFormerNames = 8

// likeness is what a configured rule has in common with a stored one.
type likeness uint

const (
	sameName likeness = 1 << iota
	// newName is for a configured rule that the state does not describe, and newRule for one that has left no record and no condition.
	newName
	newRule
	sameProbe
	// sameKind is also for a probe whose fields have changed. unknownProbe is for a record that names none.
	sameKind
	unknownProbe
	// sameTaint compares the taints that the two name. setsTheSame is true if the configured rule can set a taint
	// that the stored record stands for, or its label if it stands for no taint.
	sameTaint
	hasATaint
	setsTheSame
)

// These are tried in turn. A pair fits if it has all that an entry names.
var (
	// factsFollow keeps the facts of a rule whose probe has other fields now, since a new pattern must not clear a fault.
	factsFollow = []likeness{
		sameName | sameProbe, sameProbe | setsTheSame, sameProbe, sameName | sameKind, sameName | unknownProbe, unknownProbe | newRule | setsTheSame,
	}
	namesFollow = []likeness{newName | sameProbe | sameTaint, newName | sameProbe, newName | sameTaint | hasATaint}
)

// renames compares a configuration with a state that was written under another.
type renames struct {
	config     *config.Config
	stored     state.State
	known      map[string]state.Name
	conditions map[string]corev1.NodeCondition
}

// alike reports whether a configured rule and a stored one have all of a likeness.
func (m renames) alike(r *config.Rule, name string, wanted likeness) bool {
	for trait := sameName; trait <= wanted; trait <<= 1 {
		if wanted&trait != 0 && !m.has(trait, r, name) {
			return false
		}
	}
	return true
}

func (m renames) has(trait likeness, r *config.Rule, name string) bool {
	switch trait {
	case sameName:
		return r.Name == name
	case newName:
		_, known := m.known[r.Name]
		return !known
	case newRule:
		_, reported := m.conditions[r.Name]
		_, recorded := m.stored.Rules[r.Name]
		return !reported && !recorded
	case sameProbe:
		return r.Probe.Identity() == m.probeOf(name)
	case sameKind:
		return r.Probe.SameKind(m.probeOf(name))
	case unknownProbe:
		return m.probeOf(name) == ""
	case sameTaint:
		return r.Written().TaintString() == m.known[name].Taint
	case hasATaint:
		return r.Written().Taint != nil
	default:
		return m.setsTheSame(r, name)
	}
}

func (m renames) probeOf(name string) string {
	if record, recorded := m.stored.Rules[name]; recorded {
		return record.Probe
	}
	return m.known[name].Probe
}

func (m renames) setsTheSame(r *config.Rule, name string) bool {
	record := m.stored.Rules[name]
	taints := append(m.stored.TaintsOf(name), record.Granted()...)
	if len(taints) == 0 {
		return r.Label != nil && record.Label == r.Label.String()
	}
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return taint.Occupied(r.Taints(), t) })
}

// match gives each configured rule at most one of some stored names, and each name to at most one rule.
func (m renames) match(free []string, tries []likeness) map[string]string {
	matched := map[string]string{}
	for _, wanted := range tries {
		for i := range m.config.Rules {
			r := &m.config.Rules[i]
			if _, done := matched[r.Name]; done {
				continue
			}
			if j := slices.IndexFunc(free, func(name string) bool { return m.alike(r, name, wanted) }); j >= 0 {
				matched[r.Name] = free[j]
				free = slices.Delete(free, j, j+1)
			}
		}
	}
	return matched
}

// inherit returns a state as it applies to the present configuration.
func inherit(c *config.Config, s state.State, node *corev1.Node) state.State {
	m := renames{config: c, stored: s, known: s.KnownRules(node), conditions: state.Conditions(node)}
	gone := slices.DeleteFunc(slices.Sorted(maps.Keys(m.known)), func(name string) bool { return c.Rule(name) != nil })
	renamedFrom := m.match(gone, namesFollow)
	s.Rules, s.Names = m.records(renamedFrom), m.names(renamedFrom)
	s.Taints = slices.Clone(s.Taints)
	for i, owned := range s.Taints {
		s.Taints[i].Rules = presentNames(s, owned.Rules)
	}
	s.Outages, s.Faults = underPresentNames(s, s.Outages), underPresentNames(s, s.Faults)
	s.Settles = slices.Clone(s.Settles)
	for i, settle := range s.Settles {
		s.Settles[i] = renamedSettle(s, settle)
	}
	s.Soaks = slices.Clone(s.Soaks)
	for i, soak := range s.Soaks {
		s.Soaks[i].Settle = renamedSettle(s, soak.Settle)
	}
	return s
}

func renamedSettle(s state.State, settle state.Settle) state.Settle {
	settle.Rule, settle.Well, settle.Rebooted = s.Present(settle.Rule), presentNames(s, settle.Well), presentNames(s, settle.Rebooted)
	return settle
}

func (m renames) records(renamedFrom map[string]string) map[string]state.Record {
	factsFrom := m.match(slices.Sorted(maps.Keys(m.stored.Rules)), factsFollow)
	next := make(map[string]state.Record, len(m.stored.Rules))
	for name, record := range m.stored.Rules {
		record.Facts = nil
		next[name] = record
	}
	for _, name := range slices.Sorted(maps.Keys(m.stored.Rules)) {
		heirs := m.heirs(name, factsFrom)
		for rule, former := range renamedFrom {
			// A renamed rule carries on, even with another taint or with none.
			if former == name && m.stored.Rules[name].Taint != "" {
				heirs = append(heirs, rule)
			}
		}
		for _, heir := range heirs {
			next[heir] = next[name]
		}
		if len(heirs) > 0 && m.config.Rule(name) == nil {
			delete(next, name)
		}
	}
	// A removed rule that keeps the node may come back.
	sources := slices.Collect(maps.Values(factsFrom))
	for name, record := range next {
		if m.config.Rule(name) == nil && !slices.Contains(sources, name) {
			record.Facts = m.stored.Rules[name].Facts
			next[name] = record
		}
	}
	for name, source := range factsFrom {
		record := next[name]
		record.Facts, record.OutageBegan = m.stored.Rules[source].Facts, cmp.Or(record.OutageBegan, m.stored.Rules[source].OutageBegan)
		next[name] = record
	}
	return next
}

// heirs are the rules that take over an active record. A rule that was there
// before with another probe is none: it had its say, and did not fire.
func (m renames) heirs(name string, factsFrom map[string]string) (heirs []string) {
	if !m.stored.Rules[name].Active() {
		return nil
	}
	for i := range m.config.Rules {
		r := &m.config.Rules[i]
		switch {
		case !m.alike(r, name, setsTheSame):
		case m.stored.Rules[r.Name].Active():
			return nil // the taint has a keeper already
		case m.alike(r, name, newRule) || factsFrom[r.Name] == name:
			heirs = append(heirs, r.Name)
		}
	}
	return heirs
}

// names describes the configured rules, each with the names that it has had. The next plan drops those of the removed rules that no longer matter.
func (m renames) names(renamedFrom map[string]string) map[string]state.Name {
	names := namesOf(m.config, m.stored)
	configured := func(name string) bool { return m.config.Rule(name) != nil }
	for rule, name := range names {
		if former, renamed := renamedFrom[rule]; renamed {
			name.Formerly = append([]string{former}, m.known[former].Formerly...)
		}
		name.Formerly = slices.DeleteFunc(slices.Clone(name.Formerly), configured)
		name.Formerly = name.Formerly[:min(len(name.Formerly), mostFormerNames)]
		names[rule] = name
	}
	renamed := slices.Collect(maps.Values(renamedFrom))
	for rule, name := range m.known {
		if !configured(rule) && !slices.Contains(renamed, rule) {
			names[rule] = name
		}
	}
	return names
}

// namesOf describes the configured rules, with the former names that a state has for them.
func namesOf(c *config.Config, s state.State) map[string]state.Name {
	names := make(map[string]state.Name, len(c.Rules))
	for i := range c.Rules {
		r := &c.Rules[i]
		names[r.Name] = state.Name{Probe: r.Probe.Identity(), Taint: r.Written().TaintString(), Formerly: s.Names[r.Name].Formerly}
	}
	return names
}

// underPresentNames leaves out the entries of rules that have gone.
func underPresentNames[V state.Outage | []time.Time](s state.State, byRule map[string]V) map[string]V {
	renamed := map[string]V{}
	for name, entry := range byRule {
		if _, present := s.Names[s.Present(name)]; present {
			renamed[s.Present(name)] = entry
		}
	}
	return renamed
}

func presentNames(s state.State, names []string) (present []string) {
	for _, name := range names {
		present = append(present, s.Present(name))
	}
	return present
}
