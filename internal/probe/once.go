package probe

import (
	"context"
	"sync"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/pkg/health"
)

// Once runs every rule's probe once, side by side, outside any cluster.
func Once(ctx context.Context, rules []config.Rule, host config.Host) []health.Result {
	results := make([]health.Result, len(rules))
	var probes sync.WaitGroup
	for i := range rules {
		probes.Go(func() {
			c := NewChecker(rules[i].Probe, host)
			defer c.Close()
			stalls := NewStallDetector(rules[i:i+1], time.Now, func() {})
			stalls.arm()
			defer stalls.disarm()
			results[i], _ = c.Check(ctx, health.Input{})
			if missed := stalls.Missed(); missed > 0 {
				results[i] = rule.Stalled(missed)
			}
		})
	}
	probes.Wait()
	return results
}
