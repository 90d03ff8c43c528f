package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/pkg/taint"
)

// starting is for a rule whose taint is due: it has announced its start, or the taint that it was granted is missing.
func (p *pass) starting(d decision) decision { return p.tainted(p.holdNode(d)) }

// holdNode is the first step of every stage in which a rule fires. It asks for the admission, the taint and the slot
// that the rule lacks, and keeps those that it has. Its wait is set only if the taint is late or kept off, and then comes before any other.
func (p *pass) holdNode(d decision) decision {
	if d.entry = p.askForAdmission(d.ruleView); d.entry.granted {
		d.admission = p.grant(d.ruleView)
	}
	d.ownTaint = p.withEscalation(&d, p.placeTaint(&d, d.Taints()))
	d.slot = p.askForSlot(d.ruleView, d.admission, d.Budget, d.permit, d.ownTaint, d.started).behind(d.entry)
	if d.taints = d.ownTaint.wishes; d.ownTaint.hasNode {
		d = p.withMarks(d)
	}
	d.record = p.activeRecord(&d, d.ownTaint.grant)
	if d.undecided = d.slot.answer == awaited; p.isUnanswered(&d) {
		d.unanswered = cmp.Or(p.Before[d.Name].unanswered, p.Now)
	}
	if !d.unanswered.IsZero() && p.Now.Sub(d.unanswered) >= patience {
		d.wait, d.undecided = outage.TaintDelayed.Because(p.delay(&d)), false
	}
	if d.hasNode {
		d.wait = cmp.Or(p.taintObstacle(&d), d.wait)
	}
	return d
}

// taintObstacle is what keeps the taint off the Node, though the rule has been allowed to set it.
func (p *pass) taintObstacle(d *decision) outage.Wait {
	_, ours := p.ownedOnNode(*d.Taint)
	switch {
	case d.ownTaint.standing:
		return outage.Wait{}
	case p.Refusals.Of(*d.Taint) != "":
		return outage.TaintRefused.Because(p.Refusals.Of(*d.Taint))
	case taint.Occupied(p.taints, *d.Taint) && !p.hasTaint(*d.Taint) && !ours:
		return outage.TaintTaken.Because("somebody else set " + d.Taint.Key + " with another value")
	default:
		return outage.Wait{}
	}
}

// patience is how long an answer may take before the rule says that it waits for it.
const patience = 5 * time.Second

// isUnanswered reports whether a rule that fires has had neither its taint or admission, nor a no.
func (p *pass) isUnanswered(d *decision) bool {
	if !d.life.Confirmed() {
		return false
	}
	if d.entry.granted || d.slot.answer == awaited {
		return true
	}
	_, refused := p.Refusals[taintPart(*d.Taint)]
	due := d.ownTaint.placed && d.permit.allows(mayRepair)
	return due && !refused && !taint.Occupied(p.taints, *d.Taint)
}

// delay says what such a rule waits for.
func (p *pass) delay(d *decision) string {
	switch {
	case p.WriteError != "":
		return "the Node cannot be written: " + p.WriteError
	case d.entry.permit.obstacle == unreported:
		return "it waits for every rule and the rebooter to report"
	case d.Budget != nil && slices.Contains(p.AskingGates, d.Budget.Name):
		return fmt.Sprintf("the gates of budget %q have not answered", d.Budget.Name)
	case d.Budget == nil && slices.Contains(p.AskingGates, p.Config.ControlPlane.Queue.Name):
		return "the gates of protect have not answered"
	default:
		return "the API server answers slowly, or another client changes the Node before each write can land"
	}
}
