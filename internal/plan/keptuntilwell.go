package plan

import (
	"cmp"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
)

// keptUntilWell is for a rule that would give the node back, after a reboot from which the node has not come back well.
// The budget and the daemons say what is not well. If the rule fires again, it needs a new admission.
func (p *pass) keptUntilWell(d decision) decision {
	d = p.keep(d)
	d.record.Admission, d.record.Paused, d.record.Cleared = p.State.AdmissionOf(d.Name).Lapse(), false, !d.life.Active()
	d.record.Drain = state.Drain{Policy: d.stored.Drain.Policy, Done: d.stored.Drain.Done}
	var deferred outage.Wait
	if d.life.Active() {
		// It fires again, and has given the node back.
		d.phase, d.permit = rule.Waiting, d.ruleView.permit
		d.sets, d.mayAdd, deferred = configuredMarks(d.Rule), d.permit.allows(mayRepair), p.admissionWait(&d, d.permit)
	}
	d.wait = cmp.Or(p.keptWait(), deferred, p.daemonsWait(d.Name))
	return d
}
