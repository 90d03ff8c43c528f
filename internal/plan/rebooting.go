package plan

import (
	"cmp"
	"fmt"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/text"
)

// rebooting is for a rule that drains, while the host may be on its way down. If the host stays up, the rule asks again as a drained one does.
func (p *pass) rebooting(d decision, sofar nodeReboot) decision {
	switch {
	case !d.hasNode:
		return p.queued(d)
	case d.reboots && p.reboot.awaitsShutdown:
		// A host that shuts down takes the rebooter and the bus with it, which is no news.
		d = p.followDrain(d)
		d.wait = cmp.Or(d.wait, p.goingDown(&d, sofar))
		return d
	default:
		return p.drained(d, sofar)
	}
}

func (p *pass) goingDown(d *decision, r nodeReboot) outage.Wait {
	words := "rebooting"
	if d.request == nil {
		attempt := min(len(p.attemptsOf(d.ruleView, r, d.record.Drain.Began).earlier)+1, d.Reboot.MaxAttempts)
		words += fmt.Sprintf(", attempt %d of %d", attempt, d.Reboot.MaxAttempts)
	}
	if passedOver := p.Reboot.Preflight.PassedOver; len(passedOver) > 0 {
		words += ", passing over " + text.Some(passedOver)
	}
	return outage.Rebooting.Because(words)
}
