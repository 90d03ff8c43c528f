package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/text"
)

// crossCheck looks at rules that are each valid for ways in which they clash.
func (c *Config) crossCheck(sources []object) {
	taints := map[corev1.Taint]*Rule{}
	labels, annotations := map[string]*Rule{}, map[string]*Rule{}
	for i := range c.Rules {
		r, o := &c.Rules[i], sources[i]
		for _, t := range r.Taints() {
			t.Value = ""
			if c.StartupTaint != nil && c.StartupTaint.MatchTaint(&t) {
				o.get("taint").fail("is also the startupTaint, which the agent never sets; use another key")
			}
			if first, shared := taints[t]; !shared {
				taints[t] = r
			} else if what := disagreement(first, r); what != "" {
				o.get("taint").fail(fmt.Sprintf("rule %q can also set %s, with another %s; make them agree, or use another key",
					first.Name, t.ToString(), what))
				break
			}
		}
		if r.Label != nil {
			if first, shared := labels[r.Label.Key]; shared && first.Label != nil && *first.Label != *r.Label {
				o.get("label").fail(fmt.Sprintf("rule %q gives %s another value; make them agree, or use another key", first.Name, r.Label.Key))
			}
			labels[r.Label.Key] = r
		}
		for _, key := range slices.Sorted(maps.Keys(r.Annotations)) {
			if first, shared := annotations[key]; shared && first.Annotations[key] != r.Annotations[key] {
				o.get("annotations").fail(fmt.Sprintf("rule %q gives %s another value; make them agree, or use another key", first.Name, key))
			}
			annotations[key] = r
		}
		if r.Probe.Retire != nil {
			c.checkRetire(r, o)
		}
		for _, pod := range r.AllPods() {
			c.checkUserPod(pod, o)
			labels[pod.Label.Key] = cmp.Or(labels[pod.Label.Key], r)
		}
		if r.Probe.warning != "" && r.Taint != nil {
			c.Warnings = append(c.Warnings, text.Printable(o.where()+": "+r.Probe.warning))
		}
		if window := r.Probe.window; window > 0 && window <= r.Interval {
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s: within (%s) could pass between two checks; make it longer than the interval (%s)",
				text.Printable(o.where()), window, r.Interval))
		}
		c.checkProtection(r, o)
		evicts := r.Evicts()
		if r.Reboot != nil && r.Budget == nil {
			c.Warnings = append(c.Warnings, text.Printable(o.where())+": can reboot with no budget, so every node could go at once; name a budget")
		} else if (evicts || r.Drain) && (r.Probe.Fault || r.Probe.Sweeping) && r.Budget == nil {
			how := "reach NoExecute"
			if !evicts {
				how = "drain"
			}
			c.Warnings = append(c.Warnings, fmt.Sprintf(
				"%s: can %s with no budget, so one false alarm could empty every node; name a budget", text.Printable(o.where()), how))
		}
	}
	for i, r := range c.Rules {
		requirements, _ := r.Selector.Requirements()
		for _, requirement := range requirements {
			if setter := labels[requirement.Key()]; setter != nil && len(r.Labels()) > 0 {
				sources[i].get("nodeSelector").fail(fmt.Sprintf(
					"selects by %s, which rule %q sets; a rule with a label of its own could then switch itself on and off, so select by another label",
					requirement.Key(), setter.Name))
			}
		}
	}
}

func disagreement(a, b *Rule) string {
	switch {
	case a.Taint.Value != b.Taint.Value:
		return "value"
	case a.Budget != b.Budget:
		return "budget"
	case !reflect.DeepEqual(a.EvictAfter, b.EvictAfter):
		return "evictAfter"
	case a.Drain != b.Drain || a.DrainPolicy != b.DrainPolicy || a.Delay != b.Delay || !reflect.DeepEqual(a.WaitAtMost, b.WaitAtMost):
		return "drain"
	default:
		return ""
	}
}
