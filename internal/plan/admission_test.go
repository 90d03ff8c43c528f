package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/pkg/health"
)

func xidWith(fields string) string {
	return under(alertGate, "\n- {name: xid, kernelLog: {}, interval: 5m, taint: "+fields+"}")
}

func TestAStandingTaintLeadsToNothingNewUntilItIsAdmitted(t *testing.T) {
	const stands = "xid:NoSchedule slot "
	const swaps = "starting (tainted)" // the former taint stands, and the present one is due
	for name, c := range map[string]struct{ before, after, waiting, admitted, waitsAs, goesOnAs string }{
		"a drain":      {"xid:NoSchedule", "xid:NoSchedule, budget: b, drain: true, cordon: false, reboot: true", stands + "pods=1", stands + "reboots=1 xid/Rebooting", "tainted", "rebooting"},
		"a reboot":     {"xid:NoSchedule, budget: b, drain: true, cordon: false", "xid:NoSchedule, budget: b, drain: true, cordon: false, reboot: true", stands, stands + "reboots=1 xid/Rebooting", "drained", "rebooting"},
		"a budget":     {"xid:NoSchedule, drain: true, cordon: false", "xid:NoSchedule, budget: b, drain: true, cordon: false", stands + "pods=1", stands + "xid/Drained", "tainted", "drained"},
		"evictAfter":   {"xid:NoSchedule, budget: b", "xid:NoSchedule, budget: b, evictAfter: 1m", stands + "pods=1", "xid:NoExecute " + stands + "pods=1 xid/firing", "tainted", "tainted"},
		"NoExecute":    {"xid:NoSchedule", "xid:NoExecute, budget: b", stands + "pods=1", "xid:NoExecute slot pods=1 xid/firing", swaps, "tainted"},
		"NoSchedule":   {"xid:PreferNoSchedule", "xid:NoSchedule, budget: b", "xid:PreferNoSchedule slot pods=1", stands + "pods=1 xid/firing", swaps, "tainted"},
		"an other key": {"old:NoExecute, budget: b", "xid:NoExecute, budget: b", "old:NoExecute slot pods=1", "xid:NoExecute slot pods=1 xid/firing", swaps, "tainted"},
	} {
		for reason, obstacle := range map[string]func(bool) event{"BudgetExhausted": full, "GateClosed": gateClosed} {
			t.Run(name+"/"+reason, func(t *testing.T) {
				waiting := strings.TrimSpace(c.waiting) + " xid/" + reason
				play(t, xidWith(c.before), []scene{
					{do: all(guardedPod, fires("xid"), rests, obstacle(true), rollOut(xidWith(c.after)), unguard), want: waiting, stage: "xid " + c.waitsAs},
					{after: time.Hour, do: restart, want: waiting, stage: "xid " + c.waitsAs},
					{do: all(obstacle(false), waits(61*time.Second)), want: c.admitted, stage: "xid " + c.goesOnAs},
				})
			})
		}
	}
}

func TestASiblingsSlotDoesNotOpenAGate(t *testing.T) {
	const sibling = "\n- {name: disk, disk: {}, interval: 5m, taint: disk:NoSchedule, budget: b}"
	const evicting = "\n- {name: dead, gpu: {}, interval: 5m, taint: dead:NoExecute, budget: b}"
	play(t, under(alertGate, sibling+xidRule+evicting), []scene{
		{do: all(pod, fires("disk")), want: "disk:NoSchedule slot pods=1 disk/firing", stage: "disk tainted"},
		{do: all(gateClosed(true), fires("xid"), fires("dead")), want: "dead:PreferNoSchedule disk:NoSchedule xid:NoSchedule slot pods=1 dead/GateClosed disk/firing xid/GateClosed", stage: "dead waiting, disk tainted, xid tainted"},
		{do: all(passes("disk"), passes("dead")), want: "xid:NoSchedule slot pods=1 xid/GateClosed", stage: "xid tainted"},
		{do: gateClosed(false), want: "xid:NoSchedule slot reboots=1 xid/Rebooting", stage: "xid rebooting"},
	})
}

func TestAProbeIsAskedBeforeAnythingRestsOnAnOldVerdict(t *testing.T) {
	const standing = "xid:NoSchedule, drain: true, cordon: false, reboot: true, budget: b"
	for name, c := range map[string]struct {
		rules       string
		hold, allow event
	}{
		"a start":              {xidWith(standing), all(full(true), fires("xid")), full(false)},
		"a start with no slot": {xidWith("xid:NoExecute"), all(paused("xid"), fires("xid")), paused()},
		"an admission":         {xidWith("xid:NoSchedule"), all(fires("xid"), rests, full(true), rollOut(xidWith(standing))), full(false)},
		"a reboot":             {xidWith(standing), all(guardedPod, fires("xid")), func(s *script) { s.pods = 0 }},
	} {
		t.Run(name, func(t *testing.T) {
			s := play(t, c.rules, nil)
			all(pod, c.hold, rests, quietly("xid", health.OK))(s)
			s.wait(2 * time.Minute)
			c.allow(s)
			pods := s.pods
			if s.rest(); s.pods != pods || s.reboots > 0 || len(s.Node.Spec.Taints) > 0 {
				t.Errorf("a healthy node is left as %q", s.picture())
			}
			s.wantStages("")
		})
	}
}
