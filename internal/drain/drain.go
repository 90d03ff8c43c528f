package drain

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/text"
)

// Store is the API server, as far as a drain needs it.
type Store interface {
	CachedPods(ctx context.Context, node string) ([]corev1.Pod, error)
	Evict(ctx context.Context, pod *corev1.Pod) error
}

const (
	hint      = "drain needs more rights; apply deploy/drain.yaml"
	firstWait = 500 * time.Millisecond
	lastWait  = 10 * time.Second
	// drainedWait is between looks at an empty node, for pods that name their
	// node and so get past the taint.
	drainedWait = time.Minute
)

// Rehearse makes a drain's calls through a Store whose writes are dry runs.
func Rehearse(ctx context.Context, store Store, node *corev1.Node) error {
	_, err := store.CachedPods(ctx, node.Name)
	if err == nil {
		// Rights are checked first, so "not found" means "allowed".
		err = store.Evict(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "taintd-dry-run", UID: node.UID}})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return cluster.WithHint(err, hint)
}

type drainer struct {
	store Store
	node  string
	log   *slog.Logger
}

func (d drainer) drain(ctx context.Context, o Order, report func(Progress)) {
	var progress Progress
	poll := retry.Backoff{First: firstWait, Last: drainedWait}
	for {
		before := progress.Remaining
		progress = d.evictAll(ctx, o, before)
		report(progress)
		if progress.Remaining != before {
			poll.Reset()
		}
		wait := poll.Next()
		if !progress.Drained() {
			wait = min(wait, lastWait)
		}
		if !retry.Sleep(ctx, wait) {
			return
		}
	}
}

// evictAll asks once for each pod that has to go.
func (d drainer) evictAll(ctx context.Context, o Order, lastRemaining int) Progress {
	all, err := d.store.CachedPods(ctx, d.node)
	if err != nil {
		return Progress{Remaining: lastRemaining, Blocked: text.Clean("cannot list the node's pods: " + cluster.WithHint(err, hint).Error())}
	}
	remaining := pods.Remaining(all, o.Taint)
	var blockers []string
	for _, pod := range remaining {
		if !o.Evict || pod.DeletionTimestamp != nil || ctx.Err() != nil {
			continue
		}
		if pods.Unmanaged(pod) {
			blockers = append(blockers, pods.Name(pod)+" (no controller would bring it back; delete it by hand)")
			continue
		}
		switch err := d.store.Evict(ctx, pod); {
		case err == nil:
			d.log.Info("evicted a pod", "pod", pods.Name(pod))
		case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
			blockers = append(blockers, fmt.Sprintf("%s (%s)", pods.Name(pod), refusal(err)))
		}
	}
	return Progress{Remaining: len(remaining), Blocked: text.Clean(text.Some(blockers))}
}

func refusal(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		if cause, found := apierrors.StatusCause(status, policyv1.DisruptionBudgetCause); found {
			return cause.Message
		}
	}
	return cluster.WithHint(err, hint).Error()
}
