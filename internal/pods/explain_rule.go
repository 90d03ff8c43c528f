package pods

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/pkg/taint"
)

// The fates that only a drain gives.
const (
	Blocked taint.Fate = "blocked"
	Waited  taint.Fate = "waited"
)

// Action is what a rule does to a node's pods.
type Action struct {
	Taint corev1.Taint
	// Drain is nil for a rule that only taints, and EvictAfter for one that never escalates.
	Drain          *Policy
	EvictAfter     *time.Duration
	Reboot, Cordon bool
	// Elsewhere reports whether another node could take a pod's replacement. It is needed only with a Drain.
	Elsewhere func(*corev1.Pod) bool
}

// Explain predicts what happens to each pod, beside the taints that the Node has now.
// The first to go come first.
func Explain(node *corev1.Node, a Action, all []corev1.Pod, budgets []policyv1.PodDisruptionBudget, now time.Time) ([]Explanation, error) {
	var policy Policy
	if a.Drain != nil {
		policy = *a.Drain
	}
	judge, err := policy.Judge(a.Taint)
	if err != nil {
		return nil, err
	}
	taints := append([]corev1.Taint{a.Taint}, taint.Without(node.Spec.Taints, a.Taint)...)
	forecast := forecast{Action: a, judge: judge, budgets: slices.Clone(budgets), now: now}
	explained := make([]Explanation, len(all))
	for i := range all {
		e := explain(&all[i], taints, budgets)
		// A taint that the node has already goes before a drain only where it evicts at once.
		if a.Drain != nil && e.Fate != taint.Now {
			e = forecast.drain(&all[i], e)
		}
		explained[i] = forecast.escalate(&all[i], e, budgets)
		explained[i].Node = node.Name
	}
	sortExplanations(explained)
	return explained, nil
}

// forecast goes through a node's pods, and uses up its copy of their disruption budgets.
type forecast struct {
	Action
	judge   Judge
	budgets []policyv1.PodDisruptionBudget
	now     time.Time
}

// drain takes what the taints alone would do.
func (f forecast) drain(pod *corev1.Pod, tainted Explanation) Explanation {
	disposition, why := f.judge.Disposition(pod, f.now)
	e := Explanation{Namespace: pod.Namespace, Name: pod.Name, Why: why}
	switch disposition {
	case Ended:
		e.Fate, e.Why = taint.Never, "it has finished"
	case Stays:
		if tainted.Fate == taint.Later {
			return tainted
		}
		e.Fate, e.Why = taint.Never, "stays: "+why
		if refusal := f.refusal(pod, false); f.Reboot && refusal != "" && CoverOf(pod, f.budgets).Unjudged == "" {
			e.Warnings = []string{"it blocks the reboot: " + refusal}
		}
	case Terminating, Awaited:
		e.Fate = Waited
	case Stranded:
		e.Fate = Blocked
	case Evicted:
		e.Fate, e.Why, e.Warnings = taint.Now, "the drain evicts it", losses(pod)
		if Critical(&pod.Spec) {
			e.Why += ", once the others have ended"
		}
		if refusal := f.refusal(pod, true); refusal != "" {
			e.Fate, e.Why = f.refused(pod, refusal)
		}
	}
	return e
}

// refused is for a pod that the Eviction API would refuse now. An operator may be about to change that.
func (f forecast) refused(pod *corev1.Pod, refusal string) (taint.Fate, string) {
	budgets := covering(pod, f.budgets)
	switch operator := OperatorOf(budgets[0], pod); {
	case len(budgets) > 1 || operator.Name == "" || budgets[0].Status.CurrentHealthy > budgets[0].Status.DesiredHealthy:
		return Blocked, refusal
	case operator.Until != "":
		return Blocked, fmt.Sprintf("%s lets it go once %s", operator.Name, operator.Until)
	case !operator.NeedsCordon:
		return Waited, operator.Name + " moves it by itself"
	case f.Cordon:
		return Waited, operator.Name + " lets it go after the cordon, if it can do without it"
	default:
		return Blocked, operator.Name + " lets it go only after a cordon, and the rule has cordon: false"
	}
}

// refusal is what the Eviction API would say of a pod now, or "". With spend, the pod then goes.
func (f forecast) refusal(pod *corev1.Pod, spend bool) string {
	covering := covering(pod, f.budgets)
	switch {
	case len(covering) == 0 || pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil:
		return ""
	case len(covering) > 1:
		return fmt.Sprintf("the PodDisruptionBudgets %s and %s both cover it, so Kubernetes refuses to evict it", covering[0].Name, covering[1].Name)
	}
	b := covering[0]
	always := b.Spec.UnhealthyPodEvictionPolicy != nil && *b.Spec.UnhealthyPodEvictionPolicy == policyv1.AlwaysAllow
	switch {
	case !Ready(pod) && (always || b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy):
		return ""
	case b.Status.DisruptionsAllowed > 0:
		if spend {
			b.Status.DisruptionsAllowed--
		}
		return ""
	case b.Status.CurrentHealthy > b.Status.DesiredHealthy && spend && !f.Elsewhere(pod):
		return fmt.Sprintf("PodDisruptionBudget %s never lets it go, since no other node can take the others' replacements", b.Name)
	case b.Status.CurrentHealthy > b.Status.DesiredHealthy:
		return fmt.Sprintf("PodDisruptionBudget %s lets it go once the others' replacements are ready", b.Name)
	default:
		return fmt.Sprintf("PodDisruptionBudget %s needs %d healthy pods and has %d", b.Name, b.Status.DesiredHealthy, b.Status.CurrentHealthy)
	}
}

// escalate adds what evictAfter does to a pod that may still be there.
func (f forecast) escalate(pod *corev1.Pod, e Explanation, budgets []policyv1.PodDisruptionBudget) Explanation {
	if f.EvictAfter == nil || e.Fate == taint.Now || Finished(pod) {
		return e
	}
	escalation := corev1.Taint{Key: f.Taint.Key, Value: f.Taint.Value, Effect: corev1.TaintEffectNoExecute}
	later := explain(pod, []corev1.Taint{escalation}, budgets)
	seconds := int64(f.EvictAfter.Seconds()) + later.Seconds
	switch {
	case later.Fate == taint.Never || e.Fate == taint.Later && e.Seconds <= seconds:
	case e.Fate == Blocked || e.Fate == Waited:
		e.Warnings = append(e.Warnings, fmt.Sprintf("evictAfter deletes it after %ds all the same", seconds))
	default:
		e.Fate, e.Seconds, e.Why, e.Warnings = taint.Later, seconds, "after evictAfter: "+later.Why, later.Warnings
	}
	return e
}

func covering(pod *corev1.Pod, budgets []policyv1.PodDisruptionBudget) (found []*policyv1.PodDisruptionBudget) {
	for i := range budgets {
		if budgets[i].Namespace != pod.Namespace {
			continue
		}
		if selector, err := metav1.LabelSelectorAsSelector(budgets[i].Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			found = append(found, &budgets[i])
		}
	}
	return found
}
