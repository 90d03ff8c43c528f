package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// personsHold is the clause that keeps a node from rebooting while a person has it, or may have.
func (p *pass) personsHold() permit {
	blocked := func(by string) permit { return deny(mayRepair, outage.RebootBlocked.Because("no reboot while "+by)) }
	if p.Node.Spec.Unschedulable && !p.State.Cordon {
		return blocked("somebody else has cordoned the node")
	}
	if p.requestsErr != nil {
		return blocked("the annotation " + state.RequestAnnotation + " is unreadable")
	}
	for _, name := range slices.Sorted(maps.Keys(p.requests)) {
		if request := p.requests[name]; request.Reboot == nil {
			return blocked(fmt.Sprintf("rule %s is requested %s", name, request.Note))
		}
	}
	answer := allowed
	for i := range p.Config.Rules {
		r := &p.Config.Rules[i]
		switch life := p.Lives[r.Name]; {
		case !r.Holds() || !Selects(r, p.Node):
		case life.Own == health.Firing:
			return blocked("rule " + r.Name + " fires")
		case life.Own == health.Unknown && !p.ignored(r.Name):
			return blocked("rule " + r.Name + " cannot tell whether somebody is at work")
		case life.Own == "":
			answer = untilReported
		}
	}
	return answer
}
