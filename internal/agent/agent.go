// Package agent is the loop: typed messages in, a plan, and the plan's parts out
// to those who carry them out. Probes, the watch, slots, drains, conditions and
// Events run in workers. The loop waits for nothing but the Node itself, so
// nothing slow can delay a maintenance taint.
package agent

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/gate"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/podwatch"
	"github.com/taintd/taintd/internal/probe"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/pkg/metrics"
)

// planLasts is how long checks that change nothing go without a plan. What only ages, such as a count of faults, follows then.
const planLasts = time.Minute

// Cluster is the API server, as far as the agent needs it.
type Cluster interface {
	cluster.NodeStore
	slot.Store
	drain.Store
	report.ConditionStore
	report.EventStore
	reboot.Store
	WatchConfigMap(ctx context.Context, name string, report func(*corev1.ConfigMap)) error
	WatchNode(ctx context.Context, name string, report func(*corev1.Node)) error
}

// Options is all that an Agent needs.
type Options struct {
	Config *config.Config
	// Install names this installation: it is the agents' namespace.
	NodeName, Install, HostRoot string
	// Boot is the host's boot ID.
	Boot    string
	Cluster Cluster
	// ServerDryRun is Cluster with every write a server-side dry run.
	ServerDryRun Cluster
	// Rebooter may be nil.
	Rebooter reboot.Rebooter
	// ReadOnly makes the agent write nothing.
	ReadOnly bool
	Log      *slog.Logger
	Metrics  *metrics.Exporter
	// Seed makes jitter and the choice of slots repeatable. Zero is random.
	Seed uint64
	// Now is the clock by which stalls are noticed. Nil means time.Now.
	Now func() time.Time
}

// Agent keeps one Node true to its rules. Only its loop touches these fields.
type Agent struct {
	Options
	inbox   chan message
	workers sync.WaitGroup

	// What it knows.
	own ownNode
	// pause is nil until the first attempt to read it has ended.
	pause    *pause.Reading
	lives    plan.Lives
	outcomes map[string]plan.Outcome
	planned  time.Time
	troubles report.Troubles
	stalls   *probe.StallDetector

	// Who carries out a plan.
	probes       map[string]*probe.Runner
	writer       *writer
	undone       *undone
	checker      *dryRunChecker
	slots        *slot.Keeper
	gates        gate.Gates
	drains       *drain.Set
	watches      *podwatch.Set
	reboots      *reboot.Driver
	pauseWatcher pauseWatcher
	conditions   *report.ConditionWriter
	reporter     *report.Reporter
}

// New does no I/O.
func New(o Options) *Agent {
	if o.Seed == 0 {
		o.Seed = rand.Uint64()
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	random := rand.New(rand.NewPCG(o.Seed, 0))
	host := config.Host{Root: o.HostRoot, NodeName: o.NodeName}
	a := &Agent{
		Options: o, inbox: make(chan message, 256),
		lives: plan.NewLives(o.Config), troubles: report.Troubles{},
		probes:       map[string]*probe.Runner{},
		writer:       newWriter(o.Cluster, random),
		undone:       &undone{random: random},
		checker:      newDryRunChecker(o.Config, o.ServerDryRun, random),
		gates:        gate.New(o.Config, host),
		pauseWatcher: newPauseWatcher(o.Cluster, rand.New(rand.NewPCG(o.Seed, 3))),
		drains:       drain.NewSet(o.Cluster, o.NodeName, o.Log),
		watches:      podwatch.NewSet(o.Cluster, o.NodeName),
		conditions:   report.NewConditionWriter(o.Cluster, random),
		reporter:     report.New(o.Config, o.Log, o.Metrics),
	}
	a.reboots = reboot.NewDriver(o.Cluster, o.ServerDryRun, o.Rebooter, a.gates, o.NodeName, time.Now)
	a.slots = slot.NewKeeper(o.Cluster, countedGates{a.gates, a.reporter}, len(o.Config.Budgets) > 0, random, time.Now)
	a.stalls = probe.NewStallDetector(o.Config.Rules, o.Now, a.alarm)
	for _, r := range o.Config.Rules {
		a.probes[r.Name] = probe.NewRunner(r.Probe, r.Interval, host, a.stalls)
	}
	a.publish(plan.Plan{})
	return a
}

// countedGates tells the metrics of each check of a budget's gates.
type countedGates struct {
	gate.Gates
	reporter *report.Reporter
}

func (g countedGates) HoldWhile(ctx context.Context, budget string, node *corev1.Node) string {
	closed := g.Gates.HoldWhile(ctx, budget, node)
	g.reporter.GateChecked(budget, closed == "")
	return closed
}

// Status may be called from any goroutine.
func (a *Agent) Status() report.Status { return a.reporter.Status() }

// Server returns the agent's HTTP server.
func (a *Agent) Server() *http.Server { return a.reporter.Server() }

// Run blocks until ctx ends. It changes nothing on its way out.
func (a *Agent) Run(ctx context.Context) {
	defer a.gates.Close()
	defer a.workers.Wait()
	defer a.drains.Wait()
	defer a.watches.Wait()
	a.startWorkers(ctx)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		a.reporter.Idle()
		select {
		case <-ctx.Done():
			return
		case m := <-a.inbox:
			if news := a.receive(m); !news {
				continue
			}
		case <-timer.C:
		}
		wake := a.work(ctx)
		timer.Stop()
		if !wake.IsZero() {
			timer.Reset(time.Until(wake))
		}
	}
}

func (a *Agent) startWorkers(ctx context.Context) {
	w := watcher{cluster: a.Cluster, name: a.NodeName, random: rand.New(rand.NewPCG(a.Seed, 1))}
	post := func(m message) { a.post(ctx, m) }
	a.workers.Go(func() { w.run(ctx, post) })
	a.workers.Go(func() { a.pauseWatcher.run(ctx, post) })
	a.workers.Go(func() { attendRebooter(ctx, a.Rebooter, post) })
	a.workers.Go(func() {
		a.reporter.SendEvents(ctx, a.Cluster, rand.New(rand.NewPCG(a.Seed, 2)), func(err error) {
			a.post(ctx, attempted{report.RecordingEvents, err})
		})
	})
	for name, runner := range a.probes {
		a.workers.Go(func() { runner.Run(ctx, func(c rule.Check) { a.post(ctx, checked{name, c}) }) })
	}
}

// work makes passes until none is due at once, and returns when the next is.
func (a *Agent) work(ctx context.Context) (wake time.Time) {
	for ctx.Err() == nil {
		a.reporter.Busy()
		// Whatever came during a slow call counts before the next one.
		for range len(a.inbox) {
			a.receive(<-a.inbox)
		}
		a.noticeStall()
		if next := a.pass(ctx); !next.now {
			return next.at
		}
	}
	return time.Time{}
}

// receive looks for a stall first, so that no check that spans one counts. It reports whether a pass is due.
func (a *Agent) receive(m message) (news bool) {
	stalled := a.noticeStall()
	check, isCheck := m.(checked)
	before := a.lives[check.rule]
	m.deliver(a)
	if stalled || !isCheck || !a.routine(check.rule, before) {
		return true
	}
	a.reporter.Rechecked(check.rule, a.lives[check.rule])
	return false
}

// routine reports whether a rule's check has left the last plan as good as a new one.
func (a *Agent) routine(name string, before rule.Life) bool {
	outcome, planned := a.outcomes[name]
	return planned && outcome.Stage == outage.InService && outcome.Shown == outage.InService && a.lives[name].Repeats(before) && time.Since(a.planned) < planLasts
}

func (a *Agent) noticeStall() (stalled bool) {
	missed := a.stalls.Missed()
	if missed > 0 {
		a.lives = a.lives.Stall(missed)
		a.reporter.Stalled(missed)
	}
	return missed > 0
}

// alarm wakes the loop. If the inbox is full, it is awake.
func (a *Agent) alarm() {
	select {
	case a.inbox <- stalled{}:
	default:
	}
}

// post sends a worker's message to the loop.
func (a *Agent) post(ctx context.Context, m message) {
	if ctx.Err() != nil {
		return // an error that is only the shutdown is not worth a word
	}
	select {
	case a.inbox <- m:
	case <-ctx.Done():
	}
}
