package health

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestHTTP(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/ok", http.StatusFound)
		case "/endless":
			w.WriteHeader(http.StatusInternalServerError)
			for r.Context().Err() == nil {
				_, _ = io.WriteString(w, "no\x1b[2J\n")
			}
		case "/silent":
			<-r.Context().Done()
		}
	})
	server := httptest.NewServer(handler)
	defer server.Close()
	get := func(path string) Probe { return NewHTTP(HTTPOptions{URL: server.URL + path, Timeout: time.Minute}) }
	expect(t, get("/ok"), Input{}, "ok/HTTPOK")
	expect(t, get("/moved"), Input{}, "firing/HTTPBadStatus", "302")
	expect(t, get("/endless"), Input{}, "firing/HTTPBadStatus", "500: no\ufffd[2J no")
	expect(t, NewHTTP(HTTPOptions{URL: server.URL + "/silent", Timeout: 10 * time.Millisecond}), Input{}, "firing/HTTPNoAnswer")

	secret := NewHTTP(HTTPOptions{URL: strings.Replace(server.URL, "//", "//me:secret@", 1) + "/moved?token=secret"})
	if r := expect(t, secret, Input{}, "firing/HTTPBadStatus"); strings.Contains(r.Message, "secret") {
		t.Errorf("the message gives the URL's secrets away: %s", r.Message)
	}

	untrusted := httptest.NewUnstartedServer(handler)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	expect(t, NewHTTP(HTTPOptions{URL: untrusted.URL}), Input{}, "unknown/HTTPProbeFailed", "certificate")
}

func TestHTTPUsesNoProxyAndDoesNotBlameTheHostForDNS(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.test:3128")
	p := NewHTTP(HTTPOptions{URL: "http://daemon.test:80/"}).(*httpProbe)
	p.client.Transport.(*http.Transport).DialContext = func(_ context.Context, _, address string) (net.Conn, error) {
		return nil, &net.DNSError{Name: address, Err: "no such host"}
	}
	expect(t, p, Input{}, "unknown/HTTPProbeFailed", "lookup daemon.test:80")
}
