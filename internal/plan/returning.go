package plan

import (
	"cmp"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// returning is for a rule that drains and still fires, on a node that has rebooted and is not back. Nothing is judged until it is.
func (p *pass) returning(d decision) decision {
	if !d.hasNode {
		return p.queued(d)
	}
	d = p.followDrain(d)
	d.wait = cmp.Or(d.wait, p.returnWait(p.notBack()))
	return d
}

func (p *pass) returnWait(awaited string) outage.Wait {
	meanwhile := "the taint stays"
	if !p.State.Daemons.GaveWay.IsZero() {
		meanwhile = "the cordon stands for the taint"
	}
	return outage.Returning.Because("the node has rebooted; " + meanwhile + " until " + cmp.Or(awaited, "it is back"))
}

// notBack is what a node that has rebooted still waits for, or "".
func (p *pass) notBack() string {
	if !p.readyInThisBoot() || !p.allReported() {
		return "it is Ready and every rule has reported"
	}
	if p.daemons.awaited != "" {
		return p.daemons.awaited
	}
	var pending []string
	for i := range p.Config.Rules {
		r := &p.Config.Rules[i]
		wouldTaint := r.Severity == config.Warning && r.Taint != nil
		if wouldTaint && p.Lives[r.Name].Phase == rule.Pending && !p.ignored(r.Name) {
			pending = append(pending, "rule "+r.Name)
		}
	}
	if len(pending) > 0 {
		return "it is clear whether a fault lasts, for " + text.Some(pending)
	}
	return p.controlPlaneNotBack()
}

// readyInThisBoot allows for a Ready condition that is left from the boot before.
func (p *pass) readyInThisBoot() bool {
	seen := p.Node.Status.NodeInfo.BootID
	stale := seen == p.State.Reboot.Boot && seen != p.Boot
	return state.Ready(p.Node) && !stale
}
