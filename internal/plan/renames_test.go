package plan_test

import (
	"testing"
	"time"

	"github.com/taintd/taintd/internal/state"
)

// twice is two renames, each followed by a restart.
func twice(name string) event {
	return all(renamed(name, "between"), rests, restart, rests, renamed("between", "new"), rests, restart)
}

func TestAPauseFollowsARename(t *testing.T) {
	play(t, under("", nightRules), []scene{
		{do: all(pod, paused("xid"), rests, twice("xid"), fires("new")), want: "pods=1 new/Paused", stage: "new waiting"},
		{do: paused(), want: "xid:NoSchedule slot reboots=1 new/Rebooting", stage: "new rebooting"},
	})
}

func TestAnIgnoreFollowsARename(t *testing.T) {
	play(t, under("", nightRules), []scene{
		{do: all(annotate(state.IgnoreAnnotation, "xid"), fires("xid"), rests, twice("xid")), want: "new/Ignored"},
	})
}

func TestARequestFollowsARename(t *testing.T) {
	play(t, under("", nightRules), []scene{
		{do: all(request("maintenance", false), rests, twice("maintenance")), want: "maintenance:NoSchedule new/Drained", stage: "new drained"},
		{do: stopRequest, want: ""},
	})
}

func TestASickNodeStaysSickThroughARename(t *testing.T) {
	s := play(t, under("settle: 5m", nightRules), nil)
	all(fires("patch"), rests, boots("patch"), ready(true), rests, fires("disk"), rests, twice("disk"), rests, renamed("patch", "kernel"))(s)
	s.wait(time.Hour)
	if reason := state.Conditions(s.Node)["kernel"].Reason; reason != "NotSettled" || len(s.View.Slots) == 0 {
		t.Errorf("it is left as %q", s.picture())
	}
	s.wantStages("kernel settling")
}

func TestANameThatAnotherRuleTakesStaysWithThatRule(t *testing.T) {
	const newcomer = "\n- {name: xid, gpu: {}, taint: gpu:NoSchedule}"
	play(t, under("", xidRule), []scene{
		{do: all(paused("xid"), renamed("xid", "new"), rests, func(s *script) { rollOut(s.rules + newcomer)(s) }, fires("xid"), fires("new")),
			want: "xid:NoSchedule slot reboots=1 new/Rebooting xid/Paused", stage: "new rebooting, xid waiting"},
	})
}
