package pods

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/taintd/taintd/pkg/taint"
)

// Explanation is one pod's future. Its JSON is a public format.
type Explanation struct {
	Node      string     `json:"node"`
	Namespace string     `json:"namespace"`
	Name      string     `json:"name"`
	Fate      taint.Fate `json:"fate"`
	Seconds   int64      `json:"seconds"`
	Why       string     `json:"why"`
	Warnings  []string   `json:"warnings,omitempty"`
}

func sortExplanations(explained []Explanation) {
	order := []taint.Fate{taint.Now, Blocked, Waited, taint.Later, taint.Never}
	slices.SortFunc(explained, func(a, b Explanation) int {
		return cmp.Or(slices.Index(order, a.Fate)-slices.Index(order, b.Fate), cmp.Compare(a.Seconds, b.Seconds),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// explain takes the new taint to be the first.
func explain(pod *corev1.Pod, taints []corev1.Taint, budgets []policyv1.PodDisruptionBudget) Explanation {
	t, eviction := taints[0], taint.Evicts(pod.Spec.Tolerations, taints)
	e := Explanation{Namespace: pod.Namespace, Name: pod.Name, Fate: eviction.Fate, Seconds: eviction.Seconds}
	if e.Fate == taint.Never && t.Effect != corev1.TaintEffectNoExecute {
		switch toleration := taint.Toleration(pod.Spec.Tolerations, t); {
		case toleration != nil:
			e.Why = fmt.Sprintf("%s evicts nothing; tolerates %s", t.Effect, describe(toleration))
		case Static(pod):
			e.Why = fmt.Sprintf("%s evicts nothing; a static pod needs no scheduler", t.Effect)
		case t.Effect == corev1.TaintEffectNoSchedule:
			e.Why, e.Warnings = "NoSchedule evicts nothing", []string{"it could not return to this node"}
		default:
			e.Why = "PreferNoSchedule evicts nothing; a replacement would go elsewhere if it can"
		}
		return e
	}
	if eviction.Toleration == nil {
		e.Why = "no toleration for " + eviction.Taint.ToString()
	} else {
		e.Why = "tolerates " + describe(eviction.Toleration)
	}
	if !eviction.Taint.MatchTaint(&t) {
		e.Why += " (the node already has " + eviction.Taint.ToString() + ")"
	}
	if e.Fate != taint.Never && !Finished(pod) {
		e.Warnings = warnings(pod, eviction, budgets)
	}
	return e
}

func describe(t *corev1.Toleration) string {
	s := cmp.Or(t.Key, "any key")
	if t.Operator != corev1.TolerationOpExists {
		s += "=" + t.Value
	} else if t.Key != "" {
		s += " (any value)"
	}
	s += ", " + cmp.Or(string(t.Effect), "any effect")
	if t.TolerationSeconds != nil {
		s += fmt.Sprintf(", for %ds", *t.TolerationSeconds)
	}
	return s
}

func warnings(pod *corev1.Pod, eviction taint.Eviction, budgets []policyv1.PodDisruptionBudget) []string {
	var all []string
	if daemon(pod) && eviction.Toleration == nil {
		all = append(all, "a DaemonSet pod that does not tolerate the taint stays away until it is lifted")
	} else if daemon(pod) {
		all = append(all, "a DaemonSet pod that tolerates the taint only for a time is deleted again and again")
	}
	all = append(all, losses(pod)...)
	for _, b := range covering(pod, budgets) {
		all = append(all, fmt.Sprintf("PodDisruptionBudget %s is bypassed (it allows %d now)", b.Name, b.Status.DisruptionsAllowed))
	}
	return all
}

// losses are what goes for good with a pod, however it goes.
func losses(pod *corev1.Pod) (all []string) {
	if Unmanaged(pod) {
		all = append(all, "no controller will bring it back")
	}
	var scratch []string
	for _, v := range pod.Spec.Volumes {
		if v.EmptyDir != nil {
			scratch = append(scratch, v.Name)
		}
	}
	if len(scratch) > 0 {
		all = append(all, "its emptyDir data is lost ("+strings.Join(scratch, ", ")+")")
	}
	return all
}
