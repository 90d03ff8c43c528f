package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// errWatchEnded covers a timeout and a broken connection: client-go reports
// both as a watch that ends.
var errWatchEnded = errors.New("the watch ended")

// WatchNode reports one Node as it is and at each change, and nil while there
// is none, until the watch ends. It is never resumed from an earlier version:
// after a restore of etcd that lies in the future, and the server says nothing.
func (c *Client) WatchNode(ctx context.Context, name string, report func(*corev1.Node)) error {
	request := func() *rest.Request {
		return c.rest.Get().Resource("nodes").Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", name).String())
	}
	var found corev1.NodeList
	if err := c.do(ctx, request(), shortCall, &found); err != nil {
		return err
	}
	if len(found.Items) == 0 {
		report(nil)
	} else {
		report(&found.Items[0])
	}
	return follow(ctx, request(), found.ResourceVersion, func(node *corev1.Node, deleted bool) bool {
		if deleted {
			node = nil
		}
		report(node)
		return false
	})
}

// AwaitPod returns nil once a pod of the node for which wanted is true has come
// or changed since that version of the list.
func (c *Client) AwaitPod(ctx context.Context, node, version string, wanted func(*corev1.Pod) bool) error {
	return follow(ctx, c.podsOn(node), version, func(pod *corev1.Pod, deleted bool) bool { return !deleted && wanted(pod) })
}

// follow watches from a version until done is true, and else returns an error.
func follow[O *corev1.Node | *corev1.Pod](ctx context.Context, r *rest.Request, version string, done func(object O, deleted bool) bool) error {
	// The spread keeps a fleet that started together from renewing together.
	seconds := 300 + rand.IntN(300)
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second+longCall)
	defer cancel()
	w, err := r.MaxRetries(0).Param("watch", "true").Param("resourceVersion", version).Param("timeoutSeconds", strconv.Itoa(seconds)).Watch(ctx)
	if err != nil {
		return err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		object, expected := event.Object.(O)
		if !expected {
			return apierrors.FromObject(event.Object)
		}
		if done(object, event.Type == watch.Deleted) {
			return nil
		}
	}
	return errWatchEnded
}
