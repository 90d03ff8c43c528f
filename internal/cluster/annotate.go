package cluster

import (
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
)

// Annotator is a NodeStore for the commands that change only annotations. The role taintd-operator
// may update a Node and not patch it, so it does that where a patch is forbidden.
type Annotator struct {
	*Client
	updates bool
}

// PatchNode fails with a conflict unless the Node is still at old's version.
func (a *Annotator) PatchNode(ctx context.Context, old, next *corev1.Node) (*corev1.Node, error) {
	if a.updates {
		return a.update(ctx, old, next)
	}
	node, err := a.Client.PatchNode(ctx, old, next)
	if !LacksRight(err) {
		return node, err
	}
	if node, updateErr := a.update(ctx, old, next); !LacksRight(updateErr) {
		a.updates = true
		return node, updateErr
	}
	return nil, err
}

// update sends the Node back as the server wrote it, so that no field of a newer Kubernetes is lost.
func (a *Annotator) update(ctx context.Context, old, next *corev1.Node) (*corev1.Node, error) {
	answer, err := a.doJSON(ctx, a.rest.Get().Resource("nodes").Name(old.Name), longCall)
	if err != nil {
		return nil, err
	}
	var object, metadata map[string]json.RawMessage
	if err := json.Unmarshal(answer, &object); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(object["metadata"], &metadata); err != nil {
		return nil, err
	}
	var errs [4]error
	metadata["resourceVersion"], errs[0] = json.Marshal(old.ResourceVersion)
	metadata["annotations"], errs[1] = json.Marshal(next.Annotations)
	object["metadata"], errs[2] = json.Marshal(metadata)
	answer, errs[3] = json.Marshal(object)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	node := &corev1.Node{}
	return node, a.do(ctx, a.rest.Put().Resource("nodes").Name(old.Name).SetHeader("Content-Type", "application/json").Body(answer), longCall, node)
}
