package cluster

import (
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// StatusCode is 0 for an error that is not the server's answer.
func StatusCode(err error) int32 {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.Status().Code
	}
	return 0
}

// Denied covers RBAC (403) and admission policies (422).
func Denied(err error) bool {
	code := StatusCode(err)
	return code == http.StatusUnauthorized || code == http.StatusForbidden || code == http.StatusUnprocessableEntity
}

// WithHint puts the cure before a denial, and leaves any other error alone.
func WithHint(err error, hint string) error {
	if Denied(err) {
		return fmt.Errorf("%s: %w", hint, err)
	}
	return err
}
