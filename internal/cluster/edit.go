package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// NodeStore reads and writes Nodes.
type NodeStore interface {
	GetNode(ctx context.Context, name string) (*corev1.Node, error)
	PatchNode(ctx context.Context, old, next *corev1.Node) (*corev1.Node, error)
}

// EditNode applies change to a copy of a Node and writes it, reading the Node
// again after each conflict. change reports whether there is anything to write.
// It returns the Node as it then is.
func EditNode(ctx context.Context, store NodeStore, node *corev1.Node, change func(*corev1.Node) (bool, error)) (*corev1.Node, error) {
	name, stale := node.Name, false
	err := retry.RetryOnConflict(wait.Backoff{Steps: 20}, func() (err error) {
		if stale {
			node, err = store.GetNode(ctx, name)
			if err != nil {
				return err
			}
		}
		stale = true
		next := node.DeepCopy()
		changed, err := change(next)
		if err == nil && changed {
			node, err = store.PatchNode(ctx, node, next)
		}
		return err
	})
	return node, err
}
