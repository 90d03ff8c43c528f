package drain

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/retry"
)

const (
	// atOnce lets all pods of a full node wait for a slow webhook together.
	atOnce = 128
	// apart is the most that one request waits for the answer to the last. Each eviction writes its pod's
	// disruption budget, and the server makes those that collide there wait half a second.
	apart = 20 * time.Millisecond
	// slowAnswer is how long evictions may go without any answer, before their pods count as blocked.
	slowAnswer = 5 * time.Second
	// longestRetryAfter bounds what the server may ask for.
	longestRetryAfter = 5 * time.Minute
)

// eviction is the latest request for one pod.
type eviction struct {
	pod   pods.Ref
	asked time.Time
	// open is true until it is answered, and accepted if the pod is then on its way.
	open, accepted bool
	// why is the last refusal, or "", and notBefore is when the server wants the next request.
	why       string
	notBefore time.Time
}

// evictor asks for evictions side by side. Its methods are for one goroutine.
type evictor struct {
	store Store
	log   *slog.Logger

	latest map[types.UID]eviction
	open   int
	// answered is when the last answer came.
	answered time.Time
	answers  chan eviction
	workers  sync.WaitGroup
}

func newEvictor(store Store, log *slog.Logger) *evictor {
	return &evictor{store: store, log: log, latest: map[types.UID]eviction{}, answers: make(chan eviction, atOnce)}
}

// due returns those of some pods that may be asked for now, the longest neglected first. It forgets all others.
func (e *evictor) due(wanted []pods.Ref) []pods.Ref {
	present := make(map[types.UID]bool, len(wanted))
	for _, pod := range wanted {
		present[pod.UID] = true
	}
	maps.DeleteFunc(e.latest, func(uid types.UID, _ eviction) bool { return !present[uid] })
	queue := slices.DeleteFunc(slices.Clone(wanted), func(pod pods.Ref) bool {
		last := e.latest[pod.UID]
		return last.open || time.Now().Before(last.notBefore)
	})
	slices.SortStableFunc(queue, func(a, b pods.Ref) int { return e.latest[a.UID].asked.Compare(e.latest[b.UID].asked) })
	return queue
}

// run works off a queue until all is answered, or until then. The requests that are open go on.
// It reports whether all is answered, and a pod has been evicted.
func (e *evictor) run(ctx context.Context, queue []pods.Ref, until time.Time) (moved bool) {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	for {
		var next <-chan time.Time
		if len(queue) > 0 && e.open < atOnce && ctx.Err() == nil {
			e.start(ctx, queue[0])
			queue, next = queue[1:], time.After(apart)
		}
		if e.open == 0 {
			return moved
		}
		select {
		case <-next:
		case answer := <-e.answers:
			e.latest[answer.pod.UID], moved = answer, moved || answer.accepted
			e.open, e.answered = e.open-1, time.Now()
		case <-timer.C:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func (e *evictor) start(ctx context.Context, pod pods.Ref) {
	asked := time.Now()
	e.latest[pod.UID] = eviction{pod: pod, asked: asked, open: true, why: e.latest[pod.UID].why}
	e.open++
	e.workers.Go(func() {
		answer := eviction{pod: pod, asked: asked}
		switch err := e.store.Evict(ctx, pod); {
		case err == nil:
			e.log.Info("evicted a pod", "pod", pod.String())
			// The next list may come from a cache that has yet to show it.
			answer.accepted, answer.notBefore = true, time.Now().Add(rewatchWait)
		case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
			seconds, _ := apierrors.SuggestsClientDelay(err)
			answer.why = cmp.Or(budgetRefusal(err), cluster.WithHint(err, hint).Error())
			answer.notBefore = time.Now().Add(min(time.Duration(seconds)*time.Second, longestRetryAfter))
		}
		e.answers <- answer
	})
}

// blocking is why a pod has not been evicted, or "".
func (e *evictor) blocking(pod pods.Ref) string {
	last := e.latest[pod.UID]
	if last.why == "" && last.open && time.Since(retry.Later(last.asked, e.answered)) >= slowAnswer {
		return "its eviction has no answer yet; look for a slow admission webhook"
	}
	return last.why
}

// budgetRefusal returns a disruption budget's words, or "" for any other outcome.
func budgetRefusal(err error) string {
	cause, _ := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
	return cause.Message
}
