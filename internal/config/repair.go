package config

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/pkg/health"
)

// Retire says when a node has failed too often.
type Retire struct {
	Rules  []string
	Faults int
	Within time.Duration
}

// mostFaults bounds what a Node stores of them.
const mostFaults = 100

func retireProbe(o object) Probe {
	r := &Retire{Faults: 3, Within: o.get("within").duration(30 * 24 * time.Hour)}
	for _, item := range o.get("rules").list() {
		if name, ok := item.required("xid"); ok && !slices.Contains(r.Rules, name) {
			r.Rules = append(r.Rules, name)
		}
	}
	if len(r.Rules) == 0 {
		o.get("rules").fail("is required, such as [xid]")
	}
	if o.get("faults").present() {
		r.Faults = o.get("faults").integer(1)
	}
	if r.Faults > mostFaults {
		o.get("faults").fail(fmt.Sprintf("%d is more than a Node remembers; use at most %d", r.Faults, mostFaults))
	}
	if r.Within == 0 {
		o.get("within").fail("is 0s, so no fault would count; use a time such as 30d")
	}
	return Probe{New: func(Host) health.Probe { return health.NewRetire() }, Fault: true, Retire: r, subject: subject(values("rules", r.Rules...))}
}

func manualProbe(o object) Probe {
	if len(o.keys) > 0 {
		o.fail(fmt.Sprintf("unknown key %q; it has no fields, so write manual: {}", o.keys[0]))
	}
	return Probe{New: func(Host) health.Probe { return health.NewManual() }, subject: subject()}
}

// checkRetire is for a rule with that probe.
func (c *Config) checkRetire(r *Rule, o object) {
	fail := func(format, name string) { o.get("retire").object().get("rules").fail(fmt.Sprintf(format, name)) }
	for _, name := range r.Probe.Retire.Rules {
		switch named := c.Rule(name); {
		case named == r:
			fail("%q is this rule itself; name the rules whose faults it counts", name)
		case named == nil:
			fail("there is no rule %q; name the rules whose faults it counts", name)
		case named.Probe.Retire != nil:
			fail("rule %q retires nodes too; name the rules whose faults it counts", name)
		case named.Taint == nil:
			fail("rule %q has no taint, so it never takes a node out; give it one, or leave it out here", name)
		}
	}
	if r.Taint != nil && r.Taint.Effect == corev1.TaintEffectPreferNoSchedule {
		o.get("taint").fail("takes the place of the named rules' taints, so it must keep pods off; give it the effect NoSchedule")
	}
	if r.Reboot != nil {
		o.get("reboot").fail("cannot end a retirement, which lasts until taintd reset; remove it")
	}
}
