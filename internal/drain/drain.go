package drain

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/text"
)

// Store is the API server, as far as a drain needs it.
type Store interface {
	EachPod(ctx context.Context, node string, fresh cluster.Freshness, each func(*corev1.Pod)) (version string, err error)
	AwaitPod(ctx context.Context, node, version string, wanted func(*corev1.Pod) bool) error
	MayWatchPods(ctx context.Context, node, version string) error
	Evict(ctx context.Context, pod pods.Ref) error
	ListLeases(ctx context.Context, selector string) ([]coordinationv1.Lease, error)
	DisruptionBudgets(ctx context.Context, namespace string) ([]policyv1.PodDisruptionBudget, error)
}

const (
	hint      = cluster.DrainHint
	firstWait = 500 * time.Millisecond
	lastWait  = 10 * time.Second
	// rewatchWait follows a watch that has ended.
	rewatchWait = 2 * time.Second
)

// MayFollowPods makes the calls that read a node's pods.
func MayFollowPods(ctx context.Context, store Store, node *corev1.Node) error {
	version, err := store.EachPod(ctx, node.Name, cluster.Cached, func(*corev1.Pod) {})
	if err == nil {
		err = store.MayWatchPods(ctx, node.Name, version)
	}
	return cluster.WithHint(err, hint)
}

// DryRunCheck makes a drain's calls through a Store whose writes are dry runs.
func DryRunCheck(ctx context.Context, store Store, node *corev1.Node) error {
	if err := MayFollowPods(ctx, store, node); err != nil {
		return err
	}
	err := store.Evict(ctx, pods.Ref{Namespace: corev1.NamespaceDefault, Name: "taintd-dry-run", UID: node.UID})
	// Rights are checked first. What a webhook or the server then says of a pod that does not exist means nothing.
	if code := cluster.StatusCode(err); code != 0 && code != http.StatusUnauthorized && code != http.StatusTooManyRequests && !cluster.LacksRight(err) {
		return nil
	}
	return cluster.WithHint(err, hint)
}

// drainer is one drain. It belongs to the goroutine that runs it.
type drainer struct {
	Order
	judge  pods.Judge
	store  Store
	node   string
	log    *slog.Logger
	report func(Progress)

	// last is nil before the first look.
	last    *Progress
	evictor *evictor
	daemons pods.Daemons
	poll    retry.Backoff
}

func (d *drainer) run(ctx context.Context) {
	var err error
	if d.judge, err = d.Policy.Judge(d.Taint); err != nil {
		d.tellFailure(err)
		return
	}
	d.poll, d.evictor = retry.Backoff{First: firstWait, Last: lastWait}, newEvictor(d.store, d.log)
	defer d.evictor.workers.Wait()
	for fresh := cluster.Cached; ctx.Err() == nil; {
		list, version, err := d.look(ctx, fresh)
		fresh = cluster.Cached
		switch {
		case err != nil:
			d.tellFailure(err)
			retry.Sleep(ctx, d.poll.Next())
		case len(list.Left) > 0:
			d.evictAll(ctx, list.Left)
		default:
			d.poll.Reset()
			d.tell(Progress{Staying: list.Staying, MayHold: list.MayHold})
			fresh = d.guard(ctx, version)
		}
	}
}

func (d *drainer) wasEmpty() bool { return d.last != nil && d.last.Empty() }

// look sorts the node's pods. The cache is cheap to poll, but only a
// consistent read may first say "empty".
func (d *drainer) look(ctx context.Context, fresh cluster.Freshness) (list pods.List, version string, err error) {
	list, version, err = listPods(ctx, d.store, d.node, d.judge, fresh)
	if err == nil && len(list.Left) == 0 && fresh == cluster.Cached && !d.wasEmpty() {
		return d.look(ctx, cluster.Consistent)
	}
	if err == nil {
		d.daemons = d.daemons.After(list.Daemons, time.Now())
	}
	return list, version, err
}

func listPods(ctx context.Context, store Store, node string, judge pods.Judge, fresh cluster.Freshness) (list pods.List, version string, err error) {
	version, err = store.EachPod(ctx, node, fresh, func(pod *corev1.Pod) { list.Add(judge, pod, time.Now()) })
	return list, version, err
}

func (d *drainer) tell(p Progress) {
	p.Daemons, d.last = d.daemons, &p
	d.report(p)
}

func (d *drainer) tellFailure(err error) {
	p := Progress{ListError: text.Clean(cluster.PodListError(err)), Unreachable: !cluster.Denied(err)}
	if d.last != nil {
		p.Remaining = d.last.Remaining
	}
	d.tell(p)
}

// guard waits on an empty node for a pod that names it, and so gets past the
// taint. It returns how fresh the next look must be.
func (d *drainer) guard(ctx context.Context, version string) cluster.Freshness {
	err := d.store.AwaitPod(ctx, d.node, version, func(pod *corev1.Pod) bool {
		disposition, _ := d.judge.Disposition(pod, time.Now())
		return disposition.MustGo()
	})
	if err == nil {
		return cluster.Consistent
	}
	retry.Sleep(ctx, rewatchWait)
	return cluster.Cached
}

// evictAll asks for each pod that is due, and returns when the next list is.
func (d *drainer) evictAll(ctx context.Context, left []pods.Ref) {
	if d.wasEmpty() {
		d.tell(Progress{Remaining: len(left)}) // an eviction may take a while
	}
	if d.last != nil && d.last.Remaining != len(left) {
		d.poll.Reset()
	}
	next, moved := time.Now().Add(d.poll.Next()), false
	progress := Progress{Remaining: len(left)}
	if d.Evict {
		due, reserved := d.withoutReserved(ctx, d.evictor.due(pods.Evictable(left)))
		moved = d.evictor.run(ctx, due, next)
		progress.Blocked, progress.Awaited = d.obstacles(left, reserved)
	}
	d.tell(progress)
	if !moved {
		retry.Sleep(ctx, time.Until(next))
	}
}

// withoutReserved leaves out the pods that have to wait for another node's reboot, and returns why each does. If that cannot be told, all wait.
func (d *drainer) withoutReserved(ctx context.Context, due []pods.Ref) (free []pods.Ref, reserved map[types.UID]string) {
	if len(due) == 0 {
		return nil, nil
	}
	reserved, err := Reserved(ctx, d.store, d.node)
	if err != nil {
		reserved = map[types.UID]string{}
		for _, pod := range due {
			reserved[pod.UID] = text.Clean("cannot tell whether a reboot uses the room of its disruption budget: " + err.Error())
		}
	}
	return slices.DeleteFunc(due, func(pod pods.Ref) bool { return reserved[pod.UID] != "" }), reserved
}

func (d *drainer) obstacles(left []pods.Ref, reserved map[types.UID]string) (blocked, awaited []pods.Ref) {
	for _, pod := range left {
		switch pod.Disposition {
		case pods.Awaited:
			awaited = append(awaited, pod)
		case pods.Stranded:
			blocked = append(blocked, pod)
		case pods.Evicted:
			if pod.Why = cmp.Or(reserved[pod.UID], d.evictor.blocking(pod)); pod.Why != "" {
				blocked = append(blocked, pod)
			}
		}
	}
	return blocked, awaited
}
