// Package pods says what a taint or a drain means for the pods on a node. It
// is pure, and shared by the agent's drain, taintd wait and taintd explain.
package pods

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Ref is what a drain keeps of a pod. A node may have thousands, of many
// kilobytes each.
type Ref struct {
	Namespace, Name string
	UID             types.UID
	// Disposition and Why are a Judge's.
	Disposition Disposition
	Why         string
	// Critical is true for the two priorities of system pods.
	Critical bool
}

// RefOf returns a pod's Ref.
func RefOf(pod *corev1.Pod) Ref {
	return Ref{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Critical: Critical(&pod.Spec)}
}

// String is namespace/name.
func (r Ref) String() string { return r.Namespace + "/" + r.Name }

// Finished reports whether all of a pod's containers have ended for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Unmanaged reports whether nothing would replace the pod.
func Unmanaged(pod *corev1.Pod) bool { return metav1.GetControllerOf(pod) == nil && !Static(pod) }

// Static reports whether a pod is the mirror of a static one.
func Static(pod *corev1.Pod) bool {
	_, found := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return found
}

func daemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// leaving reports a deletion that the kubelet has yet to confirm. It marks the
// pod finished first; a reboot between the two would keep a StatefulSet from
// replacing the pod.
func leaving(pod *corev1.Pod) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds > 0
}
