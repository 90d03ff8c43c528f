package config

import (
	"fmt"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/pods"
)

var (
	drainKeys  = []string{"waitFor", "honorDoNotDisrupt", "deleteUnmanaged", "ignoreTerminatingAfter", "giveUpAfter", "delay", "waitAtMost"}
	rebootKeys = []string{"maxAttempts", "within"}
)

const needsTaint = "needs a taint; add one to the rule, or remove this field"

// Reboot limits how often a rule reboots its node.
type Reboot struct {
	MaxAttempts int
	Within      time.Duration
}

// switched reads a field that is true, false, or an object that implies true.
func (f field) switched(keys ...string) (o object, on bool) {
	if f.present() && f.node.Kind == yaml.MappingNode {
		return f.object(keys...), true
	}
	return object{field: f}, f.boolean()
}

// optionalDuration is nil for "never".
func (f field) optionalDuration() *time.Duration {
	if s, ok := f.text(); !ok || s == "never" {
		return nil
	}
	return new(f.duration(0))
}

func (r *Rule) parseActions(rule object) {
	r.EvictAfter = rule.get("evictAfter").optionalDuration()

	drain, drains := rule.get("drain").switched(drainKeys...)
	// Operators move their data on a cordon, and not on a taint.
	r.Drain, r.Cordon = drains, drains
	if cordon := rule.get("cordon"); cordon.present() {
		r.Cordon = cordon.boolean()
	}
	r.DrainPolicy = pods.Policy{HonorDoNotDisrupt: drain.get("honorDoNotDisrupt").boolean(), DeleteUnmanaged: drain.get("deleteUnmanaged").boolean()}
	if waitFor := drain.get("waitFor"); waitFor.node != nil {
		if r.DrainPolicy.WaitFor = waitFor.selector().String(); r.DrainPolicy.WaitFor == "" {
			waitFor.fail("is empty, and would match every pod; write a selector such as app=batch, or leave the field out")
		}
	}
	if after := drain.get("ignoreTerminatingAfter").optionalDuration(); after != nil {
		r.DrainPolicy.IgnoreTerminatingAfter = after.String()
	}
	if after := drain.get("giveUpAfter").optionalDuration(); after != nil {
		if r.GiveUpAfter = *after; *after < time.Second {
			drain.get("giveUpAfter").fail("is too short; use 1s or more, or leave the field out")
		}
	}

	r.Delay, r.WaitAtMost = drain.get("delay").duration(0), drain.get("waitAtMost").optionalDuration()
	if r.WaitAtMost != nil && r.DrainPolicy.WaitFor == "" && !r.DrainPolicy.HonorDoNotDisrupt {
		drain.get("waitAtMost").fail("limits the wait for waitFor and honorDoNotDisrupt, and the rule has neither; for a deadline on all pods, use evictAfter")
	}

	if reboot, reboots := rule.get("reboot").switched(rebootKeys...); reboots {
		r.Reboot = &Reboot{MaxAttempts: 2, Within: reboot.get("within").duration(24 * time.Hour)}
		if reboot.get("maxAttempts").present() {
			r.Reboot.MaxAttempts = reboot.get("maxAttempts").integer(1)
		}
		if r.Reboot.Within == 0 {
			reboot.get("within").fail("is 0s, so no attempt would count; use a time such as 24h")
		}
	}
	r.parseUserPods(rule)
	r.checkActions(rule)
	if r.GiveUpAfter > 0 && (r.Reboot == nil || r.Probe.Fault) {
		drain.get("giveUpAfter").fail("would give a node back that is broken, or that a person has set aside; " +
			"use it only with reboot, on a rule that is no fault rule")
	}
}

func (r *Rule) checkActions(o object) {
	for i, set := range []bool{r.Budget != nil, r.EvictAfter != nil, r.Drain, r.Cordon && !r.Drain, r.Annotations != nil} {
		if set && !o.get("taint").present() {
			o.get([]string{"budget", "evictAfter", "drain", "cordon", "annotations"}[i]).fail(needsTaint)
		}
	}
	if r.Reboot != nil && !r.Drain {
		o.get("reboot").fail("needs drain, since only a drained node is rebooted; add drain: true")
	}
	if r.Taint == nil {
		return
	}
	if r.EvictAfter != nil && r.Taint.Effect == corev1.TaintEffectNoExecute {
		o.get("evictAfter").fail("the taint already evicts at once; give it the effect NoSchedule, or remove this field")
	}
	if r.Drain && r.Taint.Effect != corev1.TaintEffectNoSchedule {
		o.get("drain").fail(fmt.Sprintf("cannot go with %s; give the taint the effect NoSchedule", r.Taint.Effect))
	}
}
