package cluster

import (
	"context"
	"encoding/json"
)

// User is the name under which the API server knows the caller.
func (c *Client) User(ctx context.Context) (string, error) {
	const question = `{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`
	answer, err := c.doJSON(ctx, c.rest.Post().AbsPath("/apis/authentication.k8s.io/v1/selfsubjectreviews").Body([]byte(question)), longCall)
	if err != nil {
		return "", err
	}
	var review struct {
		Status struct{ UserInfo struct{ Username string } }
	}
	err = json.Unmarshal(answer, &review)
	return review.Status.UserInfo.Username, err
}
