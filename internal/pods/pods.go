// Package pods says what a taint or a drain means for the pods on a node. It
// is pure, and shared by the agent's drain, taintd wait and taintd explain.
package pods

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/pkg/taint"
)

// Name is namespace/name.
func Name(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

// Finished reports whether all of a pod's containers have ended for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Unmanaged reports whether nothing would replace the pod.
func Unmanaged(pod *corev1.Pod) bool { return metav1.GetControllerOf(pod) == nil && !mirror(pod) }

func mirror(pod *corev1.Pod) bool {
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

// Remaining returns the pods that keep a node with taint t from being drained,
// terminating ones included.
func Remaining(all []corev1.Pod, t corev1.Taint) []*corev1.Pod {
	var remaining []*corev1.Pod
	for i := range all {
		pod := &all[i]
		toleration := taint.Toleration(pod.Spec.Tolerations, t)
		forEver := toleration != nil && toleration.TolerationSeconds == nil
		if !forEver && !daemon(pod) && !mirror(pod) && (!Finished(pod) || leaving(pod)) {
			remaining = append(remaining, pod)
		}
	}
	return remaining
}
