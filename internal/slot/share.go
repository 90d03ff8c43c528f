package slot

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// sizeLasts is how long a count of the selected Nodes is used.
const sizeLasts = 10 * time.Minute

// Selects reports whether one of the budget's rules applies to a Node.
func (b Budget) Selects(node *corev1.Node) bool {
	return len(b.Selectors) == 0 || slices.ContainsFunc(b.Selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(node.Labels)) })
}

// Limit is the number of slots, where the budget's rules select so many Nodes of a group. A percentage is never the whole cluster.
func (b Budget) Limit(selected, cluster int) int {
	if b.Percent == 0 {
		return b.Count
	}
	const roundingError = 1e-9
	share := max(int(b.Percent*float64(selected)/100+roundingError), 1)
	return max(0, min(share, cluster-1))
}

// readsNodes reports whether the limit takes a list of Nodes. Only a whole cluster can be counted without one.
func (b Budget) readsNodes() bool { return b.Percent != 0 && (b.Per != "" || len(b.Selectors) > 0) }

// groupSize is a count of the Nodes that a percentage is of, and when it was made.
type groupSize struct {
	selected, cluster int
	at                time.Time
}

// limit is a tier's number of slots.
func (s Syncer) limit(ctx context.Context, node *corev1.Node, b Budget, v *View) (int, error) {
	if b.Percent == 0 {
		return b.Count, nil
	}
	if !b.readsNodes() {
		nodes, err := s.Store.CountNodes(ctx)
		return b.Limit(nodes, nodes), err
	}
	pool := b.Pool(node)
	if s.Now().Sub(v.sizes[pool].at) >= sizeLasts {
		size, err := s.countSelected(ctx, node, b)
		if err != nil {
			return 0, err
		}
		v.sizes[pool] = size
	}
	return b.Limit(v.sizes[pool].selected, v.sizes[pool].cluster), nil
}

// countSelected lists once for each selector, since no selector can say "or".
func (s Syncer) countSelected(ctx context.Context, node *corev1.Node, b Budget) (size groupSize, err error) {
	selectors, names := b.Selectors, map[string]bool{}
	if len(selectors) == 0 {
		selectors = []labels.Selector{labels.Everything()}
	}
	size.at = s.Now()
	for _, selector := range selectors {
		if err := s.Store.EachNode(ctx, both(b.peers(node), selector.String()), func(other *corev1.Node) { names[other.Name] = true }); err != nil {
			return size, err
		}
	}
	size.selected = len(names)
	size.cluster, err = s.Store.CountNodes(ctx)
	return size, err
}

// both joins two label selectors. Either may be "".
func both(a, b string) string { return strings.Trim(a+","+b, ",") }

// recordedLimit is the one that the latest claim of a pool has counted, or 0.
func recordedLimit(slots []coordinationv1.Lease) int {
	if len(slots) == 0 {
		return 0
	}
	latest := slices.MaxFunc(slots, func(a, b coordinationv1.Lease) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	limit, _ := strconv.Atoi(latest.Annotations[LimitAnnotation]) // without one, the claim counts for itself
	return limit
}
