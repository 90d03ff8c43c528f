package api

import (
	"net"
	"net/http"
	"testing"
)

func TestIdleConnectionsCrowdOutNeitherMemoryNorHealthz(t *testing.T) {
	h := parallelHost(t)
	h.start(maintenanceRule)
	const opened = 900
	for i := range opened {
		conn, err := net.Dial("tcp", h.address)
		h.Must(err)
		t.Cleanup(func() { _ = conn.Close() })
		// They say nothing, half a request, or a whole one.
		_, _ = conn.Write([]byte([]string{"", "GET /heal", "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"}[i%3]))
	}
	h.waitRoute("/healthz", http.StatusOK, "ok")
	if u := h.Usage(h.address); u.Descriptors > opened/3 {
		t.Errorf("it holds %+v", u)
	}
	h.cycle()
}
