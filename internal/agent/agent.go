// Package agent is the one loop that owns all state. Probes, the watch, slots,
// drains, conditions and Events run in workers that report to it. It waits for
// nothing but the Node itself, so nothing slow can delay a maintenance taint.
package agent

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/pkg/metrics"
)

// Cluster is the API server, as far as the agent needs it.
type Cluster interface {
	slot.Store
	WatchNode(ctx context.Context, name string, report func(*corev1.Node)) error
	GetNode(ctx context.Context, name string) (*corev1.Node, error)
	PatchNode(ctx context.Context, old, next *corev1.Node) (*corev1.Node, error)
	PatchConditions(ctx context.Context, node *corev1.Node, set []corev1.NodeCondition, remove []corev1.NodeConditionType) (*corev1.Node, error)
	CreateEvent(ctx context.Context, event *corev1.Event) error
	CachedPods(ctx context.Context, node string) ([]corev1.Pod, error)
	Evict(ctx context.Context, pod *corev1.Pod) error
}

// Options is all that an Agent needs.
type Options struct {
	Config *config.Config
	// Install names this installation: it is the agents' namespace.
	NodeName, Install, HostRoot string
	Cluster                     Cluster
	// Rehearsal is Cluster with every write a server-side dry run.
	Rehearsal Cluster
	// DryRun makes the agent log what it would do, and write nothing.
	DryRun  bool
	Log     *slog.Logger
	Metrics *metrics.Exporter
	// Seed makes jitter and the choice of slots repeatable. Zero is random.
	Seed uint64
}

// Agent keeps one Node true to its rules. Apart from Options and the atomic
// fields, all of it belongs to the loop.
type Agent struct {
	Options
	status atomic.Pointer[Status]
	// busySince is when the loop last stopped waiting, or nil while it waits.
	busySince atomic.Pointer[time.Time]

	inbox    chan func()
	workers  sync.WaitGroup
	random   *rand.Rand
	troubles map[string]trouble
	// wakeAt is the earliest time that anything asked for in this pass.
	wakeAt time.Time

	rules []*ruleRun
	own   ownNode
	write nodeWriter
	slots slotKeeper
	notes annotator
	proof proof
}

// New does no I/O.
func New(o Options) *Agent {
	if o.Seed == 0 {
		o.Seed = rand.Uint64()
	}
	a := &Agent{
		Options: o, inbox: make(chan func(), 256), random: rand.New(rand.NewPCG(o.Seed, 0)), troubles: map[string]trouble{},
		write: nodeWriter{repairs: newRepairLimit()},
		notes: annotator{repairs: newRepairLimit(), events: make(chan *corev1.Event, 64)},
	}
	for i := range o.Config.Rules {
		a.rules = append(a.rules, newRuleRun(&o.Config.Rules[i], o.HostRoot))
	}
	a.publish(plan.Plan{})
	return a
}

// Run blocks until ctx ends. It changes nothing on its way out.
func (a *Agent) Run(ctx context.Context) {
	defer a.workers.Wait()
	a.workers.Go(func() { a.watch(ctx) })
	a.workers.Go(func() { a.sendEvents(ctx) })
	for _, r := range a.rules {
		a.workers.Go(func() { r.prober.run(ctx, func(p probed) { a.post(ctx, func() { a.takeResult(r, p) }) }) })
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		a.busySince.Store(nil)
		select {
		case <-ctx.Done():
			return
		case report := <-a.inbox:
			report()
		case <-timer.C:
		}
		for again := true; again && ctx.Err() == nil; {
			a.busySince.Store(new(time.Now()))
			// Whatever came during a slow call counts before the next one.
			for range len(a.inbox) {
				(<-a.inbox)()
			}
			again = a.pass(ctx)
		}
		if timer.Stop(); !a.wakeAt.IsZero() {
			timer.Reset(time.Until(a.wakeAt))
		}
	}
}

// post runs a worker's report in the loop.
func (a *Agent) post(ctx context.Context, report func()) {
	if ctx.Err() != nil {
		return // an error that is only the shutdown is not worth a word
	}
	select {
	case a.inbox <- report:
	case <-ctx.Done():
	}
}

// reached reports whether t has come. If not, the loop will wake then.
func (a *Agent) reached(t time.Time) bool {
	if !time.Now().Before(t) {
		return true
	}
	if a.wakeAt.IsZero() || t.Before(a.wakeAt) {
		a.wakeAt = t
	}
	return false
}

// pass compares what is with what should be, and makes at most one call. It
// reports whether another pass is due at once.
func (a *Agent) pass(ctx context.Context) (again bool) {
	a.wakeAt = time.Time{}
	if a.own.node == nil {
		a.steer(ctx, plan.Plan{})
		a.publish(plan.Plan{})
		return false
	}
	in := a.input()
	p := plan.Make(in)
	again = a.steer(ctx, p)
	a.publish(p)
	switch {
	case again || a.own.blocked != nil:
		return again
	case a.DryRun:
		return a.pretend(p)
	}
	a.prove(ctx)
	if a.write.stale || p.Write {
		return a.converge(ctx, p)
	}
	if a.settled() {
		return true
	}
	a.keepSlots(ctx, p)
	a.writeConditions(ctx, in, p)
	return false
}

func (a *Agent) input() plan.Input {
	in := plan.Input{
		Config: a.Config, Node: a.own.node, State: a.own.state, Rules: make(map[string]plan.Rule, len(a.rules)),
		View: a.slots.view, SlotError: a.troubles[topicSlots].message, Reset: a.resetDone(),
		Fence:    a.write.unsure != nil && a.write.unsure.from == a.own.node.ResourceVersion,
		NoCordon: a.proof.noCordon, Now: time.Now(),
	}
	for _, r := range a.rules {
		in.Rules[r.Name] = r.known
	}
	return in
}
