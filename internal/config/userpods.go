package config

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/taintd/taintd/internal/pods"
)

var (
	// userPodFields are a rule's, and userPodKeys those within each.
	userPodFields = []string{"task", "verify"}
	userPodKeys   = []string{"label", "namespace", "selector", "timeout"}
)

// UserPods are the pods of the user's that a rule brings to its node, each by a label. One that is nil is left out.
type UserPods struct {
	// Task works on a drained node before its reboot, and Verify proves a node before it returns.
	Task, Verify *UserPod
}

// UserPod is one such pod.
type UserPod struct {
	// Field is the rule's that has it, and Does what the rule does with it, in words.
	Field, Does string
	// Label is what the pod's DaemonSet selects.
	Label Label
	Pods  pods.Match
	// Timeout counts from when the pod came.
	Timeout time.Duration
}

// AllPods leaves out those that are nil.
func (u UserPods) AllPods() []*UserPod {
	return slices.DeleteFunc([]*UserPod{u.Task, u.Verify}, func(pod *UserPod) bool { return pod == nil })
}

// HasPod reports whether the rule has that field.
func (u UserPods) HasPod(field string) bool {
	return slices.ContainsFunc(u.AllPods(), func(pod *UserPod) bool { return pod.Field == field })
}

// Labels are all that the rule can set.
func (r *Rule) Labels() (all []Label) {
	if r.Label != nil {
		all = append(all, *r.Label)
	}
	for _, pod := range r.AllPods() {
		all = append(all, pod.Label)
	}
	return all
}

func (r *Rule) parseUserPods(rule object) {
	r.Task = rule.userPod(UserPod{Field: "task", Does: "run its task before that"}, "upgrade", "upgrade")
	if r.Task != nil && r.Reboot == nil {
		rule.get("task").fail("needs reboot, since it is the first half of one; add reboot: true")
	}
	r.Verify = rule.userPod(UserPod{Field: "verify", Does: "verify"}, "burn-in", "gpu-burn")
	if r.Verify != nil && !rule.get("taint").present() {
		rule.get("verify").fail(needsTaint)
	}
}

// userPod completes a pod from its field, or returns nil without one. name and app are for the examples in its errors.
func (o object) userPod(pod UserPod, name, app string) *UserPod {
	f := o.get(pod.Field)
	if f.node == nil {
		return nil
	}
	if f.present() && f.node.Kind != yaml.MappingNode {
		f.fail(fmt.Sprintf("needs its fields, as in {label: example.com/%s=true, namespace: %[1]s, selector: app=%s}", name, app))
		return nil
	}
	fields := f.object(userPodKeys...)
	pod.Timeout = fields.get("timeout").duration(30 * time.Minute)
	if _, ok := fields.get("label").required("example.com/" + name + "=true"); ok {
		pod.Label = *cmp.Or(fields.get("label").label(), &Label{})
	}
	// Whoever may make a pod there can pass a node, so there is no default.
	if namespace, ok := fields.get("namespace").required(name); ok {
		fields.get("namespace").dnsLabel(namespace)
		pod.Pods.Namespace = namespace
	}
	if selector := fields.get("selector"); selector.node == nil || selector.selector().Empty() {
		selector.fail("is required, such as app=" + app + "; without one, any pod could pass a node")
	} else {
		pod.Pods.Selector = selector.selector().String()
	}
	if pod.Timeout < time.Second {
		fields.get("timeout").fail("is too short; use 1s or more")
	}
	return &pod
}

// checkUserPod lets rules share a pod, and nothing else have its label.
func (c *Config) checkUserPod(pod *UserPod, o object) {
	key := pod.Label.Key
	for i := range c.Rules {
		other := &c.Rules[i]
		if other.Label != nil && other.Label.Key == key {
			o.get(pod.Field).fail(fmt.Sprintf("rule %q has %s as its label, which would start the pod early; use another key", other.Name, key))
			return
		}
		for _, rival := range other.AllPods() {
			if rival.Label.Key == key && *rival != *pod {
				o.get(pod.Field).fail(fmt.Sprintf("the %s of rule %q has %s in another way; make them agree, or use another key", rival.Field, other.Name, key))
				return
			}
		}
	}
}
