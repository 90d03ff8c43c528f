package probe

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/pkg/health"
)

// Checker gives a probe its deadline. A context cannot interrupt a system call,
// so an overdue check is left behind, and no other starts until it returns.
type Checker struct {
	config.Probe
	probe   health.Probe
	overdue chan health.Result
}

// NewChecker does no I/O.
func NewChecker(p config.Probe, host config.Host) Checker {
	return Checker{Probe: p, probe: p.New(host)}
}

// Check returns by the deadline. answered is false if the probe has not.
func (c *Checker) Check(ctx context.Context, in health.Input) (result health.Result, answered bool) {
	limited, cancel := context.WithTimeout(ctx, c.Deadline)
	defer cancel()
	if c.overdue != nil {
		select {
		case <-c.overdue:
			c.overdue = nil
			return c.Check(ctx, in)
		case <-limited.Done():
			return c.silence(), false
		}
	}
	done := make(chan health.Result, 1)
	go func() { done <- c.probe.Check(limited, in) }()
	select {
	case result = <-done:
		return result, true
	case <-limited.Done():
		c.overdue = done
		return c.silence(), false
	}
}

func (c *Checker) silence() health.Result {
	return health.Result{
		Verdict: health.Unknown, Reason: "ProbeTimeout",
		Message: fmt.Sprintf("the %s probe has not answered for %s", c.Kind, c.Deadline),
	}
}

// Close gives a cancelled check a moment to return, and abandons a hung one.
func (c *Checker) Close() {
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
