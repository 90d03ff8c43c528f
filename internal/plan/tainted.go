package plan

import (
	"cmp"

	"github.com/taintd/taintd/internal/outage"
)

// tainted is for a rule that has the node, and evicts nothing: it has no drain, or waits to be admitted to one. It counts the pods meanwhile.
func (p *pass) tainted(d decision) decision {
	if !d.hasNode {
		return p.queued(d)
	}
	if d.Drain {
		d = p.followDrain(d)
	}
	d.wait = cmp.Or(d.wait, p.taintedWait(&d))
	return d
}

func (p *pass) taintedWait(d *decision) outage.Wait {
	switch {
	case d.permit.obstacle == ruleChanged:
		return d.permit.wait
	case d.awaitsAdmission():
		return p.admissionWait(d, d.entry.permit)
	default:
		return drainWait(d)
	}
}

// awaitsAdmission is false for a drain under a frozen budget, which has words of its own.
func (d *decision) awaitsAdmission() bool {
	frozenDrain := d.Drain && d.permit.obstacle == frozen
	return d.admission.incomplete() && d.life.Confirmed() && !frozenDrain
}
