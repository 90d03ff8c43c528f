package pods

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Room is what a reboot takes of one disruption budget.
type Room struct {
	// Budget is namespace/name.
	Budget string
	// Needed is how many healthy pods of the budget it stops, and Allowed how many may be stopped now.
	Needed, Allowed int
	// Evictable is true if a drain under another taint could evict pods like these. It is false for those of a DaemonSet.
	Evictable bool
}

// NamespaceOf takes a Room's Budget.
func NamespaceOf(budget string) string {
	namespace, _, _ := strings.Cut(budget, "/")
	return namespace
}

// Cover is what the disruption budgets make of one pod that a reboot would stop.
type Cover struct {
	// Rooms are those that it needs, one pod's worth each.
	Rooms []Room
	// Unjudged is why the Eviction API refuses the pod whatever room there is, or "".
	Unjudged string
}

// ForBudgets returns as much of a pod as CoverOf and RefOf read.
func ForBudgets(pod *corev1.Pod) *corev1.Pod {
	slim := &corev1.Pod{Status: corev1.PodStatus{Conditions: pod.Status.Conditions}}
	slim.Namespace, slim.Name, slim.UID, slim.Labels, slim.DeletionTimestamp = pod.Namespace, pod.Name, pod.UID, pod.Labels, pod.DeletionTimestamp
	slim.OwnerReferences = pod.OwnerReferences
	if Static(pod) {
		slim.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""}
	}
	return slim.DeepCopy()
}

// CannotJudge reports whether a budget's controller fails for good on a pod. Of a DaemonSet it can count only an integer minAvailable.
func CannotJudge(b *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	counts := b.Spec.MinAvailable != nil && b.Spec.MinAvailable.Type == intstr.Int
	return SyncFailed(b) && daemon(pod) && !counts
}

// SyncFailed reports whether a budget's controller has failed to count. The budget then has no room, until the next count works.
func SyncFailed(b *policyv1.PodDisruptionBudget) bool {
	condition := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition)
	return condition != nil && condition.Reason == policyv1.SyncFailedReason
}

// CoverOf passes over only a budget that can never judge the pod.
func CoverOf(pod *corev1.Pod, budgets []policyv1.PodDisruptionBudget) (c Cover) {
	all := covering(pod, budgets)
	if len(all) > 1 {
		c.Unjudged = fmt.Sprintf("the overlap of the disruption budgets %s and %s", all[0].Name, all[1].Name)
	}
	for _, b := range all {
		switch room := (Room{Budget: b.Namespace + "/" + b.Name, Needed: 1, Evictable: !daemon(pod) && !Static(pod)}); {
		case CannotJudge(b, pod):
			c.Unjudged = fmt.Sprintf("the disruption budget %s, which says %s", room.Budget, policyv1.SyncFailedReason)
		case Ready(pod) && pod.DeletionTimestamp == nil:
			if b.Status.ObservedGeneration >= b.Generation && !SyncFailed(b) {
				room.Allowed = int(b.Status.DisruptionsAllowed)
			}
			c.Rooms = append(c.Rooms, room)
		}
	}
	return c
}

// AddRooms returns all with more, each budget once and in order.
func AddRooms(all, more []Room) []Room {
	for _, room := range more {
		i, found := slices.BinarySearchFunc(all, room, func(a, b Room) int { return cmp.Compare(a.Budget, b.Budget) })
		if found {
			all[i].Needed += room.Needed
			all[i].Evictable = all[i].Evictable || room.Evictable
		} else {
			all = slices.Insert(all, i, room)
		}
	}
	return all
}
