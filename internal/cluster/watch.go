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

var errWatchEnded = errors.New("the watch ended early")

// WatchNode reports one Node as it is and at each change, and nil while there
// is none. It renews its watch until ctx ends or something goes wrong.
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
	for version := found.ResourceVersion; ; {
		var err error
		if version, err = c.watchOnce(ctx, request(), version, report); err != nil {
			return err
		}
	}
}

func (c *Client) watchOnce(ctx context.Context, r *rest.Request, version string, report func(*corev1.Node)) (string, error) {
	// The spread keeps a fleet that started together from renewing together.
	seconds := 300 + rand.IntN(300)
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second+longCall)
	defer cancel()
	began := time.Now()
	w, err := r.MaxRetries(0).Param("watch", "true").Param("resourceVersion", version).
		Param("allowWatchBookmarks", "true").Param("timeoutSeconds", strconv.Itoa(seconds)).Watch(ctx)
	if err != nil {
		return "", err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		node, isNode := event.Object.(*corev1.Node)
		if !isNode {
			return "", apierrors.FromObject(event.Object)
		}
		version = node.ResourceVersion
		if event.Type == watch.Deleted {
			report(nil)
		} else if event.Type != watch.Bookmark {
			report(node)
		}
	}
	// client-go reports a refused or broken connection as a watch that ends.
	if time.Since(began) < time.Second {
		return "", errWatchEnded
	}
	return version, ctx.Err()
}
