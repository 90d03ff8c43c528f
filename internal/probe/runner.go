// Package probe runs probes: at an interval, when they are woken, within a
// deadline, or just once. It knows nothing of what their verdicts lead to.
package probe

import (
	"context"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/pkg/health"
)

// Order is the terms on which a probe runs.
type Order struct {
	health.Input
	// Epoch comes back with each check. Within one epoch the Runner carries
	// Facts and Reset from check to check by itself.
	Epoch   int
	Enabled bool
}

// Runner runs one probe. It keeps going while its caller waits for the API
// server, so that the caller then acts on the present.
type Runner struct {
	checker  Checker
	interval time.Duration
	woken    chan struct{}
	stalls   *StallDetector
	// detecting is true while this Runner has armed the StallDetector.
	detecting bool
	// firing is the last check's word, which Order.Active may not show yet.
	firing bool

	mu    sync.Mutex
	order Order
}

// NewRunner returns a Runner that checks nothing until it has an Order.
func NewRunner(p config.Probe, interval time.Duration, host config.Host, stalls *StallDetector) *Runner {
	return &Runner{checker: NewChecker(p, host), interval: interval, stalls: stalls, woken: make(chan struct{}, 1)}
}

// Wake asks for a check at once. It does not block.
func (r *Runner) Wake() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

// Follow replaces the Order. A new epoch, new conditions or a cause to retire bring a check at once.
func (r *Runner) Follow(o Order) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o.Epoch == r.order.Epoch {
		o.Facts, o.Reset = r.order.Facts, r.order.Reset
	}
	if o.Epoch != r.order.Epoch || o.RetireCause != r.order.RetireCause || !maps.Equal(o.Conditions, r.order.Conditions) {
		r.Wake()
	}
	r.order = o
}

// Run reports each check until ctx ends, and then closes the probe.
func (r *Runner) Run(ctx context.Context, report func(rule.Check)) {
	ticker := time.NewTicker(r.interval)
	defer ticker.Stop()
	random := rand.New(rand.NewPCG(rand.Uint64(), 0))
	defer r.checker.Close()
	defer r.detectStalls(false)
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.woken:
		case <-ticker.C:
			// A fleet that started together must not ask one server together.
			if r.checker.Network {
				ticker.Reset(retry.Jitter(r.interval, random))
			}
		}
		o := r.current()
		r.detectStalls(o.Enabled)
		if !o.Enabled {
			continue
		}
		c := r.check(ctx, o)
		// Between checks, only a fault or its end can have a timer running.
		r.detectStalls(c.Verdict == health.Firing || o.Active || r.firing)
		r.firing = c.Verdict == health.Firing
		report(c)
	}
}

func (r *Runner) detectStalls(wanted bool) {
	if wanted && !r.detecting {
		r.stalls.arm()
	} else if !wanted && r.detecting {
		r.stalls.disarm()
	}
	r.detecting = wanted
}

func (r *Runner) current() Order {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.order
}

func (r *Runner) check(ctx context.Context, o Order) rule.Check {
	began := time.Now()
	o.Wake = r.Wake
	result, answered := r.checker.Check(ctx, o.Input)
	forgotten := o.Reset && answered
	if result.Facts == nil && !forgotten {
		result.Facts = o.Facts
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if answered && r.order.Epoch == o.Epoch {
		r.order.Facts, r.order.Reset = result.Facts, false
	}
	return rule.Check{Result: result, Epoch: o.Epoch, At: time.Now(), Took: time.Since(began), Late: !answered}
}
