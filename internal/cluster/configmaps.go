package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

func (c *Client) configMaps(r *rest.Request) *rest.Request {
	return r.Namespace(c.namespace).Resource("configmaps")
}

// GetConfigMap reads consistently, and returns nil if there is none.
func (c *Client) GetConfigMap(ctx context.Context, name string) (*corev1.ConfigMap, error) {
	object := &corev1.ConfigMap{}
	switch err := c.do(ctx, c.configMaps(c.rest.Get()).Name(name), longCall, object); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return object, nil
}

// SaveConfigMap creates a ConfigMap that has no version yet. Otherwise it replaces that
// version, or fails with a conflict.
func (c *Client) SaveConfigMap(ctx context.Context, object *corev1.ConfigMap) error {
	if object.ResourceVersion != "" {
		return c.do(ctx, c.configMaps(c.write(c.rest.Put())).Name(object.Name).Body(object), longCall, nil)
	}
	err := c.do(ctx, c.configMaps(c.write(c.rest.Post())).Body(object), longCall, nil)
	if !LacksRight(err) {
		return err
	}
	// A right to create one name, as taintd-operator has, holds only for an apply. With a manager of its own, that drops no other's key.
	typed := *object
	typed.APIVersion, typed.Kind = "v1", "ConfigMap"
	body, encodeErr := json.Marshal(typed)
	if encodeErr != nil {
		return encodeErr
	}
	r := c.configMaps(c.write(c.rest.Patch(types.ApplyPatchType))).Name(object.Name).Param("fieldManager", "taintd-"+rand.Text())
	if applyErr := c.do(ctx, r.Body(body), longCall, nil); !LacksRight(applyErr) {
		return applyErr
	}
	return err
}

// DeleteConfigMap deletes that version, or fails with a conflict.
func (c *Client) DeleteConfigMap(ctx context.Context, object *corev1.ConfigMap) error {
	options := metav1.NewRVDeletionPrecondition(object.ResourceVersion)
	return c.do(ctx, c.configMaps(c.rest.Delete()).Name(object.Name).Body(options), longCall, nil)
}

// ConfigMapsNamed finds the ConfigMaps of one name in all namespaces.
func (c *Client) ConfigMapsNamed(ctx context.Context, name string) ([]corev1.ConfigMap, error) {
	var found corev1.ConfigMapList
	err := c.do(ctx, named(c.rest.Get().Resource("configmaps"), name), longCall, &found)
	return found.Items, err
}

// WatchConfigMap is WatchNode for a ConfigMap.
func (c *Client) WatchConfigMap(ctx context.Context, name string, report func(*corev1.ConfigMap)) error {
	request := func() *rest.Request { return named(c.configMaps(c.rest.Get()), name) }
	var found corev1.ConfigMapList
	if err := c.do(ctx, request(), longCall, &found); err != nil {
		return err
	}
	return watchOne(ctx, request(), found.Items, found.ResourceVersion, report)
}
