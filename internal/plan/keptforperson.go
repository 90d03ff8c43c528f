package plan

import (
	"cmp"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/pkg/health"
)

// keptForPerson is for a node that a person has requested, under a rule that has lost the terms of that request.
func (p *pass) keptForPerson(d decision) decision {
	d = p.keep(d)
	d.permit = d.ruleChanged()
	d.wait = cmp.Or(p.keptWait(), d.permit.wait)
	return d
}

// lostTerms names what a rule has lost since the request for which alone it fires, or is "".
func (r *ruleView) lostTerms() string {
	switch {
	case r.request == nil || r.life.Own == health.Firing:
		return ""
	case r.request.Budgeted && r.Budget == nil:
		return "budget"
	case r.request.Drains && !r.Drain:
		return "drain"
	default:
		return ""
	}
}

func (r *ruleView) ruleChanged() permit {
	words := "the rule has lost its " + r.lostTerms() + " since the request, which so causes nothing new"
	return deny(mayKeep, outage.RuleChanged.Because(words)).because(ruleChanged)
}
