// Package drain empties a node through the Eviction API. Whether a node is to
// be drained is the plan's decision.
package drain

import (
	"context"
	"log/slog"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/pods"
)

// Order asks for one drain.
type Order struct {
	// Taint is the one whose pods have to go.
	Taint  corev1.Taint
	Policy pods.Policy
	// Evict is false for a drain that may only count them.
	Evict bool
}

// Progress is what a drain last found.
type Progress struct {
	// Remaining is from the last read that worked.
	Remaining int
	// ListError is why the last read failed, or "". Unreachable is true if that was no denial.
	ListError   string
	Unreachable bool
	// Blocked could not be evicted, Awaited are left to end, and Staying need not go. Each has its reason.
	Blocked, Awaited, Staying []pods.Ref
	// MayHold is how many volumes the staying pods may have attached.
	MayHold int
	// Daemons are from the same read, so that a budget can note which were Ready before the node went.
	Daemons pods.Daemons
}

// Empty reports whether no pod is left that has to go.
func (p Progress) Empty() bool { return p.Remaining == 0 && p.ListError == "" }

// Report is Progress on its way from a drain to Set.Take.
type Report struct {
	rule     string
	from     *run
	progress Progress
}

type run struct {
	order Order
	stop  context.CancelFunc
}

// Set is a node's running drains, by rule. Its methods are for one goroutine.
type Set struct {
	store Store
	node  string
	log   *slog.Logger

	running map[string]*run
	// progress has the drains that have reported.
	progress map[string]Progress
	workers  sync.WaitGroup
}

// NewSet does no I/O.
func NewSet(store Store, node string, log *slog.Logger) *Set {
	return &Set{store: store, node: node, log: log, running: map[string]*run{}, progress: map[string]Progress{}}
}

// Follow starts and stops drains until those of orders run. Each calls report
// from a goroutine of its own, with a context that ends when it is stopped.
func (s *Set) Follow(ctx context.Context, orders map[string]Order, report func(context.Context, Report)) {
	for rule, r := range s.running {
		if orders[rule] != r.order {
			r.stop()
			delete(s.running, rule)
			delete(s.progress, rule)
		}
	}
	for rule, order := range orders {
		if s.running[rule] != nil {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		r := &run{order: order, stop: stop}
		s.running[rule] = r
		d := &drainer{
			Order: order, store: s.store, node: s.node, log: s.log,
			report: func(p Progress) { report(ctx, Report{rule: rule, from: r, progress: p}) },
		}
		s.workers.Go(func() { d.run(ctx) })
	}
}

// Take records a Report, unless its drain has been stopped since.
func (s *Set) Take(r Report) {
	if s.running[r.rule] == r.from {
		s.progress[r.rule] = r.progress
	}
}

// Progress is by rule, and is valid until the next Follow or Take.
func (s *Set) Progress() map[string]Progress { return s.progress }

// Wait blocks until every drain has ended.
func (s *Set) Wait() { s.workers.Wait() }
