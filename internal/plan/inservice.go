package plan

import (
	"cmp"

	"github.com/taintd/taintd/internal/state"
)

// inService is for a rule that wants no taint. It has no cause, or else it only reports.
func (p *pass) inService(d decision) decision {
	if d.change != "" {
		d.wait = d.ruleChanged().wait
	}
	if !d.acts() {
		return d
	}
	// A rule with no taint may still have a label or a cordon.
	d = p.withMarks(d)
	d.record = p.activeRecord(&d, "")
	if d.DryRun != nil {
		d.wait = cmp.Or(d.wait, p.dryRunWait(d.DryRun))
	}
	return d
}

// activeRecord is that of a rule that fires, is held or recovers. grant is the taint that it is allowed to have, or "".
func (p *pass) activeRecord(d *decision, grant string) state.Record {
	r := withMarksOf(&d.wants, d.record)
	r.Since, r.Taint, r.Starting, r.Paused = d.stored.Since, grant, d.slot.announces, d.paused && d.hasNode
	r.Requested = d.life.OnlyRequested()
	// After a restart, a rule counts as firing until its probe has spoken.
	r.Cleared = d.stored.Cleared && d.life.Verdict == ""
	if d.request != nil {
		r.Request = d.request.Digest()
	} else if r.Requested {
		r.Request = d.stored.Request
	}
	if grant != "" {
		r.Admission, r.Verify.Failed = new(d.admission.Admission), p.storedVerification(d.ruleView).Failed
	}
	if grant != "" && d.Budget != nil {
		r.Budget = d.Budget.Name
	}
	// A write before the answer to a first claim would only make that answer stale.
	answered := d.hasNode || d.slot.refused() || r.Starting != ""
	if answered && !r.Active() {
		r.Since = p.stamp()
	}
	return r
}
