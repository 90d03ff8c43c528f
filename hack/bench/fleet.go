package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/agent"
	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/pkg/health"
	"github.com/taintd/taintd/pkg/metrics"
	"github.com/taintd/taintd/pkg/taint"
	"github.com/taintd/taintd/test/lab"
)

const fleetConfig = `apiVersion: taintd.io/v1
kind: Config
budgets: {fault: {maxNodes: 5%}}
rules:
- {name: fault, file: {path: /fault}, taint: taintd.io/fault:NoSchedule, budget: fault}
- {name: maintenance, file: {path: /maintenance}, taint: maintenance:NoExecute}
`

var (
	faultTaint       = corev1.Taint{Key: "taintd.io/fault", Effect: corev1.TaintEffectNoSchedule}
	heldTaint        = corev1.Taint{Key: "taintd.io/fault", Effect: corev1.TaintEffectPreferNoSchedule}
	maintenanceTaint = corev1.Taint{Key: "maintenance", Effect: corev1.TaintEffectNoExecute}
)

// lever is a probe that fires when it is pulled.
type lever struct {
	pulled atomic.Bool
	wake   atomic.Pointer[func()]
}

func (l *lever) Check(_ context.Context, in health.Input) health.Result {
	if l.wake.Store(&in.Wake); l.pulled.Load() {
		return health.Result{Verdict: health.Firing, Reason: "Pulled"}
	}
	return health.Result{Verdict: health.OK, Reason: "AtRest"}
}

func (l *lever) pull() {
	l.pulled.Store(true)
	(*l.wake.Load())()
}

// member is the real loop and client, with its own connection and its own
// pod's token. Only the host is missing.
type member struct {
	*agent.Agent
	fault, maintenance lever
}

type fleet struct {
	lab.Cluster
	relay    *lab.Relay
	members  []*member
	running  sync.WaitGroup
	requests atomic.Int64
	history  *lab.History[corev1.Node]
	// The history so far, folded.
	read          int
	tainted, held map[string]bool
	most          int
	filled        time.Time
	maintenanceAt map[string]time.Time
}

func benchFleet() {
	c := lab.Start(lab.Console{}, lab.Options{Bare: true})
	c.Kubectl("apply", "-f", "deploy/daemonset.yaml")
	c.AwaitPolicy()
	var ours burst
	for _, size := range []int{100, 1000} {
		ctx, stop := context.WithCancel(context.Background())
		f := &fleet{Cluster: c, relay: c.Relay(), tainted: map[string]bool{}, held: map[string]bool{}, maintenanceAt: map[string]time.Time{}}
		for i := range size {
			f.join(ctx, fmt.Sprintf("f%d-%d", size, i))
		}
		ours = f.measure()
		stop()
		f.running.Wait()
		if size == 100 {
			c.Call(http.MethodDelete, "/api/v1/nodes", "", nil)
			c.WaitSlots("fault", 0)
		}
	}
	ours.compare(releaseBurst(c))
}

func (f *fleet) join(ctx context.Context, name string) {
	client, err := cluster.New(cluster.Options{
		Kubeconfig: f.WriteKubeconfig(f.relay.URL, f.CA(), f.AddNodeObject(name, "{}", "{}")),
		Namespace:  "taintd", Observe: func(string, string) { f.requests.Add(1) },
	})
	f.Must(err)
	rules, err := config.Parse("fleet", []byte(fleetConfig))
	f.Must(err)
	m := &member{}
	rules.Rules[0].Probe.New = func(config.Host) health.Probe { return &m.fault }
	rules.Rules[1].Probe.New = func(config.Host) health.Probe { return &m.maintenance }
	m.Agent = agent.New(agent.Options{
		Config: rules, NodeName: name, Install: "taintd", Cluster: client, ServerDryRun: client.DryRun(),
		Log: slog.New(slog.DiscardHandler), Metrics: metrics.NewExporter("bench"),
	})
	f.members = append(f.members, m)
	f.running.Go(func() {
		defer client.Close()
		m.Run(ctx)
	})
}

// load returns the whole fleet's requests and bytes a second.
func (f *fleet) load(over time.Duration) (requests, bytes float64) {
	requestsBefore, bytesBefore := f.requests.Load(), f.relay.Bytes.Load()
	time.Sleep(over)
	return float64(f.requests.Load()-requestsBefore) / over.Seconds(), float64(f.relay.Bytes.Load()-bytesBefore) / over.Seconds()
}

func (f *fleet) fold() {
	for _, v := range f.history.Versions()[f.read:] {
		f.read++
		name, taints := v.Object.Name, v.Object.Spec.Taints
		for t, nodes := range map[corev1.Taint]map[string]bool{faultTaint: f.tainted, heldTaint: f.held} {
			if delete(nodes, name); taint.Contains(taints, t) {
				nodes[name] = true
			}
		}
		if len(f.tainted) > f.most {
			f.most, f.filled = len(f.tainted), v.Seen
		}
		if taint.Contains(taints, maintenanceTaint) && f.maintenanceAt[name].IsZero() {
			f.maintenanceAt[name] = v.Seen
		}
	}
}

func (f *fleet) measure() burst {
	size := len(f.members)
	budget, of := size/20, func(what string) string { return fmt.Sprintf("%d agents: %s", size, what) }
	f.Eventually("every agent is ready", func() string {
		i := slices.IndexFunc(f.members, func(m *member) bool { return m.Status().NotReady != "" })
		return lab.Unless(i < 0, f.members[max(i, 0)].Status().NotReady)
	})
	f.history = lab.Record[corev1.Node](f.Cluster, "/api/v1/nodes")
	time.Sleep(5 * time.Second)
	requests, bytes := f.load(time.Minute)
	show(of("idle, each agent a minute"), fmt.Sprintf("%.2f requests, %.0f B", 60*requests/float64(size), 60*bytes/float64(size)))

	began, before := time.Now(), f.requests.Load()
	for _, m := range f.members {
		m.fault.pull()
	}
	f.Eventually("every node is tainted or held", func() string {
		f.fold()
		return lab.Unless(len(f.tainted) >= budget && len(f.tainted)+len(f.held) == size, fmt.Sprint(len(f.tainted), " and ", len(f.held)))
	})
	atMost(of("all fire at once, until the 5% budget is filled"), f.filled.Sub(began).Seconds(), 60, "s")
	// The burst has passed when its last conditions and Events are written.
	for rate := float64(size); rate > float64(size)/3; {
		rate, _ = f.load(time.Second)
	}
	time.Sleep(2 * time.Second)
	show(of("the whole burst"), fmt.Sprintf("%.0f s, %.1f requests each", time.Since(began).Seconds(), float64(f.requests.Load()-before)/float64(size)))

	var slowest time.Duration
	for _, m := range f.members[:20] {
		pulled := time.Now()
		m.maintenance.pull()
		time.Sleep(200 * time.Millisecond)
		f.Eventually("the maintenance taint lands", func() string {
			f.fold()
			return lab.Unless(!f.maintenanceAt[m.NodeName].IsZero(), "none")
		})
		slowest = max(slowest, f.maintenanceAt[m.NodeName].Sub(pulled))
	}
	atMost(of("then, the slowest of 20 maintenance taints"), slowest.Seconds(), 1, "s")
	requests, bytes = f.load(50 * time.Second)
	show(of("while 95% are held, the whole fleet a second"), fmt.Sprintf("%.0f requests, %.0f kB", requests, bytes/1e3))
	f.fold()
	atMost(of("most nodes tainted in any version of the fleet"), float64(f.most), float64(budget), "")
	return burst{filled: f.filled.Sub(began).Seconds(), traffic: bytes / 1e3}
}
