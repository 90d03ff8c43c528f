package cluster

import (
	"context"
	"encoding/json"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

func (c *Client) leases(r *rest.Request) *rest.Request {
	return r.AbsPath("/apis/coordination.k8s.io/v1").NamespaceIfScoped(c.namespace, c.namespace != "").Resource("leases")
}

// In returns a client for the Leases and ConfigMaps of another namespace.
func (c *Client) In(namespace string) *Client {
	other := *c
	other.namespace = namespace
	return &other
}

// ListLeases reads consistently.
func (c *Client) ListLeases(ctx context.Context, selector string) ([]coordinationv1.Lease, error) {
	var all []coordinationv1.Lease
	var page coordinationv1.LeaseList
	request := func() *rest.Request { return c.leases(c.rest.Get()).Param("labelSelector", selector) }
	err := c.pages(ctx, request, &page, func() { all = append(all, page.Items...) })
	return all, err
}

// LeaseHolders returns the holder of each Lease by its name. It reads consistently, and asks for the table that kubectl prints.
func (c *Client) LeaseHolders(ctx context.Context, selector string) (map[string]string, error) {
	r := c.leases(c.rest.Get()).Param("labelSelector", selector).Param("includeObject", string(metav1.IncludeNone)).
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io")
	// The first two columns are the name and the holder.
	var table struct{ Rows []struct{ Cells [2]string } }
	err := c.within(ctx, r, longCall, func(ctx context.Context) error {
		result := r.Do(ctx)
		if err := result.Error(); err != nil {
			return err
		}
		answer, _ := result.Raw() // its error is the same
		return json.Unmarshal(answer, &table)
	})
	holders := make(map[string]string, len(table.Rows))
	for _, row := range table.Rows {
		holders[row.Cells[0]] = row.Cells[1]
	}
	return holders, err
}

// CreateLease fails if the name is taken.
func (c *Client) CreateLease(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	created := &coordinationv1.Lease{}
	return created, c.do(ctx, c.leases(c.write(c.rest.Post())).Body(lease), longCall, created)
}

// DeleteLease deletes only the Lease with that UID, and succeeds if it is
// gone already.
func (c *Client) DeleteLease(ctx context.Context, name string, uid types.UID) error {
	options := metav1.NewPreconditionDeleteOptions(string(uid))
	if c.dryRun {
		options.DryRun = []string{metav1.DryRunAll} // with a body, the server ignores the query
	}
	err := c.do(ctx, c.leases(c.rest.Delete()).Name(name).Body(options), longCall, nil)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
