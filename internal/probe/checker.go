package probe

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/pkg/health"
)

// checker gives a probe its deadline. A context cannot interrupt a system call,
// so an overdue check is left behind, and no other starts until it returns.
type checker struct {
	config.Probe
	probe   health.Probe
	overdue chan health.Result
}

func newChecker(p config.Probe, hostRoot string) checker {
	return checker{Probe: p, probe: p.New(hostRoot)}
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
		limited, cancel := context.WithTimeout(ctx, c.Deadline)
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
		Message: fmt.Sprintf("the %s probe has not answered for %s", c.Kind, c.Deadline),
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

// Once runs every rule's probe once, side by side, outside any cluster.
func Once(ctx context.Context, rules []config.Rule, hostRoot string) []health.Result {
	results := make([]health.Result, len(rules))
	var probes sync.WaitGroup
	for i := range rules {
		probes.Go(func() {
			c := newChecker(rules[i].Probe, hostRoot)
			defer c.close()
			results[i], _ = c.check(ctx, health.Input{})
		})
	}
	probes.Wait()
	return results
}
