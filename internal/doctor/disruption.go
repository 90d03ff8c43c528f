package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/taintd/taintd/internal/pods"
)

// disruptionBudget is one, with what the pods have shown of it.
type disruptionBudget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	covered  int
	// evicted are its pods that a drain evicts, and rebooted those that stay through one and a reboot stops.
	evicted, rebooted blockage
	// uncordoned are those that a drain evicts which does not cordon, and pinned has by node those that can go nowhere else.
	uncordoned blockage
	pinned     map[string]blockage
	operator   pods.Operator
}

// roomWhenWell is how many disruptions it allows while all its pods are healthy, and the words for that limit.
func (b *disruptionBudget) roomWhenWell() (room int, limit string) {
	expected := max(int(b.Status.ExpectedPods), b.covered)
	if most, err := intstr.GetScaledValueFromIntOrPercent(b.Spec.MaxUnavailable, expected, true); err == nil {
		return most, "maxUnavailable " + b.Spec.MaxUnavailable.String()
	}
	if least, err := intstr.GetScaledValueFromIntOrPercent(b.Spec.MinAvailable, expected, true); err == nil {
		return expected - least, fmt.Sprintf("minAvailable %s of %d", b.Spec.MinAvailable, expected)
	}
	return expected, "no limit"
}

// findings says what the budget would block. instances is how many its database has, if it is one of CloudNativePG's.
func (b *disruptionBudget) findings(instances int) []Finding {
	name, blocked := "the disruption budget "+b.Namespace+"/"+b.Name, b.evicted
	if blocked.pods == 0 {
		blocked = b.rebooted
	}
	switch room, limit := b.roomWhenWell(); {
	case blocked.pods == 0:
		return nil
	case pods.SyncFailed(b.PodDisruptionBudget):
		return blocked.finding(name+" says SyncFailed", "kubectl describe says why; often its selector also matches the pod of a Job")
	case room > 0:
		return b.pinnedFindings(name, room)
	case b.operator == pods.CloudNativePG && instances < 2:
		return blocked.finding(name+" never has room, since its database has one instance", "add an instance, or set enablePDB: false")
	case b.operator.NeedsCordon && b.uncordoned.pods > 0:
		return b.uncordoned.finding(fmt.Sprintf("%s gets room from %s only on a node that is cordoned", name, b.operator.Name), "take cordon: false out of that rule")
	case b.operator.Until != "":
		return problem(Warning, fmt.Sprintf("%s has no room now, and gets it from %s once %s", name, b.operator.Name, b.operator.Until), "wait for that, before you drain")
	case b.operator.Name != "":
		return nil
	default:
		return blocked.finding(name+" never has room, with "+limit, "add a replica, or let the budget allow one disruption")
	}
}

// pinnedFindings is for a budget with room. A pod that has nowhere to go uses that up until its own node is back.
func (b *disruptionBudget) pinnedFindings(name string, room int) []Finding {
	for _, node := range slices.Sorted(maps.Keys(b.pinned)) {
		if pinned := b.pinned[node]; pinned.pods > room {
			return pinned.finding(fmt.Sprintf("%s has room for %d, and no other node can take the replacements of %d of its pods", name, room, pinned.pods),
				"add a node that their selector and tolerations allow, or let the budget allow as many disruptions")
		}
	}
	return nil
}

// budgetIndex finds a pod's without trying all of its namespace.
type budgetIndex struct {
	all []*disruptionBudget
	// byLabel has each under its namespace, and the rarest label that it demands, if any.
	byLabel map[[3]string][]*disruptionBudget
}

func newBudgetIndex(budgets []policyv1.PodDisruptionBudget) *budgetIndex {
	index := &budgetIndex{byLabel: map[[3]string][]*disruptionBudget{}}
	for i, budget := range budgets {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil || budget.Spec.Selector == nil {
			continue
		}
		b, key := &disruptionBudget{PodDisruptionBudget: &budgets[i], selector: selector, pinned: map[string]blockage{}}, [3]string{budget.Namespace}
		for _, label := range slices.Sorted(maps.Keys(budget.Spec.Selector.MatchLabels)) {
			if other := [3]string{budget.Namespace, label, budget.Spec.Selector.MatchLabels[label]}; key[1] == "" || len(index.byLabel[other]) < len(index.byLabel[key]) {
				key = other
			}
		}
		index.all, index.byLabel[key] = append(index.all, b), append(index.byLabel[key], b)
	}
	return index
}

func (x *budgetIndex) covering(pod *corev1.Pod) []*disruptionBudget {
	found := slices.Clone(x.byLabel[[3]string{pod.Namespace}])
	for key, value := range pod.Labels {
		found = append(found, x.byLabel[[3]string{pod.Namespace, key, value}]...)
	}
	found = slices.DeleteFunc(found, func(b *disruptionBudget) bool { return !b.selector.Matches(labels.Set(pod.Labels)) })
	slices.SortFunc(found, func(a, b *disruptionBudget) int { return cmp.Compare(a.Name, b.Name) })
	return found
}
