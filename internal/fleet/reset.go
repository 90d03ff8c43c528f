package fleet

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// Reset asks a node's agent to forget what one rule remembers, or all rules if
// rule is empty. It returns those facts, by rule. The state stays the agent's
// to write.
func Reset(ctx context.Context, c *cluster.Client, name, rule string) (map[string]health.Facts, error) {
	node, err := Node(ctx, c, name)
	if err != nil {
		return nil, err
	}
	forgotten := map[string]health.Facts{}
	_, err = cluster.EditNode(ctx, c, node, func(next *corev1.Node) (bool, error) {
		stored, err := state.Of(next)
		if errors.Is(err, state.ErrAbsent) {
			return false, errors.New("no agent has run on this node, so it remembers nothing")
		}
		if err == nil && rule != "" {
			err = checkRule(next, stored, rule)
		}
		clear(forgotten)
		for name, record := range stored.Rules {
			if len(record.Facts) > 0 && (rule == "" || rule == name) {
				forgotten[name] = record.Facts
			}
		}
		token := time.Now().UTC().Format(time.RFC3339Nano)
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, state.ResetAnnotation, state.WithResetToken(next.Annotations[state.ResetAnnotation], rule, token))
		return true, err
	})
	return forgotten, err
}
