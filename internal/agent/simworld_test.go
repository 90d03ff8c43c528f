package agent_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/agent"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
	"github.com/taintd/taintd/pkg/metrics"
)

const (
	fleetSize = 12
	// latest is how late a request can still land: the API server's own limit.
	latest = time.Minute
	// afterglow covers a late request, and the restart of its sender.
	afterglow = latest + 30*time.Second
)

// Each rule's taint has the rule's name as its key.
const rules = `apiVersion: taintd.io/v1
kind: Config
budgets: {b: {%s}}
rules:
- {name: disk, file: {path: /x}, interval: 1m, taint: disk:NoSchedule, budget: b, for: 1s, clearAfter: 2s, evictAfter: 20s}
- {name: gpu, file: {path: /x}, interval: 1m, taint: gpu:NoSchedule, budget: b, label: gpu=broken}
- {name: maintenance, file: {path: /x}, interval: 1m, taint: maintenance:NoExecute}
`

var ruleNames = []string{"disk", "gpu", "maintenance"}

// world is a cluster and the truth about its hosts. mu guards all of it.
type world struct {
	t      *testing.T
	tasks  sync.WaitGroup
	mu     sync.Mutex
	random *rand.Rand
	stormy bool
	// perRack makes the budget apply to each of two racks.
	perRack bool
	limit   int
	// limits holds, for each earlier limit, until when an agent may act on it.
	limits map[int]time.Time

	version int
	hosts   []*host
	leases  []*coordinationv1.Lease

	calls   int
	faults  map[string]int
	tainted map[string]int // by group, at the last check
}

type host struct {
	name, rack string
	node       *corev1.Node
	successor  map[*corev1.Node]*corev1.Node
	changed    chan struct{}

	truth map[string]health.Verdict
	// last is when each "rule/verdict" was last true, other than now.
	last    map[string]time.Time
	wakes   map[string][]func()
	foreign []corev1.Taint
	agents  []*process

	busyUntil time.Time
	// excused is when a person deleted the node's Lease, or zero. Its taints
	// are beyond the budget's control until they have gone.
	excused time.Time
}

type process struct {
	ctx   context.Context
	stop  context.CancelFunc
	born  time.Time
	limit int
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), perRack: seed%2 == 0, limit: 2,
		limits: map[int]time.Time{}, faults: map[string]int{}, tainted: map[string]int{},
	}
	for i := range fleetSize {
		h := &host{
			name: "n" + strconv.Itoa(i), rack: "r" + strconv.Itoa(i%2), successor: map[*corev1.Node]*corev1.Node{}, changed: make(chan struct{}),
			truth: map[string]health.Verdict{}, last: map[string]time.Time{}, wakes: map[string][]func(){},
		}
		for _, rule := range ruleNames {
			h.truth[rule] = health.OK
		}
		h.node = &corev1.Node{}
		w.hosts = append(w.hosts, h)
		w.recreate(h)
	}
	return w
}

// edit stores a new version of a Node. Stored versions are never modified.
func (w *world) edit(h *host, change func(*corev1.Node)) {
	next := h.node.DeepCopy()
	change(next)
	w.version++
	next.ResourceVersion = strconv.Itoa(w.version)
	h.successor[h.node], h.node = next, next
	close(h.changed)
	h.changed = make(chan struct{})
}

func (w *world) recreate(h *host) {
	h.foreign = nil
	w.edit(h, func(n *corev1.Node) {
		*n = corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Name: h.name, UID: types.UID("node-" + strconv.Itoa(w.version) + "-uid"), Labels: map[string]string{"rack": h.rack},
		}}
	})
	w.collectGarbage()
}

func (w *world) collectGarbage() {
	w.leases = slices.DeleteFunc(w.leases, func(lease *coordinationv1.Lease) bool {
		return !slices.ContainsFunc(w.hosts, func(h *host) bool { return h.node.UID == lease.OwnerReferences[0].UID })
	})
}

func (h *host) restoring() bool {
	_, err := state.Of(h.node)
	return err != nil
}

func (h *host) set(rule string, v health.Verdict) {
	h.last[rule+"/"+string(h.truth[rule])], h.truth[rule] = time.Now(), v
	for _, wake := range h.wakes[rule] {
		wake()
	}
}

func (h *host) lately(rule string, v health.Verdict) bool {
	return h.truth[rule] == v || time.Since(h.last[rule+"/"+string(v)]) < afterglow
}

type probe struct {
	*world
	host  *host
	rule  string
	known bool
}

func (p *probe) Check(_ context.Context, in health.Input) health.Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.known {
		p.known, p.host.wakes[p.rule] = true, append(p.host.wakes[p.rule], in.Wake)
	}
	return health.Result{Verdict: p.host.truth[p.rule], Reason: "Simulated"}
}

// startAgent runs the real agent, with only its probes and its API replaced.
func (w *world) startAgent(ctx context.Context, h *host) {
	budget := fmt.Sprintf("maxNodes: %d", w.limit)
	if w.perRack {
		budget += ", per: rack"
	} else if w.limit == 3 {
		budget = "maxNodes: 25%"
	}
	c, err := config.Parse("simulation", fmt.Appendf(nil, rules, budget))
	if err != nil {
		w.t.Fatal(err)
	}
	for i, r := range c.Rules {
		c.Rules[i].Probe.New = func(string) health.Probe { return &probe{world: w, host: h, rule: r.Name} }
	}
	p := &process{born: time.Now(), limit: w.limit}
	p.ctx, p.stop = context.WithCancel(ctx)
	h.agents = append(h.agents, p)
	actual := link{world: w, host: h, random: rand.New(rand.NewPCG(w.random.Uint64(), 0)), crash: p.stop}
	rehearsal := actual
	rehearsal.dryRun = true
	a := agent.New(agent.Options{
		Config: c, NodeName: h.name, Install: "taintd", Cluster: &actual, Rehearsal: &rehearsal,
		Log: slog.New(slog.DiscardHandler), Metrics: metrics.NewExporter("test"), Seed: w.random.Uint64(),
	})
	w.tasks.Go(func() { a.Run(p.ctx) })
}

// supervise is the DaemonSet: it replaces the dead and the outdated, and ends
// overlaps, each after a while.
func (w *world) supervise(ctx context.Context) {
	for _, h := range w.hosts {
		h.agents = slices.DeleteFunc(h.agents, func(p *process) bool { return p.ctx.Err() != nil })
		for _, p := range h.agents {
			w.limits[p.limit] = time.Now().Add(afterglow)
		}
		switch {
		case w.stormy && w.random.IntN(4) > 0:
		case len(h.agents) > 1:
			if !h.restoring() && (!w.stormy || w.random.IntN(8) == 0) {
				h.agents[0].stop()
			}
		case len(h.agents) == 0 || h.agents[0].limit != w.limit:
			w.startAgent(ctx, h)
		}
	}
}
