package doctor

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/reboot"
)

// leftLeases finds the counts of reboots whose Node has been deleted. Such a Lease has no owner, and only its own node's agent may delete it.
func (e exam) leftLeases(ctx context.Context) (found []Finding, err error) {
	if e.nodesErr != nil {
		return nil, e.nodesErr
	}
	leases, err := e.Client.In(e.Namespace).ListLeases(ctx, reboot.LedgerLabel)
	for _, lease := range leases {
		holder := lease.Spec.HolderIdentity
		if holder == nil || slices.ContainsFunc(e.nodes, func(node *corev1.Node) bool { return node.Name == *holder }) {
			continue
		}
		found = append(found, problem(Warning, fmt.Sprintf("the Lease %s counts the reboots of %s, whose Node has been deleted", lease.Name, *holder),
			fmt.Sprintf("unless that host is about to register again, run kubectl -n %s delete lease %s", e.Namespace, lease.Name))...)
	}
	return found, err
}
