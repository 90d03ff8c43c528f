// Package gate asks the probes that may hold a Node back from a start, a drain or a reboot.
package gate

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/probe"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// Gates runs the probes of holdWhile and protect, only when asked. Each of its questions
// returns the word of the first gate that fires or cannot tell, or "". It is safe for concurrent use.
type Gates struct {
	holdWhile                 map[string][]*gate
	beforeDrain, beforeReboot []*gate
}

// gate is one probe.
type gate struct {
	// protection is nil for a budget's.
	protection *config.Protection
	// running makes two budgets take turns at a gate that both ask.
	running sync.Mutex
	checker probe.Checker
}

// New does no I/O.
func New(c *config.Config, host config.Host) Gates {
	gatesOf := func(probes []config.Probe, protection *config.Protection) (gates []*gate) {
		for _, p := range probes {
			gates = append(gates, &gate{protection: protection, checker: probe.NewChecker(p, host)})
		}
		return gates
	}
	g := Gates{holdWhile: map[string][]*gate{}}
	for _, b := range c.Budgets {
		g.holdWhile[b.Name] = gatesOf(b.HoldWhile, nil)
	}
	for _, p := range c.Protect {
		g.beforeDrain, g.beforeReboot = append(g.beforeDrain, gatesOf(p.BeforeDrain, &p)...), append(g.beforeReboot, gatesOf(p.BeforeReboot, &p)...)
	}
	return g
}

// HoldWhile asks a budget's gates.
func (g Gates) HoldWhile(ctx context.Context, budget string, node *corev1.Node) (closed string) {
	return ask(ctx, g.holdWhile[budget], node)
}

// BeforeDrain asks those that protect a Node from a drain.
func (g Gates) BeforeDrain(ctx context.Context, node *corev1.Node) (closed string) {
	return ask(ctx, g.beforeDrain, node)
}

// BeforeReboot asks those that protect a Node from a reboot.
func (g Gates) BeforeReboot(ctx context.Context, node *corev1.Node) (closed string) {
	return ask(ctx, g.beforeReboot, node)
}

// ask checks side by side those of some gates that cover a Node.
func ask(ctx context.Context, gates []*gate, node *corev1.Node) (closed string) {
	in, results := health.Input{Conditions: state.ForeignConditions(node)}, make([]health.Result, len(gates))
	var checks sync.WaitGroup
	for i, g := range gates {
		if g.protection != nil && !g.protection.Covers(node) {
			results[i].Verdict = health.OK
			continue
		}
		checks.Go(func() {
			g.running.Lock()
			defer g.running.Unlock()
			results[i], _ = g.checker.Check(ctx, in)
		})
	}
	checks.Wait()
	for i, r := range results {
		switch r.Verdict {
		case health.OK:
		case health.Firing:
			return "its " + gates[i].checker.Kind + " gate fires: " + r.Message
		default:
			return "its " + gates[i].checker.Kind + " gate cannot tell: " + r.Message
		}
	}
	return ""
}

// Close follows the last check.
func (g Gates) Close() {
	all := append([][]*gate{g.beforeDrain, g.beforeReboot}, slices.Collect(maps.Values(g.holdWhile))...)
	for _, gate := range slices.Concat(all...) {
		gate.checker.Close()
	}
}
