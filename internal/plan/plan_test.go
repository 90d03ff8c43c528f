package plan_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// bench applies each plan to its own Node.
type bench struct {
	*testing.T
	plan.Input
	// current is true if the Lease was read after the Node. It is then read
	// again with a census, which finds room.
	current bool
	// written are the waits that its conditions tell of.
	written map[string]outage.Wait
}

func newBench(t *testing.T, rules string, taints ...corev1.Taint) *bench {
	b := &bench{T: t, Input: plan.Input{
		Node:  &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: "u", ResourceVersion: "0"}, Spec: corev1.NodeSpec{Taints: taints}},
		State: state.State{Version: state.Version, Install: "taintd", Node: "u"}, View: slot.View{Listed: true}, Now: time.Unix(1e9, 0),
	}}
	b.restart(rules)
	return b
}

// restart gives every rule a file probe, which is never run.
func (b *bench) restart(rules string) {
	var err error
	source := "apiVersion: taintd.io/v1\nkind: Config\nbudgets: {b: {maxNodes: 1}}\nstartupTaint: starting:NoSchedule\nrules: [" +
		strings.ReplaceAll(rules, "{name:", "{file: {path: /x}, name:") + "]"
	if b.Config, err = config.Parse("test", []byte(source)); err != nil {
		b.Fatal(err)
	}
	b.Lives, b.State = plan.NewLives(b.Config).Adopt(b.Config, b.Node, b.State, state.State{})
	b.Lives = b.Lives.Select(b.Config, b.Node)
}

func (b *bench) report(name string, v health.Verdict) *bench {
	life := b.Lives[name]
	b.Lives[name] = life.Observe(rule.Check{Result: health.Result{Verdict: v}, Epoch: life.Epoch, At: b.Now}, b.Config.Rule(name).Policy)
	return b
}

func (b *bench) after(d time.Duration) *bench {
	b.Now = b.Now.Add(d)
	return b
}

func (b *bench) plan() plan.Plan { return report.WithHistory(b.Input, plan.Make(b.Input)) }

func (b *bench) apply() {
	if p := b.plan(); p.Write {
		version, _ := strconv.Atoi(b.Node.ResourceVersion)
		b.Node, b.State = p.Node, p.State
		b.Node.ResourceVersion = strconv.Itoa(version + 1)
	}
}

// want checks the next Node's taints, and that the plan then rests.
func (b *bench) want(taints string) plan.Plan {
	b.Helper()
	b.apply()
	if census := b.plan().Slots.Censuses; len(census) > 0 && b.current {
		b.View.Slots[0].After = b.Node.ResourceVersion
		b.View.Counts = map[slot.Pool]slot.Count{census[0].Budget.Pool(b.Node): {StartID: census[0].StartID, Free: true}}
		b.apply()
	}
	var got []string
	for _, t := range b.Node.Spec.Taints {
		got = append(got, t.ToString())
	}
	if slices.Sort(got); strings.Join(got, " ") != taints {
		b.Fatalf("the Node has %q, want %q", got, taints)
	}
	rest := b.plan()
	if rest.Write {
		b.Fatalf("a second pass writes again:\n%s\n%s", b.State.Encode(), rest.State.Encode())
	}
	b.Lives, b.Before = rest.Lives, rest.Outcomes
	return rest
}

func (b *bench) hold(after string, overflow bool) *bench {
	b.current = after == b.Node.ResourceVersion
	b.View = slot.View{Listed: true, Slots: []slot.Slot{{Pool: b.Config.Budgets[0].Pool(b.Node), Name: "0", UID: "lease", After: after, Overflow: overflow}}}
	return b
}

// admit gives a node whose taint stands its turn in the admission queue.
func (b *bench) admit() *bench {
	pool := b.plan().Slots.Claims[0].Budget.Pool(b.Node)
	b.View.Slots = append(b.View.Slots, slot.Slot{Pool: pool, UID: "turn"})
	b.apply()
	b.View.Slots[1].After = b.Node.ResourceVersion
	b.View.Counts = map[slot.Pool]slot.Count{pool: {StartID: b.State.StartID, Free: true}}
	b.apply()
	b.View.Slots, b.View.Gone = b.View.Slots[:1], b.State.Released
	b.apply()
	return b
}

func (b *bench) refuse() *bench {
	b.View = slot.View{Listed: true, Full: map[slot.Pool]int{b.Config.Budgets[0].Pool(b.Node): 1}}
	return b
}

func TestOnlyAFiringVerdictAddsATaint(t *testing.T) {
	b := newBench(t, "{name: a, taint: a:NoExecute, clearAfter: 1m}")
	b.report("a", health.Firing).want("a:NoExecute")
	for _, v := range []health.Verdict{health.Unknown, health.OK} {
		b.report("a", v).want("a:NoExecute")
		b.Node.Spec.Taints = nil
		b.want("")
		b.report("a", health.Firing).want("a:NoExecute")
	}
}

func TestEvictAfterCountsUnbrokenFiringWithTheTaintStanding(t *testing.T) {
	b := newBench(t, "{name: a, taint: a:NoSchedule, evictAfter: 10m, clearAfter: 1m, budget: b}")
	b.refuse().report("a", health.Firing).want("a:PreferNoSchedule")
	b.after(time.Hour).report("a", health.Firing).want("a:PreferNoSchedule")
	b.hold(b.Node.ResourceVersion, false).want("a:NoSchedule")
	b.after(9*time.Minute).report("a", health.Unknown).want("a:NoSchedule")
	b.after(time.Second).report("a", health.Firing).want("a:NoSchedule")
	b.after(9*time.Minute).report("a", health.Firing).want("a:NoSchedule")
	b.after(time.Minute).want("a:NoSchedule") // time alone is not enough
	b.report("a", health.Firing).want("a:NoExecute a:NoSchedule")
	b.report("a", health.OK).want("a:NoExecute a:NoSchedule")
	b.after(time.Minute).report("a", health.OK).want("")
	if !slices.Contains(b.State.Released, "lease") {
		t.Error("the untainting write does not release the slot")
	}
}

func TestWhichLeasesBackATaint(t *testing.T) {
	firing := func() *bench {
		b := newBench(t, "{name: a, taint: a:NoSchedule, budget: b}")
		b.want("")
		return b.report("a", health.Firing)
	}
	if p := firing().hold("older", false).want(""); !p.Slots.List {
		t.Error("a Lease that was read before the Node is not read again")
	}
	if p := firing().hold("1", true).want(""); len(p.State.Released) != 1 || len(p.Slots.Claims) != 1 {
		t.Errorf("a stray overflow Lease leads to %+v", p.Slots)
	}
	b := firing().hold("1", false)
	b.State.Released = append(b.State.Released, "lease")
	b.want("")
	firing().hold("1", false).want("a:NoSchedule")
}

func TestASoftTaintIsNotAnotherRulesRealOne(t *testing.T) {
	b := newBench(t, "{name: a, taint: k:NoSchedule, budget: b}, {name: c, taint: k:PreferNoSchedule, budget: b}").refuse()
	b.report("a", health.Firing).want("k:PreferNoSchedule")
	if p := b.report("c", health.Firing).want("k:PreferNoSchedule"); p.Outcomes["c"].Phase != rule.Waiting || p.Slots.Claims[0].Overflow {
		t.Errorf("rule c is %s, with the claims %+v", p.Outcomes["c"].Phase, p.Slots.Claims)
	}
}

func TestAChangedTaintWaitsForAVerdict(t *testing.T) {
	for _, next := range []string{"a=new:NoSchedule", "b=old:NoSchedule", "a=old:NoExecute"} {
		b := newBench(t, "{name: a, taint: a=old:NoSchedule}")
		b.report("a", health.Firing).want("a=old:NoSchedule")
		b.restart("{name: a, taint: " + next + "}")
		b.want("a=old:NoSchedule")
		b.report("a", health.Unknown).want("a=old:NoSchedule")
		b.report("a", health.Firing).want(next)
		b.restart("{name: a}")
		b.want("")
	}
}

func TestANodeThatHoldsASlotReadsItForAnyTaintThatIsDue(t *testing.T) {
	b := newBench(t, "{name: a, taint: old:NoSchedule, budget: b}")
	b.report("a", health.Firing).hold("0", false).want("old:NoSchedule")
	b.restart("{name: a, taint: new:NoSchedule, budget: b, evictAfter: 0s}")
	due := func(before, after string) {
		t.Helper()
		if p := b.report("a", health.Firing).want(before); !p.Slots.List {
			t.Fatalf("with %q it does not read its slot", before)
		}
		b.hold(b.Node.ResourceVersion, false).want(after)
	}
	due("old:NoSchedule", "new:NoSchedule")
	b.admit().after(time.Second).report("a", health.Firing).want("new:NoExecute new:NoSchedule")
	b.Node.Spec.Taints = b.Node.Spec.Taints[1:]
	due("new:NoExecute", "new:NoExecute new:NoSchedule")
}

func TestTheStartupTaint(t *testing.T) {
	starting := corev1.Taint{Key: "starting", Effect: corev1.TaintEffectNoSchedule}
	b := newBench(t, "{name: a, taint: a:NoSchedule, for: 30s, budget: b}, {name: c}", starting)
	b.report("a", health.OK).want("starting:NoSchedule")
	b.report("c", health.Unknown).report("a", health.Firing).want("starting:NoSchedule")
	b.after(time.Minute).report("a", health.Firing).want("starting:NoSchedule")
	b.SlotError = "no answer"
	b.want("a:PreferNoSchedule starting:NoSchedule")
	b.SlotError = ""
	b.refuse().want("a:PreferNoSchedule")

	// A label selects a second rule, which must report too.
	b = newBench(t, "{name: a, label: hardware=gpu}, {name: c, nodeSelector: hardware=gpu, taint: c:NoSchedule}", starting)
	b.report("a", health.Firing).want("starting:NoSchedule")
	b.report("c", health.Firing).want("c:NoSchedule")
}

func TestLabelsAreOwnedLikeTaints(t *testing.T) {
	for _, before := range []string{"", "gpu", "other"} {
		b := newBench(t, "{name: a, label: hardware=gpu}")
		during := "gpu"
		if before != "" {
			b.Node.Labels, during = map[string]string{"hardware": before}, before
		}
		b.report("a", health.Firing).want("")
		b.restart("{name: renamed, label: hardware=gpu}")
		b.want("")
		got := b.Node.Labels["hardware"]
		b.report("renamed", health.OK).want("")
		if after := b.Node.Labels["hardware"]; got != during || after != before {
			t.Errorf("a label that was %q became %q and then %q", before, got, after)
		}
	}
}

// Between two starts the others' censuses overlook the node, and one may take its place.
func TestACensusAdmitsOnlyTheStartThatItWasTakenFor(t *testing.T) {
	b := newBench(t, "{name: a, taint: a:NoSchedule, budget: b}")
	b.report("a", health.Firing).hold(b.Node.ResourceVersion, false).apply()
	if b.State.StartID == "" {
		t.Fatalf("it does not start: %s", b.State.Encode())
	}
	for ticket, admits := range map[string]bool{b.State.StartID: true, "earlier": false} {
		b.hold(b.Node.ResourceVersion, false)
		b.View.Counts = map[slot.Pool]slot.Count{b.View.Slots[0].Pool: {StartID: ticket, Free: true}}
		if taints := b.plan().Node.Spec.Taints; (len(taints) > 0) != admits {
			t.Errorf("a census for the ticket %q gives the taints %v", ticket, taints)
		}
	}
}
