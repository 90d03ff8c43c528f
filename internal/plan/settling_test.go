package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/state"
)

var comesBackSick = all(fires("patch"), rests, boots("patch"), fires("disk"), ready(true))

const staysOut = patching + "reboots=1 disk/firing patch/NotSettled"

func TestANodeThatComesBackSickStaysOutUntilItIsFirstWell(t *testing.T) {
	play(t, under("settle: 5m", nightRules), []scene{
		{do: comesBackSick, want: staysOut, stage: "patch kept until well (settling)"},
		{after: time.Hour, do: restart, want: staysOut, stage: "patch kept until well (settling)"},
		{do: passes("disk"), want: "slot reboots=1 patch/Settling", stage: "patch settling"},
		{do: fires("disk"), want: "patch:PreferNoSchedule slot reboots=1 disk/firing patch/NotSettled", stage: "patch settling"},
		{do: restart, want: "patch:PreferNoSchedule slot reboots=1 disk/firing patch/NotSettled", stage: "patch settling"},
		{do: annotate(state.IgnoreAnnotation, "disk"), want: "slot reboots=1 disk/Ignored patch/Settling", stage: "patch settling"},
	})
}

func TestAnyRebootKeepsADrainedNodeOutUntilItIsWell(t *testing.T) {
	// A person reboots it, or it crashes, or a restore of etcd has taken the record of the reboot.
	play(t, under("settle: 5m", nightRules), []scene{
		{do: all(guardedPod, fires("patch"), rests, ready(false), boots("patch")), want: patching + "pods=1 patch/NotSettled", stage: "patch kept until well (settling)"},
		{do: all(fires("disk"), ready(true)), want: patching + "pods=1 disk/firing patch/NotSettled", stage: "patch kept until well (settling)"},
		{do: restart, want: patching + "pods=1 disk/firing patch/NotSettled", stage: "patch kept until well (settling)"},
		{do: passes("disk"), want: "slot pods=1 patch/Settling", stage: "patch settling"},
		{after: 6 * time.Minute, want: "pods=1"},
	})
}

func TestASickNodeWhoseDrainGivesUpKeepsItsSlot(t *testing.T) {
	again := all(guardedPod, fires("patch"))
	play(t, under("settle: 5m", nightRules), []scene{
		{do: all(comesBackSick, rests, again), want: patching + "pods=1 reboots=1 disk/firing patch/DrainBlocked", stage: "patch draining"},
		{after: 11 * time.Minute, want: patching + "pods=1 reboots=1 disk/firing patch/DrainGaveUp", stage: "patch kept until well (tainted)"},
	})
	play(t, under("settle: 5m", nightRules), []scene{
		{do: all(fires("patch"), rests, boots("patch"), ready(true), rests, fires("disk"), rests, again), want: patching + "pods=1 reboots=1 disk/firing patch/DrainBlocked", stage: "patch draining"},
		{after: 11 * time.Minute, want: "patch:PreferNoSchedule slot pods=1 reboots=1 disk/firing patch/DrainGaveUp", stage: "patch waiting"},
	})
}

func TestAWindowThatClosesGivesPlannedWorksNodeBack(t *testing.T) {
	const slow = "\n- {name: patch, file: {path: /p}, interval: 5m, taint: patch:NoSchedule, cordon: true, drain: true, reboot: true, budget: b}"
	const blocked = patching + "pods=1 patch/DrainBlocked"
	play(t, under(saturdayNight+", settle: 5m", slow), []scene{
		{after: time.Hour, do: all(guardedPod, fires("patch")), want: blocked, stage: "patch draining"},
		{after: 2 * time.Hour, do: unguard, want: "patch:PreferNoSchedule pods=1 patch/OutsideWindow", stage: "patch waiting"},
		{after: 166 * time.Hour, want: patching + "reboots=1 patch/Rebooting", stage: "patch rebooting"},
		// The host has accepted, and may yet go down.
		{after: 2 * time.Hour, want: patching + "reboots=1 patch/OutsideWindow", stage: "patch rebooting"},
		{after: 15 * time.Minute, want: "patch:PreferNoSchedule reboots=1 patch/OutsideWindow", stage: "patch waiting"},
	})
	play(t, under(saturdayNight, slow+maintenanceRule), []scene{
		{after: time.Hour, do: all(guardedPod, fires("patch"), rests, request("patch", false)), want: blocked, stage: "patch draining"},
		{after: 2 * time.Hour, want: blocked, stage: "patch draining"},
		{do: all(fires("maintenance"), stopRequest), want: "maintenance:NoSchedule patch:PreferNoSchedule pods=1 maintenance/DrainBlocked patch/RebootBlocked", stage: "maintenance draining, patch waiting"},
	})
}

// network is the state of a critical DaemonSet's pod, or with no containers its absence.
func network(containers string, ready bool) event {
	return func(s *script) {
		if s.daemons = map[pods.Daemon]time.Time{{Set: "net/agent"}: s.Now}; containers != "" {
			s.daemons = map[pods.Daemon]time.Time{{Set: "net/agent", Pod: "net/agent-" + containers, Critical: true, Ready: ready, Containers: containers}: s.Now}
		}
	}
}

func TestACriticalPodMustBeReadyAgainOrGone(t *testing.T) {
	const out, settling = patching + "reboots=1 patch/", "slot reboots=1 patch/Settling"
	returns := all(fires("patch"), rests, boots("patch"), ready(true))
	play(t, under("settle: 5m", nightRules), []scene{
		// Its status is left from the boot before.
		{do: all(network("old", true), returns), want: out + "Returning", stage: "patch kept until well (settling)"},
		{after: 30 * time.Second, want: out + "NotSettled", stage: "patch kept until well (settling)"},
		{after: time.Hour, do: network("new", false), want: out + "NotSettled", stage: "patch kept until well (settling)"},
		{do: network("new", true), want: settling, stage: "patch settling"},
		{after: 4 * time.Minute, do: network("new", false), want: "patch:PreferNoSchedule slot reboots=1 patch/NotSettled", stage: "patch settling"},
		{do: network("newer", true), want: settling, stage: "patch settling"},
		{after: 4 * time.Minute, want: settling, stage: "patch settling"},
		{do: network("", false), want: settling, stage: "patch settling"},
		{after: 4 * time.Minute, want: settling, stage: "patch settling"},
		{after: time.Minute, want: "reboots=1"},
	})
	play(t, under("settle: 5m", nightRules), []scene{{do: all(network("old", false), returns), want: settling, stage: "patch settling"}})
}

// The node's record of its daemons and a budget's settle each know the containers of the boot before. Each case has only one of them.
func TestAPodsStatusFromTheBootBeforeIsNotBelieved(t *testing.T) {
	const out = patching + "reboots=1 patch/"
	goesDown, returns := all(network("old", true), fires("patch"), rests), all(boots("patch"), ready(true))
	t.Run("with no settle", func(t *testing.T) {
		play(t, under("", nightRules), []scene{
			{do: all(goesDown, returns), want: out + "Returning", stage: "patch kept until well (settling)"},
			{after: time.Hour, want: out + "NotSettled", stage: "patch kept until well (settling)"},
			{do: network("new", true), want: "reboots=1"},
		})
	})
	t.Run("in an outage that 0.3 began", func(t *testing.T) {
		storedOnlyTheSettle := func(s *script) { s.State.Daemons = state.Daemons{} }
		play(t, under("settle: 5m", nightRules), []scene{
			{do: all(goesDown, storedOnlyTheSettle, returns), want: out + "Returning", stage: "patch kept until well (settling)"},
			{after: time.Hour, want: out + "NotSettled", stage: "patch kept until well (settling)"},
			{do: network("new", true), want: "slot reboots=1 patch/Settling", stage: "patch settling"},
		})
	})
}

func TestAnnotationsStayUntilTheNodeHasSettled(t *testing.T) {
	s := play(t, under("settle: 5m", with(patchRule, "annotations: {ours: true, theirs: true}")), nil)
	for i, step := range []struct {
		do          event
		want, stage string
	}{
		{all(annotate("theirs", "first"), full(true), fires("patch")), "", "patch waiting"},
		{full(false), "true", "patch rebooting"},
		{all(annotate("ours", ""), restart), "true", "patch rebooting"},
		{all(boots("patch"), ready(true), waits(4*time.Minute), renamed("patch", "kernel"), waits(4*time.Minute)), "true", "kernel settling"},
		{waits(2 * time.Minute), "", ""},
	} {
		if all(step.do, rests)(s); s.Node.Annotations["ours"] != step.want || s.Node.Annotations["theirs"] != "first" {
			t.Fatalf("after step %d it has %q and %q", i+1, s.Node.Annotations["ours"], s.Node.Annotations["theirs"])
		}
		s.wantStages(step.stage)
	}
}

// with adds fields to a rule.
func with(rule, fields string) string { return strings.TrimSuffix(rule, "}") + ", " + fields + "}" }
