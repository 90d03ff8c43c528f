package agent

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/pkg/health"
	"github.com/taintd/taintd/pkg/metrics"
	"github.com/taintd/taintd/pkg/taint"
)

// Status is the agent as of its last pass.
type Status struct {
	Rules []RuleStatus
	// NotReady is why the agent is not ready, or "".
	NotReady string
}

// RuleStatus is one rule's last verdict. Its JSON is a public format.
type RuleStatus struct {
	Name    string         `json:"name"`
	Verdict health.Verdict `json:"verdict"`
	Reason  string         `json:"reason"`
	Message string         `json:"message"`
	Taint   string         `json:"taint"`
	// State is empty outside a running agent.
	State rule.Phase `json:"state,omitempty"`
}

// Status may be called from any goroutine.
func (a *Agent) Status() Status { return *a.status.Load() }

// Alive reports whether the loop turns. Every call that it waits for has a
// deadline of seconds, so neither the API server nor the host can fail this.
func (a *Agent) Alive() bool {
	since := a.busySince.Load()
	return since == nil || time.Since(*since) < time.Minute
}

func (a *Agent) publish(p plan.Plan) {
	status := Status{NotReady: a.notReady()}
	var snapshot metrics.Snapshot
	for _, r := range a.rules {
		s := RuleStatus{
			Name: r.Name, Verdict: r.known.Verdict, Reason: r.known.Reason, Message: r.known.Message,
			Taint: r.TaintString(), State: cmp.Or(p.Rules[r.Name].Phase, r.known.Phase),
		}
		if a.own.node != nil && !r.selected {
			s.Verdict, s.Reason, s.Message = health.OK, "NotSelected", "the rule's nodeSelector does not match this node"
		} else if s.Verdict == "" {
			s.Verdict, s.Reason, s.Message = health.Unknown, "NotProbed", "the probe has not reported yet"
		}
		status.Rules = append(status.Rules, s)
		snapshot.Rules = append(snapshot.Rules, r.metrics(s))
	}
	taints := a.Config.Taints()
	for _, t := range slices.Concat(p.Desired, a.own.state.Owned()) {
		if !slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&t) }) {
			taints = append(taints, t) // left from an earlier configuration
		}
	}
	for _, t := range taints {
		snapshot.Taints = append(snapshot.Taints, a.taintMetrics(t, p.Desired))
	}
	for _, b := range a.Config.Budgets {
		held := !a.DryRun && slices.ContainsFunc(a.slots.view.Slots, func(s slot.Slot) bool { return s.Budget == b.Name })
		snapshot.Budgets = append(snapshot.Budgets, metrics.Budget{Name: b.Name, SlotHeld: held})
	}
	a.status.Store(&status)
	a.Metrics.Publish(snapshot)
}

func (r *ruleRun) metrics(s RuleStatus) metrics.Rule {
	m := metrics.Rule{
		Name: r.Name, Severity: string(r.Severity), State: string(s.State),
		Unknown: s.Verdict == health.Unknown, ProbeDuration: r.last.took, GPUs: (*metrics.GPUs)(r.last.GPUs),
	}
	for _, d := range r.last.Disks {
		m.Disks = append(m.Disks, metrics.Disk(d))
	}
	if r.Drain {
		m.PodsRemaining = new(cmp.Or(r.known.Drain, &plan.Drain{}).Remaining)
	}
	return m
}

// taintMetrics counts a foreign taint as applied only while a rule wants its
// twin, so that desired and applied differ only when the agent is failing.
func (a *Agent) taintMetrics(t corev1.Taint, desired []corev1.Taint) metrics.Taint {
	m := metrics.Taint{Key: t.Key, Effect: string(t.Effect)}
	m.Desired = slices.ContainsFunc(desired, func(other corev1.Taint) bool { return other.MatchTaint(&t) })
	m.Applied = a.own.real != nil && slices.ContainsFunc(slices.Concat(desired, a.own.state.Owned()), func(ours corev1.Taint) bool {
		return ours.MatchTaint(&t) && taint.Contains(a.own.real.Spec.Taints, ours)
	})
	return m
}

func (a *Agent) notReady() string {
	for _, topic := range []string{topicNode, topicState} {
		if t, failing := a.troubles[topic]; failing {
			return t.message
		}
	}
	for _, topic := range []string{topicProof, topicWrite, topicWatch, topicSlots, topicConditions} {
		if t := a.troubles[topic]; t.denied {
			return topic + ": " + t.message
		}
	}
	if a.own.node == nil {
		return "the Node has not been read yet. " + a.troubles[topicWatch].message
	}
	for _, r := range a.rules {
		if r.selected && r.known.Verdict == "" {
			return "rule " + r.Name + " has not reported yet"
		}
	}
	if !a.proof.passed && !a.DryRun {
		return "the agent has not proved its rights yet. " + a.troubles[topicProof].message
	}
	return ""
}
