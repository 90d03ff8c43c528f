package agent

import (
	"context"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/retry"
)

// watchProven is how long a watch must last to count as working. Its first
// read alone does not show that: a server may list and still refuse to watch.
const watchProven = 2 * time.Second

// watcher keeps a watch on the own Node.
type watcher struct {
	cluster Cluster
	name    string
	random  *rand.Rand
}

func (w watcher) run(ctx context.Context, post func(message)) {
	var backoff retry.Backoff
	for {
		worked, err := w.once(ctx, post)
		if worked {
			// One break of a working watch says little; the next attempt will tell.
			backoff.Reset()
		} else {
			post(attempted{report.Watching, err})
		}
		backoff.Fail(err, w.random)
		if !retry.Sleep(ctx, time.Until(backoff.Until())) {
			return
		}
	}
}

func (w watcher) once(ctx context.Context, post func(message)) (worked bool, err error) {
	var proven *time.Timer
	err = w.cluster.WatchNode(ctx, w.name, func(node *corev1.Node) {
		first := proven == nil
		if first {
			proven = time.AfterFunc(watchProven, func() { post(attempted{report.Watching, nil}) })
		}
		post(nodeSeen{node: node, first: first})
	})
	return proven != nil && !proven.Stop(), err
}
