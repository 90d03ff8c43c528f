package report

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxConnections is far more than scrapers and the kubelet use. Each costs
// some 20 kB.
const maxConnections = 128

// connections bounds the server's memory. A newcomer is always let in, and the
// connection that has been silent for longest makes room: a limit on accepting
// would let idle clients lock out the kubelet's probes.
type connections struct {
	mu sync.Mutex
	// open is in the order of last activity.
	open []net.Conn
}

// track is the server's ConnState.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(c.open, conn)
	if i >= 0 {
		c.open = slices.Delete(c.open, i, i+1)
	}
	if state == http.StateNew || i >= 0 && state != http.StateClosed {
		c.open = append(c.open, conn)
	}
	if len(c.open) > maxConnections {
		_ = c.open[0].Close() // it fails only if the connection has ended already
		c.open = slices.Delete(c.open, 0, 1)
	}
}
