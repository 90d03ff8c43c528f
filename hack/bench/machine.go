package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/agent"
	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
	"github.com/taintd/taintd/pkg/metrics"
)

// downtime is how long a machine takes to reboot.
const downtime = 3 * time.Second

// machine is a simulated host and kubelet under a real agent. It is also that agent's rebooter.
type machine struct {
	night            *night
	name, kubeconfig string
	// pending is the update that a reboot finishes.
	pending lever
	boots   atomic.Int64
	agent   atomic.Pointer[agent.Agent]
	halt    chan struct{}
}

func (n *night) newMachine(name string, rack, pool int) *machine {
	token := n.AddNodeObject(name, fmt.Sprintf(`{%q: "r%d", %q: "%d"}`, rackLabel, rack, poolLabel, pool), "{}")
	return &machine{night: n, name: name, kubeconfig: n.WriteKubeconfig(n.relay.URL, n.CA(), token), halt: make(chan struct{}, 1)}
}

func (m *machine) Attend(ctx context.Context, present func(state.RebooterCount)) error {
	present(state.RebooterCount{})
	<-ctx.Done()
	return ctx.Err()
}

func (m *machine) Reboot(context.Context) error {
	select {
	case m.halt <- struct{}{}:
	default:
	}
	return nil
}

func (m *machine) ready() bool {
	a := m.agent.Load()
	return a != nil && a.Status().NotReady == ""
}

func (m *machine) run(ctx context.Context) {
	for m.boot(ctx); ctx.Err() == nil; m.boot(ctx) {
		m.report("Unknown")
		time.Sleep(downtime)
		m.pending.pulled.Store(false)
		m.boots.Add(1)
	}
}

func (m *machine) bootID() string { return fmt.Sprint("boot-", m.boots.Load()) }

// report does the kubelet's part.
func (m *machine) report(ready string) {
	m.night.Call(http.MethodPatch, "/api/v1/nodes/"+m.name+"/status",
		fmt.Sprintf(`{"status": {"nodeInfo": {"bootID": %q}, "conditions": [{"type": "Ready", "status": %q}]}}`, m.bootID(), ready), nil)
}

// boot runs a new agent until it asks for a reboot.
func (m *machine) boot(ctx context.Context) {
	n := m.night
	m.report("True")
	client, err := cluster.New(cluster.Options{Kubeconfig: m.kubeconfig, Namespace: "taintd", Observe: func(verb, _ string) {
		if n.requests.Add(1); verb == "WATCH" {
			n.watches.Add(1)
		}
	}})
	n.Must(err)
	defer client.Close()
	rules, err := config.Parse("night", []byte(n.config))
	n.Must(err)
	rules.Rules[0].Probe.New = func(config.Host) health.Probe { return &m.pending }
	a := agent.New(agent.Options{
		Config: rules, NodeName: m.name, Install: "taintd", Boot: m.bootID(), Cluster: countingLists{client, &n.nodeLists}, ServerDryRun: client.DryRun(),
		Rebooter: m, Log: slog.New(slog.DiscardHandler), Metrics: metrics.NewExporter("bench"),
	})
	m.agent.Store(a)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-m.halt:
			stop()
		case <-ctx.Done():
		}
	}()
	a.Run(ctx)
}

// countingLists counts each reading of other Nodes.
type countingLists struct {
	*cluster.Client
	lists *atomic.Int64
}

func (c countingLists) EachNode(ctx context.Context, selector string, each func(*corev1.Node)) error {
	c.lists.Add(1)
	return c.Client.EachNode(ctx, selector, each)
}
