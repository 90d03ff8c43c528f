package drain

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/text"
)

const budgetsHint = "a reboot needs more rights; apply deploy/drain.yaml"

// Objection is what a node's pods have to say about a reboot.
type Objection struct {
	// Against is "" if nothing is.
	Against string
	// Rooms are what it takes of the disruption budgets, and PassedOver those that cannot judge.
	Rooms      []pods.Room
	PassedOver []string
	// Statics has the digest of each static pod's containers.
	Statics map[string]string
}

// MayReadBudgets is the dry-run check for an agent that reboots.
func MayReadBudgets(ctx context.Context, store Store) error {
	_, err := store.DisruptionBudgets(ctx, corev1.NamespaceDefault)
	return cluster.WithHint(err, budgetsHint)
}

// CheckPods asks about each pod that stays, since a reboot stops it. The Store's writes must be dry runs.
func CheckPods(ctx context.Context, serverDryRun Store, node string, o Order) (found Objection, err error) {
	judge, err := o.Policy.Judge(o.Taint)
	if err != nil {
		return found, err
	}
	var list pods.List
	staying := map[string][]*corev1.Pod{}
	if _, err = serverDryRun.EachPod(ctx, node, cluster.Consistent, func(pod *corev1.Pod) {
		before := len(list.Staying)
		if list.Add(judge, pod, time.Now()); len(list.Staying) > before {
			staying[pod.Namespace] = append(staying[pod.Namespace], pods.ForBudgets(pod))
		}
	}); err != nil {
		return found, err
	}
	if len(list.Left) > 0 {
		return Objection{Against: "pods have arrived: " + pods.Some(list.Left)}, nil
	}
	found.Statics = map[string]string{}
	for _, pod := range list.Daemons {
		if pod.Static {
			found.Statics[pod.Pod] = pod.Containers
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(staying)) {
		if found, err = checkNamespace(ctx, serverDryRun, staying[namespace], found); err != nil || found.Against != "" {
			return found, err
		}
	}
	for _, room := range found.Rooms {
		if room.Needed > room.Allowed {
			found.Against = fmt.Sprintf("it would stop %s of the disruption budget %s, which has room for %d", text.Count(room.Needed, "pod"), room.Budget, room.Allowed)
		}
	}
	return found, nil
}

// checkNamespace adds what the pods of one namespace have to say.
func checkNamespace(ctx context.Context, serverDryRun Store, staying []*corev1.Pod, found Objection) (Objection, error) {
	budgets, err := serverDryRun.DisruptionBudgets(ctx, staying[0].Namespace)
	if err != nil {
		return found, cluster.WithHint(err, budgetsHint)
	}
	for _, pod := range staying {
		ref, cover := pods.RefOf(pod), pods.CoverOf(pod, budgets)
		found.Rooms = pods.AddRooms(found.Rooms, cover.Rooms)
		err := serverDryRun.Evict(ctx, ref)
		switch why := budgetRefusal(err); {
		case err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		case cover.Unjudged != "" && (why != "" || cluster.StatusCode(err) == http.StatusInternalServerError):
			if !slices.Contains(found.PassedOver, cover.Unjudged) {
				found.PassedOver = append(found.PassedOver, cover.Unjudged)
			}
		case why != "":
			return Objection{Against: fmt.Sprintf("it would stop %s, which stays: %s", ref, why)}, nil
		default:
			return found, fmt.Errorf("asking about %s: %w", ref, err)
		}
	}
	return found, nil
}
