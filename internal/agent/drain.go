package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/text"
)

const (
	drainFirstWait = 500 * time.Millisecond
	drainLastWait  = 10 * time.Second
	// drainedWait is between looks at an empty node, for pods that name their
	// node and so get past the taint.
	drainedWait = time.Minute
)

type drainRun struct{ stop context.CancelFunc }

func (a *Agent) steerDrain(ctx context.Context, r *ruleRun, wanted bool) {
	if !wanted && r.drain != nil {
		r.drain.stop()
		r.drain, r.known.Drain = nil, nil
	}
	if !wanted || r.drain != nil {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	run := &drainRun{stop}
	r.drain = run
	a.workers.Go(func() {
		a.drain(ctx, *r.Taint, func(progress plan.Drain) {
			a.post(ctx, func() {
				if r.drain == run {
					a.takeProgress(r, progress)
				}
			})
		})
	})
}

func (a *Agent) takeProgress(r *ruleRun, progress plan.Drain) {
	before := r.known.Drain
	r.known.Drain = &progress
	switch {
	case progress.Blocked != "" && (before == nil || before.Blocked == ""):
		a.Log.Warn("drain is blocked", "rule", r.Name, "by", progress.Blocked)
	case progress == plan.Drain{} && (before == nil || *before != progress):
		a.Log.Info("node is drained", "rule", r.Name)
	}
}

func (a *Agent) drain(ctx context.Context, t corev1.Taint, report func(plan.Drain)) {
	var progress plan.Drain
	for wait := drainFirstWait; ; {
		before := progress.Remaining
		progress = a.evictAll(ctx, t, before)
		report(progress)
		switch {
		case progress.Remaining != before:
			wait = drainFirstWait
		case progress == plan.Drain{}:
			wait = min(2*wait, drainedWait)
		default:
			wait = min(2*wait, drainLastWait)
		}
		if !sleep(ctx, wait) {
			return
		}
	}
}

// evictAll asks once for each pod that has to go.
func (a *Agent) evictAll(ctx context.Context, t corev1.Taint, lastRemaining int) plan.Drain {
	all, err := a.Cluster.CachedPods(ctx, a.NodeName)
	if err != nil {
		return plan.Drain{Remaining: lastRemaining, Blocked: text.Clean("cannot list the node's pods: " + withHint(err, drainHint).Error())}
	}
	remaining := pods.Remaining(all, t)
	var blockers []string
	for _, pod := range remaining {
		if pod.DeletionTimestamp != nil || ctx.Err() != nil {
			continue
		}
		if pods.Unmanaged(pod) {
			blockers = append(blockers, pods.Name(pod)+" (no controller would bring it back; delete it by hand)")
			continue
		}
		switch err := a.Cluster.Evict(ctx, pod); {
		case err == nil:
			a.Log.Info("evicted a pod", "pod", pods.Name(pod))
		case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
			blockers = append(blockers, fmt.Sprintf("%s (%s)", pods.Name(pod), refusal(err)))
		}
	}
	return plan.Drain{Remaining: len(remaining), Blocked: text.Clean(text.Some(blockers))}
}

func refusal(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		if cause, found := apierrors.StatusCause(status, policyv1.DisruptionBudgetCause); found {
			return cause.Message
		}
	}
	return withHint(err, drainHint).Error()
}
