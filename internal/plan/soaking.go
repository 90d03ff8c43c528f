package plan

import (
	"slices"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// A node that has settled after planned work soaks. It is in service and has no slot, but it holds the later waves.
// Its own agent ends the soak, so a node that dies meanwhile goes on holding them.

// hasWorked reports whether planned work has done what it came for. Work that was called off before its reboot has proved nothing.
func (p *pass) hasWorked(d *decision) bool {
	planned := !d.Probe.Fault || d.stored.Request != ""
	if !planned || !d.granted() {
		return false
	}
	admission := p.State.AdmissionOf(d.Name)
	needsNoReboot := !admission.Has(state.ActReboot) && !admission.Lapsed
	return p.hasRebooted(d.Name) || needsNoReboot && d.release == outage.CauseHasGone
}

// nextSoak returns a zero Soak if the budget has none, and else when it may end. settled is zero unless that Settle ends with this plan.
func (p *pass) nextSoak(b *config.Budget, settled state.Settle) (soak state.Soak, end time.Time) {
	if len(b.Waves) == 0 {
		return state.Soak{}, time.Time{}
	}
	soak = b.SoakOf(p.State.Soaks)
	if settled.Worked {
		soak = state.Soak{Lasts: true, Settle: state.Settle{Rule: settled.Rule, Taint: settled.Taint, Well: settled.Well, Daemons: settled.Daemons, Since: p.stamp()}}
	}
	if !soak.Lasts {
		return soak, time.Time{}
	}
	soak.Since = p.notAfterNow(soak.Since)
	if length := b.WaveOf(p.Node).Soak; length > 0 {
		end = soak.Since.Add(length + time.Second)
	}
	w := p.wellness(soak.Settle)
	if w.well() && !p.Now.Before(end) {
		return state.Soak{Settle: state.Settle{Rule: soak.Rule, Taint: soak.Taint, Since: soak.Since}}, time.Time{}
	}
	if len(w.sick) > 0 || !w.unreported {
		soak.Sick = text.Cut(text.Some(w.sick), state.LongestWhy)
	}
	return soak, end
}

// withSoak adds what becomes of one budget's.
func (p *pass) withSoak(all settles, b *config.Budget, settled state.Settle) settles {
	soak, end := p.nextSoak(b, settled)
	if soak.Rule != "" {
		all.soaks, all.wake = append(slices.Clip(all.soaks), soak), p.upcoming(all.wake, end)
		all.watchesDaemons = all.watchesDaemons || soak.Lasts && p.watchesDaemons(soak.Settle)
	}
	return all
}
