package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/controlplane"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
)

// yielded is for a rule whose node another rule has retired. It keeps nothing but its facts.
func (p *pass) yielded(d decision) decision {
	d.record.Retry, d.permit, d.admission = time.Time{}, untilVerdict, admission{}
	if d.acts() {
		d.wait = outage.Retired.Because("rule " + d.retirement.by + " has retired the node")
		d.phase, d.permit = rule.Waiting, deny(mayRepair, d.wait)
	}
	return d
}

// retirement is what the rules that retire nodes mean for a rule that they name.
type retirement struct {
	// by is the rule whose taint has taken its place, or "".
	by string
	// impending is true while a rule is about to retire the node, so that a reboot would be in vain.
	impending bool
}

// retirementOf takes the decisions of the rules that retire.
func (p *pass) retirementOf(r *ruleView, retirers []decision) (found retirement) {
	for i := range retirers {
		d := &retirers[i]
		if !slices.Contains(d.Probe.Retire.Rules, r.Name) || d.ownTaint.refused {
			continue
		}
		// After a reset, the node only waits for its verify. A fault that comes meanwhile is repaired like any other.
		if onlyVerifies := d.record.Verify.Owed() && d.record.Verify.Failed == ""; d.record.Taint != "" && !onlyVerifies {
			found.by = cmp.Or(found.by, d.Name)
		}
		due := d.life.Active() || p.retireCause(d.Rule, p.Before) != ""
		if canAct := d.Taint != nil && d.applies(); due && canAct && d.phase != rule.Waiting {
			found.impending = true
		}
	}
	return found
}

// yields reports whether a rule leaves the node to the rule that has retired it.
func (p *pass) yields(r *ruleView) bool {
	switch {
	case r.retirement.by == "":
		return false
	case r.request != nil || r.Holds() && r.life.Active():
		return false // a person has the node by this rule
	default:
		// A control-plane node that reboots keeps its place in the guard until it is back.
		return p.reboot.host == outage.Up || !r.hasDrained() || !controlplane.Has(p.Node)
	}
}
