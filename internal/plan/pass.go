package plan

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
)

// pass is an Input, with what several steps read from it. Nothing changes it once newPass
// has returned. Each step is a method that returns a value.
type pass struct {
	Input
	// openRequests are those that no reboot has spent, and requests those of them that have begun.
	openRequests, requests state.Requests
	requestsErr            error
	ignores                state.Ignores
	resets                 resets
	// taints are those that the Node counts as having.
	taints []corev1.Taint
	// account is what the Node takes from the fleet now.
	account outage.Account
	// names describe the rules of the configuration.
	names map[string]state.Name

	// The reboot and the daemons are the node's, and settling is a budget's. So all are inputs of every rule's stage.
	reboot     nodeReboot
	daemons    nodeDaemons
	recoveries []recovery
}

func newPass(in Input) *pass {
	in.Pause.Set = in.Pause.Set.At(in.Now)
	p := &pass{Input: in, ignores: state.IgnoresOf(in.Node).At(in.Now), names: namesOf(in.Config, in.State), resets: resetsOf(in.Node, in.State)}
	p.openRequests, p.requestsErr = in.State.OpenRequests(in.Node, in.Boot, in.Now)
	p.requests = maps.Clone(p.openRequests)
	maps.DeleteFunc(p.requests, func(rule string, r state.Request) bool { return !in.State.Begun(rule, r, in.Now) })
	p.Lives = in.Lives.Ask(in.Node, in.State, in.Boot, in.Now)
	p.taints, p.account = p.State.TaintsOn(in.Node), outage.AccountOf(in.Node, &p.State)
	p.daemons = p.followDaemons()
	p.reboot = p.carryReboot()
	p.recoveries = p.findRecoveries()
	return p
}

func (p *pass) ignored(rule string) bool { return p.ignores.Cover(p.State.NamesOf(rule)) }

// allReported reports whether every rule that applies has a verdict.
func (p *pass) allReported() bool {
	for name, life := range p.Lives {
		if life.Selected && life.Verdict == "" && !p.ignored(name) {
			return false
		}
	}
	return true
}

// nextAppointment is when a request begins, or a pause or an override ends, or zero.
func (p *pass) nextAppointment() (next time.Time) {
	for _, request := range p.openRequests {
		next = p.upcoming(next, request.From)
	}
	for _, note := range p.Pause.Set {
		next = p.upcoming(next, note.Until)
	}
	for _, end := range p.ignores {
		next = p.upcoming(next, end)
	}
	return next
}

// upcoming is the first of some times that has not passed, or zero.
func (p *pass) upcoming(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && p.Now.Before(t) {
			first = retry.Sooner(first, t)
		}
	}
	return first
}

// stamp is now as the state records it.
func (p *pass) stamp() time.Time { return p.Now.UTC().Truncate(time.Second) }

// notAfterNow returns a stored time, or now for one that lies in the future, since the host's clock has been put back.
func (p *pass) notAfterNow(stored time.Time) time.Time {
	if stored.After(p.Now) {
		return p.stamp()
	}
	return stored
}

// wasReset reports whether this plan records a reset of the rule. It does so once every probe has acted on its own.
func (p *pass) wasReset(rule string) bool {
	return p.resets.open(p.State.NamesOf(rule)) != "" && !p.Lives.resetting()
}
