package cli

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// smallCluster has one Node, and keeps the requests that it gets.
type smallCluster struct {
	url      string
	mutex    sync.Mutex
	requests []*http.Request
}

func newSmallCluster(t *testing.T) *smallCluster {
	c := &smallCluster{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.requests = append(c.requests, r)
		out.Header().Set("Content-Type", "application/json")
		fmt.Fprint(out, `{"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": {"name": "worker-3"}}]}`)
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func TestLoginsAndFlagsAreKubectls(t *testing.T) {
	c := newSmallCluster(t)
	token := "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(time.Hour).Unix())) + ".c2ln"
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "kubeconfig"))
	if err := os.WriteFile(os.Getenv("KUBECONFIG"), fmt.Appendf(nil, `
current-context: c
contexts: [{name: c, context: {cluster: up, user: sso}}, {name: other, context: {cluster: down, user: sso}}]
clusters:
- {name: up, cluster: {server: %q, insecure-skip-tls-verify: true}}
- {name: down, cluster: {server: "https://127.0.0.1:1"}}
users:
- {name: sso, user: {auth-provider: {name: oidc, config: {idp-issuer-url: "https://127.0.0.1:1", client-id: c, id-token: %q}}}}
- {name: robot, user: {token: secret}}`, c.url, token), 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"taintd history":                                    "Bearer " + token,
		"taintd history --user robot -n any":                "Bearer secret",
		"taintd history --user robot --as alice":            "as alice",
		"taintd history --context other --cluster up":       "Bearer " + token,
		"taintd history --request-timeout 7s":               "timeout=7s",
		"/bin/kubectl_complete-taintd maint":                "maintenance",
		"/bin/kubectl_complete-taintd reset --user robot w": "worker-3",
	} {
		var got bytes.Buffer
		c.requests = nil
		code := execute(t.Context(), strings.Fields(line), nil, &got, &got)
		for _, r := range c.requests {
			fmt.Fprintln(&got, r.URL, r.Header.Get("Authorization"), "as", r.Header.Get("Impersonate-User"))
		}
		if code != 0 || !strings.Contains(got.String(), want) {
			t.Errorf("%s: exit %d, and no %q in:\n%s", line, code, want, &got)
		}
	}
}
