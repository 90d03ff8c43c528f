package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// softReboots ends every process of the host, and keeps its boot ID.
func softReboots(s *script) {
	s.Now, s.goingDown, s.tally = s.Now.Add(30*time.Second), false, state.RebooterCount{Process: s.Now.String()}
	s.start()
}

func TestARebootCountsWhateverBootIDFollows(t *testing.T) {
	const out = "xid:NoSchedule slot "
	play(t, under("", nightRules), []scene{
		{do: fires("xid"), want: out + "reboots=1 xid/Rebooting", stage: "xid rebooting"},
		{do: softReboots, want: out + "reboots=1 xid/Rebooting", stage: "xid rebooting"},
		{after: 2 * time.Minute, want: out + "reboots=2 xid/Rebooting", stage: "xid rebooting"},
		{do: softReboots, want: out + "reboots=2 xid/Rebooting", stage: "xid rebooting"},
		{after: time.Hour, want: out + "reboots=2 xid/RebootDidNotHelp", stage: "xid drained"},
	})
}

func TestOneRequestIsOneRebootWhateverBootIDFollows(t *testing.T) {
	play(t, under("", nightRules), []scene{
		{do: all(request("maintenance", true), rests, softReboots), want: "maintenance:NoSchedule reboots=1 maintenance/Rebooting", stage: "maintenance rebooting"},
		{after: time.Hour, do: restart, want: "reboots=1"},
		{do: request("maintenance", true), want: "maintenance:NoSchedule reboots=2 maintenance/Rebooting", stage: "maintenance rebooting"},
	})
}

func TestAnAgentThatRestartsBeforeTheHostAcceptsLosesNoReboot(t *testing.T) {
	const out = "maintenance:NoSchedule "
	play(t, under("", nightRules), []scene{
		{do: all(refuses("an inhibitor"), request("maintenance", true), rests, restart), want: out + "maintenance/RebootFailed", stage: "maintenance drained"},
		{after: time.Hour, do: all(refuses(""), restart), want: out + "reboots=1 maintenance/Rebooting", stage: "maintenance rebooting"},
	})
}

func TestPlannedWorkWithNoAttemptLeftWaitsInService(t *testing.T) {
	update := all(fires("patch"), rests, boots("patch"), ready(true), rests)
	play(t, under("", nightRules), []scene{
		{do: update, want: "reboots=1"},
		{after: time.Hour, do: update, want: "reboots=2"},
		{after: time.Hour, do: all(pod, fires("patch")), want: "pods=1 reboots=2 patch/RebootLimit", stage: "patch waiting"},
		{after: 21 * time.Hour, want: "pods=1 reboots=2 patch/RebootLimit", stage: "patch waiting"},
		{after: time.Hour, want: patching + "reboots=3 patch/Rebooting", stage: "patch rebooting"},
	})
}

func TestARebootThatHelpedIsNotSaidToHaveFailed(t *testing.T) {
	// A probe with for may fire for a moment after any boot.
	for timer, verdict := range map[string]health.Verdict{"clearAfter: 10m": health.OK, "for: 1m": health.Firing} {
		const out = "xid:NoSchedule "
		s := play(t, xidWith("xid:NoSchedule, drain: true, cordon: false, reboot: true, "+timer), []scene{
			{do: all(fires("xid"), waits(time.Minute)), want: out + "reboots=1 xid/Rebooting", stage: "xid rebooting"},
			{do: all(boots(), ready(true), waits(time.Minute)), want: out + "reboots=2 xid/Rebooting", stage: "xid rebooting"},
		})
		if all(boots(), quietly("xid", verdict), ready(true), rests)(s); s.last.Outcomes["xid"].Wait.Reason == "RebootDidNotHelp" {
			t.Errorf("under %s it says that the reboots did not help", timer)
		}
	}
}

func TestARebootThatTheHostHasAcceptedOutlivesItsRule(t *testing.T) {
	for name, end := range map[string]event{
		"ignored":    annotate(state.IgnoreAnnotation, "patch"),
		"deselected": rollOut(under("", strings.Replace(nightRules, "name: patch,", "name: patch, nodeSelector: other,", 1))),
		"removed":    rollOut(under("", xidRule)),
	} {
		t.Run(name, func(t *testing.T) {
			s := play(t, under("", nightRules), nil)
			for _, happen := range []event{fires("patch"), end, boots()} {
				if all(happen, rests)(s); !strings.HasPrefix(s.picture(), patching+"reboots=1 patch/Re") {
					t.Fatalf("it is %q", s.picture())
				}
			}
			s.wantStages("patch kept for a reboot (returning)")
			if all(ready(true), rests)(s); !strings.HasPrefix(s.picture(), "reboots=1") {
				t.Errorf("it is back as %q", s.picture())
			}
			s.wantStages("")
		})
	}
}

func TestARefusedRebootKeepsNoOtherRulesTaint(t *testing.T) {
	play(t, under("", nightRules), []scene{
		{do: all(refuses("an inhibitor"), fires("patch"), rests, paused("patch")), want: patching + "patch/Paused", stage: "patch drained"},
		{do: all(request("maintenance", false), rests, stopRequest), want: patching + "patch/Paused", stage: "patch drained"},
		{do: all(restart, request("maintenance", false), rests, stopRequest), want: patching + "patch/Paused", stage: "patch drained"},
		{do: passes("patch"), want: ""},
	})
}

func TestOnlyAPendingFaultThatWouldTaintKeepsARebootedNodeOut(t *testing.T) {
	const slow = "\n- {name: note, gpu: {}, severity: info, taint: note:NoSchedule, for: 6h}\n- {name: report, disk: {}, for: 6h}" +
		"\n- {name: fault, kernelLog: {}, taint: fault:NoSchedule, for: 6h}"
	s := play(t, under("", patchRule+slow), []scene{
		{do: all(fires("patch"), rests, boots("patch"), fires("note"), fires("report"), fires("fault"), ready(true)),
			want: patching + "reboots=1 patch/Returning", stage: "patch kept for a reboot (returning)"},
	})
	if message := state.Conditions(s.Node)["patch"].Message; !strings.Contains(message, "rule fault") {
		t.Errorf("it says %q", message)
	}
	if all(passes("fault"), rests)(s); s.picture() != "reboots=1" {
		t.Errorf("it is left as %q", s.picture())
	}
}
