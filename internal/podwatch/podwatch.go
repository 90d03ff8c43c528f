// Package podwatch follows those of a node's pods that tell whether it is sound: the
// DaemonSets' and the static ones, and those that verify it. It changes nothing.
package podwatch

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/text"
)

// Store is the API server, as far as a watch needs it.
type Store interface {
	EachPod(ctx context.Context, node string, fresh cluster.Freshness, each func(*corev1.Pod)) (version string, err error)
	AwaitPod(ctx context.Context, node, version string, wanted func(*corev1.Pod) bool) error
}

// Orders are the watches that a plan asks for.
type Orders struct {
	Daemons bool
	// Verifiers has a number for each set of pods that verifies the node. Another number begins that watch afresh.
	Verifiers map[pods.Match]int
}

// View is what the watches have found. It lacks those that have yet to report.
type View struct {
	Daemons   *Sight
	Verifiers map[pods.Match]*Sight
}

// Sight is what one list of the node's pods has shown.
type Sight struct {
	// ListError is why the list failed, or "". Unreachable is true if that was no denial.
	ListError   string
	Unreachable bool
	// At is when the list began.
	At time.Time
	// Each watch sets the one of these that it is for.
	Daemons   pods.Daemons
	Verifiers []pods.Verifier
}

// Report is a Sight on its way from a watch to Set.Take.
type Report struct {
	from  *watch
	sight Sight
}

type watch struct {
	number int
	stop   context.CancelFunc
	// last is nil until the watch has reported.
	last *Sight
}

// Set is a node's running watches. Its methods are for one goroutine.
type Set struct {
	store Store
	node  string

	daemons   *watch
	verifiers map[pods.Match]*watch
	workers   sync.WaitGroup
}

// NewSet does no I/O.
func NewSet(store Store, node string) *Set {
	return &Set{store: store, node: node, verifiers: map[pods.Match]*watch{}}
}

// Follow starts and stops watches until those of the Orders run. Each calls report
// from a goroutine of its own, with a context that ends when the watch is stopped.
func (s *Set) Follow(ctx context.Context, o Orders, report func(context.Context, Report)) {
	start := func(number int, run func(context.Context, lister)) *watch {
		ctx, stop := context.WithCancel(ctx)
		w := &watch{number: number, stop: stop}
		l := lister{s.store, s.node, func(sight Sight) { report(ctx, Report{w, sight}) }}
		s.workers.Go(func() { run(ctx, l) })
		return w
	}
	switch {
	case o.Daemons && s.daemons == nil:
		s.daemons = start(0, followDaemons)
	case !o.Daemons && s.daemons != nil:
		s.daemons.stop()
		s.daemons = nil
	}
	for match, w := range s.verifiers {
		if number, wanted := o.Verifiers[match]; !wanted || number != w.number {
			w.stop()
			delete(s.verifiers, match)
		}
	}
	for match, number := range o.Verifiers {
		if s.verifiers[match] == nil {
			s.verifiers[match] = start(number, func(ctx context.Context, l lister) { followVerifiers(ctx, l, match) })
		}
	}
}

// Take records a Report. That of a watch which has been stopped reaches no View.
func (*Set) Take(r Report) { r.from.last = &r.sight }

// View is what is known now.
func (s *Set) View() (v View) {
	if s.daemons != nil {
		v.Daemons = s.daemons.last
	}
	for match, w := range s.verifiers {
		if v.Verifiers == nil {
			v.Verifiers = map[pods.Match]*Sight{}
		}
		v.Verifiers[match] = w.last
	}
	return v
}

// Wait blocks until every watch has ended.
func (s *Set) Wait() { s.workers.Wait() }

// lister is one watch. It belongs to the goroutine that runs it.
type lister struct {
	store Store
	node  string
	tell  func(Sight)
}

func newPoll() retry.Backoff {
	return retry.Backoff{First: 500 * time.Millisecond, Last: 10 * time.Second}
}

func failedSight(err error) Sight {
	return Sight{ListError: text.Clean(cluster.PodListError(err)), Unreachable: !cluster.Denied(err)}
}

// followDaemons polls the cache, after one consistent list.
func followDaemons(ctx context.Context, l lister) {
	var seen pods.Daemons
	for poll, fresh := newPoll(), cluster.Consistent; ctx.Err() == nil; retry.Sleep(ctx, poll.Next()) {
		var present []pods.Daemon
		began := time.Now()
		_, err := l.store.EachPod(ctx, l.node, fresh, func(pod *corev1.Pod) {
			if daemon, is := pods.DaemonOf(pod); is {
				present = append(present, daemon)
			}
		})
		sight := Sight{At: began}
		if err == nil {
			seen, fresh = seen.After(present, time.Now()), cluster.Cached
		} else {
			sight = failedSight(err)
		}
		sight.Daemons = seen
		l.tell(sight)
	}
}
