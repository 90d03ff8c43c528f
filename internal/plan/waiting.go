package plan

import (
	"cmp"
	"fmt"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
)

// waiting is for a rule that fires, and does not have the node. It asks for its turn, unless it has given the node back for now.
func (p *pass) waiting(d decision) decision {
	if d.deferral == (deferral{}) {
		return p.starting(d)
	}
	d.slot = slotQueue{answer: refused}
	if d.deferral.until.IsZero() {
		d.taints = softTaint(&d)
	}
	d.phase, d.record = rule.Waiting, p.activeRecord(&d, "")
	d.wait = p.admissionWait(&d, d.permit)
	return d
}

// queued is for a rule that has asked for its turn, and has not been given the node.
func (p *pass) queued(d decision) decision {
	d.taints = append(d.taints, softTaint(&d)...)
	if p.isHeld(&d) {
		d.phase = rule.Waiting
	}
	var wait outage.Wait
	if d.phase == rule.Waiting || d.permit.obstacle == ruleChanged {
		wait = p.admissionWait(&d, d.entry.permit)
	}
	d.wait = cmp.Or(d.wait, wait)
	return d
}

// isHeld reports whether a rule fires and may not start. A rule that was held stays so until its next answer.
func (p *pass) isHeld(d *decision) bool {
	switch {
	case d.life.Phase != rule.Firing:
		return false
	case d.slot.refused() || d.permit.obstacle == noVerdict:
		return true
	default:
		return d.slot.answer == awaited && p.Before[d.Name].Phase == rule.Waiting
	}
}

// softTaint steers new pods away from a node that waits for its budget.
func softTaint(d *decision) []wish {
	if d.SoftTaint() == nil || d.permit.obstacle == noAttemptLeft {
		return nil
	}
	return []wish{{*d.SoftTaint(), d.slot.refused() && d.permit.allows(mayRepair)}}
}

// admissionWait is what keeps a rule from its start or its admission.
func (p *pass) admissionWait(d *decision, permit permit) outage.Wait {
	switch {
	case !permit.allows(mayKeep) || d.slot.answer == awaited:
		return p.Before[d.Name].Wait // the answer is on its way
	case !permit.allows(mayStart) && permit.obstacle != frozen:
		return permit.wait
	case d.slot.notYet.Reason != "":
		return d.slot.notYet
	case d.slot.answer == failed:
		return outage.ClaimFailed.Because(p.SlotError)
	case d.Budget == nil:
		return outage.Wait{}
	default:
		return d.Budget.NoFreeSlot()
	}
}

// deferralOf says whether planned work stays away from the node, and returns the rule's permit in that light.
func (p *pass) deferralOf(r *ruleView) (deferral, permit) {
	permit := p.permitOf(r)
	if r.forPerson {
		return deferral{}, permit // only that person gives the node back
	}
	if d := p.giveUp(r, permit); d != (deferral{}) {
		if r.life.Confirmed() && p.restraint(r).allows(mayStart) {
			words := fmt.Sprintf("the drain gave up after %s, and tries again at %s", r.GiveUpAfter, shown(d.until))
			permit = deny(mayRepair, outage.DrainGaveUp.Because(words)).lasting(d.until)
		}
		return d, permit
	}
	switch {
	case !permit.allows(mayStart) || !r.isPlannedReboot() || !r.granted():
		return deferral{}, permit
	case p.leavesToPerson(r):
		return deferral{begins: true}, p.personsHold()
	case p.missedWindow(r):
		return deferral{begins: true}, p.window(r.Budget)
	default:
		return deferral{}, permit
	}
}

// leavesToPerson reports whether planned work gives up its slot, since a person's rule has the node.
// Once it has rebooted the node it does not, or to park a sick node would let a bad patch go on.
func (p *pass) leavesToPerson(r *ruleView) bool {
	return !p.hasRebooted(r.Name) && p.reboot.under.Boot == "" && p.personHasTheNode()
}

// isPlannedReboot is true for a rule such as a patch, while nobody has asked for it by hand.
func (r *ruleView) isPlannedReboot() bool { return r.reboots && r.request == nil && !r.Probe.Fault }

// missedWindow reports whether planned work that has the node could now reboot it only in a later window.
func (p *pass) missedWindow(r *ruleView) bool {
	switch {
	case r.admission.incomplete():
		return false
	case p.window(r.Budget).allows(mayStart) || p.reboot.host != outage.Up:
		return false
	default:
		// A node that a person has set aside stays out. So does one that its reboots have not helped.
		return p.personsHold().allows(mayStart) && !p.attemptsOf(r, p.reboot, r.stored.Drain.Began).exhausted()
	}
}
