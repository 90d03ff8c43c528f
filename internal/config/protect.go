package config

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/taintd/taintd/internal/text"
)

var protectKeys = []string{"nodeSelector", "beforeDrain", "beforeReboot"}

// Protection has the gates of some nodes, whichever rule or request takes them.
type Protection struct {
	Selector labels.Selector
	// BeforeReboot is a list of its own, since a drain makes storage unclean by itself.
	BeforeDrain, BeforeReboot []Probe
}

// Covers reports whether its nodeSelector matches a Node.
func (p Protection) Covers(node *corev1.Node) bool {
	return p.Selector.Matches(labels.Set(node.Labels))
}

// GatesDrain reports whether a Node has a gate to pass before it is drained.
func (c *Config) GatesDrain(node *corev1.Node) bool {
	return slices.ContainsFunc(c.Protect, func(p Protection) bool { return len(p.BeforeDrain) > 0 && p.Covers(node) })
}

// GatesReboot reports whether a Node has a gate to pass before it reboots.
func (c *Config) GatesReboot(node *corev1.Node) bool {
	return slices.ContainsFunc(c.Protect, func(p Protection) bool { return len(p.BeforeReboot) > 0 && p.Covers(node) })
}

func parseProtection(f field) Protection {
	o := f.object(protectKeys...)
	p := Protection{Selector: o.get("nodeSelector").selector()}
	for _, item := range o.get("beforeDrain").list() {
		p.BeforeDrain = append(p.BeforeDrain, parseGate(item))
	}
	for _, item := range o.get("beforeReboot").list() {
		p.BeforeReboot = append(p.BeforeReboot, parseGate(item))
	}
	if len(p.BeforeDrain)+len(p.BeforeReboot) == 0 {
		f.fail("has no gate, so it protects nothing; add beforeDrain or beforeReboot")
	}
	return p
}

// checkProtection warns of a rule that can get past the gates of the nodes that it selects.
func (c *Config) checkProtection(r *Rule, o object) {
	covered := slices.ContainsFunc(c.Protect, func(p Protection) bool { return !excludes(p.Selector, r.Selector) && !excludes(r.Selector, p.Selector) })
	var why string
	switch {
	case !covered || r.Probe.Abrupt:
		return
	case r.Drain && r.Budget == nil:
		why = "drains protected nodes with no budget, so two could read the same open gate and go at once; name a budget"
	case !r.Drain && r.Evicts():
		why = "evicts from protected nodes with no drain, so it asks no gate of protect; use NoSchedule with drain, or select other nodes"
	default:
		return
	}
	c.Warnings = append(c.Warnings, text.Printable(o.where())+": "+why)
}

// excludes reports whether a needs a label that b refuses, so that no Node can match both.
func excludes(a, b labels.Selector) bool {
	needs, _ := a.Requirements()
	limits, _ := b.Requirements()
	for _, need := range needs {
		for _, limit := range limits {
			if need.Key() == limit.Key() && refuses(limit, need) {
				return true
			}
		}
	}
	return false
}

func refuses(limit, need labels.Requirement) bool {
	switch need.Operator() {
	case selection.Exists:
		return limit.Operator() == selection.DoesNotExist
	case selection.In, selection.Equals, selection.DoubleEquals:
		return !slices.ContainsFunc(need.ValuesUnsorted(), func(value string) bool { return limit.Matches(labels.Set{need.Key(): value}) })
	default:
		return false
	}
}
