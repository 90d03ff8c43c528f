package plan

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/pkg/health"
)

// Conditions returns those to write and to remove, for a plan that has nothing
// left to write. A change of message alone is no reason to write.
func Conditions(in Input, p Plan) (set []corev1.NodeCondition, remove []corev1.NodeConditionType) {
	existing := state.Conditions(in.Node)
	for _, name := range slices.Sorted(maps.Keys(existing)) {
		if !p.Rules[name].selected {
			remove = append(remove, existing[name].Type)
		}
	}
	for i := range in.Config.Rules {
		r := &in.Config.Rules[i]
		old, exists := existing[r.Name]
		now, out := in.Rules[r.Name], p.Rules[r.Name]
		undecided := now.Verdict == "" || out.awaiting && !out.refused || exists && out.Phase == rule.Pending ||
			r.Drain && out.Standing && now.Confirmed() && now.Drain == nil && old.Status == corev1.ConditionTrue
		if !out.selected || undecided {
			continue
		}
		c := condition(in, r, out)
		if c.Status == old.Status && c.Reason == old.Reason {
			continue
		}
		c.Type, c.Message = state.ConditionType(r.Name), text.Clean(c.Message)
		c.LastHeartbeatTime, c.LastTransitionTime = metav1.NewTime(in.Now), metav1.NewTime(in.Now)
		if c.Status == old.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
		set = append(set, c)
	}
	return set, remove
}

func condition(in Input, r *config.Rule, out Outcome) corev1.NodeCondition {
	now := in.Rules[r.Name]
	is := func(status corev1.ConditionStatus, reason, message string) corev1.NodeCondition {
		return corev1.NodeCondition{Status: status, Reason: reason, Message: message}
	}
	const yes, no = corev1.ConditionTrue, corev1.ConditionFalse
	switch {
	case out.Phase == rule.Ignored:
		return is(no, state.ReasonIgnored, "the annotation "+state.IgnoreAnnotation+" names this rule")
	case out.Phase == rule.Pending:
		return is(no, state.ReasonPending, fmt.Sprintf("fires if this lasts %s: %s", r.For, now.Message))
	case !now.Active() && now.Verdict == health.Unknown:
		return is(corev1.ConditionUnknown, now.Reason, now.Message)
	case !now.Active():
		return is(no, now.Reason, now.Message)
	case now.Verdict == health.Unknown:
		return is(yes, state.ReasonUnknown, "nothing changes while the probe cannot tell: "+now.Message)
	case out.Phase == rule.Recovering:
		return is(yes, state.ReasonRecovering, fmt.Sprintf("clears if this lasts %s: %s", r.ClearAfter, now.Message))
	case out.Phase == rule.Held && out.awaiting:
		return is(yes, state.ReasonClaimFailed, now.Message+"; "+in.SlotError)
	case out.Phase == rule.Held:
		return is(yes, state.ReasonHeld, fmt.Sprintf("budget %q has no free slot; %s", r.Budget.Name, now.Message))
	case r.Taint != nil && !out.Standing && occupies(in.Node.Spec.Taints, *r.Taint):
		return is(yes, state.ReasonTaintTaken, fmt.Sprintf("somebody else set %s with another value; %s", r.Taint.Key, now.Message))
	case now.Drain != nil && now.Drain.Blocked != "":
		return is(yes, state.ReasonDrainBlocked, now.Drain.Blocked)
	case now.Drain != nil && now.Drain.Remaining == 0:
		return is(yes, state.ReasonDrained, now.Message)
	default:
		return is(yes, now.Reason, now.Message)
	}
}
