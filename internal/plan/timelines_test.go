package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// patch is planned work, xid and disk are faults, and maintenance is how a person holds a node.
const (
	patchRule       = "\n- {name: patch, file: {path: /p}, interval: 5m, severity: info, taint: patch:NoSchedule, cordon: true, drain: {giveUpAfter: 10m}, reboot: true, budget: b}"
	xidRule         = "\n- {name: xid, kernelLog: {}, interval: 5m, taint: xid:NoSchedule, drain: true, cordon: false, reboot: true, budget: b}"
	diskRule        = "\n- {name: disk, disk: {}, interval: 5m}"
	maintenanceRule = "\n- {name: maintenance, file: {path: /m}, interval: 5m, taint: maintenance:NoSchedule, drain: true, cordon: false}"
	nightRules      = patchRule + xidRule + diskRule + maintenanceRule

	patching = "patch:NoSchedule cordon slot "
)

// under puts rules under a budget b of one node, which has these fields too.
func under(fields, rules string) string {
	return "budgets: {b: {maxNodes: 1, " + fields + "}}\nrules:" + rules
}

func TestANodeDrainsRebootsAndReturns(t *testing.T) {
	play(t, under("", nightRules), []scene{
		{do: all(full(true), guardedPod, fires("patch")), want: "patch:PreferNoSchedule pods=1 patch/BudgetExhausted", stage: "patch waiting"},
		{do: full(false), want: patching + "pods=1 patch/DrainBlocked", stage: "patch draining"},
		{do: restart, want: patching + "pods=1 patch/DrainBlocked", stage: "patch draining"},
		{do: unguard, want: patching + "reboots=1 patch/Rebooting", stage: "patch rebooting"},
		{do: boots("patch"), want: patching + "reboots=1 patch/Returning", stage: "patch kept for a reboot (returning)"},
		{after: time.Hour, do: ready(false), want: patching + "reboots=1 patch/Returning", stage: "patch kept for a reboot (returning)"},
		{do: ready(true), want: "reboots=1"},
	})
}

func TestRebootsEndAtMaxAttemptsUntilAReset(t *testing.T) {
	const out = "xid:NoSchedule slot "
	play(t, under("", nightRules), []scene{
		{do: fires("xid"), want: out + "reboots=1 xid/Rebooting", stage: "xid rebooting"},
		{do: all(boots(), ready(true)), want: out + "reboots=2 xid/Rebooting", stage: "xid rebooting"},
		{do: all(boots(), ready(true)), want: out + "reboots=2 xid/RebootDidNotHelp", stage: "xid drained"},
		{after: 25 * time.Hour, do: restart, want: out + "reboots=2 xid/RebootDidNotHelp", stage: "xid drained"},
		{do: annotate(state.ResetAnnotation, "xid=1"), want: out + "reboots=3 xid/Rebooting", stage: "xid rebooting"},
		{do: all(boots("xid"), ready(true)), want: "reboots=3"},
	})
}

func TestARefusedRebootIsAskedForAgain(t *testing.T) {
	play(t, under("", nightRules), []scene{
		{do: all(refuses("an inhibitor"), fires("patch")), want: patching + "patch/RebootFailed", stage: "patch drained"},
		{after: time.Hour, do: refuses(""), want: patching + "patch/RebootFailed", stage: "patch drained"},
		{after: 10 * time.Second, want: patching + "reboots=1 patch/Rebooting", stage: "patch rebooting"},
	})
}

func TestARequestedRebootComesOnceAndUsesNoAttempt(t *testing.T) {
	s := play(t, under("", nightRules), []scene{
		{do: request("maintenance", true), want: "maintenance:NoSchedule reboots=1 maintenance/Rebooting", stage: "maintenance rebooting"},
		{do: all(boots(), ready(true)), want: "reboots=1"},
		{after: time.Hour, want: "reboots=1"},
	})
	if len(s.State.Attempts) > 0 {
		t.Errorf("it counts %v", s.State.Attempts)
	}
}

func TestAHoldKeepsANodeFromStartingAndFromRebooting(t *testing.T) {
	const held, out = "maintenance:NoSchedule ", "xid:NoSchedule slot "
	play(t, under("", nightRules), []scene{
		{do: all(cordon(true), fires("xid")), want: "xid:PreferNoSchedule cordon xid/RebootBlocked", stage: "xid waiting"},
		{do: all(guardedPod, cordon(false)), want: out + "pods=1 xid/DrainBlocked", stage: "xid draining"},
		{do: all(request("maintenance", false), unguard), want: held + out + "maintenance/Drained xid/RebootBlocked", stage: "maintenance drained, xid drained"},
		{do: all(fires("maintenance"), stopRequest), want: held + out + "maintenance/Drained xid/RebootBlocked", stage: "maintenance drained, xid drained"},
		{do: says("maintenance", health.Unknown), want: held + out + "maintenance/ProbeUnknown xid/RebootBlocked", stage: "maintenance drained, xid drained"},
		{do: passes("maintenance"), want: out + "reboots=1 xid/Rebooting", stage: "xid rebooting"},
	})
}

func TestANodeKeepsItsSlotUntilItHasSettled(t *testing.T) {
	play(t, under("settle: 5m", nightRules), []scene{
		{do: fires("patch"), want: patching + "reboots=1 patch/Rebooting", stage: "patch rebooting"},
		{do: all(boots("patch"), ready(true)), want: "slot reboots=1 patch/Settling", stage: "patch settling"},
		{after: 4 * time.Minute, do: fires("disk"), want: "patch:PreferNoSchedule slot reboots=1 disk/firing patch/NotSettled", stage: "patch settling"},
		{after: time.Hour, do: passes("disk"), want: "slot reboots=1 patch/Settling", stage: "patch settling"},
		{after: 4 * time.Minute, do: restart, want: "slot reboots=1 patch/Settling", stage: "patch settling"},
		{after: 4 * time.Minute, want: "slot reboots=1 patch/Settling", stage: "patch settling"},
		{after: 62 * time.Second, want: "reboots=1"},
	})
}

func TestARuleThatWasSickBeforeDoesNotKeepTheSlot(t *testing.T) {
	play(t, under("settle: 5m", nightRules), []scene{
		{do: all(fires("disk"), fires("patch")), want: patching + "reboots=1 disk/firing patch/Rebooting", stage: "patch rebooting"},
		{do: all(boots("patch"), ready(true)), want: "slot reboots=1 disk/firing patch/Settling", stage: "patch settling"},
		{after: 302 * time.Second, want: "reboots=1 disk/firing"},
	})
}

func TestADrainGivesUpAndTriesAgain(t *testing.T) {
	const blocked = patching + "pods=1 patch/DrainBlocked"
	play(t, under("settle: 5m", nightRules), []scene{
		{do: all(guardedPod, fires("patch")), want: blocked, stage: "patch draining"},
		{after: 5 * time.Minute, do: restart, want: blocked, stage: "patch draining"},
		{after: 5 * time.Minute, want: blocked, stage: "patch draining"},
		{after: 2 * time.Second, want: "pods=1 patch/DrainGaveUp", stage: "patch waiting"},
		{after: 9 * time.Minute, do: unguard, want: "pods=1 patch/DrainGaveUp", stage: "patch waiting"},
		{after: 62 * time.Second, want: patching + "reboots=1 patch/Rebooting", stage: "patch rebooting"},
	})
}

func TestADrainDoesNotGiveUpUnderAPauseOrARequest(t *testing.T) {
	const blocked = patching + "pods=1 patch/DrainBlocked"
	play(t, under("", nightRules), []scene{
		{do: all(guardedPod, fires("patch")), want: blocked, stage: "patch draining"},
		{after: 6 * time.Minute, do: paused("patch"), want: patching + "pods=1 patch/Paused", stage: "patch draining"},
		{after: time.Hour, do: paused(), want: blocked, stage: "patch draining"},
		{after: 3 * time.Minute, do: request("patch", false), want: blocked, stage: "patch draining"},
		{after: time.Hour, want: blocked, stage: "patch draining"},
		{do: stopRequest, want: "pods=1 patch/DrainGaveUp", stage: "patch waiting"},
	})
}

func TestAPauseStopsEachNewStepAndNoRecovery(t *testing.T) {
	play(t, under("", nightRules), []scene{
		{do: all(paused("_all"), guardedPod, fires("patch")), want: "pods=1 patch/Paused", stage: "patch waiting"},
		{do: paused("xid"), want: patching + "pods=1 patch/DrainBlocked", stage: "patch draining"},
		{do: all(paused("patch"), unguard), want: patching + "pods=1 patch/Paused", stage: "patch draining"},
		{do: func(s *script) { s.pods = 0 }, want: patching + "patch/Paused", stage: "patch drained"},
		{after: time.Hour, do: restart, want: patching + "patch/Paused", stage: "patch drained"},
		{do: passes("patch"), want: ""},
	})
}

const saturdayNight = `windows: [{days: sat, from: "23:00", to: "01:00"}]`

func TestANodeStartsAndRebootsOnlyInItsWindow(t *testing.T) {
	const out = "xid:NoSchedule slot "
	play(t, under(saturdayNight, nightRules), []scene{
		{do: all(guardedPod, fires("xid")), want: "xid:PreferNoSchedule pods=1 xid/OutsideWindow", stage: "xid waiting"},
		{after: time.Hour, want: out + "pods=1 xid/DrainBlocked", stage: "xid draining"},
		{after: 2 * time.Hour, do: unguard, want: out + "xid/OutsideWindow", stage: "xid drained"},
		{after: 165 * time.Hour, want: out + "xid/OutsideWindow", stage: "xid drained"},
		{after: time.Hour, want: out + "reboots=1 xid/Rebooting", stage: "xid rebooting"},
	})
}

const alertGate = "holdWhile: [{file: {path: /alert}}]"

func TestAGateIsNotAskedAgainAfterTheStart(t *testing.T) {
	play(t, under(alertGate, nightRules), []scene{
		{do: all(gateClosed(true), guardedPod, fires("patch")), want: "patch:PreferNoSchedule slot pods=1 patch/GateClosed", stage: "patch waiting"},
		{do: gateClosed(false), want: patching + "pods=1 patch/DrainBlocked", stage: "patch draining"},
		{do: all(gateClosed(true), restart, unguard), want: patching + "reboots=1 patch/Rebooting", stage: "patch rebooting"},
	})
}

func TestOnlyANewResetOfItsOwnGivesARuleNewAttempts(t *testing.T) {
	const spent = "xid:NoSchedule slot reboots=2 xid/RebootDidNotHelp"
	again := all(boots(), ready(true), rests)
	play(t, under("", nightRules), []scene{
		{do: all(annotate(state.ResetAnnotation, "0,xid=1"), rests, fires("xid"), rests, again, again), want: spent, stage: "xid drained"},
		{do: annotate(state.ResetAnnotation, "0"), want: spent, stage: "xid drained"},
		{do: annotate(state.ResetAnnotation, ""), want: spent, stage: "xid drained"},
		{do: annotate(state.ResetAnnotation, "disk=2"), want: spent, stage: "xid drained"},
		{do: annotate(state.ResetAnnotation, "0,xid=1,disk=2"), want: spent, stage: "xid drained"},
	})
}

func TestARuleSaysThatItsGateHasNotAnswered(t *testing.T) {
	play(t, under(alertGate, nightRules), []scene{
		{do: all(func(s *script) { s.silentGate = true }, fires("patch")), want: "slot", stage: "patch waiting (in service)"},
		{after: 5 * time.Second, want: "slot patch/TaintDelayed", stage: "patch waiting (in service)"},
		{do: func(s *script) { s.silentGate = false }, want: patching + "reboots=1 patch/Rebooting", stage: "patch rebooting"},
	})
}

func TestNoNodeStartsOrRebootsInABlackout(t *testing.T) {
	const out = "xid:NoSchedule slot "
	s := play(t, under("blackouts: [{from: 2027-01-03, to: 2027-01-03}]", nightRules), []scene{
		{do: all(guardedPod, fires("xid")), want: out + "pods=1 xid/DrainBlocked", stage: "xid draining"},
		{after: 2 * time.Hour, do: unguard, want: out + "xid/OutsideWindow", stage: "xid drained"},
		{do: all(passes("xid"), rests, fires("patch")), want: "patch:PreferNoSchedule patch/OutsideWindow", stage: "patch waiting"},
	})
	if message := state.Conditions(s.Node)["patch"].Message; !strings.Contains(message, "blackout, and opens again Mon 2027-01-04 00:00 UTC") {
		t.Errorf("it says %q", message)
	}
	if s.wait(24 * time.Hour); s.reboots != 1 {
		t.Errorf("after the blackout it is %q", s.picture())
	}
}

func TestARequestKeepsItsTerms(t *testing.T) {
	cordoning := strings.Replace(maintenanceRule, ", cordon: false", "", 1)
	graceful := under("", with(cordoning, "budget: b"))
	immediate := "rules: [{name: maintenance, file: {path: /m}, taint: maintenance:NoExecute}]"
	for _, changed := range []string{immediate, under("", cordoning), strings.Replace(graceful, "drain: true", "cordon: true, evictAfter: 1s", 1)} {
		s := play(t, graceful, nil)
		all(pod, full(true), request("maintenance", false), rests, full(false), rollOut(changed), waits(time.Hour))(s)
		if s.picture() != "pods=1 maintenance/RuleChanged" && s.picture() != "maintenance:PreferNoSchedule pods=1 maintenance/RuleChanged" {
			t.Errorf("a request that waited has led to %q", s.picture())
		}
		s.wantStages("maintenance waiting")
		play(t, graceful, []scene{
			{do: all(guardedPod, request("maintenance", false), rests, rollOut(changed), unguard), want: "maintenance:NoSchedule cordon slot pods=1 maintenance/RuleChanged", stage: "maintenance kept for a person (tainted)"},
			{after: time.Hour, do: rollOut(graceful), want: "maintenance:NoSchedule cordon slot maintenance/Drained", stage: "maintenance drained"},
		})
	}
	play(t, graceful, []scene{
		{do: all(request("maintenance", false), rests, rollOut(immediate), waits(time.Second), request("maintenance", false)), want: "maintenance:NoExecute maintenance/Requested", stage: "maintenance tainted"},
		{do: stopRequest, want: ""},
	})
}
