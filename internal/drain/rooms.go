package drain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/state"
)

// RoomLabel is on a Lease that stands for one pod's worth of a disruption budget, and the annotation of that name says of which.
// A reboot stops pods with no eviction, so Kubernetes reserves nothing for it, and the budget shows the loss only once the node is down.
const RoomLabel = state.Prefix + "room"

// Reserved returns those of a node's pods that may not be evicted now, since another node reboots with room of their disruption budget.
// Each has the reason.
func Reserved(ctx context.Context, store Store, node string) (map[types.UID]string, error) {
	holders, err := unseenReboots(ctx, store, node)
	if err != nil || len(holders) == 0 {
		return nil, err
	}
	reserved := map[types.UID]string{}
	return reserved, eachCovered(ctx, store, node, slices.Collect(maps.Keys(holders)), nil, func(pod pods.Ref, budget string) {
		reserved[pod.UID] = fmt.Sprintf("the reboot of %s uses the room of the disruption budget %s", holders[budget], budget)
	})
}

// unseenReboots names, for each disruption budget, another node that has room of it and a pod that it still counts as healthy.
// Once that pod is down, the budget speaks for itself. So a node that never returns holds up no drain.
func unseenReboots(ctx context.Context, store Store, self string) (map[string]string, error) {
	leases, err := store.ListLeases(ctx, RoomLabel)
	if err != nil {
		return nil, err
	}
	budgetsOf := map[string][]string{}
	for _, lease := range leases {
		if holder := lease.Spec.HolderIdentity; holder != nil && *holder != self {
			budgetsOf[*holder] = append(budgetsOf[*holder], lease.Annotations[RoomLabel])
		}
	}
	holders := map[string]string{}
	for _, holder := range slices.Sorted(maps.Keys(budgetsOf)) {
		if err := eachCovered(ctx, store, holder, budgetsOf[holder], nil, func(_ pods.Ref, budget string) { holders[budget] = holder }); err != nil {
			return nil, err
		}
	}
	return holders, nil
}

// NodeLister reads Nodes consistently.
type NodeLister interface {
	EachNode(ctx context.Context, selector string, each func(*corev1.Node)) error
}

// Rival returns the words for a pod of some rooms' budgets that another node's drain has yet to evict, or "". That drain goes first.
func Rival(ctx context.Context, nodes NodeLister, store Store, self string, rooms []pods.Room) (against string, err error) {
	type running struct {
		node  string
		judge pods.Judge
	}
	var drains []running
	if err := nodes.EachNode(ctx, "", func(node *corev1.Node) {
		s, _ := state.Of(node) // without a state, nothing drains there
		for rule, record := range s.Rules {
			if node.Name == self || outage.FactsOf(node, &s, rule).Shown() != outage.Draining {
				continue
			}
			if judge, err := record.Drain.Judge(record.Granted()[0]); err == nil { // with any other policy, that drain evicts nothing
				drains = append(drains, running{node.Name, judge})
			}
		}
	}); err != nil {
		return "", err
	}
	var budgets []string
	for _, room := range rooms {
		budgets = append(budgets, room.Budget)
	}
	for _, d := range drains {
		err := eachCovered(ctx, store, d.node, budgets, &d.judge, func(pod pods.Ref, budget string) {
			against = fmt.Sprintf("the drain of %s needs the room of the disruption budget %s for %s", d.node, budget, pod)
		})
		if against != "" || err != nil {
			return against, err
		}
	}
	return "", nil
}

// eachCovered calls each for the healthy pods on a node that one of some budgets covers. Those are namespace/name.
// With a Judge, it does so only for the pods which that would evict.
func eachCovered(ctx context.Context, store Store, node string, names []string, judge *pods.Judge, each func(pod pods.Ref, budget string)) error {
	budgets := map[string][]policyv1.PodDisruptionBudget{}
	for _, name := range names {
		namespace := pods.NamespaceOf(name)
		if _, read := budgets[namespace]; read {
			continue
		}
		found, err := store.DisruptionBudgets(ctx, namespace)
		if err != nil {
			return cluster.WithHint(err, budgetsHint)
		}
		budgets[namespace] = found
	}
	_, err := store.EachPod(ctx, node, cluster.Consistent, func(pod *corev1.Pod) {
		if judge != nil {
			if disposition, _ := judge.Disposition(pod, time.Now()); disposition != pods.Evicted {
				return
			}
		}
		for _, room := range pods.CoverOf(pod, budgets[pod.Namespace]).Rooms {
			if slices.Contains(names, room.Budget) {
				each(pods.RefOf(pod), room.Budget)
			}
		}
	})
	return err
}
