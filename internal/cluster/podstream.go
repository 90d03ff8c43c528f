package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Freshness says how current a read must be.
type Freshness bool

const (
	// Cached may lag, but is served from an index. It is for polling: older API
	// servers answer Consistent by reading every pod in etcd.
	Cached Freshness = false
	// Consistent is the present.
	Consistent Freshness = true
)

// EachPod calls each for a node's pods, and returns the version of the list. It
// holds one pod at a time, since the server does not page a Cached list.
func (c *Client) EachPod(ctx context.Context, node string, fresh Freshness, each func(*corev1.Pod)) (version string, err error) {
	r := c.podsOn(node).SetHeader("Accept", runtime.ContentTypeJSON)
	if fresh == Cached {
		r.Param("resourceVersion", "0")
	}
	err = c.within(ctx, r, longCall, func(ctx context.Context) error {
		body, err := r.Stream(ctx)
		if err != nil {
			return err
		}
		defer body.Close()
		version, err = decodePods(body, each)
		return err
	})
	return version, err
}

// decodePods reads a PodList. One that is cut short is an error, never fewer pods.
func decodePods(body io.Reader, each func(*corev1.Pod)) (version string, err error) {
	decoder := json.NewDecoder(body)
	var meta metav1.ListMeta
	if _, err := decoder.Token(); err != nil {
		return "", fmt.Errorf("reading the pods: %w", err)
	}
	for decoder.More() {
		key, err := decoder.Token()
		switch {
		case err != nil:
		case key == "items":
			err = decodeItems(decoder, each)
		case key == "metadata":
			err = decoder.Decode(&meta)
		default:
			err = decoder.Decode(&json.RawMessage{})
		}
		if err != nil {
			return "", fmt.Errorf("reading the pods: %w", err)
		}
	}
	if _, err := decoder.Token(); err != nil {
		return "", fmt.Errorf("reading the pods: %w", err)
	}
	if meta.ResourceVersion == "" {
		return "", errors.New("reading the pods: the answer is not a list")
	}
	return meta.ResourceVersion, nil
}

func decodeItems(decoder *json.Decoder, each func(*corev1.Pod)) error {
	if opening, err := decoder.Token(); err != nil || opening == nil {
		return err
	}
	for decoder.More() {
		var pod corev1.Pod
		if err := decoder.Decode(&pod); err != nil {
			return err
		}
		each(&pod)
	}
	_, err := decoder.Token()
	return err
}
