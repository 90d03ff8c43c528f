package lab

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// balancer spreads the connections to the cluster's address over the API servers that are ready.
type balancer struct {
	mu sync.Mutex
	// ready has a context for each such server, which ends when that is no longer so.
	ready map[string]context.Context
}

// startBalancer runs one for as long as the lab.
func (c Cluster) startBalancer(nodes []string) {
	c.Helper()
	listener, err := net.Listen("tcp", apiAddress+":443")
	c.Must(err)
	b := &balancer{ready: map[string]context.Context{}}
	for _, name := range nodes {
		go b.check(NodeAddress(name) + ":6443")
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.serve(client)
		}
	}()
}

func (b *balancer) check(server string) {
	// The check carries no secret, and comes before the cluster has a certificate.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	client := &http.Client{Transport: transport, Timeout: 5 * time.Second}
	awaitReady := func(wanted bool) {
		for ; ; time.Sleep(time.Second) {
			if code, _ := answer(client.Get("https://" + server + "/readyz")); (code == http.StatusOK) == wanted {
				return
			}
		}
	}
	for {
		awaitReady(true)
		ctx, drop := context.WithCancel(context.Background())
		b.mu.Lock()
		b.ready[server] = ctx
		b.mu.Unlock()
		awaitReady(false)
		drop()
	}
}

// pick takes any server that is ready, by the map's own order.
func (b *balancer) pick() (server string, ready context.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for server, ctx := range b.ready {
		if ctx.Err() == nil {
			return server, ctx
		}
	}
	return "", nil
}

func (b *balancer) serve(client net.Conn) {
	defer client.Close()
	address, ready := b.pick()
	if ready == nil {
		return
	}
	server, err := net.DialTimeout("tcp", address, 2*time.Second)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, ended := context.WithCancel(ready)
	defer ended()
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1]) // however it ends, the connection does
			ended()
		}()
	}
	<-ctx.Done()
}
