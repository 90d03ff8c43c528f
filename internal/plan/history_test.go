package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

func (b *bench) say(name string, v health.Verdict, message string) *bench {
	life := b.Lives[name]
	check := rule.Check{Result: health.Result{Verdict: v, Reason: "Probed", Message: message}, Epoch: life.Epoch, At: b.Now}
	b.Lives[name] = life.Observe(check, b.Config.Rule(name).Policy)
	return b
}

func (b *bench) wantHistory(want ...string) {
	b.Helper()
	var got []string
	for _, e := range b.State.History {
		got = append(got, fmt.Sprintf("%s %s: %s (%s) %s", e.Rule, e.Step, e.What, e.Why, e.By))
	}
	if got := strings.TrimSpace(strings.ReplaceAll(strings.Join(got, "\n"), " \n", "\n")); got != strings.Join(want, "\n") {
		b.Errorf("the history is\n%s", got)
	}
}

func TestAHistoryFollowsANodeOutAndBack(t *testing.T) {
	b := newBench(t, "{name: a, taint: a:NoSchedule, label: a=b, cordon: true, drain: true, budget: b}, {name: quiet}")
	b.say("quiet", health.Firing, "noted").want("")
	b.refuse().say("a", health.Firing, "full").want("a:PreferNoSchedule")
	b.hold(b.Node.ResourceVersion, false).want("a:NoSchedule")
	b.Drains = map[string]drain.Progress{"a": {}}
	b.want("a:NoSchedule")
	b.say("a", health.OK, "roomy").want("")
	b.wantHistory(
		"quiet fires: fires (noted)",
		`a waits: added a:PreferNoSchedule (full; budget "b" has no free slot)`,
		"a tainted: added a:NoSchedule, its label, the cordon (full)",
		"a drained: drained (full)",
		"a back: removed a:NoSchedule, its label, the cordon (roomy)",
	)
}

func TestAHistoryHasThePersonsReason(t *testing.T) {
	b := newBench(t, "{name: a, taint: a:NoExecute}")
	b.want("")
	ask := func(requests state.Requests) {
		if err := requests.Store(b.Node); err != nil {
			t.Fatal(err)
		}
		b.Lives = b.Lives.Ask(b.Node, b.State, b.Boot, b.Now)
	}
	ask(state.Requests{"a": {Note: state.Note{By: "admin", Reason: "a fan"}}})
	b.say("a", health.OK, "fine").want("a:NoExecute")
	ask(nil)
	b.say("a", health.OK, "fine").want("")
	b.say("a", health.Firing, "full").want("a:NoExecute")
	if err := state.SetIgnored(b.Node, "a", &state.Note{By: "sre", Reason: "false alarm"}); err != nil {
		t.Fatal(err)
	}
	b.want("")
	b.wantHistory(
		"a tainted: added a:NoExecute (a fan) admin",
		"a back: removed a:NoExecute (the request has ended)",
		"a tainted: added a:NoExecute (full)",
		"a back: removed a:NoExecute (false alarm) sre",
	)
}

func TestAHistoryKeepsTenChangesAndNoFight(t *testing.T) {
	b := newBench(t, "{name: a, taint: a:NoExecute}")
	for i := range 8 {
		b.say("a", health.Firing, fmt.Sprint(i)).want("a:NoExecute")
		b.say("a", health.OK, strings.Repeat("long ", 100)).want("")
	}
	b.say("a", health.Firing, "last").want("a:NoExecute")
	for range 20 {
		b.Node.Spec.Taints = nil
		b.want("a:NoExecute")
	}
	if h := b.State.History; len(h) != 10 || h[1].Why != "4" || h[9].Why != "last" || len(h[8].Why) != state.LongestWhy {
		t.Errorf("the history is %v", h)
	}
}

func TestAChangeThatDidNotLandLeavesTheHistory(t *testing.T) {
	b := newBench(t, "{name: a, taint: a:NoExecute}")
	p := b.say("a", health.Firing, "full").plan()
	reply := p.Node.DeepCopy()
	reply.Spec.Taints = nil
	if _, _, truth := p.Judge(reply); len(p.State.History) != 1 || len(truth.History) != 0 {
		t.Errorf("the plan has %v, and after the reply %v", p.State.History, truth.History)
	}
}

func (b *bench) due() report.Conditions { return report.DueConditions(b.Input, b.plan(), b.written) }

// writeConditions applies those that are due, and reports whether there were any.
func (b *bench) writeConditions() bool {
	b.apply()
	due := b.due()
	if len(due.Set) > 0 {
		b.Node.Status.Conditions, b.written = due.Set[:1], due.Waits
	}
	return len(due.Set) > 0
}

func TestAMessageIsKeptCurrentWithFewWrites(t *testing.T) {
	for verdict, want := range map[health.Verdict]string{
		health.Firing:  "[0 15 30 60 120 240 480 780 1080]",
		health.Unknown: "[0 15 30 60 120 240 480 780 1080]",
		health.OK:      "[0]",
	} {
		b := newBench(t, "{name: a, taint: a:NoSchedule}")
		var writes []int
		for second := 0; second < 1200; second += 5 {
			if b.say("a", verdict, fmt.Sprint(second, " bytes")).writeConditions() {
				writes = append(writes, second)
			}
			b.after(5 * time.Second)
		}
		if fmt.Sprint(writes) != want {
			t.Errorf("a %s rule is written at %v", verdict, writes)
		}
	}
}

func TestABlockerThatHasGoneIsDroppedWithinSeconds(t *testing.T) {
	b := newBench(t, "{name: a, taint: a:NoSchedule, drain: true}")
	b.say("a", health.Firing, "full").want("a:NoSchedule")
	block := func(names ...string) *bench {
		var by []pods.Ref
		for _, name := range names {
			by = append(by, pods.Ref{Namespace: "x", Name: name, Why: "no"})
		}
		b.Drains = map[string]drain.Progress{"a": {Remaining: 2, Blocked: by}}
		return b
	}
	block("a", "b").writeConditions()
	if b.after(time.Hour).writeConditions() {
		t.Error("the same message is written again")
	}
	block("a").writeConditions()
	if b.after(time.Second); block("c").writeConditions() || !b.due().Wake.Equal(b.Now.Add(4*time.Second)) {
		t.Errorf("it does not wait four seconds, but until %s", b.due().Wake)
	}
	b.after(4 * time.Second).writeConditions()
	if got := b.Node.Status.Conditions[0].Message; got != "x/c (no)" {
		t.Errorf("the message is %s", got)
	}
}

func TestARefusedTaintReachesTheHistoryAndItsMetric(t *testing.T) {
	b := newBench(t, "{name: a, taint: k:NoSchedule}")
	b.Refusals = plan.Refusals{{Kind: plan.TaintKind, Key: "k", Effect: corev1.TaintEffectNoSchedule}: {Why: "a policy denies it"}}
	wait := b.report("a", health.Firing).want("").Outcomes["a"].Wait
	if wait != outage.TaintRefused.Because("a policy denies it") {
		t.Errorf("the metric has the wait %+v", wait)
	}
	if last := b.State.History.Last("a", state.StepFailed); last.IsZero() || b.State.Outages["a"].Failed != string(outage.TaintRefused) {
		t.Errorf("the state is %s", b.State.Encode())
	}
}
