package fleet

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// ReadPlacement lists all Nodes.
func ReadPlacement(ctx context.Context, c *cluster.Client) (*pods.Placement, error) {
	var nodes []*corev1.Node
	err := c.EachNode(ctx, "", func(node *corev1.Node) {
		s, _ := state.Of(node) // without a state, no taint is taintd's
		nodes = append(nodes, InService(node, s))
	})
	return pods.NewPlacement(nodes), err
}

// InService is a Node as pods.Placement takes it. It lacks the taints that pass: those of taintd, and those of Kubernetes itself.
func InService(node *corev1.Node, s state.State) *corev1.Node {
	lasting := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		return strings.HasPrefix(t.Key, "node.kubernetes.io/") || taint.Contains(s.Owned(), t)
	})
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Spec: corev1.NodeSpec{Taints: lasting}}
}
