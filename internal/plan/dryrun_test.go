package plan_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

const armed = `budgets: {b: {maxNodes: 1, holdWhile: [{file: {path: /alert}}]}}
rules:
- {name: patch, file: {path: /patch}, taint: p:NoSchedule, label: l=v, cordon: true, drain: true, reboot: true, budget: b, clearAfter: 1m}
`

func TestADryRunSaysWhatItWouldDo(t *testing.T) {
	neverTrue := func(s *script) {
		if c := state.Conditions(s.Node)["patch"]; c.Status != corev1.ConditionFalse || len(s.Node.Labels) > 0 {
			s.Errorf("the Node has %v and %v", c, s.Node.Labels)
		}
	}
	s := play(t, "dryRun: true\n"+armed, []scene{
		{do: all(pod, fires("patch")), want: "pods=1 patch/DryRun"},
		{after: time.Hour, do: all(neverTrue, says("patch", health.Unknown), rests, neverTrue), want: "pods=1 patch/DryRun"},
		{do: all(passes("patch"), rests, neverTrue), want: "pods=1 patch/DryRun"},
		{after: 2 * time.Minute, want: "pods=1"},
		{do: all(fires("patch"), rests, restart), want: "pods=1 patch/DryRun"},
	})
	const would = `would add p:NoSchedule, label the node, cordon, drain, reboot, within budget "b"`
	if said, entered := state.Conditions(s.Node)["patch"].Message, s.State.History[0].What; !strings.Contains(said, would) || !strings.Contains(entered, would) {
		t.Errorf("the condition says %q, and the history %q", said, entered)
	}
}

func TestTheEndOfADryRunStartsThroughTheBudgetAndItsGates(t *testing.T) {
	dry := strings.Replace(armed, "budget: b,", "budget: b, dryRun: true,", 1)
	play(t, dry, []scene{
		{do: all(guardedPod, fires("patch"), full(true), gateClosed(true)), want: "pods=1 patch/DryRun"},
		{do: rollOut(armed), want: "p:PreferNoSchedule pods=1 patch/BudgetExhausted", stage: "patch waiting"},
		{do: full(false), want: "p:PreferNoSchedule slot pods=1 patch/GateClosed", stage: "patch waiting"},
		{do: gateClosed(false), want: "p:NoSchedule cordon slot pods=1 patch/DrainBlocked", stage: "patch draining"},
		{do: rollOut(dry), want: "pods=1 patch/DryRun"},
	})
}

func TestARebootInADryRunIsNoHold(t *testing.T) {
	play(t, `rules:
- {name: patch, file: {path: /patch}, taint: p:NoSchedule, drain: true, cordon: false, reboot: true, dryRun: true}
- {name: xid, gpu: {}, taint: x:NoSchedule, drain: true, cordon: false, reboot: true}`, []scene{
		{do: all(fires("patch"), fires("xid")), want: "x:NoSchedule reboots=1 patch/DryRun xid/Rebooting", stage: "xid rebooting"},
	})
}
