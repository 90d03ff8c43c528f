package api

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/taintd/taintd/test/lab"
)

// proxy stands between one agent and the API server.
type proxy struct {
	forward http.Handler
	mu      sync.Mutex
	seen    []string
	// hook, if set, handles the real writes of the Node.
	hook http.HandlerFunc
}

func (h *host) proxy() *proxy {
	target, err := url.Parse(lab.Server)
	h.Must(err)
	p := &proxy{forward: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: h.Transport(), FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}}
	server := httptest.NewUnstartedServer(p)
	server.EnableHTTP2 = true
	server.StartTLS()
	h.Cleanup(server.Close)
	h.kubeconfig = h.WriteKubeconfig(server.URL, string(certificate(server)), h.token)
	return p
}

func certificate(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.seen = append(p.seen, r.Method+" "+r.URL.String())
	hook := p.hook
	p.mu.Unlock()
	if hook != nil && r.Method == http.MethodPatch && !strings.HasSuffix(r.URL.Path, "/status") && !r.URL.Query().Has("dryRun") {
		hook(w, r)
	} else {
		p.forward.ServeHTTP(w, r)
	}
}

func (p *proxy) intercept(hook http.HandlerFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hook = hook
}

// once intercepts the next write only.
func (p *proxy) once(hook http.HandlerFunc) {
	p.intercept(func(w http.ResponseWriter, r *http.Request) {
		p.intercept(nil)
		hook(w, r)
	})
}

func (p *proxy) requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.seen)
}

func refuse(w http.ResponseWriter, code int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": "refused by the test"}`, code)
}
