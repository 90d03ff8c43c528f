package plan_test

import (
	"strings"
	"testing"
	"time"
)

const escalating = "xid:NoSchedule, drain: true, cordon: false, evictAfter: 10m, budget: b"

func unreadablePause(why string) event { return func(s *script) { s.Pause.Failure = why } }

func TestEvictAfterStandsStillWhileNothingMayBeEvicted(t *testing.T) {
	const blocked = "xid:NoSchedule slot pods=1 xid/DrainBlocked"
	for reason, halt := range map[string][2]event{"Paused": {paused("xid"), paused()}, "PauseUnreadable": {unreadablePause("no answer"), unreadablePause("")}} {
		play(t, xidWith(escalating), []scene{
			{do: all(guardedPod, fires("xid")), want: blocked, stage: "xid draining"},
			{after: 6 * time.Minute, do: halt[0], want: "xid:NoSchedule slot pods=1 xid/" + reason, stage: "xid draining"},
			{after: time.Hour, do: halt[1], want: blocked, stage: "xid draining"},
			{after: 3 * time.Minute, want: blocked, stage: "xid draining"},
			{after: time.Minute, want: "xid:NoExecute " + blocked, stage: "xid draining"},
		})
	}
}

// unreachable lets time pass in which plans are made, and none is carried out.
func unreachable(d time.Duration) event {
	return func(s *script) {
		for s.Pause.Failure = "no answer"; d > 0; d -= time.Minute {
			s.plan()
			s.Now = s.Now.Add(time.Minute)
		}
		s.Pause.Failure = ""
	}
}

func TestGiveUpAfterDoesNotCountAnUnreachableAPIServer(t *testing.T) {
	const blocked = patching + "pods=1 patch/DrainBlocked"
	play(t, under("", nightRules), []scene{
		{do: all(guardedPod, fires("patch")), want: blocked, stage: "patch draining"},
		{after: 6 * time.Minute, do: unreachable(time.Hour), want: blocked, stage: "patch draining"},
		{after: 3 * time.Minute, want: blocked, stage: "patch draining"},
		{after: 62 * time.Second, want: "pods=1 patch/DrainGaveUp", stage: "patch waiting"},
	})
}

// stepsBack has the agent restart, since a test's times lack the monotonic reading that would carry a running one.
func stepsBack(s *script) {
	s.Now = s.Now.Add(-8 * time.Hour)
	s.start()
}

func TestAStoredTimeInTheFutureCountsAsNow(t *testing.T) {
	for name, c := range map[string]struct {
		lead        event
		after       time.Duration
		want, stage string
	}{
		"settling":  {all(fires("patch"), rests, boots("patch"), ready(true)), 302 * time.Second, "reboots=1", ""},
		"giving up": {all(guardedPod, fires("patch")), 602 * time.Second, "pods=1 patch/DrainGaveUp", "patch waiting"},
		"a retry":   {all(guardedPod, fires("patch"), waits(11*time.Minute)), 602 * time.Second, patching + "pods=1 patch/DrainBlocked", "patch draining"},
		"a reboot":  {all(fires("patch"), rests, quietly("patch", "")), 2 * time.Minute, "slot reboots=1 patch/Settling", "patch settling"},
	} {
		t.Run(name, func(t *testing.T) {
			s := play(t, under("settle: 5m", nightRules), nil)
			all(c.lead, rests, stepsBack, rests)(s)
			if s.wait(c.after); !strings.HasPrefix(s.picture(), c.want) {
				t.Errorf("it is left as %q", s.picture())
			}
			s.wantStages(c.stage)
		})
	}
}

func TestADrainsDelayCountsFromItsAdmission(t *testing.T) {
	const delayed, out = "xid:NoSchedule, drain: {delay: 2m}, cordon: false, reboot: true, budget: b", "xid:NoSchedule slot "
	play(t, xidWith(delayed), []scene{
		{do: all(pod, fires("xid")), want: out + "pods=1 xid/DrainWaiting", stage: "xid draining"},
		{after: time.Minute, do: restart, want: out + "pods=1 xid/DrainWaiting", stage: "xid draining"},
		{after: time.Minute, want: out + "pods=1 xid/DrainWaiting", stage: "xid draining"},
		{after: time.Second, want: out + "reboots=1 xid/Rebooting", stage: "xid rebooting"},
	})
	// An empty node waits too, and so does one whose taint has long stood.
	play(t, xidWith("xid:NoSchedule, budget: b"), []scene{
		{do: all(fires("xid"), waits(time.Hour), rollOut(xidWith(delayed))), want: out + "xid/DrainWaiting", stage: "xid draining"},
		{after: 121 * time.Second, want: out + "reboots=1 xid/Rebooting", stage: "xid rebooting"},
	})
}

func TestADrainWaitsForProtectedPodsAtMostSoLong(t *testing.T) {
	const out = "xid:NoSchedule slot "
	play(t, xidWith("xid:NoSchedule, drain: {waitFor: job, waitAtMost: 1h}, cordon: false, budget: b"), []scene{
		{do: all(guardedPod, func(s *script) { s.awaited = true }, fires("xid")), want: out + "pods=1 xid/DrainWaiting", stage: "xid draining"},
		{after: time.Hour, do: restart, want: out + "pods=1 xid/DrainWaiting", stage: "xid draining"},
		{after: time.Second, want: out + "pods=1 xid/DrainBlocked", stage: "xid draining"},
		{do: unguard, want: out + "xid/Drained", stage: "xid drained"},
	})
}
