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
	"k8s.io/apimachinery/pkg/runtime"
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
	request := func() *rest.Request { return named(c.rest.Get().Resource("nodes"), name) }
	var found corev1.NodeList
	if err := c.do(ctx, request(), longCall, &found); err != nil {
		return err
	}
	return watchOne(ctx, request(), found.Items, found.ResourceVersion, report)
}

func named(r *rest.Request, name string) *rest.Request {
	return r.Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", name).String())
}

// watchable is a pointer to an object that can be watched.
type watchable[O corev1.Node | corev1.ConfigMap] interface {
	*O
	runtime.Object
}

// watchOne goes on from a list of one object, or of none. It reports nothing
// until the watch is open, since a server may allow the list and refuse the watch.
func watchOne[O corev1.Node | corev1.ConfigMap, P watchable[O]](ctx context.Context, r *rest.Request, found []O, version string, report func(P)) error {
	w, err := open(ctx, r, version)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		report(nil)
	} else {
		report(&found[0])
	}
	return follow(w, func(object P, deleted bool) bool {
		if deleted {
			object = nil
		}
		report(object)
		return false
	})
}

// AwaitPod returns nil once a pod of the node for which wanted is true has come
// or changed since that version of the list.
func (c *Client) AwaitPod(ctx context.Context, node, version string, wanted func(*corev1.Pod) bool) error {
	w, err := open(ctx, c.podsOn(node), version)
	if err != nil {
		return err
	}
	return follow(w, func(pod *corev1.Pod, deleted bool) bool { return !deleted && wanted(pod) })
}

// MayWatchPods opens the watch of AwaitPod, and closes it again.
func (c *Client) MayWatchPods(ctx context.Context, node, version string) error {
	w, err := open(ctx, c.podsOn(node), version)
	if err == nil {
		w.stop()
	}
	return err
}

// stream is an open watch.
type stream struct {
	events <-chan watch.Event
	stop   func()
}

func open(ctx context.Context, r *rest.Request, version string) (stream, error) {
	// The spread keeps a fleet that started together from renewing together.
	seconds := 300 + rand.IntN(300)
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second+longCall)
	w, err := r.MaxRetries(0).Param("watch", "true").Param("resourceVersion", version).Param("timeoutSeconds", strconv.Itoa(seconds)).Watch(ctx)
	if err != nil {
		cancel()
		return stream{}, err
	}
	return stream{w.ResultChan(), func() { w.Stop(); cancel() }}, nil
}

// follow reads a watch until done is true, and else returns an error. It stops the watch.
func follow[O runtime.Object](w stream, done func(object O, deleted bool) bool) error {
	defer w.stop()
	for event := range w.events {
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
