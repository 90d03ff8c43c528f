package pods

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/text"
)

// Match picks the pods that verify a node.
type Match struct {
	Namespace string `json:"namespace"`
	Selector  string `json:"selector"`
}

// String is for messages.
func (m Match) String() string { return m.Selector + " in namespace " + m.Namespace }

// Verifier is where a pod that verifies its node has come to.
type Verifier struct {
	// Pod is namespace/name.
	Pod string
	UID types.UID
	// Failure has the words for one, or is "".
	Failure string
	// Killed is true for a failure that a shutdown of the host would explain.
	Killed bool
	Passed bool
	// Untested is true for a pod that is Ready with nothing that could have tested the node.
	Untested bool
	// Stuck is the kubelet's reason for a container that does not start, or "".
	Stuck string
	// Leaving is true once it has been deleted. What its containers do then means nothing.
	Leaving bool
}

// longestTermination is how much of a container's last words is kept.
const longestTermination = 240

// killedCodes are those of SIGKILL and SIGTERM, and the one for a container that the runtime has lost.
var killedCodes = []int32{137, 143, 255}

// VerifierOf judges a pod. A failure stands, also if the container passes when it is started again.
func VerifierOf(pod *corev1.Pod) Verifier {
	t := Verifier{Pod: RefOf(pod).String(), UID: pod.UID, Leaving: pod.DeletionTimestamp != nil}
	if t.Leaving {
		return t
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		for _, end := range []*corev1.ContainerStateTerminated{c.LastTerminationState.Terminated, c.State.Terminated} {
			// The kubelet ends a sidecar itself.
			if end != nil && end.ExitCode != 0 && t.Failure == "" && !isSidecar(pod, c.Name) {
				t.Failure = fmt.Sprintf("its container %s exited with %d: %s", c.Name, end.ExitCode, text.Cut(cmp.Or(end.Message, end.Reason, "it left no message"), longestTermination))
				t.Killed = slices.Contains(killedCodes, end.ExitCode) && end.Reason != "OOMKilled"
			}
		}
		if w := c.State.Waiting; w != nil && w.Reason != "PodInitializing" && w.Reason != "ContainerCreating" {
			t.Stuck = cmp.Or(t.Stuck, text.Cut(w.Reason, 64))
		}
	}
	switch {
	case t.Failure != "":
	case pod.Status.Phase == corev1.PodFailed:
		t.Failure = "it failed: " + text.Cut(cmp.Or(pod.Status.Message, pod.Status.Reason, "it left no message"), longestTermination)
		t.Killed = pod.Status.Reason == "Terminated" || pod.Status.Reason == "NodeShutdown"
	case pod.Status.Phase == corev1.PodSucceeded:
		t.Passed = true
	case Ready(pod):
		t.Passed = gatesReadiness(pod)
		t.Untested = !t.Passed
	}
	return t
}

func isSidecar(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
		return c.Name == name && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
	})
}

// gatesReadiness reports a pod that is Ready only after some work. A sidecar that a mesh injects is none.
func gatesReadiness(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return !isSidecar(pod, c.Name) }) ||
		slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.ReadinessProbe != nil })
}
