package config

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/controlplane"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/window"
)

var (
	budgetKeys = []string{"maxNodes", "per", "maxTotal", "countUnavailable", "windows", "blackouts", "holdWhile", "settle"}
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

// joinBudgets tells each budget what it caps.
func (c *Config) joinBudgets() {
	for i := range c.Budgets {
		b := &c.Budgets[i]
		b.Rules, b.Taints, b.Selectors = nil, nil, nil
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
	if r.Budget != b || r.Taint == nil {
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
