package taint

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Contains reports whether list has a taint with t's key, value and effect.
func Contains(list []corev1.Taint, t corev1.Taint) bool {
	i := index(list, t)
	return i >= 0 && list[i].Value == t.Value
}

// Occupied reports whether list has a taint with t's key and effect, whatever
// its value.
func Occupied(list []corev1.Taint, t corev1.Taint) bool { return index(list, t) >= 0 }

// Without returns a copy of list that lacks t's key and effect.
func Without(list []corev1.Taint, t corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(list), func(other corev1.Taint) bool { return other.MatchTaint(&t) })
}

// index finds the taint that takes t's place: a Node has at most one for each
// key and effect.
func index(list []corev1.Taint, t corev1.Taint) int {
	return slices.IndexFunc(list, func(other corev1.Taint) bool { return other.MatchTaint(&t) })
}

// Merge returns the list that a Node should have, and which of its taints the
// caller then owns. current is the Node's list, owned is what an earlier Merge
// returned, and wanted is what the caller wants now.
//
// A taint is the caller's only if it is in owned with the same value. Every
// other taint keeps its place and content, even one identical to a wanted
// taint. A new NoExecute taint gets now as its TimeAdded. No argument is
// modified.
func Merge(current, owned, wanted []corev1.Taint, now time.Time) (next, nowOwned []corev1.Taint) {
	for _, t := range current {
		if Contains(owned, t) {
			i := index(wanted, t)
			if i < 0 {
				continue
			}
			t.Value = wanted[i].Value
			nowOwned = append(nowOwned, t)
		}
		next = append(next, t)
	}
	for _, t := range wanted {
		if Occupied(next, t) {
			continue
		}
		if t.Effect == corev1.TaintEffectNoExecute {
			t.TimeAdded = &metav1.Time{Time: now}
		}
		next = append(next, t)
		nowOwned = append(nowOwned, t)
	}
	return next, nowOwned
}
