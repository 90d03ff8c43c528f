package taint

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

// Fate is what the taint eviction controller does with a pod.
type Fate string

// The fates of a pod.
const (
	Now   Fate = "now"
	Later Fate = "later"
	Never Fate = "never"
)

// Eviction is a pod's fate and what decides it.
type Eviction struct {
	Fate Fate
	// Seconds is the delay under Later. It counts from when the controller
	// sees the taint, not from TimeAdded.
	Seconds int64
	// Taint decides the fate. It is nil if no taint is NoExecute.
	Taint *corev1.Taint
	// Toleration is the pod's answer to Taint, or nil if it has none.
	Toleration *corev1.Toleration
}

// Toleration returns the first toleration that matches t, which is the only
// one that Kubernetes looks at, or nil. The alpha operators Gt and Lt match
// nothing, as in a cluster that has not turned them on.
func Toleration(tolerations []corev1.Toleration, t corev1.Taint) *corev1.Toleration {
	for i := range tolerations {
		if tolerations[i].ToleratesTaint(klog.Logger{}, &t, false) {
			return &tolerations[i]
		}
	}
	return nil
}

// Evicts predicts the fate of a pod with these tolerations on a Node with
// these taints. The earliest eviction wins; among equals, the first taint.
func Evicts(tolerations []corev1.Toleration, taints []corev1.Taint) Eviction {
	first := Eviction{Fate: Never}
	for i := range taints {
		if taints[i].Effect != corev1.TaintEffectNoExecute {
			continue
		}
		this := Eviction{Taint: &taints[i], Toleration: Toleration(tolerations, taints[i])}
		switch {
		case this.Toleration != nil && this.Toleration.TolerationSeconds == nil:
			this.Fate = Never
		case this.Toleration != nil && *this.Toleration.TolerationSeconds > 0:
			this.Fate, this.Seconds = Later, *this.Toleration.TolerationSeconds
		default:
			this.Fate = Now
			return this
		}
		if first.Taint == nil || this.Fate == Later && (first.Fate == Never || this.Seconds < first.Seconds) {
			first = this
		}
	}
	return first
}
