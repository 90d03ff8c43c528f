package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/taintd/taintd/internal/controlplane"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/state"
)

// drained is for a rule whose node is empty. It watches for pods that arrive, and goes for the reboot if it has one.
// sofar is the node's reboot after the rules before this one.
func (p *pass) drained(d decision, sofar nodeReboot) decision {
	d = p.followDrain(d)
	switch {
	case !d.reboots:
	case p.isOutOfAttempts(&d, sofar):
		d = p.outOfAttempts(d)
	case d.isReadyToReboot():
		d = p.goForReboot(d, sofar)
	}
	d.wait = cmp.Or(d.wait, d.reboot.wait, p.drainingWait(&d))
	return d
}

// rebootStep is what one rule does about the node's reboot.
type rebootStep struct {
	wait  outage.Wait
	order reboot.Order
	// attempt has the words for the reboot, if the order is to ask for it.
	attempt string
	// recheck is when the rule wants a verdict, or zero.
	recheck time.Time
}

// isReadyToReboot reports whether the rule itself has nothing against a reboot.
func (d *decision) isReadyToReboot() bool {
	if d.retirement.impending && d.request == nil {
		return false
	}
	// An admission counts once it is stored.
	admitted := d.admission.allows(state.ActReboot) && !d.entry.granted
	return admitted && d.drain.done && d.permit.allows(mayStart)
}

// approachReboot orders the last check, and then the request. It orders nothing if an earlier rule has.
func (p *pass) approachReboot(d *decision, sofar nodeReboot) (step rebootStep) {
	if permit := firstDenial(p.couldReboot(), p.windowFor(d.ruleView), p.faultHasLasted(d.ruleView), p.attemptsKnown()); !permit.allows(mayStart) {
		return rebootStep{wait: permit.wait, recheck: permit.until}
	}
	check, order := p.Reboot.Preflight, *d.drain.order
	_, paused := check.Pause.At(p.Now).Covers(d.Name, p.names)
	gated := p.gatedNode(d.ruleView)
	current := check.Drain == order && check.Gated == (gated != nil) && p.Now.Before(check.At.Add(reboot.Fresh))
	passed := current && check.Against == "" && !paused
	intent, announced := p.rebootIntent(passed, paused)
	fresh, stale := p.fresh(d.ruleView)
	switch step.recheck = stale; {
	case sofar.order.Step != reboot.Rest:
	case fresh && passed && announced:
		step.order, step.attempt = reboot.Order{Step: reboot.Ask, Drain: order, Intent: intent}, p.goingDown(d, sofar).Message
	default:
		step.order = reboot.Order{Step: reboot.RunPreflight, Drain: order, Intent: intent}
	}
	step.order.Gated = gated
	step.wait = p.rebootWait(d, sofar, step.attempt != "", paused)
	return step
}

// rebootIntent is what a control-plane node stores before its last check, so that its peers' checks see it. A first look comes
// before that, so a guard that is busy costs no write. announced is true if the latest check counts: it began after the intent was stored.
func (p *pass) rebootIntent(checkPassed, paused bool) (intent time.Time, announced bool) {
	stored, check := p.State.RebootIntent, &p.Reboot.Preflight
	switch {
	case !controlplane.Has(p.Node):
		return time.Time{}, true
	case stored.IsZero() && checkPassed:
		return p.Now.UTC(), false
	case stored.IsZero() || !check.Intent.Equal(stored):
		return stored, false
	case paused || check.Against != "" && !check.GoesFirst:
		return time.Time{}, false // it withdraws
	default:
		return stored, true
	}
}

// rebootWait is for a rule that may reboot now. asks is true if this plan orders the request.
func (p *pass) rebootWait(d *decision, sofar nodeReboot, asks, paused bool) outage.Wait {
	const mostLapses = 3
	view := &p.Reboot
	checked := view.Preflight.Drain == *d.drain.order
	switch {
	case checked && view.Preflight.Guarded:
		return outage.ControlPlaneBusy.Because(view.Preflight.Against)
	case checked && view.Preflight.GateClosed:
		return outage.GateClosed.Because(view.Preflight.Against)
	case checked && view.Preflight.Against != "":
		return outage.RebootBlocked.Because("no reboot: " + view.Preflight.Against)
	case view.LedgerError != "":
		return outage.RebootBlocked.Because("no reboot: cannot record the attempt in a Lease: " + view.LedgerError)
	case view.Lapses >= mostLapses && !asks && !paused:
		return outage.RebootBlocked.Because(fmt.Sprintf("no reboot: the API server answers too slowly for the last check, which vouches for %s", reboot.Fresh))
	case sofar.under.Boot == "" && !asks:
		return outage.Wait{}
	case view.Refusal != "" && view.For.Same(sofar.under.Attempt):
		return outage.RebootFailed.Because("the host has not rebooted: " + view.Refusal)
	default:
		return p.goingDown(d, sofar)
	}
}

// couldReboot is the clause that holds for the start of a rule that reboots, and again for its reboot.
func (p *pass) couldReboot() permit {
	switch {
	case !p.Reboot.Known:
		return untilReported
	case p.Reboot.Missing != "":
		return deny(mayRepair, outage.RebooterMissing.Because("no rebooter answers"))
	case p.Boot == "":
		return deny(mayRepair, outage.RebootBlocked.Because("no reboot while the host's boot ID is unreadable"))
	default:
		return p.personsHold()
	}
}

// faultHasLasted is for a rule that resumed as firing. A probe may fire for a while after
// any boot, so it has to last as long as it would in a new rule. An open reset comes first too.
func (p *pass) faultHasLasted(r *ruleView) permit {
	if due := r.life.From.Add(r.For); r.life.To.Before(due) {
		return untilReported.lasting(due)
	}
	if p.Lives.resetting() {
		return untilReported
	}
	return allowed
}
