package lab

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// Relay passes TCP connections to the API server. It counts their bytes, and
// can freeze them as a dead load balancer does.
type Relay struct {
	// URL stands in for Server. The API server's certificate covers it.
	URL   string
	Bytes atomic.Int64

	mu    sync.Mutex
	links map[*link]bool
}

type link struct {
	relay  *Relay
	frozen atomic.Bool
}

// Relay starts one.
func (c Cluster) Relay() *Relay {
	c.Helper()
	listener := c.Listen()
	r := &Relay{URL: "https://" + listener.Addr().String(), links: map[*link]bool{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client)
		}
	}()
	return r
}

// Freeze makes the present connections swallow everything, without closing.
// New ones work.
func (r *Relay) Freeze() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l := range r.links {
		l.frozen.Store(true)
	}
	clear(r.links)
}

func (r *Relay) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", apiAddress+":443")
	if err != nil {
		return
	}
	defer server.Close()
	l := &link{relay: r}
	r.mu.Lock()
	r.links[l] = true
	r.mu.Unlock()
	go func() {
		if l.copy(client, server); !l.frozen.Load() {
			_ = client.Close()
		}
	}()
	l.copy(server, client)
}

func (l *link) copy(to io.Writer, from io.Reader) {
	buffer := make([]byte, 8<<10)
	for {
		n, err := from.Read(buffer)
		if err == nil && !l.frozen.Load() {
			l.relay.Bytes.Add(int64(n))
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}
