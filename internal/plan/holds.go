package plan

import (
	"slices"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/pkg/health"
)

// holds are the ways in which people have the node. complete is false while a rule by which a person could hold it has yet to report.
func (p *pass) holds() (holds []outage.Hold, complete bool) {
	people := outage.People{Requests: p.requests, RequestsErr: p.requestsErr, AtTheHost: map[string]health.Verdict{}}
	complete = true
	for i := range p.Config.Rules {
		r := &p.Config.Rules[i]
		switch own := p.Lives[r.Name].Own; {
		case !r.Holds() || !Selects(r, p.Node):
		case own == "":
			complete = false
		case own == health.Firing || !p.ignored(r.Name): // to ignore it is the way past a probe that can never tell
			people.AtTheHost[r.Name] = own
		}
	}
	return outage.HoldsOf(p.Node, &p.State, people), complete
}

// personsHold is the clause that keeps a node from rebooting while a person has it, or may have.
func (p *pass) personsHold() permit {
	holds, complete := p.holds()
	for _, hold := range holds {
		words := hold.String()
		if hold.Requested() {
			words = "rule " + words
		}
		if hold.SetsAside() {
			return deny(mayRepair, outage.RebootBlocked.Because("no reboot while "+words))
		}
	}
	if !complete {
		return untilReported
	}
	return allowed
}

// setsAside reports whether a person has the node by a rule. A probe that has yet to speak, or cannot tell, changes nothing.
func (p *pass) setsAside(d *decision) bool {
	switch {
	case d.record.Taint == "":
		return false
	case d.request != nil && d.request.Reboot == nil:
		return true
	case d.life.Own == health.OK || !d.Holds():
		return false
	default:
		return d.life.Own == health.Firing || d.stored.SetAside
	}
}

// personHasTheNode reports whether a rule by which a person has set the node aside keeps pods off it.
func (p *pass) personHasTheNode() bool {
	holds, _ := p.holds()
	return slices.ContainsFunc(holds, func(h outage.Hold) bool {
		certain := h.Kind == outage.ByRequest || h.Kind == outage.AtTheHost
		return certain && p.account.Has(func(u outage.Use) bool { return u.Rule == h.Rule && u.SetAside && u.OnNode })
	})
}
