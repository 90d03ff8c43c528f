package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
)

// UnitState is a state for which the systemd probe fires.
type UnitState string

// The states of a unit.
const (
	// UnitActive includes activating, reloading, deactivating and a queued
	// start or restart job.
	UnitActive UnitState = "active"
	// UnitFailed lasts through the next run, until one succeeds.
	UnitFailed UnitState = "failed"
	// UnitInactive is whatever is not UnitActive, so it includes UnitFailed.
	UnitInactive UnitState = "inactive"
	// UnitRestarting is for a service that systemd has had to restart often.
	UnitRestarting UnitState = "restarting"
)

// SystemdOptions configures NewSystemd.
type SystemdOptions struct {
	// Units are full names, such as maintenance.target. Under UnitFailed they may be globs.
	Units []string
	// When is UnitActive if empty.
	When UnitState
	// Count restarts Within that time make UnitRestarting. They are 5 and 20 minutes if zero.
	Count  int
	Within time.Duration
}

// NewSystemd returns a probe that fires while any unit is in the given state.
// It asks over the host's system bus, wakes on that bus's signals, and
// reconnects by itself. Where it may not subscribe to them, it polls.
func NewSystemd(root string, o SystemdOptions) Probe {
	if o.When == "" {
		o.When = UnitActive
	}
	o.Count, o.Within = cmp.Or(o.Count, 5), cmp.Or(o.Within, 20*time.Minute)
	p := &systemdProbe{host: host(root), SystemdOptions: o, ends: map[string]runEnd{}, restarts: map[string]*tally{}}
	if o.When == UnitFailed {
		p.Units = slices.DeleteFunc(slices.Clone(o.Units), isGlob)
		p.globs = slices.DeleteFunc(slices.Clone(o.Units), func(name string) bool { return !isGlob(name) })
	}
	return p
}

const (
	firstRedial = 100 * time.Millisecond
	lastRedial  = 10 * time.Second
	// deafPoll is between checks where no signal will come.
	deafPoll = 2 * time.Second
)

type systemdProbe struct {
	SystemdOptions
	host host
	bus  *bus
	// admitted is true once the bus has let the agent in.
	admitted bool
	// started names a unit that was starting when the bus went away, as it
	// does on the way to rescue.target. It holds until the bus answers again.
	started string
	// ends are kept only for UnitFailed, and only around a failure.
	ends map[string]runEnd
	// globs have been taken out of Units.
	globs []string
	// restarts are kept only for UnitRestarting. forgiving is true from a reset until they have been read again.
	restarts  map[string]*tally
	forgiving bool

	again *time.Timer
	delay time.Duration
}

func (p *systemdProbe) Check(ctx context.Context, in Input) Result {
	if p.again != nil {
		p.again.Stop()
	}
	if in.Reset {
		in.Facts, p.forgiving = nil, true
	}
	r, err := p.ask(ctx, in)
	if err == nil {
		p.started, p.delay = "", 0
		if p.bus.deaf {
			p.again = time.AfterFunc(deafPoll, in.wake)
			r.Notice = "systemd refuses a subscription, as some SELinux policies make it do; asking every " + deafPoll.String() + " instead"
		}
		return r
	}
	if p.bus != nil {
		if unit := p.bus.signals.starting(); unit != "" {
			p.started = unit
		}
		p.bus.close()
		p.bus = nil
	}
	if p.delay = max(2*p.delay, firstRedial); p.delay < lastRedial {
		p.again = time.AfterFunc(p.delay, in.wake)
	} else {
		p.delay = lastRedial
	}
	if p.started != "" && p.When == UnitActive {
		return result(Firing, "UnitActive", p.started+" was starting when the system bus went away")
	}
	return p.cannotAsk(err)
}

func (p *systemdProbe) Close() error {
	if p.again != nil {
		p.again.Stop()
	}
	if p.bus != nil {
		p.bus.close()
	}
	return nil
}

func (p *systemdProbe) ask(ctx context.Context, in Input) (Result, error) {
	if p.bus == nil {
		b, err := dialBus(ctx, p.host, in.wake)
		if err != nil {
			return Result{}, err
		}
		p.bus, p.admitted = b, true
	}
	if r, err := p.askStarting(ctx); err != nil || r.Verdict == Firing {
		return r, err
	}
	answer, err := p.bus.units(ctx, p.Units, shutdownTarget)
	if err != nil {
		return Result{}, err
	}
	units, shutdown := answer[:len(p.Units)], answer[len(p.Units)]
	over, facts, err := p.judgeOverTime(ctx, units, in)
	if err != nil {
		return Result{}, err
	}
	results := append([]Result{p.judge(units)}, over...)
	r, bad := worst(results)
	if !bad {
		r = results[0]
	}
	// A shutdown stops units, and may make them fail.
	if !bad || r.Verdict == Firing && p.When != UnitActive {
		r, err = p.unlessStopping(ctx, r, shutdown)
	}
	r.Facts = facts
	return r, err
}

// judgeOverTime returns what is wrong, or may be, although no unit's present state shows it.
func (p *systemdProbe) judgeOverTime(ctx context.Context, units []dbus.UnitStatus, in Input) ([]Result, Facts, error) {
	switch p.When {
	case UnitRestarting:
		return p.judgeRestarts(ctx, units, in)
	case UnitFailed:
		reruns, err := p.judgeReruns(ctx, units, in.Active)
		if err != nil || len(p.globs) == 0 {
			return reruns, Facts{}, err
		}
		matching, facts, err := p.judgeGlobs(ctx, in)
		return append(reruns, matching...), facts, err
	default:
		return nil, Facts{}, nil
	}
}

func (p *systemdProbe) unlessStopping(ctx context.Context, r Result, shutdown dbus.UnitStatus) (_ Result, err error) {
	// These have asked further questions, and a shutdown may have begun meanwhile.
	if p.When == UnitFailed || p.When == UnitRestarting {
		if shutdown, err = p.bus.shutdown(ctx); err != nil {
			return r, err
		}
	}
	if running(shutdown.ActiveState) || startQueued(shutdown) {
		r = result(Unknown, "HostStopping", "the host is shutting down")
	}
	return r, nil
}

// askStarting asks first about a unit whose start was signalled. If it fires,
// systemd is spared loading the others just when the answer is most urgent.
func (p *systemdProbe) askStarting(ctx context.Context) (Result, error) {
	name := p.bus.signals.starting()
	if p.When != UnitActive || !slices.Contains(p.Units, name) {
		return Result{}, nil
	}
	one := systemdProbe{SystemdOptions: SystemdOptions{Units: []string{name}, When: UnitActive}}
	units, err := p.bus.units(ctx, one.Units)
	if err != nil {
		return Result{}, err
	}
	return one.judge(units), nil
}

func (p *systemdProbe) judge(units []dbus.UnitStatus) Result {
	var missing []string
	for i, u := range units {
		name := p.Units[i]
		switch {
		case p.When == UnitActive && running(u.ActiveState):
			return result(Firing, "UnitActive", name+" is "+u.ActiveState)
		case p.When == UnitActive && startQueued(u):
			return result(Firing, "UnitActive", name+" is starting")
		case p.When == UnitFailed && u.ActiveState == "failed":
			return unitFailed(name)
		case u.LoadState == "not-found" && !running(u.ActiveState):
			missing = append(missing, name)
		case p.When == UnitInactive && !running(u.ActiveState) && !startQueued(u):
			return result(Firing, "UnitInactive", fmt.Sprintf("%s is %s; see systemctl status %s", name, u.ActiveState, name))
		}
	}
	switch {
	case len(missing) == 0:
		return result(OK, "UnitsOK", fmt.Sprintf("not %s: %s", p.When, strings.Join(slices.Concat(p.Units, p.globs), ", ")))
	case p.When == UnitActive:
		return result(OK, "UnitNotFound", "no unit is active; not installed: "+strings.Join(missing, ", "))
	default:
		return result(Unknown, "UnitNotFound", "not installed: "+strings.Join(missing, ", "))
	}
}

func running(activeState string) bool {
	return activeState != "inactive" && activeState != "failed"
}

func startQueued(u dbus.UnitStatus) bool {
	return slices.Contains([]string{"start", "restart", "reload-or-start"}, u.JobType)
}
