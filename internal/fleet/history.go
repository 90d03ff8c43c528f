package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/state"
)

// History is what has happened to some nodes. Its JSON is a public format.
type History struct {
	// Changes are the oldest first.
	Changes  []Change  `json:"changes"`
	Problems []Problem `json:"problems"`
}

// Change is one entry of a node's history.
type Change struct {
	Node string `json:"node"`
	state.Entry
}

// ReadHistory leaves out what came before since.
func ReadHistory(ctx context.Context, c *cluster.Client, nodes Selection, since func() time.Time) (History, error) {
	h := History{Changes: []Change{}, Problems: []Problem{}}
	err := nodes.Each(ctx, c, func(node *corev1.Node) {
		s, err := state.Of(node)
		if err != nil && !errors.Is(err, state.ErrAbsent) {
			h.Problems = append(h.Problems, Problem{Node: node.Name, Message: err.Error()})
		}
		for _, e := range s.History {
			h.Changes = append(h.Changes, Change{node.Name, e})
		}
	})
	first := since()
	h.Changes = slices.DeleteFunc(h.Changes, func(c Change) bool { return c.At.Before(first) })
	slices.SortStableFunc(h.Changes, func(a, b Change) int { return a.At.Compare(b.At) })
	return h, err
}
