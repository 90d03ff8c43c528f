package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
)

// removedRules has the wants of the rules that the configuration has lost, and that still matter.
// Such a rule keeps a node that reboots or waits for a person. It also speaks for a request that it can no longer serve.
func (p *pass) removedRules() (all []wants) {
	names := slices.Concat(slices.Collect(maps.Keys(p.State.Rules)), slices.Collect(maps.Keys(p.openRequests)))
	names = slices.DeleteFunc(names, func(name string) bool { _, configured := p.names[name]; return configured })
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if w := p.removedRule(name); w.rule != "" {
			all = append(all, w)
		}
	}
	return all
}

// removedRule returns zero for a rule that no longer matters.
func (p *pass) removedRule(name string) wants {
	record, forPerson := p.State.Rules[name], p.waitsForPerson(name)
	stage := outage.StageOf(outage.Facts{Host: p.reboot.host, HasDrained: record.Taint != "" && !record.Drain.Done.IsZero(), ForPerson: forPerson})
	changed := changedWait(state.Removed, record.NeedsReset())
	if !stage.Keeps() {
		_, requested := p.openRequests[name]
		_, wasARule := p.State.Names[name]
		switch {
		case !requested || !wasARule:
			return wants{}
		case p.ignored(name):
			return wants{rule: name, stage: stage}
		default:
			return wants{rule: name, stage: stage, wait: changed}
		}
	}
	record.Starting, record.Verify.Round, record.Retired, record.RuleChanged = "", state.Round{}, p.staysRetired(name), ""
	if p.wasReset(name) {
		record.Verify.Failed, record.Facts = "", nil
	}
	request, requested := p.requests[name]
	record.SetAside, record.Rebooted = requested && request.Reboot == nil, p.hasRebooted(name)
	if forPerson {
		record.RuleChanged = state.Removed
	}
	w := p.keptWants(name, stage, record)
	w.wait = cmp.Or(p.keptWait(), changed)
	return w
}

// nextNames also describes the removed rules that still matter, so that they can return under another name.
func (p *pass) nextNames(removed []wants) map[string]state.Name {
	if len(removed) == 0 {
		return p.names
	}
	names := maps.Clone(p.names)
	for _, w := range removed {
		name := p.State.Names[w.rule]
		name.Removed = true
		names[w.rule] = name
	}
	return names
}
