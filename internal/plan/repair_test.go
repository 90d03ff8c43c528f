package plan_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

const (
	burnIn    = "verify: {label: burn=in, namespace: burn, selector: app=burn}"
	lemonRule = "\n- {name: lemon, retire: {rules: [xid, gpu]}, interval: 5m, taint: lemon:NoSchedule}"
	gpuRule   = "\n- {name: gpu, gpu: {}, interval: 5m, taint: xid:NoSchedule, drain: true, cordon: false, budget: b}"

	broken  = "xid:NoSchedule slot "
	proving = "xid:NoSchedule burn-in slot "
)

var (
	verified = with(xidRule, burnIn)
	cured    = all(fires("xid"), rests, boots("xid"), ready(true), rests)
)

// burns makes these the node's pods. Each is its UID, and then what it has come to.
func burns(described ...string) event {
	return func(s *script) {
		s.verifiers = nil
		for _, words := range described {
			uid, state, _ := strings.Cut(words, " ")
			t := pods.Verifier{Pod: "burn/" + uid, UID: types.UID(uid), Passed: state == "passed", Untested: state == "hollow", Leaving: state == "leaving"}
			if state == "failed" {
				t.Failure = "GPU 2 is faulty"
			}
			s.verifiers = append(s.verifiers, t)
		}
	}
}

func reset(rule string) event {
	return func(s *script) {
		annotate(state.ResetAnnotation, state.WithResetToken(s.Node.Annotations[state.ResetAnnotation], rule, strconv.Itoa(s.serial)))(s)
	}
}

func (s *script) wantMessage(rule, part string) {
	s.Helper()
	if got := state.Conditions(s.Node)[rule].Message; !strings.Contains(got, part) {
		s.Errorf("rule %s says %q, and not %q", rule, got, part)
	}
}

func TestANodeIsVerifiedBeforeItReturns(t *testing.T) {
	const pending = proving + "reboots=1 xid/Verifying"
	play(t, under("", verified), []scene{
		{do: all(burns("old passed"), cured), want: broken + "reboots=1 xid/Verifying", stage: "xid verifying"},
		{after: 5 * time.Second, want: pending, stage: "xid verifying"},
		{after: 48 * time.Hour, do: restart, want: pending, stage: "xid verifying"},
		{do: burns("old passed", "new"), want: pending, stage: "xid verifying"},
		{after: 29 * time.Minute, do: restart, want: pending, stage: "xid verifying"},
		{do: burns("new passed", "other"), want: pending, stage: "xid verifying"},
		{do: burns("new passed", "other passed"), want: "reboots=1"},
	})
	play(t, under("", verified), []scene{{do: cured, want: pending, stage: "xid verifying"}, {after: time.Minute, want: pending, stage: "xid verifying"}}).wantMessage("xid", "no pod has come")
	play(t, under("settle: 5m", verified), []scene{
		{do: cured, want: pending, stage: "xid verifying"},
		{after: time.Hour, do: burns("new passed"), want: "slot reboots=1 xid/Settling", stage: "xid settling"},
		{after: 6 * time.Minute, want: "reboots=1"},
	})
}

func TestAFailedVerifyWaitsForAPerson(t *testing.T) {
	const failed = broken + "reboots=1 xid/VerifyFailed"
	s := play(t, under("", verified), []scene{
		{do: all(cured, burns("a failed")), want: failed, stage: "xid verifying"},
		{after: 48 * time.Hour, do: all(burns("b passed"), restart), want: failed, stage: "xid verifying"},
		{do: renamed("xid", "log"), want: broken + "reboots=1 log/VerifyFailed", stage: "log verifying"},
		{do: renamed("log", "xid"), want: failed, stage: "xid verifying"},
		{do: edit(func(s *script) { s.Node.Spec.Taints = nil }), want: failed, stage: "xid verifying"},
		{do: all(request("xid", false), rests, stopRequest), want: failed, stage: "xid verifying"},
	})
	s.wantMessage("xid", "GPU 2 is faulty")
	play(t, under("", verified), []scene{
		{do: all(cured, burns("a failed"), rests, burns("a leaving"), reset("")), want: proving + "reboots=1 xid/Verifying", stage: "xid verifying"},
		{do: burns("b failed"), want: failed, stage: "xid verifying"},
		{do: annotate(state.IgnoreAnnotation, "xid"), want: "reboots=1 xid/Ignored"},
		{do: annotate(state.IgnoreAnnotation, ""), want: "reboots=1"},
	})
	play(t, under("", verified), []scene{
		{do: all(cured, burns("a hollow")), want: proving + "reboots=1 xid/Verifying", stage: "xid verifying"},
		{after: 20 * time.Minute, do: all(burns("a leaving"), restart), want: proving + "reboots=1 xid/Verifying", stage: "xid verifying"},
		{after: 5 * time.Minute, do: burns("b hollow"), want: proving + "reboots=1 xid/Verifying", stage: "xid verifying"},
		{after: 5*time.Minute + 2*time.Second, want: failed, stage: "xid verifying"},
	}).wantMessage("xid", "after 30m0s, pod burn/b is Ready before it has tested anything")
}

func TestWhatHappensDuringAVerify(t *testing.T) {
	const pending = proving + "reboots=1 xid/Verifying"
	play(t, under("", verified), []scene{
		{do: all(cured, burns("a")), want: pending, stage: "xid verifying"},
		// The pod has brought the fault back, and nothing has woken the probe.
		{after: time.Minute, do: all(quietly("xid", health.Firing), waits(time.Second), burns("a passed")), want: broken + "reboots=2 xid/Rebooting", stage: "xid rebooting"},
		{do: all(burns(), boots("xid"), ready(true)), want: proving + "reboots=2 xid/Verifying", stage: "xid verifying"},
		{do: fires("xid"), want: broken + "reboots=2 xid/RebootDidNotHelp", stage: "xid drained"},
	})
	play(t, under("", verified), []scene{
		{do: all(cured, says("xid", health.Unknown), burns("a passed")), want: pending, stage: "xid verifying"},
		{after: time.Hour, do: passes("xid"), want: "reboots=1"},
	})
	play(t, under("", verified+maintenanceRule), []scene{
		{do: all(cured, burns("a"), rests, fires("maintenance")), want: "maintenance:NoSchedule " + broken + "reboots=1 maintenance/Drained xid/Verifying", stage: "maintenance drained, xid verifying"},
		{after: time.Hour, do: all(burns("a failed"), rests, burns(), paused("xid"), passes("maintenance")), want: broken + "reboots=1 xid/Verifying", stage: "xid verifying"},
		{do: paused(), want: pending, stage: "xid verifying"},
		{do: rollOut(under("", xidRule)), want: "reboots=1"},
	})
}

func TestRulesShareOneVerifyAndItFollowsARequest(t *testing.T) {
	play(t, under("", verified+with(gpuRule, burnIn)), []scene{
		{do: all(fires("gpu"), request("xid", false), rests, stopRequest), want: broken + "gpu/Drained xid/Verifying", stage: "gpu drained, xid verifying"},
		{do: passes("gpu"), want: proving + "gpu/Verifying xid/Verifying", stage: "gpu verifying, xid verifying"},
		{do: burns("a passed"), want: ""},
	})
	const parked = "\n- {name: parked, manual: {}, interval: 5m, taint: parked:NoSchedule, evictAfter: 1s, " + burnIn + "}"
	play(t, under("", parked), []scene{
		{do: all(says("parked", health.Unknown), request("parked", false), waits(time.Minute)), want: "parked:NoExecute parked:NoSchedule parked/Requested", stage: "parked tainted"},
		{do: stopRequest, want: "parked:NoSchedule burn-in parked/Verifying", stage: "parked verifying"},
		{do: burns("a passed"), want: "parked/unknown"},
	})
}

func TestTheThirdFaultRetiresANode(t *testing.T) {
	const retired = "lemon:NoSchedule reboots=2 lemon/firing"
	const day = 24 * time.Hour
	rules := strings.ReplaceAll(under("settle: 5m", xidRule+gpuRule+lemonRule), "interval: 5m", "interval: 12h")
	s := play(t, rules, []scene{
		{do: all(fires("gpu"), rests, passes("gpu")), want: "slot gpu/Settling", stage: "gpu settling"},
		// That one is too old to count. The next two overlap, and a request is none.
		{after: 31 * day, do: all(fires("gpu"), rests, cured, passes("gpu")), want: "slot reboots=1 gpu/Settling", stage: "gpu settling"},
		{after: day, do: all(request("xid", false), rests, stopRequest, waits(day), cured), want: "slot reboots=2 xid/Settling", stage: "xid settling"},
		{after: day, do: all(renamed("lemon", "rma"), rests, renamed("rma", "lemon"), rests, fires("xid")), want: retired + " xid/Retired", stage: "gpu yielded to a retirement (in service), lemon tainted, xid yielded to a retirement (in service)"},
		{after: 60 * day, do: all(boots("xid"), ready(true)), want: retired, stage: "gpu yielded to a retirement (in service), lemon tainted, xid yielded to a retirement (in service)"},
		{do: all(reset("xid"), fires("gpu")), want: "lemon:NoSchedule reboots=2 gpu/Retired lemon/firing", stage: "gpu yielded to a retirement (in service), lemon tainted, xid yielded to a retirement (in service)"},
		{do: all(passes("gpu"), reset("")), want: "reboots=2"},
		{do: cured, want: "slot reboots=3 xid/Settling", stage: "xid settling"},
	})
	if got := len(s.State.Faults["lemon"]); got != 1 {
		t.Errorf("after a reset and one fault, it counts %d", got)
	}
}

func TestAFailedRepairRetiresANodeAtOnce(t *testing.T) {
	rules := under("", verified+gpuRule+lemonRule)
	play(t, rules, []scene{
		{do: all(cured, burns("a failed")), want: "lemon:NoSchedule reboots=1 lemon/firing", stage: "gpu yielded to a retirement (in service), lemon tainted, xid yielded to a retirement (in service)"},
		{do: restart, want: "lemon:NoSchedule reboots=1 lemon/firing", stage: "gpu yielded to a retirement (in service), lemon tainted, xid yielded to a retirement (in service)"},
	}).wantMessage("lemon", "rule xid ended in VerifyFailed: pod burn/a: GPU 2 is faulty")

	returns := all(rests, boots(), ready(true), rests)
	play(t, rules, []scene{
		{do: all(paused("lemon"), fires("xid"), returns, returns), want: broken + "reboots=2 lemon/Paused xid/RebootDidNotHelp", stage: "lemon waiting, xid drained"},
		{do: paused(), want: "lemon:NoSchedule reboots=2 lemon/firing xid/Retired", stage: "gpu yielded to a retirement (in service), lemon tainted, xid yielded to a retirement (in service)"},
		{do: request("xid", false), want: "lemon:NoSchedule " + broken + "reboots=2 lemon/firing xid/Drained", stage: "gpu yielded to a retirement (in service), lemon tainted, xid drained"},
	})
}

func TestARetiredNodeCanBeVerifiedToo(t *testing.T) {
	play(t, under("", xidRule+gpuRule+with(strings.Replace(lemonRule, "gpu]", "gpu], faults: 1", 1), burnIn)), []scene{
		{do: fires("gpu"), want: "lemon:NoSchedule gpu/Retired lemon/firing", stage: "gpu yielded to a retirement (in service), lemon tainted, xid yielded to a retirement (in service)"},
		{do: reset(""), want: "lemon:NoSchedule " + broken + "gpu/Drained lemon/Verifying", stage: "gpu drained, lemon verifying"},
		{do: passes("gpu"), want: "lemon:NoSchedule burn-in lemon/Verifying", stage: "lemon verifying"},
		{do: burns("a passed"), want: ""},
	})
}
