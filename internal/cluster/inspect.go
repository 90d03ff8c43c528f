package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// This file has the reads that only doctor makes.

// Version is the API server's, such as v1.34.3-eks-1.
func (c *Client) Version(ctx context.Context) (string, error) {
	answer, err := c.doJSON(ctx, c.rest.Get().AbsPath("/version"), longCall)
	if err != nil {
		return "", err
	}
	var info struct{ GitVersion string }
	err = json.Unmarshal(answer, &info)
	return info.GitVersion, err
}

// Namespace reads the client's.
func (c *Client) Namespace(ctx context.Context) (*corev1.Namespace, error) {
	object := &corev1.Namespace{}
	return object, c.do(ctx, c.rest.Get().Resource("namespaces").Name(c.namespace), longCall, object)
}

// Quotas are what limits the pods of the client's namespace.
func (c *Client) Quotas(ctx context.Context) ([]corev1.ResourceQuota, []corev1.LimitRange, error) {
	var quotas corev1.ResourceQuotaList
	var ranges corev1.LimitRangeList
	err := c.do(ctx, c.rest.Get().Namespace(c.namespace).Resource("resourcequotas"), longCall, &quotas)
	if err == nil {
		err = c.do(ctx, c.rest.Get().Namespace(c.namespace).Resource("limitranges"), longCall, &ranges)
	}
	return quotas.Items, ranges.Items, err
}

// Policy is as much of a ValidatingAdmissionPolicy, or of a binding, as tells whom it binds.
type Policy struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		MatchConditions   []struct{ Expression string }
		PolicyName        string
		ValidationActions []string
	}
}

// Policies lists the ValidatingAdmissionPolicies and their bindings.
func (c *Client) Policies(ctx context.Context) (policies, bindings []Policy, err error) {
	list := func(resource string) ([]Policy, error) {
		answer, err := c.doJSON(ctx, c.rest.Get().AbsPath("/apis/admissionregistration.k8s.io/v1", resource), longCall)
		if err != nil {
			return nil, err
		}
		var all struct{ Items []Policy }
		err = json.Unmarshal(answer, &all)
		return all.Items, err
	}
	if policies, err = list("validatingadmissionpolicies"); err == nil {
		bindings, err = list("validatingadmissionpolicybindings")
	}
	return policies, bindings, err
}

// Service reads one of the client's namespace.
func (c *Client) Service(ctx context.Context, name string) (*corev1.Service, error) {
	object := &corev1.Service{}
	return object, c.do(ctx, c.rest.Get().Namespace(c.namespace).Resource("services").Name(name), longCall, object)
}

// HasEndpoint reports whether a Service has one that is ready.
func (c *Client) HasEndpoint(ctx context.Context, service string) (bool, error) {
	r := c.rest.Get().AbsPath("/apis/discovery.k8s.io/v1").Namespace(c.namespace).Resource("endpointslices")
	answer, err := c.doJSON(ctx, r.Param("labelSelector", "kubernetes.io/service-name="+service), longCall)
	if err != nil {
		return false, err
	}
	type endpoint struct{ Conditions struct{ Ready *bool } }
	var all struct {
		Items []struct{ Endpoints []endpoint }
	}
	err = json.Unmarshal(answer, &all)
	for _, slice := range all.Items {
		if slices.ContainsFunc(slice.Endpoints, func(e endpoint) bool { return e.Conditions.Ready == nil || *e.Conditions.Ready }) {
			return true, nil
		}
	}
	return false, err
}

// AskService makes a GET through the API server's proxy. The API server sends none of the user's credentials on.
func (c *Client) AskService(ctx context.Context, service, port string, address *url.URL) error {
	ctx, cancel := context.WithTimeoutCause(ctx, shortCall, errors.New("no answer in "+shortCall.String()))
	defer cancel()
	r := c.rest.Get().Namespace(c.namespace).Resource("services").Name(address.Scheme + ":" + service + ":" + port).SubResource("proxy").Suffix(address.Path)
	for key, values := range address.Query() {
		r.Param(key, values[0])
	}
	_, err := c.doJSON(ctx, r, shortCall)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// EachClusterPod pages through the pods of all namespaces.
func (c *Client) EachClusterPod(ctx context.Context, each func(*corev1.Pod)) error {
	var page corev1.PodList
	return c.pages(ctx, func() *rest.Request { return c.rest.Get().Resource("pods") }, &page, func() {
		for i := range page.Items {
			each(&page.Items[i])
		}
	})
}
