package plan

import (
	"slices"
	"time"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/state"
)

const (
	// shutdownBegins is how long after a request the host may still be on its way down while the agent runs.
	shutdownBegins = 2 * time.Minute
	// shutdownEnds is how long a host that has accepted is waited for, once no rule wants the reboot.
	shutdownEnds = 15 * time.Minute
	// podsReport is how long after its Node is Ready a kubelet may take to report on its pods.
	podsReport = 15 * time.Second
)

// nodeReboot is the node's one reboot, with its attempts. It outlives the rule that asked for it.
type nodeReboot struct {
	// under is the reboot that is under way, or zero.
	under    state.Reboot
	attempts []state.Attempt
	// served are the requests that a reboot has spent which kept the boot ID.
	served []string
	// host is GoingDown for as long as it may be. Unless it is Up, no rule that drains gives the node back.
	host outage.Host
	// accepted is true if the host may have said yes, and awaitsShutdown while the host is not asked again for that.
	accepted, awaitsShutdown bool

	order reboot.Order
	wake  time.Time
}

// carryReboot says what has become of the reboot that the state records.
func (p *pass) carryReboot() nodeReboot {
	r := p.followReboot()
	if r.host == outage.Up && p.anyTaskRuns() {
		r.host = outage.AtWork
	}
	return r
}

func (p *pass) followReboot() nodeReboot {
	r := nodeReboot{under: p.State.Reboot, served: p.stillServed()}
	r.under.At = p.notAfterNow(r.under.At)
	r.attempts = p.carriedAttempts(r.under)
	switch r = p.withTasksReboot(r); {
	case r.under.Boot == "":
		return r
	case r.under.Over(p.Boot) && p.notBack() == "":
		r.under = state.Reboot{}
		return r
	case r.under.Over(p.Boot):
		r.host, r.wake = outage.Booted, p.upcoming(p.ReadySince.Add(voterLag), p.ReadySince.Add(staticsReturn))
		return r
	case p.Reboot.For.Same(r.under.Attempt):
		r = p.ownReboot(r)
	default:
		r = p.inheritedReboot(r)
	}
	if r.host != outage.Up || p.isStillWanted(r) {
		return r
	}
	if !r.accepted { // It never came, so it does not count.
		r.attempts = slices.DeleteFunc(slices.Clone(r.attempts), r.under.Same)
	}
	return nodeReboot{attempts: r.attempts, served: r.served}
}

// ownReboot is for an attempt whose requests this process has made.
func (p *pass) ownReboot(r nodeReboot) nodeReboot {
	asked := p.Reboot.Asks
	r.accepted = !asked.Accepted.IsZero()
	again, end := asked.Accepted.Add(shutdownBegins), asked.Accepted.Add(shutdownEnds)
	switch {
	case r.accepted:
		r.under.Refused = false
	case asked.Denied:
		r.under.Refused = true
	case asked.Refusal != "": // there was no answer, so the host may have accepted
		r.under.Refused, end = false, asked.Asked.Add(shutdownBegins)
	}
	if asked.Open || p.Now.Before(end) {
		r.host = outage.GoingDown
	}
	r.awaitsShutdown, r.wake = p.Now.Before(again), p.upcoming(again, end)
	return r
}

// inheritedReboot is for an attempt that an earlier process has stored in this boot. That process may
// have crashed, or the host may have restarted all its programs and kept its boot ID.
func (p *pass) inheritedReboot(r nodeReboot) nodeReboot {
	r.accepted, r.wake = p.mayHaveAccepted(r.under), r.under.At.Add(shutdownBegins)
	r.awaitsShutdown = r.accepted
	early := p.Now.Before(r.wake)
	switch {
	case r.accepted && !early:
		r.under.Ended, r.host, r.served = true, outage.Booted, p.servedNow()
	case r.accepted, !r.under.Refused && (early || !p.Reboot.Known):
		r.host = outage.GoingDown
	}
	return r
}

// mayHaveAccepted is true unless the rebooter vouches that the host has accepted nothing since the attempt, or the host was refusing.
func (p *pass) mayHaveAccepted(under state.Reboot) bool {
	then, now := under.Rebooter, p.Reboot.Rebooter
	switch {
	case !p.Reboot.Known:
		return false
	case then.Process != "" && then.Process == now.Process:
		return now.Accepted > then.Accepted
	default:
		return !under.Refused
	}
}

// isStillWanted is for a reboot that is not on its way. A person's hold calls it off, unless the host has accepted it once.
func (p *pass) isStillWanted(r nodeReboot) bool {
	if !r.accepted && p.personsHold().level == mayRepair {
		return false
	}
	for i := range p.Config.Rules {
		c := &p.Config.Rules[i]
		if _, paused := p.Pause.Set.Covers(c.Name, p.names); paused || p.ignored(c.Name) || p.taskIsDue(c) {
			continue
		}
		if p.Lives[c.Name].Active() && p.reboots(c) && p.State.Rules[c.Name].Taint != "" {
			return true
		}
	}
	return false
}

// stillServed forgets the spent requests that are no longer on the Node.
func (p *pass) stillServed() []string {
	if len(p.State.Served) == 0 || p.requestsErr != nil {
		return p.State.Served
	}
	return p.rebootRequests(func(string, state.Request) bool { return false })
}

// servedNow is for a reboot that has just ended with the same boot ID.
func (p *pass) servedNow() []string {
	return p.rebootRequests(func(_ string, r state.Request) bool { return slices.Contains(p.State.Reboot.Serves, r.Digest()) })
}

// serves is for the reboot under way. Only the process that asks for it knows that a request has come before the host went down.
func (p *pass) serves(r nodeReboot) []string {
	own := r.order.Step == reboot.Ask || r.under.Boot != "" && p.Reboot.For.Same(r.under.Attempt)
	if !own || p.requestsErr != nil {
		return r.under.Serves
	}
	return p.rebootRequests(func(name string, r state.Request) bool { return p.State.Begun(name, r, p.Now) })
}

// rebootRequests are the digests of the Node's requests for a reboot that are spent already, or that spends picks.
func (p *pass) rebootRequests(spends func(rule string, r state.Request) bool) (digests []string) {
	requests, _ := state.RequestsOf(p.Node) // unreadable ones ask for nothing
	for name, request := range requests {
		if _, known := p.names[p.State.Present(name)]; !known || request.Reboot == nil {
			continue
		}
		if spends(name, request) || slices.Contains(p.State.Served, request.Digest()) {
			digests = append(digests, request.Digest())
		}
	}
	slices.Sort(digests)
	return digests
}

// withStep takes the order of the rule that has the reboot in hand.
func (p *pass) withStep(r nodeReboot, d *decision) nodeReboot {
	if r.order = d.reboot.order; r.order.Step == reboot.Ask {
		return p.withAttempt(r, d)
	}
	return r
}

// withUpkeep completes the order with what holds whether or not a rule reboots now: the ledger, the rooms and the guard.
func (p *pass) withUpkeep(r nodeReboot) nodeReboot {
	r.under.Serves = p.serves(r)
	// A pod's status may be left from the boot before, for a moment after its Node's is new.
	reported := p.ReadySince.Add(podsReport)
	r.order.Ledger, r.order.Node, r.order.Guard = p.ledger(r), p.Node.UID, p.guard()
	r.order.MayHaveRooms, r.order.KeepsRooms = p.everHadRebooter(), r.host != outage.Up || p.Now.Before(reported)
	if r.order.GoingDown = r.host == outage.GoingDown; r.order.GoingDown && r.order.Step == reboot.Rest {
		r.order.Intent = p.State.RebootIntent // it says no more than the attempt, so it is not worth a write
	}
	if r.order.MayHaveRooms {
		r.wake = p.upcoming(r.wake, reported)
	}
	return r
}

func (p *pass) everHadRebooter() bool { return p.State.Can.Rebooter || p.State.Can.HadRebooter }

// ledger has the attempts for as long as the node reboots.
func (p *pass) ledger(r nodeReboot) *reboot.Ledger {
	switch {
	case !p.Config.Reboots() && !p.everHadRebooter():
		return nil
	case r.under.Boot == "" && len(p.inheritedAttempts()) > 0 && !p.allReported():
		return nil // a rule may yet have to take its outage from there
	case r.under.Boot == "":
		return &reboot.Ledger{}
	default:
		return &reboot.Ledger{Node: p.Node.UID, Attempts: r.attempts}
	}
}

// hasBooted reports whether the host has since the last write, whoever asked for that.
func (p *pass) hasBooted() bool {
	newBoot := p.State.Boot != "" && p.Boot != "" && p.State.Boot != p.Boot
	return newBoot || p.State.Reboot.Over(p.Boot)
}

// hasRebooted reports whether the host has while the rule had the node.
func (p *pass) hasRebooted(rule string) bool {
	record := p.State.Rules[rule]
	return record.Taint != "" && (record.Rebooted || p.hasBooted())
}
