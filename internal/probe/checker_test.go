package probe

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/pkg/health"
)

type hungProbe struct {
	calls   atomic.Int64
	release chan struct{}
}

func (p *hungProbe) Check(context.Context, health.Input) health.Result {
	p.calls.Add(1)
	<-p.release
	return health.Result{Verdict: health.Firing}
}

func TestAProbePastItsDeadlineIsUnknownAndNotCalledAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		probe := &hungProbe{release: make(chan struct{})}
		c := Checker{Probe: config.Probe{Deadline: time.Second}, probe: probe}
		for range 3 {
			if r, answered := c.Check(t.Context(), health.Input{}); answered || r.Verdict != health.Unknown || probe.calls.Load() != 1 {
				t.Errorf("got %+v after %d calls", r, probe.calls.Load())
			}
		}
		close(probe.release)
		synctest.Wait()
		if r, _ := c.Check(t.Context(), health.Input{}); r.Verdict != health.Firing || probe.calls.Load() != 2 {
			t.Errorf("got %+v after %d calls; the overdue answer is out of date", r, probe.calls.Load())
		}
	})
}
