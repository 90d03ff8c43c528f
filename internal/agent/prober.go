package agent

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/pkg/health"
)

// prober runs one rule's probe: at each interval, and whenever it is woken. It
// keeps going while the loop waits for the API server, so that the loop then
// acts on the present.
type prober struct {
	rule  *config.Rule
	probe health.Probe
	woken chan struct{}

	mu sync.Mutex
	in proberInput
}

type proberInput struct {
	health.Input
	enabled bool
	// epoch rises when the loop makes a check under way out of date.
	epoch int
}

// probed is one result, and the input that it answers.
type probed struct {
	health.Result
	in   proberInput
	at   time.Time
	took time.Duration
	// late means that the probe gave no answer, and has not acted on a reset.
	late bool
}

func newProber(r *config.Rule, hostRoot string) *prober {
	p := &prober{rule: r, probe: r.Probe.New(hostRoot), woken: make(chan struct{}, 1)}
	p.in.Wake = p.wake
	return p
}

func (p *prober) wake() {
	select {
	case p.woken <- struct{}{}:
	default:
	}
}

func (p *prober) update(change func(*proberInput)) proberInput {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.in)
	return p.in
}

func (p *prober) run(ctx context.Context, report func(probed)) {
	ticker := time.NewTicker(p.rule.Interval)
	defer ticker.Stop()
	c := checker{rule: p.rule, probe: p.probe}
	defer c.close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.woken:
		case <-ticker.C:
		}
		in := p.update(func(*proberInput) {})
		if !in.enabled {
			continue
		}
		began := time.Now()
		result, answered := c.check(ctx, in.Input)
		if forgotten := in.Reset && answered; result.Facts == nil && !forgotten {
			result.Facts = in.Facts
		}
		p.update(func(now *proberInput) {
			if now.epoch == in.epoch && answered {
				now.Facts, now.Reset = result.Facts, false
			}
		})
		report(probed{Result: result, in: in, at: time.Now(), took: time.Since(began), late: !answered})
	}
}

// checker gives a probe its deadline. A context cannot interrupt a system call,
// so an overdue check is left behind, and no other starts until it returns.
type checker struct {
	rule    *config.Rule
	probe   health.Probe
	overdue chan health.Result
}

func (c *checker) idle() bool {
	select {
	case <-c.overdue:
		c.overdue = nil
	default:
	}
	return c.overdue == nil
}

func (c *checker) check(ctx context.Context, in health.Input) (result health.Result, answered bool) {
	if c.idle() {
		limited, cancel := context.WithTimeout(ctx, c.rule.Probe.Deadline)
		defer cancel()
		done := make(chan health.Result, 1)
		go func() { done <- c.probe.Check(limited, in) }()
		select {
		case result = <-done:
			return result, true
		case <-limited.Done():
			c.overdue = done
		}
	}
	return health.Result{
		Verdict: health.Unknown, Reason: "ProbeTimeout",
		Message: fmt.Sprintf("the %s probe has not answered for %s", c.rule.Probe.Kind, c.rule.Probe.Deadline),
	}, false
}

// close gives a cancelled check a moment to return, and abandons a hung one.
func (c *checker) close() {
	if c.overdue != nil {
		select {
		case <-c.overdue:
		case <-time.After(100 * time.Millisecond):
			return
		}
	}
	if closer, ok := c.probe.(io.Closer); ok {
		_ = closer.Close() // nothing was written, so nothing can be lost
	}
}

// CheckOnce runs every rule's probe once, side by side, outside any cluster.
func CheckOnce(ctx context.Context, c *config.Config, hostRoot string) []RuleStatus {
	all := make([]RuleStatus, len(c.Rules))
	var probes sync.WaitGroup
	for i := range c.Rules {
		probes.Go(func() {
			r := &c.Rules[i]
			once := checker{rule: r, probe: r.Probe.New(hostRoot)}
			defer once.close()
			result, _ := once.check(ctx, health.Input{})
			all[i] = RuleStatus{Name: r.Name, Verdict: result.Verdict, Reason: result.Reason, Message: result.Message, Taint: r.TaintString()}
		})
	}
	probes.Wait()
	return all
}
