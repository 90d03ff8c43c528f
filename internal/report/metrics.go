package report

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
	"github.com/taintd/taintd/pkg/metrics"
	"github.com/taintd/taintd/pkg/taint"
)

func (r *Reporter) metricsOf(s Snapshot, status Status) metrics.Snapshot {
	m := metrics.Snapshot{Ready: status.NotReady == ""}
	for i := range r.config.Rules {
		m.Rules = append(m.Rules, ruleMetrics(&r.config.Rules[i], s, status.Rules[i]))
	}
	for _, name := range removedRules(s.Plan) {
		if o := s.Plan.Outcomes[name]; o.OutOfService {
			m.Rules = append(m.Rules, metrics.Rule{Name: name, Severity: string(config.Info), State: string(rule.Firing), Kind: "work", WaitsFor: string(o.Wait.Reason)})
		}
	}
	desired := slices.Concat(s.Plan.Desired, s.Plan.Overdue)
	ours, taints := slices.Concat(desired, s.Stored.Owned()), slices.Clip(r.taints)
	for _, t := range ours {
		if !taint.Occupied(taints, t) {
			taints = append(taints, t) // left from an earlier configuration
		}
	}
	for _, t := range taints {
		m.Taints = append(m.Taints, metrics.Taint{
			Key: t.Key, Effect: string(t.Effect), Desired: taint.Occupied(desired, t), Applied: applied(s, ours, t),
		})
	}
	for _, b := range r.config.Budgets {
		held := slices.ContainsFunc(s.Slots, func(s slot.Slot) bool { return s.Budget == b.Name })
		m.Budgets = append(m.Budgets, metrics.Budget{Name: b.Name, SlotHeld: held, Settling: settling(b, s.Plan.State)})
	}
	m.Reboots = metrics.Reboots{Rebooter: s.Plan.State.Can.Rebooter, UnderWay: s.Plan.State.Reboot.Boot != ""}
	if attempts := s.Plan.State.Attempts; len(attempts) > 0 {
		m.Reboots.LastAttempt = attempts[len(attempts)-1].At
	}
	return m
}

func settling(b config.Budget, s state.State) bool {
	return slices.ContainsFunc(s.Settles, func(settle state.Settle) bool {
		return b.Owns(settle) && (!settle.Since.IsZero() || len(settle.Rebooted) > 0 && s.Reboot.Boot == "")
	})
}

// GateChecked counts one check of a budget's holdWhile. It may be called from any goroutine.
func (r *Reporter) GateChecked(budget string, open bool) { r.metrics.GateChecked(budget, open) }

func ruleMetrics(r *config.Rule, s Snapshot, status RuleStatus) metrics.Rule {
	life := s.Lives[r.Name]
	m := metrics.Rule{
		Name: r.Name, Severity: string(r.Severity), State: string(status.State),
		Unknown: status.Verdict == health.Unknown, Measures: measures(life),
		Paused: s.Plan.Outcomes[r.Name].Paused, WaitsFor: string(s.Plan.Outcomes[r.Name].Wait.Reason),
		DryRun: r.DryRun != nil, Kind: kind(r, life), Reboots: s.Plan.Outcomes[r.Name].Reboots, Steps: steps(r.Name, s.Stored),
	}
	if r.Budget != nil {
		m.Budget, m.Wave = r.Budget.Name, s.Plan.State.Can.Ranks[r.Name].Wave
	}
	if status.State == rule.Waiting {
		m.HeldSince = s.Plan.State.Rules[r.Name].Since
	}
	if r.Drain {
		m.PodsRemaining = podsRemaining(s.Plan.Outcomes[r.Name])
	}
	if len(r.AllPods()) > 0 {
		m.LacksPod = new(s.Plan.Outcomes[r.Name].LacksPod)
	}
	if r.Probe.Retire != nil {
		m.Faults = new(s.Plan.Outcomes[r.Name].Faults)
	}
	return m
}

func measures(life rule.Life) metrics.Measures {
	m := metrics.Measures{ProbeDuration: life.Took, GPUs: (*metrics.GPUs)(life.Last.GPUs)}
	for _, d := range life.Last.Disks {
		m.Disks = append(m.Disks, metrics.Disk(d))
	}
	return m
}

// kind tells alerts what a rule's firing is: a fault, work that is to end, or a state that may last.
func kind(r *config.Rule, life rule.Life) string {
	switch {
	case life.OnlyRequested():
		return "work"
	case r.Probe.Fault:
		return "fault"
	case r.Drain, r.Taint != nil && r.Severity == config.Warning && r.Probe.Kind != "gpu":
		return "work"
	default:
		return "state"
	}
}

// steps are those of a node's way out of service and back.
func steps(name string, stored state.State) (steps map[string]time.Time) {
	for _, step := range []state.Step{state.StepTainted, state.StepDrained, state.StepRebooting, state.StepVerifying, state.StepBack} {
		at := stored.History.Last(name, step)
		if at.IsZero() && step == state.StepBack && stored.Outages[name].Cut == "" {
			at = stored.Outages[name].Ended
		}
		if at.IsZero() {
			continue
		}
		if steps == nil {
			steps = map[string]time.Time{}
		}
		steps[string(step)] = at
	}
	return steps
}

// podsRemaining is nil where 0 could be taken for a drained node, and no read
// has shown that.
func podsRemaining(o plan.Outcome) *int {
	switch {
	case o.Phase == rule.OK || o.Phase == rule.Pending || o.Phase == rule.Ignored:
		return new(0)
	case o.Progress != nil && (o.Progress.Remaining > 0 || o.Progress.Empty()):
		return new(o.Progress.Remaining)
	default:
		return nil
	}
}

// applied counts a foreign taint only while a rule wants its twin, so that
// desired and applied differ only when the agent is failing.
func applied(s Snapshot, ours []corev1.Taint, t corev1.Taint) bool {
	return s.Node != nil && slices.ContainsFunc(ours, func(o corev1.Taint) bool {
		return o.MatchTaint(&t) && taint.Contains(s.Stored.TaintsOn(s.Node), o)
	})
}
