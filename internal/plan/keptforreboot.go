package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
)

// keptForReboot is for a rule that has drained the node and no longer wants it, while the host is going down or has yet to return.
func (p *pass) keptForReboot(d decision) decision {
	d = p.keep(d)
	d.wait = p.keptWait()
	return d
}

// keptWait is the wait of any rule that only keeps the node, if a reboot is under way.
func (p *pass) keptWait() outage.Wait {
	switch p.reboot.host {
	case outage.Up:
		return outage.Wait{}
	case outage.Booted:
		return p.returnWait(p.notBack())
	default:
		return outage.Rebooting.Because("the taint stays until the node is back, since the host may be on its way down")
	}
}

// keep leaves a rule's taints, label, cordon, annotations, slot and record as they are, and adds nothing.
func (p *pass) keep(d decision) decision {
	d.wants = p.keptWants(d.Name, d.stage, p.keptRecord(&d))
	d.permit, d.admission, d.slot = untilVerdict, admission{}, slotQueue{need: need{keeps: true, inUse: true}}
	d.ownTaint.standing = d.Taint != nil && p.hasTaint(*d.Taint)
	if d.applies() && !d.life.Active() {
		d.phase = rule.Recovering
	}
	return d
}

// keptRecord is the stored one, with what the rule's probe has found since.
func (p *pass) keptRecord(d *decision) state.Record {
	record := d.stored
	record.Probe, record.Facts, record.Retry, record.Starting = d.record.Probe, d.record.Facts, d.record.Retry, ""
	record.Retired, record.RuleChanged, record.Verify = d.record.Retired, "", p.storedVerification(d.ruleView)
	if d.request != nil {
		record.Request = d.request.Digest()
	}
	record.Verify.Round = state.Round{} // its pod would not outlast what the node is kept for
	return record
}

func (p *pass) keptWants(name string, stage outage.Stage, record state.Record) wants {
	taints := record.Granted()
	for _, owned := range p.State.TaintsOf(name) {
		if !slices.ContainsFunc(record.Granted(), func(granted corev1.Taint) bool { return granted.MatchTaint(&owned) }) {
			taints = append(taints, owned)
		}
	}
	return wants{rule: name, stage: stage, hasNode: true, taints: keeping(taints), keeps: p.storedMarks(record), record: record}
}
