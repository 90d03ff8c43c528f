package podwatch

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/retry"
)

// verifiers picks the pods that verify a node.
type verifiers struct {
	namespace string
	selector  labels.Selector
	// failed are those that were seen to. A DaemonSet's controller deletes such a pod at once.
	failed []pods.Verifier
}

func (v *verifiers) judge(pod *corev1.Pod) (t pods.Verifier, matches bool) {
	if pod.Namespace != v.namespace || !v.selector.Matches(labels.Set(pod.Labels)) {
		return t, false
	}
	const mostFailed = 16
	if t = pods.VerifierOf(pod); t.Failure != "" && !v.hasFailed(t) {
		v.failed = append(v.failed[max(len(v.failed)-mostFailed, 0):], t)
	}
	return t, true
}

func (v *verifiers) hasFailed(t pods.Verifier) bool {
	return slices.ContainsFunc(v.failed, func(failed pods.Verifier) bool { return failed.UID == t.UID })
}

// followVerifiers reads only consistently, since a cache may still have an earlier pod that passed. It reads
// again when a watch shows a change.
func followVerifiers(ctx context.Context, l lister, match pods.Match) {
	selector, err := labels.Parse(match.Selector)
	if err != nil {
		l.tell(failedSight(err))
		return
	}
	picked, poll := &verifiers{namespace: match.Namespace, selector: selector}, newPoll()
	for ctx.Err() == nil {
		began := time.Now()
		var present []pods.Verifier
		version, err := l.store.EachPod(ctx, l.node, cluster.Consistent, func(pod *corev1.Pod) {
			if t, matches := picked.judge(pod); matches {
				present = append(present, t)
			}
		})
		if err != nil {
			l.tell(failedSight(err))
			retry.Sleep(ctx, poll.Next())
			continue
		}
		l.tell(Sight{Verifiers: slices.Concat(picked.failed, slices.DeleteFunc(slices.Clone(present), picked.hasFailed)), At: began})
		err = l.store.AwaitPod(ctx, l.node, version, func(pod *corev1.Pod) bool {
			t, matches := picked.judge(pod)
			return matches && !slices.Contains(present, t)
		})
		if err == nil {
			poll.Reset()
		} else {
			retry.Sleep(ctx, poll.Next())
		}
	}
}
