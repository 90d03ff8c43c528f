package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/state"
)

// Selection is the Nodes that a user means: those named, or else those that Selector
// matches. An empty one is all.
type Selection struct {
	Names    []string
	Selector string
}

// Wide reports whether it names no node.
func (s Selection) Wide() bool { return len(s.Names) == 0 }

func (s Selection) isPartial() bool { return len(s.Names) > 0 || s.Selector != "" }

// Each fails for every unknown name, and for a selector that matches nothing.
func (s Selection) Each(ctx context.Context, c *cluster.Client, each func(*corev1.Node)) error {
	if s.Wide() {
		matched := false
		err := c.EachNode(ctx, s.Selector, func(node *corev1.Node) {
			matched = true
			each(node)
		})
		if err == nil && !matched && s.Selector != "" {
			return fmt.Errorf("%w nodes: none matches %q; see kubectl get nodes --show-labels", ErrUnknown, s.Selector)
		}
		return err
	}
	var unknown []error
	for _, name := range s.Names {
		switch node, err := Node(ctx, c, name); {
		case errors.Is(err, ErrUnknown):
			unknown = append(unknown, err)
		case err != nil:
			return err
		default:
			each(node)
		}
	}
	return errors.Join(unknown...)
}

// Read returns them all, so that a command can check each before it changes any.
func (s Selection) Read(ctx context.Context, c *cluster.Client) (nodes []*corev1.Node, err error) {
	err = s.Each(ctx, c, func(node *corev1.Node) { nodes = append(nodes, node.DeepCopy()) })
	return nodes, err
}

// checkAll returns the first few objections to a change of these Nodes.
func checkAll(nodes []*corev1.Node, check func(*corev1.Node) error) error {
	const shown = 10
	var objections []error
	for _, node := range nodes {
		if err := check(node); err != nil {
			objections = append(objections, err)
		}
	}
	if len(objections) > shown {
		objections = append(slices.Clip(objections[:shown]), fmt.Errorf("and %d more", len(objections)-shown))
	}
	if len(objections) > 0 && len(nodes) > 1 {
		objections = append(objections, errors.New("nothing was changed"))
	}
	return errors.Join(objections...)
}

// Progress is told of each Node that a command has dealt with.
type Progress func(done, total int, node, what string)

// editAll changes each Node's annotations, and goes on past one that it cannot change. edit says what it did.
func editAll(ctx context.Context, c *cluster.Client, nodes []*corev1.Node, progress Progress,
	edit func(*corev1.Node) (what string, changed bool, err error),
) error {
	var failures []error
	store := &cluster.Annotator{Client: c}
	for i, node := range nodes {
		var what string
		_, err := cluster.EditNode(ctx, store, node, func(next *corev1.Node) (changed bool, err error) {
			what, changed, err = edit(next)
			return changed, err
		})
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("%w after %d of %d nodes", context.Cause(ctx), i, len(nodes))
		case cluster.Denied(err):
			return errors.Join(append(failures, err)...) // so would the others be
		case err != nil:
			failures = append(failures, fmt.Errorf("node %s: %w", node.Name, err))
		default:
			progress(i+1, len(nodes), node.Name, what)
		}
	}
	return errors.Join(failures...)
}

// agentState is for a command that needs an agent to have run on a Node.
func agentState(node *corev1.Node) (state.State, error) {
	s, err := state.Of(node)
	switch {
	case errors.Is(err, state.ErrAbsent):
		return s, fmt.Errorf("no agent has run on node %s", node.Name)
	case err != nil:
		return s, fmt.Errorf("node %s: %w", node.Name, err)
	default:
		return s, nil
	}
}

// downSince reports whether a Node says that it is not Ready. One on which no kubelet has spoken does not.
func downSince(node *corev1.Node) (since time.Time, down bool) {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c.LastTransitionTime.UTC(), c.Status != corev1.ConditionTrue
		}
	}
	return time.Time{}, false
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
