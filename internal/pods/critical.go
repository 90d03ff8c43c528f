package pods

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Daemon is a pod of a DaemonSet, or a static pod.
type Daemon struct {
	// Set and Pod are namespace/name, and the same for a static pod. Pod is "" once it has gone.
	Set, Pod      string
	Ready, Static bool
	// Critical is true for a DaemonSet's pod with one of the two priorities of system pods, and Ending once it has finished or been deleted.
	Critical, Ending bool
	// Containers is a digest of their IDs and starts, or "" if its status has none. After a reboot
	// it tells a pod that is Ready again from a status that is left from before.
	Containers string
}

// Daemons has since when each pod has been seen as it is.
type Daemons map[Daemon]time.Time

// After returns the Daemons after one more list. A DaemonSet that has lost its pod keeps an entry with none.
func (before Daemons) After(present []Daemon, now time.Time) Daemons {
	for old := range before {
		if !slices.ContainsFunc(present, func(d Daemon) bool { return d.Set == old.Set }) {
			present = append(present, Daemon{Set: old.Set})
		}
	}
	seen := Daemons{}
	for _, daemon := range present {
		seen[daemon] = cmp.Or(before[daemon], now)
	}
	return seen
}

// DaemonOf reports false for any other pod.
func DaemonOf(pod *corev1.Pod) (Daemon, bool) {
	d := Daemon{Set: RefOf(pod).String(), Pod: RefOf(pod).String(), Ready: Ready(pod), Static: Static(pod)}
	switch {
	case daemon(pod):
		d.Set = pod.Namespace + "/" + metav1.GetControllerOf(pod).Name
		d.Critical, d.Ending = Critical(&pod.Spec), Finished(pod) || pod.DeletionTimestamp != nil
	case !d.Static || Finished(pod):
		return Daemon{}, false
	}
	var signs []byte
	for _, container := range pod.Status.ContainerStatuses {
		if signs = append(signs, container.ContainerID...); container.State.Running != nil {
			signs = container.State.Running.StartedAt.UTC().AppendFormat(signs, time.RFC3339)
		}
	}
	if sum := sha256.Sum256(signs); len(signs) > 0 {
		d.Containers = hex.EncodeToString(sum[:4])
	}
	return d, true
}

// Critical reports whether a pod has one of the two priorities of system pods.
func Critical(spec *corev1.PodSpec) bool {
	return spec.PriorityClassName == "system-node-critical" || spec.PriorityClassName == "system-cluster-critical"
}

// Evictable returns those of the pods that are left whose turn it is. The critical ones go once
// all others have ended, since those may need them for their storage or network.
func Evictable(left []Ref) []Ref {
	others := slices.ContainsFunc(left, func(pod Ref) bool { return !pod.Critical })
	return slices.DeleteFunc(slices.Clone(left), func(pod Ref) bool { return pod.Disposition != Evicted || pod.Critical && others })
}

// Ready reports whether a pod is.
func Ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
