package plan_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/podwatch"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// scene is one row of a timeline: time passes, something happens, and the node
// comes to rest as script.picture shows it.
type scene struct {
	after time.Duration
	do    event
	want  string
	// stage has that of each rule that is not in service.
	stage string
}

// script is one node whose plans are all carried out at once, by stand-ins for
// the probes, the slots, the drain and the host.
type script struct {
	*testing.T
	plan.Input
	rules string
	last  plan.Plan

	// truth is what each probe would say now. A rule that it lacks is ok.
	truth map[string]health.Verdict
	// pods are those that a drain has to evict. It cannot while they are guarded.
	pods    int
	guarded bool
	// awaited pods stay while a policy waits for any.
	awaited bool
	// daemons are the critical DaemonSets' pods, and since when each has been so.
	daemons map[pods.Daemon]time.Time
	// verifiers are the pods that verify the node, and watched are the watches that run.
	verifiers []pods.Verifier
	watched   podwatch.Orders
	// busy is the control plane's say.
	busy bool
	// silentGate never answers.
	silentGate bool
	// full and gateClosed are the rest of the fleet's say, and refusal is the host's.
	full, gateClosed bool
	refusal          string
	// reboots counts the requests that the host has accepted, and goingDown is true until it boots.
	reboots   int
	goingDown bool
	serial    int
	tally     state.RebooterCount
}

// saturday is when every timeline begins.
var saturday = time.Date(2027, 1, 2, 22, 0, 0, 0, time.UTC)

// play runs a timeline. rules is a configuration without its header.
func play(t *testing.T, rules string, scenes []scene) *script {
	t.Helper()
	s := &script{T: t, rules: rules, truth: map[string]health.Verdict{}}
	s.Now, s.Boot, s.tally = saturday, "boot", state.RebooterCount{Process: "first"}
	s.Node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: "u"}}
	s.State, s.View = state.State{Version: state.Version, Install: "taintd", Node: "u"}, slot.View{Listed: true}
	ready(true)(s)
	s.start()
	s.rest()
	for i, scene := range scenes {
		s.wait(scene.after)
		if scene.do != nil {
			scene.do(s)
		}
		if s.rest(); s.picture() != scene.want {
			t.Fatalf("in scene %d it is\n\t%s\nand not\n\t%s\nwith %s\nand %v", i+1, s.picture(), scene.want, s.State.Encode(), state.Conditions(s.Node))
		}
		if s.stages() != scene.stage {
			t.Fatalf("in scene %d the stages are %q, and not %q", i+1, s.stages(), scene.stage)
		}
	}
	return s
}

// wantStages is for a timeline that is no table.
func (s *script) wantStages(want string) {
	s.Helper()
	if s.stages() != want {
		s.Errorf("the stages are %q, and not %q", s.stages(), want)
	}
}

// stages are those that the plan follows from. Where the commands show another, that is added.
func (s *script) stages() string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(s.last.Outcomes)) {
		o := s.last.Outcomes[name]
		if o.Stage != o.Shown {
			all = append(all, fmt.Sprintf("%s %s (%s)", name, o.Stage, o.Shown))
		} else if o.Stage != outage.InService {
			all = append(all, name+" "+string(o.Stage))
		}
	}
	return strings.Join(all, ", ")
}

// picture is the Node's taints and cordon, its slot, the pods, the reboots and
// each reason that is not a healthy probe's.
func (s *script) picture() string {
	var parts, reasons []string
	for _, t := range s.Node.Spec.Taints {
		parts = append(parts, t.ToString())
	}
	slices.Sort(parts)
	if s.Node.Labels["burn"] != "" {
		parts = append(parts, "burn-in")
	}
	if s.Node.Spec.Unschedulable {
		parts = append(parts, "cordon")
	}
	if len(s.View.Slots) > 0 {
		parts = append(parts, "slot")
	}
	if s.pods > 0 {
		parts = append(parts, fmt.Sprint("pods=", s.pods))
	}
	if s.reboots > 0 {
		parts = append(parts, fmt.Sprint("reboots=", s.reboots))
	}
	for name, c := range state.Conditions(s.Node) {
		if c.Reason != string(health.OK) {
			reasons = append(reasons, name+"/"+c.Reason)
		}
	}
	slices.Sort(reasons)
	return strings.Join(append(parts, reasons...), " ")
}

// start is a new process.
func (s *script) start() {
	var err error
	if s.Config, err = config.Parse("test", []byte("apiVersion: taintd.io/v1\nkind: Config\n"+s.rules)); err != nil {
		s.Fatal(err)
	}
	s.Lives, s.State = plan.NewLives(s.Config).Adopt(s.Config, s.Node, s.State, state.State{})
	s.Before, s.Drains, s.Reboot, s.ReadySince = nil, nil, reboot.View{Known: true, Recalled: true, Rebooter: s.tally}, time.Time{}
	s.Pods = podwatch.View{}
	s.see()
}

// see takes a new version of the Node, as the agent does.
func (s *script) see() {
	s.serial++
	s.Node.ResourceVersion = strconv.Itoa(s.serial)
	s.Lives = s.Lives.Reset(s.Node, s.State, s.Boot).Select(s.Config, s.Node).Ask(s.Node, s.State, s.Boot, s.Now)
	if !state.Ready(s.Node) {
		s.ReadySince = time.Time{}
	} else if s.ReadySince.IsZero() {
		s.ReadySince = s.Now
	}
}

func (s *script) check(name string) {
	life, verdict := s.Lives[name], s.truth[name]
	if verdict == "" {
		verdict = health.OK
	}
	result := health.Result{Verdict: verdict, Reason: string(verdict)}
	if probe := s.Config.Rule(name).Probe; probe.Retire != nil {
		result = probe.New(config.Host{}).Check(s.Context(), health.Input{Facts: life.Facts.Latest, Reset: life.Resetting, RetireCause: s.Before[name].RetireCause})
		result.Reason = string(result.Verdict)
	}
	if life.Selected {
		s.Lives[name] = life.Observe(rule.Check{Result: result, Epoch: life.Epoch, At: s.Now}, s.Config.Rule(name).Policy)
	}
}

// wait wakes the node when its plans ask for that, and when a probe is due.
func (s *script) wait(d time.Duration) {
	s.rest()
	for end := s.Now.Add(d); s.Now.Before(end); s.rest() {
		next := retry.Sooner(end, s.last.Wake)
		if s.last.Reboot.Step != reboot.Rest {
			next = retry.Sooner(next, s.Now.Add(10*time.Second))
		}
		for _, r := range s.Config.Rules {
			if life := s.Lives[r.Name]; life.Selected {
				next = retry.Sooner(next, life.To.Add(r.Interval))
			}
		}
		s.Now = retry.Later(s.Now, next)
		for _, r := range s.Config.Rules {
			if !s.Now.Before(s.Lives[r.Name].To.Add(r.Interval)) {
				s.check(r.Name)
			}
		}
	}
}

// rest makes passes until one leaves nothing to do.
func (s *script) rest() {
	epochs := map[string]int{}
	for name, life := range s.last.Lives {
		epochs[name] = life.Epoch
	}
	for range 100 {
		for name, life := range s.Lives {
			if life.Epoch != epochs[name] || life.Verdict == "" {
				epochs[name] = life.Epoch
				s.check(name)
			}
		}
		before := s.Before
		s.plan()
		for name, o := range s.Before {
			if o.RetireCause != before[name].RetireCause {
				s.last.Recheck = append(s.last.Recheck, name)
			}
		}
		for _, name := range s.last.Recheck {
			s.check(name)
		}
		outdated := slices.ContainsFunc(s.Config.Rules, func(r config.Rule) bool { return s.Lives[r.Name].Epoch != epochs[r.Name] })
		if !outdated && !s.write() && !s.drain() && !s.syncSlots() && !s.writeConditions() && !s.stepReboot() && len(s.last.Recheck) == 0 {
			return
		}
	}
	s.Fatalf("it does not come to rest: %s", s.State.Encode())
}

func (s *script) plan() {
	before := s.fingerprint()
	s.last = report.WithHistory(s.Input, plan.Make(s.Input))
	if s.fingerprint() != before {
		s.Fatalf("a plan has changed its input from\n%s\nto\n%s", before, s.fingerprint())
	}
	s.Lives, s.Before = s.last.Lives, s.last.Outcomes
	if order := s.last.Reboot; order.Step == reboot.Ask && !order.Attempt.Same(s.Reboot.For) {
		s.Reboot.Asks = reboot.Asks{For: order.Attempt, Asked: s.Reboot.Asked}
	}
}

func (s *script) fingerprint() string {
	return fmt.Sprint(s.Config.Rules, s.Config.Budgets, s.Node.Labels, s.Node.Annotations, s.Node.Spec, s.State.Encode(), s.Lives, s.View, s.Drains)
}

func (s *script) write() bool {
	if s.last.Write {
		s.Node, s.State = s.last.Node, s.last.State
		s.see()
	}
	return s.last.Write
}

func (s *script) drain() (changed bool) {
	next := map[string]drain.Progress{}
	for name, order := range s.last.Drains {
		waits := s.awaited && order.Policy.WaitFor != ""
		if order.Evict && !s.guarded && !waits {
			s.pods = 0
		}
		progress := drain.Progress{Remaining: s.pods, Daemons: s.daemons}
		if order.Evict && s.pods > 0 && waits {
			progress.Awaited = []pods.Ref{{Namespace: "default", Name: "job"}}
		} else if order.Evict && s.pods > 0 {
			progress.Blocked = []pods.Ref{{Namespace: "default", Name: "guarded", Why: "no room"}}
		}
		next[name] = progress
	}
	changed, s.Drains = fmt.Sprint(next) != fmt.Sprint(s.Drains), next
	return s.watchPods() || changed
}

func (s *script) watchPods() (changed bool) {
	orders, next := s.last.Watches, podwatch.View{Verifiers: map[pods.Match]*podwatch.Sight{}}
	if orders.Daemons {
		next.Daemons = &podwatch.Sight{Daemons: s.daemons}
	}
	for match, number := range orders.Verifiers {
		last := s.Pods.Verifiers[match]
		if last == nil || number != s.watched.Verifiers[match] || !slices.Equal(last.Verifiers, s.verifiers) {
			last = &podwatch.Sight{Verifiers: s.verifiers, At: s.Now}
		}
		next.Verifiers[match] = last
	}
	changed = !reflect.DeepEqual(next.Daemons, s.Pods.Daemons) || !maps.Equal(next.Verifiers, s.Pods.Verifiers)
	s.Pods, s.watched = next, orders
	return changed
}

func (s *script) syncSlots() (changed bool) {
	r, before := s.last.Slots, fmt.Sprint(s.View)
	slots := slices.DeleteFunc(slices.Clone(s.View.Slots), func(held slot.Slot) bool { return slices.Contains(r.Released, held.UID) })
	next := slot.View{Listed: true, Gone: r.Released, Full: map[slot.Pool]int{}, Counts: map[slot.Pool]slot.Count{}}
	for _, c := range r.Claims {
		if pool := c.Budget.Pool(s.Node); s.full && !c.Overflow {
			next.Full[pool] = 1
		} else {
			s.serial++
			slots = append(slots, slot.Slot{Pool: pool, UID: types.UID(strconv.Itoa(s.serial)), Overflow: c.Overflow})
		}
	}
	for _, held := range slots {
		held.After = s.Node.ResourceVersion
		next.Slots = append(next.Slots, held)
		if count := s.View.Counts[held.Pool]; count.Free {
			next.Counts[held.Pool] = count
		}
	}
	for _, c := range r.Censuses {
		if c.Checks.HoldWhile && s.silentGate {
			s.AskingGates = []string{c.Budget.Name}
			continue
		}
		count := slot.Count{StartID: c.StartID, Free: true, Checks: c.Checks, At: s.Now}
		if c.Guard != nil && s.busy {
			count.Free, count.Gate, count.Why, count.ClosedSince = false, outage.ControlPlaneBusy, "another is out", s.Now
		}
		if c.Checks.Gated && s.gateClosed {
			count.Free, count.Gate, count.Why, count.ClosedSince = false, outage.GateClosed, fmt.Sprintf("budget %q: an alert fires", c.Budget.Name), s.Now
		}
		next.Counts[c.Budget.Pool(s.Node)] = count
	}
	s.View = next
	return fmt.Sprint(next) != before
}

func (s *script) writeConditions() bool {
	c := report.DueConditions(s.Input, s.last, nil)
	if c.Empty() {
		return false
	}
	s.Node.Status.Conditions = append(slices.DeleteFunc(s.Node.Status.Conditions, func(old corev1.NodeCondition) bool {
		return slices.Contains(c.Remove, old.Type) || slices.ContainsFunc(c.Set, func(set corev1.NodeCondition) bool { return set.Type == old.Type })
	}), c.Set...)
	s.see()
	return true
}

func (s *script) stepReboot() bool {
	switch order := s.last.Reboot; {
	case order.Step == reboot.RunPreflight && (!s.Reboot.Preflight.At.Equal(s.Now) || !s.Reboot.Preflight.Intent.Equal(order.Intent)):
		s.Reboot.Preflight = reboot.Preflight{Drain: order.Drain, Intent: order.Intent, At: s.Now, Pause: s.Pause.Set}
		if order.Guard != nil && s.busy {
			s.Reboot.Preflight.Against, s.Reboot.Preflight.Guarded = "another is down", true
		}
		for pod := range s.daemons {
			if pod.Static {
				s.Reboot.Preflight.Statics = map[string]string{pod.Pod: pod.Containers}
			}
		}
	case order.Step == reboot.Ask && s.Reboot.Asked.Before(s.Reboot.Preflight.At):
		s.Reboot.Asked, s.Reboot.Refusal, s.Reboot.Denied = s.Now, s.refusal, s.refusal != ""
		if s.refusal == "" {
			s.tally.Accepted++
			s.Reboot.Accepted, s.Reboot.Rebooter = s.Now, s.tally
		}
		if s.refusal == "" && !s.goingDown {
			s.reboots++
			s.goingDown = true
		}
	default:
		return false
	}
	return true
}
