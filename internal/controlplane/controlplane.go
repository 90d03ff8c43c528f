// Package controlplane says which Nodes run the control plane, and which of those use up the
// guard that keeps taintd from draining or rebooting a cluster out of its quorum.
package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// labels are those that distributions give such a Node, with any value.
var labels = []string{
	"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/controlplane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd",
}

// Has reports whether a Node is of the control plane.
func Has(node *corev1.Node) bool {
	return slices.ContainsFunc(labels, func(key string) bool {
		_, found := node.Labels[key]
		return found
	})
}

// Store is the API server, as far as the guard needs it. It reads consistently.
type Store interface {
	EachNode(ctx context.Context, selector string, each func(*corev1.Node)) error
}

// Guard is how many such Nodes may be out at once.
type Guard struct{ MaxNodes int }

// Busy returns why a node may not be admitted now, or "". As in any census, that node
// has announced its start. So of two that ask at once, at least one sees the other.
func (g Guard) Busy(ctx context.Context, store Store, self string) (string, error) {
	return g.count(ctx, store, self, taken)
}

// BusyForReboot is the last check of a node that is admitted. It counts only the others that are down or going down.
func (g Guard) BusyForReboot(ctx context.Context, store Store, self string) (string, error) {
	return g.count(ctx, store, self, down)
}

// count lists once for each label, side by side, since no selector can say "or".
func (g Guard) count(ctx context.Context, store Store, self string, uses func(outage.Account) string) (string, error) {
	users, failures := make([][]string, len(labels)), make([]error, len(labels))
	var lists sync.WaitGroup
	for i, key := range labels {
		lists.Go(func() {
			failures[i] = store.EachNode(ctx, key, func(node *corev1.Node) {
				if why := use(node, uses); why != "" && node.Name != self {
					users[i] = append(users[i], node.Name+" ("+why+")")
				}
			})
		})
	}
	lists.Wait()
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(users...))))
	if err := cmp.Or(failures...); err != nil || len(all) < g.MaxNodes {
		return "", err
	}
	if g.MaxNodes == 0 {
		return "controlPlane.maxNodes is 0", nil
	}
	return fmt.Sprintf("the control plane may lose %s at a time, and has lost %s", text.Count(g.MaxNodes, "node"), text.Some(all)), nil
}

func use(node *corev1.Node, uses func(outage.Account) string) string {
	account := outage.ReadAccount(node)
	if account.Unreadable {
		return "its state is unreadable"
	}
	return uses(account)
}

func down(a outage.Account) string {
	if a.Rebooting {
		return "rebooting"
	}
	return a.Lost()
}

func taken(a outage.Account) string {
	if why := down(a); why != "" {
		return why
	}
	if u, found := a.Find(takesTheGuard); found {
		return "rule " + u.Rule
	}
	return ""
}

func takesTheGuard(u outage.Use) bool {
	if u.IsStarting() {
		return u.Drains
	}
	a := u.Admission
	budgetedDrain := a.Has(state.ActBudget) && a.Has(state.ActDrain)
	return !a.Idle && (a.Has(state.ActReboot) || budgetedDrain)
}
