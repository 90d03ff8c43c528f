package model

import (
	"context"
	"maps"
	"slices"

	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/podwatch"
)

// The real drains and watches run in goroutines, so these stand in for them.

type drainRun struct {
	order    drain.Order
	progress drain.Progress
}

// runDrains reports whether a drain has anything new to tell.
func (n *node) runDrains(orders map[string]drain.Order) (news bool) {
	runs := map[string]drainRun{}
	for name, order := range orders {
		progress := n.drain(name, order)
		progress.Daemons = n.daemons()
		runs[name] = drainRun{order, progress}
	}
	news = !maps.EqualFunc(runs, n.agent.drains, func(a, b drainRun) bool {
		return a.order == b.order && a.progress.Remaining == b.progress.Remaining && slices.Equal(a.progress.Blocked, b.progress.Blocked)
	})
	n.agent.drains = runs
	return news
}

func (n *node) drain(rule string, order drain.Order) drain.Progress {
	switch {
	case !n.workload.present && n.hasStorage() && order.Taint.Key != toleratedKey:
		return n.drainStorage(order)
	case !n.workload.present:
		return drain.Progress{}
	case !order.Evict:
		return drain.Progress{Remaining: 1}
	case n.workload.blocked:
		return drain.Progress{Remaining: 1, Blocked: []pods.Ref{{Namespace: "default", Name: "web-" + n.name, Why: "its budget has no room"}}}
	default:
		n.checkEviction(rule)
		n.workload.present = false
		return n.drain(rule, order)
	}
}

// drainStorage makes a drain's two steps for a pod under a disruption budget: the real look at the rooms, and then the eviction.
func (n *node) drainStorage(order drain.Order) drain.Progress {
	if a := n.agent; order.Evict && !a.triedStorage.Equal(n.w.Now) {
		server := api{n.w.family, n.index}
		a.triedStorage = n.w.Now
		a.jobs = append(a.jobs, job{run: func() func(*agent) {
			if reserved, err := drain.Reserved(context.Background(), server, server.node().name); err == nil && len(reserved) == 0 {
				server.node().call(write, server.node().evictStorage)
			}
			return func(*agent) {}
		}})
	}
	return drain.Progress{Remaining: 1}
}

func (n *node) evictStorage() answer {
	if n.w.spareRoom() > 0 {
		n.checkRoom("evicts a pod")
		n.storageEvicted = true
	}
	return answer{}
}

// runWatches reports whether a watch has anything new to tell.
func (n *node) runWatches(orders podwatch.Orders) (news bool) {
	a, next := n.agent, podwatch.View{}
	if orders.Daemons {
		next.Daemons = &podwatch.Sight{Daemons: n.daemons()}
		news = a.pods.Daemons == nil || !maps.Equal(a.pods.Daemons.Daemons, next.Daemons.Daemons)
	}
	for match, number := range orders.Verifiers {
		sight, present := a.pods.Verifiers[match], n.verifiers()
		if r := n.w.taskRule(); r != nil && r.Task.Pods == match {
			present = n.taskPods()
		}
		if sight == nil || number != a.watches.Verifiers[match] || !slices.Equal(sight.Verifiers, present) {
			sight = &podwatch.Sight{Verifiers: present, At: n.w.Now}
		}
		if next.Verifiers == nil {
			next.Verifiers = map[pods.Match]*podwatch.Sight{}
		}
		next.Verifiers[match] = sight
	}
	news = news || orders.Daemons != a.watches.Daemons || !maps.Equal(next.Verifiers, a.pods.Verifiers)
	a.pods, a.watches = next, orders
	return news
}

func (n *node) verifiers() []pods.Verifier {
	if n.burnIn.uid == "" {
		return nil
	}
	pod := pods.Verifier{Pod: "burn-in/" + n.name, UID: n.burnIn.uid, Passed: n.burnIn.passed}
	if n.burnIn.failed {
		pod.Failure = "GPU 2 is faulty"
	}
	return []pods.Verifier{pod}
}
