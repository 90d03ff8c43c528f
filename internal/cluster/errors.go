package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ErrUndone is for a change that a write's reply lacks.
var ErrUndone = errors.New("the API server accepted the write but did not store that; look for a mutating admission webhook or policy on Nodes")

// StatusCode is 0 for an error that is not the server's answer.
func StatusCode(err error) int32 {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.Status().Code
	}
	return 0
}

// Denied covers RBAC (403), admission policies (422) and ErrUndone.
func Denied(err error) bool {
	code := StatusCode(err)
	return code == http.StatusUnauthorized || code == http.StatusForbidden || code == http.StatusUnprocessableEntity ||
		errors.Is(err, ErrUndone)
}

// LacksRight reports a denial by the authorizer, and not by admission. Both are a 403, and only its words tell them apart.
func LacksRight(err error) bool {
	return apierrors.IsForbidden(err) && authorizerSays.MatchString(err.Error())
}

var authorizerSays = regexp.MustCompile(`is forbidden: User "[^"]*" cannot `)

// WithHint puts the cure before a missing right, and leaves any other error alone.
func WithHint(err error, hint string) error {
	if LacksRight(err) {
		return fmt.Errorf("%s: %w", hint, err)
	}
	return err
}

// DrainHint is the cure for an agent that may not read or evict pods.
const DrainHint = "drain needs more rights; apply deploy/drain.yaml"

// PodListError has the words for a list of the own node's pods that has failed.
func PodListError(err error) string {
	return "cannot list the node's pods: " + WithHint(err, DrainHint).Error()
}
