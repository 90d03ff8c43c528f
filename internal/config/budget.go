package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/controlplane"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/window"
)

var (
	budgetKeys = []string{"maxNodes", "per", "maxTotal", "maxGroups", "waves", "countUnavailable", "windows", "blackouts", "holdWhile", "settle"}
	waveKeys   = []string{"name", "nodeSelector", "maxNodes", "soak"}
	// gateKinds are the probes that need no history, so that one check can decide.
	gateKinds = []string{"prometheus", "metric", "http", "file", "condition"}
)

// Budget is how many nodes its rules may take, and on what terms.
type Budget struct {
	slot.Budget
	Calendar  window.Calendar
	HoldWhile []Probe
	// Settle is how long a node must be well again before its slot is free, or zero.
	Settle time.Duration
}

// Gated reports whether a node with a slot has more to pass than a census.
func (b *Budget) Gated() bool { return len(b.HoldWhile) > 0 || b.CountUnavailable || b.Total != nil }

func parseBudget(name string, f field) Budget {
	f.dnsLabel(name)
	o := f.object(budgetKeys...)
	b := Budget{Budget: o.get("maxNodes").limit(name), Settle: o.get("settle").duration(0)}
	b.CountUnavailable = o.get("countUnavailable").boolean()
	if per, ok := o.get("per").text(); ok {
		b.Per = per
		o.get("per").labelKey(per)
	}
	if total := o.get("maxTotal"); total.present() {
		b.Total = new(total.limit(name))
		b.Total.Overall = true
		if b.Per == "" {
			total.fail("needs per; without groups, maxNodes is the total")
		}
	}
	if groups := o.get("maxGroups"); groups.present() {
		if b.MaxGroups = groups.integer(1); b.Per == "" {
			groups.fail("needs per, which says what a group is; add one such as per: example.com/rack")
		}
	}
	if b.Waves = parseWaves(o.get("waves")); len(b.Waves) > 0 {
		b.Settle = max(b.Settle, time.Second) // only a node that has come back well proves its wave
	}
	var windows window.Windows
	for _, item := range o.get("windows").nonEmptyList() {
		windows = append(windows, parseWindow(item))
	}
	var blackouts []window.Blackout
	for _, item := range o.get("blackouts").list() {
		blackouts = append(blackouts, parseBlackout(item))
	}
	b.Calendar = window.NewCalendar(windows, blackouts)
	for _, item := range o.get("holdWhile").list() {
		b.HoldWhile = append(b.HoldWhile, parseGate(item))
	}
	return b
}

func parseWaves(f field) (waves []slot.Wave) {
	// Each costs a start one list of Nodes, and every waiting Node some bytes.
	const mostWaves = 20
	items := f.nonEmptyList()
	if len(items) > mostWaves {
		f.fail(fmt.Sprintf("there are %d; use at most %d, and per with maxGroups for racks", len(items), mostWaves))
		return nil
	}
	for _, item := range items {
		o := item.object(waveKeys...)
		w := slot.Wave{Selector: o.get("nodeSelector").selector(), MaxNodes: o.get("maxNodes").integer(1), Soak: o.get("soak").duration(0)}
		if name, ok := o.get("name").required("canary"); ok {
			o.get("name").dnsLabel(name)
			w.Name = name
		}
		if slices.ContainsFunc(waves, func(other slot.Wave) bool { return other.Name == w.Name }) {
			o.get("name").fail("another wave has this name; give each its own")
		}
		if len(waves) > 0 && waves[len(waves)-1].Selector.Empty() {
			item.fail(fmt.Sprintf("would have no node, since wave %q takes all that are left; give that a nodeSelector", waves[len(waves)-1].Name))
		}
		waves = append(waves, w)
	}
	return waves
}

// Terms is the budget as a Node records it now.
func (b *Budget) Terms(now time.Time) state.Terms {
	terms := b.Budget.Terms()
	terms.Settle, terms.Calendar = b.Settle, b.Calendar.Store(now)
	return terms
}

// joinBudgets tells each budget what it caps.
func (c *Config) joinBudgets() {
	for i := range c.Budgets {
		b := &c.Budgets[i]
		b.Rules, b.Taints, b.Selectors, b.Faults, b.Trials = nil, nil, nil, nil, nil
		for r := range c.Rules {
			b.join(&c.Rules[r])
		}
		if slices.ContainsFunc(b.Selectors, labels.Selector.Empty) {
			b.Selectors = nil
		}
		if b.Total != nil {
			b.Total.Selectors = b.Selectors
		}
	}
}

func (b *Budget) join(r *Rule) {
	if r.Written().Budget != b || r.Written().Taint == nil {
		return
	}
	if r.Probe.Fault {
		b.Faults = append(b.Faults, r.Name)
	}
	if r.DryRun != nil {
		b.Trials = append(b.Trials, r.Name)
		return
	}
	b.Rules, b.Taints = append(b.Rules, r.Name), append(b.Taints, *r.Taint)
	if escalation := r.Escalation(); escalation != nil {
		b.Taints = append(b.Taints, *escalation)
	}
	if !slices.ContainsFunc(b.Selectors, func(s labels.Selector) bool { return s.String() == r.Selector.String() }) {
		b.Selectors = append(b.Selectors, r.Selector)
	}
}

func (f field) limit(name string) slot.Budget {
	b := slot.Budget{Name: name}
	if size, _ := f.required("3 or 10%"); strings.HasSuffix(size, "%") {
		b.Percent = f.percent(0, "all the nodes that its rules select")
	} else if size != "" {
		b.Count = f.integer(0)
	}
	return b
}

func parseGate(f field) Probe {
	o := f.object(probeNames()...)
	if len(o.keys) != 1 || !slices.Contains(gateKinds, o.keys[0]) {
		f.fail("each item is one probe of " + strings.Join(gateKinds, ", "))
		return Probe{}
	}
	return parseProbe(o)
}

var controlPlaneKeys = []string{"maxNodes"}

// ControlPlane is the built-in budget of the control-plane nodes, over all rules.
type ControlPlane struct {
	controlplane.Guard
	// Queue is where a rule with no budget of its own asks for the guard, and at the gates of protect. It refuses nobody, since only those decide.
	Queue Budget
}

func parseControlPlane(f field, rules []Rule) ControlPlane {
	const roomForAll = 1000
	// No budget can have this name.
	c := ControlPlane{Guard: controlplane.Guard{MaxNodes: 1}, Queue: Budget{Budget: slot.Budget{Name: "taintd.control-plane", Count: roomForAll}}}
	if limit := f.object(controlPlaneKeys...).get("maxNodes"); limit.present() {
		c.MaxNodes = limit.integer(0)
	}
	for _, r := range rules {
		if r.Budget == nil {
			c.Queue.Rules = append(c.Queue.Rules, r.Name)
		}
	}
	return c
}
