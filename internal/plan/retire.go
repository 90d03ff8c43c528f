package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/span"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// faultsOf are those that a rule that retires has counted. A reset takes them away as soon as it is seen.
func (p *pass) faultsOf(r *config.Rule) []time.Time {
	if p.resets.open(p.State.NamesOf(r.Name)) != "" {
		return nil
	}
	faults := slices.Clone(p.State.Faults[r.Name])
	for i := range faults {
		faults[i] = p.notAfterNow(faults[i])
	}
	return faults
}

// nextFaults counts an outage of a named rule as it begins.
func (p *pass) nextFaults(next map[string]state.Record, removed []wants) map[string][]time.Time {
	all := map[string][]time.Time{}
	for _, w := range removed {
		if faults := p.State.Faults[w.rule]; w.record.Retired && len(faults) > 0 {
			all[w.rule] = faults
		}
	}
	for i := range p.Config.Rules {
		r := &p.Config.Rules[i]
		if r.Probe.Retire == nil {
			continue
		}
		faults := p.faultsOf(r)
		if p.faultBegins(r.Probe.Retire.Rules, next) {
			faults = append(faults[max(len(faults)+1-r.Probe.Retire.Faults, 0):], p.stamp())
		}
		if len(faults) > 0 {
			all[r.Name] = faults
		}
	}
	return all
}

// faultBegins reports whether one of some rules begins an outage with the next records. That is no new fault
// while another of those rules has the node. Nor is it while a request has the node, since a person is then at work on it.
func (p *pass) faultBegins(named []string, next map[string]state.Record) bool {
	begins := func(name string) bool {
		return p.State.Rules[name].OutageBegan.IsZero() && !next[name].OutageBegan.IsZero()
	}
	hadNode := func(name string) bool { return p.State.Rules[name].Taint != "" }
	if !slices.ContainsFunc(named, begins) || slices.ContainsFunc(named, hadNode) {
		return false
	}
	for name, record := range next {
		_, requested := p.requests[name]
		// A request that has ended keeps the node until it is back, or is being verified.
		lingers := record.Request != "" && !record.Verify.Owed()
		if record.Taint != "" && (requested || lingers) {
			return false
		}
	}
	return true
}

// recent are the faults that count now.
func (p *pass) recent(r *config.Retire, faults []time.Time) (count int) {
	for _, at := range faults {
		if p.Now.Sub(at) <= r.Within {
			count++
		}
	}
	return count
}

// retireCause is why a rule should retire the node, or "".
func (p *pass) retireCause(r *config.Rule, outcomes map[string]Outcome) string {
	const longest = 400 // so that the way out fits into the message
	retire := r.Probe.Retire
	if p.resets.open(p.State.NamesOf(r.Name)) != "" {
		return "" // what is stored is from before the repair
	}
	for _, name := range retire.Rules {
		if failure := outcomes[name].Failure; failure != nil {
			return text.Cut(fmt.Sprintf("rule %s ended in %s: %s", name, failure.Reason, failure.Detail), longest)
		}
	}
	if count := p.recent(retire, p.faultsOf(r)); count >= retire.Faults {
		return fmt.Sprintf("it has had %s of %s within %s", text.Count(count, "fault"), text.Some(retire.Rules), span.String(retire.Within))
	}
	return ""
}

// addRetireCauses tells each rule that retires what its probe is to judge.
func (p *pass) addRetireCauses(outcomes map[string]Outcome) {
	for i := range p.Config.Rules {
		if r := &p.Config.Rules[i]; r.Probe.Retire != nil {
			o := outcomes[r.Name]
			o.RetireCause, o.Faults = p.retireCause(r, outcomes), p.recent(r.Probe.Retire, p.faultsOf(r))
			outcomes[r.Name] = o
		}
	}
}
