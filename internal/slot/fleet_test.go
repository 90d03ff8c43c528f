package slot

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// fleet is a Store that counts its reads, for the tests of what a protocol costs. The model checks what it promises.
type fleet struct {
	Store
	t      *testing.T
	now    time.Time
	nodes  []*corev1.Node
	leases []coordinationv1.Lease
	views  map[string]View

	// refusal, if not nil, is the answer to a list of Leases, and each takes latency.
	refusal error
	latency time.Duration

	created, nodeLists, leaseLists int
}

func newFleet(t *testing.T) *fleet {
	return &fleet{t: t, now: time.Date(2027, 1, 9, 21, 0, 0, 0, time.UTC), views: map[string]View{}}
}

func (f *fleet) add(name string, labels map[string]string) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: labels}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	f.nodes = append(f.nodes, node)
}

func (f *fleet) node(name string) *corev1.Node {
	return f.nodes[slices.IndexFunc(f.nodes, func(node *corev1.Node) bool { return node.Name == name })]
}

// claim is one round of a node that waits.
func (f *fleet) claim(name string, c Claim) View {
	f.t.Helper()
	node, syncer := f.node(name), Syncer{Store: f, IntN: func(int) int { return 0 }, Now: func() time.Time { return f.now }}
	work := Work{Node: node, Claims: []Claim{c}}
	for _, lease := range f.views[name].WaiterLeases {
		work.Waits = append(work.Waits, lease.Pool)
	}
	view, err := syncer.Sync(f.t.Context(), work, f.views[name])
	if err != nil {
		f.t.Fatal(err)
	}
	f.views[name] = view
	return view
}

func (f *fleet) CountNodes(context.Context) (int, error) { return len(f.nodes), nil }

func (f *fleet) EachNode(_ context.Context, selector string, each func(*corev1.Node)) error {
	f.nodeLists++
	for _, node := range f.nodes {
		if parseSelector(selector).Matches(labels.Set(node.Labels)) {
			each(node)
		}
	}
	return nil
}

func (f *fleet) ListLeases(_ context.Context, selector string) ([]coordinationv1.Lease, error) {
	f.leaseLists++
	if f.now = f.now.Add(f.latency); f.refusal != nil {
		return nil, f.refusal
	}
	matches := parseSelector(selector)
	return slices.DeleteFunc(slices.Clone(f.leases), func(lease coordinationv1.Lease) bool { return !matches.Matches(labels.Set(lease.Labels)) }), nil
}

func (f *fleet) LeaseHolders(ctx context.Context, selector string) (map[string]string, error) {
	leases, err := f.ListLeases(ctx, selector)
	f.leaseLists-- // it is no whole list
	holders := map[string]string{}
	for _, lease := range leases {
		holders[lease.Name] = *lease.Spec.HolderIdentity
	}
	return holders, err
}

func (f *fleet) CreateLease(_ context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	if slices.ContainsFunc(f.leases, func(other coordinationv1.Lease) bool { return other.Name == lease.Name }) {
		return nil, apierrors.NewAlreadyExists(coordinationv1.Resource("leases"), lease.Name)
	}
	f.created++
	lease.UID, lease.CreationTimestamp = types.UID(fmt.Sprint(f.created)), metav1.NewTime(f.now)
	f.leases = append(f.leases, *lease)
	return lease, nil
}

func (f *fleet) DeleteLease(_ context.Context, _ string, uid types.UID) error {
	f.leases = slices.DeleteFunc(f.leases, func(lease coordinationv1.Lease) bool { return lease.UID == uid })
	return nil
}
