package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/state"
)

// Its probe is asked so seldom that only a plan's own wake-up can be in time.
const sleepy = `rules: [{name: work, file: {path: /work}, interval: 24h, taint: w:NoSchedule, drain: true, cordon: false}]`

func scheduled(in time.Duration, withReboot bool) event {
	return edit(func(s *script) {
		r := state.Request{Note: state.Note{By: "admin", At: s.Now}, From: s.Now.Add(in)}
		if withReboot {
			r.Reboot = &state.Boot{Node: s.Node.UID, ID: s.Boot}
		}
		if err := (state.Requests{"work": r}).Store(s.Node); err != nil {
			s.Fatal(err)
		}
	})
}

func wakesIn(d time.Duration) event {
	return func(s *script) {
		if s.rest(); !s.last.Wake.Equal(s.Now.Add(d)) {
			s.Errorf("at %s it wakes at %s", s.Now, s.last.Wake)
		}
	}
}

func TestAScheduledRequestBeginsThenAndStaysBegun(t *testing.T) {
	play(t, sleepy, []scene{
		{after: time.Minute, do: all(scheduled(2*time.Hour, false), wakesIn(2*time.Hour))},
		{after: 2*time.Hour - time.Second},
		{after: time.Second, want: "w:NoSchedule work/Drained", stage: "work drained"},
		{do: func(s *script) { s.Now = s.Now.Add(-8 * time.Hour); s.start() }, want: "w:NoSchedule work/Drained", stage: "work drained"},
		{do: annotate(state.ScheduledAnnotation, "")},
	})
}

func TestAScheduledRequestIsNoHold(t *testing.T) {
	play(t, `rules:
- {name: work, file: {path: /work}, taint: w:NoSchedule}
- {name: xid, gpu: {}, taint: x:NoSchedule, drain: true, cordon: false, reboot: true}`, []scene{
		{do: all(scheduled(time.Hour, false), fires("xid")), want: "x:NoSchedule reboots=1 xid/Rebooting", stage: "xid rebooting"},
	})
}

func TestAScheduledRebootOutlastsAnEarlierOneAndComesOnce(t *testing.T) {
	play(t, sleepy, []scene{
		{do: scheduled(time.Hour, true)},
		{do: all(boots(), ready(true))},
		{after: time.Hour, want: "w:NoSchedule reboots=1 work/Rebooting", stage: "work rebooting"},
		{do: all(boots(), ready(true)), want: "reboots=1"},
		{after: time.Hour, do: all(boots(), ready(true)), want: "reboots=1"},
	})
}

func TestARebootThatIsRequestedBeforeTheAgentIsUpComesOnce(t *testing.T) {
	play(t, sleepy, []scene{
		{do: all(request("work", true), boots(), ready(true)), want: "w:NoSchedule reboots=1 work/Rebooting", stage: "work rebooting"},
		{do: all(boots(), ready(true)), want: "reboots=1"},
		{after: time.Hour, do: restart, want: "reboots=1"},
	})
}

func TestAPauseAndAnOverrideEndByThemselves(t *testing.T) {
	pausedFor := func(s *script) { s.Pause.Set = pause.Set{"work": {Until: s.Now.Add(time.Hour)}} }
	ignoredFor := edit(func(s *script) {
		if err := state.SetIgnored(s.Node, "work", &state.Note{Until: s.Now.Add(time.Hour)}); err != nil {
			s.Fatal(err)
		}
	})
	play(t, sleepy, []scene{
		{after: time.Minute, do: all(pausedFor, fires("work"), wakesIn(time.Hour)), want: "work/Paused", stage: "work waiting"},
		{after: time.Hour, want: "w:NoSchedule work/Drained", stage: "work drained"},
		{do: all(ignoredFor, wakesIn(time.Hour)), want: "work/Ignored"},
		{after: time.Hour, want: "w:NoSchedule work/Drained", stage: "work drained"},
		{do: annotate(state.IgnoreAnnotation, "work"), want: "work/Ignored"},
	})
}

func TestAHoldCallsOffARebootThatTheHostRefuses(t *testing.T) {
	s := play(t, `rules:
- {name: work, file: {path: /work}, taint: w:NoSchedule}
- {name: xid, gpu: {}, taint: x:NoSchedule, drain: true, cordon: false, reboot: true}`, []scene{
		{do: all(refuses("an inhibitor"), fires("xid")), want: "x:NoSchedule xid/RebootFailed", stage: "xid drained"},
		{do: request("work", false), want: "w:NoSchedule x:NoSchedule work/Requested xid/RebootBlocked", stage: "work tainted, xid drained"},
	})
	if s.State.Reboot.Boot != "" || s.State.Outages["xid"].Reboots != 0 {
		t.Errorf("the state is %s", s.State.Encode())
	}
}

func TestAnOutageCountsItsRebootsAndNotItsQueue(t *testing.T) {
	const rules = `budgets: {b: {maxNodes: 1}}
rules: [{name: xid, gpu: {}, taint: x:NoSchedule, drain: true, cordon: false, reboot: true, budget: b}]`
	is := func(name, want string) event {
		return func(s *script) {
			s.rest()
			if o := s.State.Outages[name]; fmt.Sprint(o.Read(s.Now), o.Reboots, " ", o.Failed, " ", !o.Ended.IsZero(), o.Cut != "") != want {
				s.Errorf("the outage is %+v, and not %s", o, want)
			}
		}
	}
	play(t, rules, []scene{
		{do: all(full(true), fires("xid")), want: "x:PreferNoSchedule xid/BudgetExhausted", stage: "xid waiting"},
		{after: time.Hour, do: full(false), want: "x:NoSchedule slot reboots=1 xid/Rebooting", stage: "xid rebooting"},
		{do: all(boots(), ready(true)), want: "x:NoSchedule slot reboots=2 xid/Rebooting", stage: "xid rebooting"},
		{do: all(boots(), ready(true), is("xid", "1m0s 2 RebootDidNotHelp false false")), want: "x:NoSchedule slot reboots=2 xid/RebootDidNotHelp", stage: "xid drained"},
		{after: time.Minute, do: all(renamed("xid", "gpu"), rests, passes("gpu")), want: "reboots=2"},
		{after: time.Hour, do: is("gpu", "2m0s 2 RebootDidNotHelp true false"), want: "reboots=2"},
		{do: all(fires("gpu"), waits(time.Minute), annotate(state.IgnoreAnnotation, "gpu"), is("gpu", "1m0s 0  true true")), want: "reboots=2 gpu/Ignored"},
	})
}
