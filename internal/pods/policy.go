package pods

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/pkg/taint"
)

// Policy is how a drain departs from its defaults. It is stored in the state, for taintd wait.
type Policy struct {
	// WaitFor is a label selector, or "".
	WaitFor           string `json:"waitFor,omitempty"`
	HonorDoNotDisrupt bool   `json:"honorDoNotDisrupt,omitempty"`
	DeleteUnmanaged   bool   `json:"deleteUnmanaged,omitempty"`
	// IgnoreTerminatingAfter is a duration, or "" for never.
	IgnoreTerminatingAfter string `json:"ignoreTerminatingAfter,omitempty"`
}

// Disposition is what a drain does about a pod.
type Disposition int

// The dispositions of a pod. From Terminating on, it keeps its node from being drained.
const (
	Ended Disposition = iota
	Stays
	Terminating
	Awaited
	// Stranded is for a pod that would be lost for good.
	Stranded
	Evicted
)

// MustGo reports whether such a pod keeps its node from being drained.
func (l Disposition) MustGo() bool { return l >= Terminating }

// Judge sorts a node's pods for one drain.
type Judge struct {
	taint   corev1.Taint
	policy  Policy
	waitFor labels.Selector
	// patience is nil for never.
	patience *time.Duration
}

// Judge fails only for a policy that taintd did not write.
func (p Policy) Judge(t corev1.Taint) (j Judge, err error) {
	j = Judge{taint: t, policy: p, waitFor: labels.Nothing()}
	if p.WaitFor != "" {
		if j.waitFor, err = labels.Parse(p.WaitFor); err != nil {
			return j, fmt.Errorf("the drain's waitFor: %w", err)
		}
	}
	if p.IgnoreTerminatingAfter != "" {
		patience, err := time.ParseDuration(p.IgnoreTerminatingAfter)
		if err != nil {
			return j, fmt.Errorf("the drain's ignoreTerminatingAfter: %w", err)
		}
		j.patience = &patience
	}
	return j, nil
}

// Disposition returns what the drain does about a pod, and the reason unless it is simply evicted or has ended.
func (j Judge) Disposition(pod *corev1.Pod, now time.Time) (Disposition, string) {
	toleration := taint.Toleration(pod.Spec.Tolerations, j.taint)
	marker := j.doNotDisrupt(pod, now)
	var disposition Disposition
	var why string
	switch {
	case Finished(pod) && !leaving(pod):
		return Ended, ""
	case j.waitFor.Matches(labels.Set(pod.Labels)):
		disposition, why = Awaited, "matches "+j.policy.WaitFor
	case daemon(pod):
		return Stays, "DaemonSet"
	case Static(pod):
		return Stays, "static"
	case marker != "":
		disposition, why = Awaited, marker
	case toleration != nil && toleration.TolerationSeconds == nil:
		return Stays, "tolerates the taint"
	case Unmanaged(pod) && !j.policy.DeleteUnmanaged:
		disposition, why = Stranded, "no controller would bring it back; delete it by hand"
	default:
		disposition = Evicted
	}
	switch {
	case pod.DeletionTimestamp == nil:
		return disposition, why
	// That time is the end of the grace period.
	case j.patience != nil && now.After(pod.DeletionTimestamp.Add(*j.patience)):
		return Stays, "still terminating " + j.policy.IgnoreTerminatingAfter + " past its grace period"
	default:
		return Terminating, "terminating"
	}
}

// doNotDisrupt returns the annotation by which a pod asks to be left alone, or "".
func (j Judge) doNotDisrupt(pod *corev1.Pod, now time.Time) string {
	const karpenter, autoscaler = "karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/safe-to-evict"
	value := pod.Annotations[karpenter]
	// Karpenter counts a duration from the pod's start. A malformed one is zero, and protects nothing.
	period, _ := time.ParseDuration(value)
	switch {
	case !j.policy.HonorDoNotDisrupt:
		return ""
	case value == "true" || period > 0 && (pod.Status.StartTime == nil || now.Before(pod.Status.StartTime.Add(period))):
		return karpenter + "=" + value
	case pod.Annotations[autoscaler] == "false":
		return autoscaler + "=false"
	default:
		return ""
	}
}

// List is a node's pods at one moment of a drain.
type List struct {
	// Left have to go. Of Staying, those that a reader may not expect come first.
	Left, Staying []Ref
	// MayHold is how many attached volumes the staying pods may have.
	MayHold int
	Daemons []Daemon
}

// Add enters one pod.
func (r *List) Add(j Judge, pod *corev1.Pod, now time.Time) {
	if d, is := DaemonOf(pod); is {
		r.Daemons = append(r.Daemons, d)
	}
	ref := RefOf(pod)
	switch ref.Disposition, ref.Why = j.Disposition(pod, now); {
	case ref.Disposition.MustGo():
		r.Left = append(r.Left, ref)
	case ref.Disposition != Stays:
	case daemon(pod) || Static(pod):
		r.Staying, r.MayHold = append(r.Staying, ref), r.MayHold+attachable(pod)
	default:
		r.Staying, r.MayHold = slices.Insert(r.Staying, 0, ref), r.MayHold+attachable(pod)
	}
}

// Named writes pods with their reasons.
func Named(refs []Ref) []string {
	names := make([]string, len(refs))
	for i, ref := range refs {
		if names[i] = ref.String(); ref.Why != "" {
			names[i] += " (" + ref.Why + ")"
		}
	}
	return names
}

// Some writes the first few pods with their reasons, and counts the rest.
func Some(refs []Ref) string { return text.Clean(text.Some(Named(refs))) }
