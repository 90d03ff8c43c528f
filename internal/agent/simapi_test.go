package agent_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// link is one agent process's way to the simulated API server. It has the
// server's guarantees (versions, unique names, preconditions) and a network's
// faults.
type link struct {
	*world
	host    *host
	random  *rand.Rand
	process *process
	dryRun  bool
}

var (
	errTimeout = errors.New("timed out")
	someKind   = schema.GroupResource{}
)

// call runs apply at the server, under the world's lock.
func (l *link) call(ctx context.Context, apply func() error) error {
	l.process.run()
	defer l.process.run()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	l.mu.Lock()
	l.calls++
	timeline := l.timeline
	there, back := l.host.slow+between(l.random, 0, 40*time.Millisecond), between(l.random, 0, 40*time.Millisecond)
	var lostRequest, lostReply, late, crash bool
	if l.stormy {
		switch l.random.IntN(40) {
		case 0:
			lostRequest = true
		case 1, 2:
			lostReply = true
		case 3, 4:
			late = true
		case 5:
			late, crash = true, true
		case 6:
			lostReply, crash = true, l.random.IntN(2) == 0
		case 7:
			lostRequest, crash = true, l.random.IntN(2) == 0
		case 8, 9:
			there = between(l.random, 0, 3*time.Second)
		case 10, 11:
			back = between(l.random, 0, 3*time.Second)
		}
	}
	// A damaged state can be restored only by an agent that lives to do so.
	crash = crash && !l.host.restoring()
	if late {
		there = between(l.random, time.Second, latest)
	}
	l.host.busyUntil = retry.Later(l.host.busyUntil, time.Now().Add(there+back))
	l.faults[faultName(lostRequest, lostReply, late, crash)]++
	l.mu.Unlock()

	reply := make(chan error, 1)
	if !lostRequest {
		l.tasks.Go(func() {
			time.Sleep(there)
			l.mu.Lock()
			err := errTimeout
			if l.timeline == timeline {
				err = apply()
			}
			l.checkAll()
			l.mu.Unlock()
			time.Sleep(back)
			reply <- err
		})
	}
	if crash {
		l.process.stop()
	}
	if lostRequest || lostReply || late {
		reply := time.After(min(there, time.Second) + back)
		select {
		case <-reply:
		case <-ctx.Done():
		}
		return errTimeout
	}
	select {
	case err := <-reply:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func faultName(lostRequest, lostReply, late, crash bool) string {
	switch {
	case crash:
		return "crashes"
	case late:
		return "late calls"
	case lostReply:
		return "lost replies"
	case lostRequest:
		return "lost requests"
	default:
		return "good calls"
	}
}

type result interface {
	*corev1.Node | []*corev1.Node | []*corev1.Pod | *coordinationv1.Lease | []coordinationv1.Lease | *corev1.ConfigMap | int |
		[]policyv1.PodDisruptionBudget
}

// ask is call for an answer, which a late call must not share with its caller.
func ask[R result](ctx context.Context, l *link, apply func() (R, error)) (none R, _ error) {
	answer := make(chan R, 1)
	err := l.call(ctx, func() error {
		r, err := apply()
		answer <- r
		return err
	})
	if err != nil {
		return none, err
	}
	return <-answer, nil
}

func (l *link) GetNode(ctx context.Context, name string) (*corev1.Node, error) {
	return ask(ctx, l, func() (*corev1.Node, error) {
		return l.hosts[slices.IndexFunc(l.hosts, func(h *host) bool { return h.name == name })].node, nil
	})
}

func (l *link) PatchNode(ctx context.Context, old, next *corev1.Node) (*corev1.Node, error) {
	return ask(ctx, l, func() (*corev1.Node, error) {
		before := l.host.node
		if old.ResourceVersion != before.ResourceVersion {
			return nil, apierrors.NewConflict(someKind, old.Name, errors.New("it has changed"))
		}
		next, err := l.admit(before, next)
		if err != nil || l.dryRun {
			return next, err
		}
		l.edit(l.host, func(n *corev1.Node) { n.Spec, n.Labels, n.Annotations = next.Spec, next.Labels, next.Annotations })
		l.checkGrounds(l.host, before)
		l.scenario.checkWrite(l.host, l.process.setup, before)
		return l.host.node, nil
	})
}

// admit is admission: a cluster's own webhook and policy, and the rule of the
// shipped policy that a retired key goes only with its receipt.
func (l *link) admit(before, next *corev1.Node) (*corev1.Node, error) {
	denial := apierrors.NewForbidden(someKind, next.Name, errors.New("admission refuses it"))
	if slices.ContainsFunc(next.Spec.Taints, func(t corev1.Taint) bool { return t.Key == l.host.refused }) {
		return nil, denial
	}
	retired, s := corev1.Taint{Key: kernelLog, Effect: corev1.TaintEffectNoSchedule}, l.process.setup
	removes := taint.Contains(before.Spec.Taints, retired) && !taint.Contains(next.Spec.Taints, retired)
	if removes && s.log == "" && !s.sibling && !slices.Contains(state.Receipts(before), "taint:log:NoSchedule") {
		return nil, denial
	}
	if l.host.dropped != "" && !l.dryRun {
		next = next.DeepCopy()
		next.Spec.Taints = slices.DeleteFunc(next.Spec.Taints, func(t corev1.Taint) bool { return t.Key == l.host.dropped })
	}
	return next, nil
}

func (l *link) PatchConditions(ctx context.Context, node *corev1.Node, set []corev1.NodeCondition, remove []corev1.NodeConditionType) (*corev1.Node, error) {
	return ask(ctx, l, func() (*corev1.Node, error) {
		if node.UID != l.host.node.UID {
			return nil, apierrors.NewConflict(someKind, node.Name, errors.New("it was re-created"))
		}
		if !l.dryRun {
			l.edit(l.host, func(n *corev1.Node) {
				n.Status.Conditions = append(slices.DeleteFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
					return slices.Contains(remove, c.Type) || slices.ContainsFunc(set, func(s corev1.NodeCondition) bool { return s.Type == c.Type })
				}), set...)
			})
		}
		return l.host.node, nil
	})
}

func (l *link) WatchNode(ctx context.Context, name string, report func(*corev1.Node)) error {
	l.mu.Lock()
	timeline := l.timeline
	l.mu.Unlock()
	node, err := l.GetNode(ctx, name)
	for err == nil {
		report(node)
		node, err = l.nextVersion(ctx, node, timeline)
		l.process.run()
	}
	return err
}

func (l *link) nextVersion(ctx context.Context, node *corev1.Node, timeline int) (*corev1.Node, error) {
	for {
		l.mu.Lock()
		next, changed, restored := l.host.successor[node], l.host.changed, l.timeline != timeline
		lag, broken := between(l.random, 0, 50*time.Millisecond), l.stormy && l.random.IntN(30) == 0
		if l.stormy && l.random.IntN(10) == 0 {
			lag *= 40
		}
		l.mu.Unlock()
		if next != nil || restored {
			time.Sleep(lag)
			if broken || restored {
				return nil, errTimeout
			}
			return next, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *link) ListLeases(ctx context.Context, selector string) ([]coordinationv1.Lease, error) {
	return ask(ctx, l, func() (found []coordinationv1.Lease, _ error) {
		parsed, err := labels.Parse(selector)
		for _, lease := range l.leases {
			if err == nil && parsed.Matches(labels.Set(lease.Labels)) {
				found = append(found, *lease)
			}
		}
		return found, err
	})
}

func (l *link) LeaseHolders(ctx context.Context, selector string) (map[string]string, error) {
	leases, err := l.ListLeases(ctx, selector)
	holders := map[string]string{}
	for _, lease := range leases {
		holders[lease.Name] = *lease.Spec.HolderIdentity
	}
	return holders, err
}

func (l *link) CreateLease(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	return ask(ctx, l, func() (*coordinationv1.Lease, error) {
		if slices.ContainsFunc(l.leases, func(other *coordinationv1.Lease) bool { return other.Name == lease.Name }) {
			l.faults["collisions"]++
			return nil, apierrors.NewAlreadyExists(someKind, lease.Name)
		}
		created := lease.DeepCopy()
		created.UID, created.CreationTimestamp = l.uid("lease"), metav1.Now().Rfc3339Copy()
		if !l.dryRun {
			l.leases = append(l.leases, created)
			l.faults["claims"]++
			l.collectGarbage()
			l.scenario.checkClaim(created)
		}
		return created, nil
	})
}

func (l *link) DeleteLease(ctx context.Context, _ string, uid types.UID) error {
	return l.call(ctx, func() error {
		l.leases = slices.DeleteFunc(l.leases, func(lease *coordinationv1.Lease) bool { return lease.UID == uid })
		return nil
	})
}

func (l *link) CountNodes(ctx context.Context) (int, error) {
	return ask(ctx, l, func() (int, error) { return l.size, nil })
}

func (l *link) EachNode(ctx context.Context, selector string, each func(*corev1.Node)) error {
	nodes, err := ask(ctx, l, func() (found []*corev1.Node, _ error) {
		parsed, err := labels.Parse(selector)
		for _, h := range l.hosts {
			if err == nil && parsed.Matches(labels.Set(h.node.Labels)) {
				found = append(found, h.node)
			}
		}
		return found, err
	})
	for _, node := range nodes {
		each(node)
	}
	return err
}

func (l *link) CreateEvent(context.Context, *corev1.Event) error { return nil }
