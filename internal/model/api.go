package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
)

// api is the API server and the rebooter, as one node's workers reach them.
type api struct {
	family *family
	index  int
}

func (a api) node() *node { return a.family.running.nodes[a.index] }

const workers = 10

// CountNodes includes nodes with no agent. A percentage is then one worker, and leaves the control plane to its guard.
func (a api) CountNodes(context.Context) (int, error) {
	if a.node().w.Setup.ControlPlane > 0 {
		return 10 * workers, nil
	}
	return workers, nil
}

func (a api) EachNode(ctx context.Context, selector string, each func(*corev1.Node)) error {
	if strings.HasSuffix(selector, selectorSuffix) { // it only counts what a percentage is of
		size, err := a.CountNodes(ctx)
		for i := range size {
			each(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)}})
		}
		return err
	}
	w, matches := a.node().w, parseSelector(selector)
	var found []*corev1.Node
	for _, n := range w.nodes {
		if matches.Matches(labels.Set(n.object.Labels)) {
			found = append(found, n.object)
		}
	}
	if len(found) == 0 {
		return nil // no event changes what a selector matches while calls are under way
	}
	got := a.node().call(read, func() answer { return answer{nodes: found} })
	for _, node := range got.nodes {
		each(node)
	}
	return got.err
}

func (a api) GetNode(_ context.Context, name string) (*corev1.Node, error) {
	if name == a.node().name {
		return a.node().object, nil
	}
	got := a.node().call(read, func() answer { return answer{nodes: []*corev1.Node{a.node().w.node(name).object}} })
	if got.err != nil {
		return nil, got.err
	}
	return got.nodes[0], nil
}

func (a api) GetConfigMap(context.Context, string) (*corev1.ConfigMap, error) {
	object := &corev1.ConfigMap{Data: map[string]string{}}
	for key := range a.node().w.pause {
		object.Data[key] = ""
	}
	return object, nil
}

func (a api) ListLeases(_ context.Context, selector string) ([]coordinationv1.Lease, error) {
	kind := read
	if strings.HasPrefix(selector, slot.NodeLabel) || strings.HasPrefix(selector, reboot.LedgerLabel) {
		kind = ownRead
	}
	got := a.node().call(kind, func() (found answer) {
		matches := parseSelector(selector)
		for _, lease := range a.node().w.leases {
			if matches.Matches(labels.Set(lease.Labels)) {
				found.leases = append(found.leases, lease)
			}
		}
		return found
	})
	return slices.Clone(got.leases), got.err
}

func (a api) LeaseHolders(ctx context.Context, selector string) (map[string]string, error) {
	leases, err := a.ListLeases(ctx, selector)
	holders := map[string]string{}
	for _, lease := range leases {
		holders[lease.Name] = *lease.Spec.HolderIdentity
	}
	return holders, err
}

func writeOf(lease string) access {
	if strings.HasPrefix(lease, "reboots.") {
		return ownWrite
	}
	return write
}

func (a api) CreateLease(_ context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	w := a.node().w
	got := a.node().call(writeOf(lease.Name), func() answer {
		if slices.ContainsFunc(w.leases, func(other coordinationv1.Lease) bool { return other.Name == lease.Name }) {
			return answer{err: apierrors.NewAlreadyExists(coordinationv1.Resource("leases"), lease.Name)}
		}
		created := *lease
		created.UID, created.CreationTimestamp = types.UID("lease-"+w.next()), metav1.NewTime(w.Now)
		w.leases = append(slices.Clip(w.leases), created)
		return answer{leases: []coordinationv1.Lease{created}}
	})
	if got.err != nil {
		return nil, got.err
	}
	return &got.leases[0], nil
}

func (a api) DeleteLease(_ context.Context, name string, uid types.UID) error {
	w := a.node().w
	return a.node().call(writeOf(name), func() answer {
		w.leases = slices.DeleteFunc(slices.Clone(w.leases), func(lease coordinationv1.Lease) bool { return lease.UID == uid })
		return answer{}
	}).err
}

func (a api) EachPod(_ context.Context, node string, _ cluster.Freshness, each func(*corev1.Pod)) (version string, err error) {
	// The guard lists the static pods of several nodes at once, and no call of an agent changes those.
	if w := a.node().w; w.Setup.ControlPlane > 0 && !w.node(node).hasStorage() && node != a.node().name {
		each(w.node(node).etcdPod())
		return "", nil
	}
	kind := read
	if node == a.node().name {
		kind = ownRead
	}
	got := a.node().call(kind, func() answer { return answer{pods: a.node().w.node(node).pods()} })
	for _, pod := range got.pods {
		each(pod)
	}
	return "", got.err
}

var errNoWatch = errors.New("the model has no watch on pods")

func (api) AwaitPod(context.Context, string, string, func(*corev1.Pod) bool) error { return errNoWatch }
func (api) MayWatchPods(context.Context, string, string) error                     { return errNoWatch }

// Evict is the dry run of a reboot's last check.
func (a api) Evict(context.Context, pods.Ref) error {
	if got := a.readRoom(); got.err != nil || got.room > 0 {
		return got.err
	}
	refusal := apierrors.NewTooManyRequests("cannot evict the pod", 0)
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: "the budget has no room"}}
	return refusal
}

func (a api) DisruptionBudgets(context.Context, string) ([]policyv1.PodDisruptionBudget, error) {
	budget := policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "storage"}}
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "storage"}}
	got := a.readRoom()
	budget.Status.DisruptionsAllowed = int32(got.room)
	return []policyv1.PodDisruptionBudget{budget}, got.err
}

func (a api) readRoom() answer {
	return a.node().call(read, func() answer { return answer{room: a.node().w.spareRoom()} })
}

// spareRoom is what the disruption budget says. It knows of a reboot only once the Node is not Ready.
func (w *World) spareRoom() int {
	room := w.Setup.Room
	for _, n := range w.nodes {
		if !state.Ready(n.object) || n.storageEvicted {
			room--
		}
	}
	return max(room, 0)
}

func (api) Attend(context.Context, func(state.RebooterCount)) error {
	return errors.New("the model tells the agent of its rebooter")
}

func (a api) Reboot(context.Context) error {
	n := a.node()
	return n.call(write, func() answer {
		if n.refuses {
			return answer{err: reboot.Refusal("a program blocks the shutdown")}
		}
		n.checkReboot()
		if !n.goingDown {
			n.goingDown, n.accepted = true, n.w.Now
		}
		n.rebooter.Accepted++
		return answer{}
	}).err
}

var selectors = cache[string, labels.Selector]{}

func parseSelector(text string) labels.Selector {
	return selectors.get(text, func() labels.Selector {
		selector, err := labels.Parse(text)
		if err != nil {
			panic(fmt.Sprintf("the agent has sent the selector %q: %v", text, err))
		}
		return selector
	})
}
