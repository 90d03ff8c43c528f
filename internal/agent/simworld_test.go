package agent_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/agent"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
	"github.com/taintd/taintd/pkg/metrics"
)

const (
	fleetSize = 12
	// latest is how late a request can still land: the API server's own limit.
	latest = time.Minute
	// longestFreeze is that of a process in the storm.
	longestFreeze = 20 * time.Second
	// afterglow covers a late request, and a freeze or restart of its sender.
	afterglow = latest + longestFreeze + 10*time.Second
)

// scenario is the rules that a world's agents have, and the referee of what they do.
type scenario interface {
	// configure replaces the probes. The Rebooter may be nil.
	configure(h *host, p *process) (*config.Config, reboot.Rebooter)
	checkStep()
	checkClaim(created *coordinationv1.Lease)
	checkWrite(h *host, s setup, before *corev1.Node)
	checkEviction(h *host, s setup)
}

// world is a cluster and the truth about its hosts. mu guards all of it.
type world struct {
	t      *testing.T
	tasks  sync.WaitGroup
	mu     sync.Mutex
	random *rand.Rand
	stormy bool
	// calmSince is when the storm ended.
	calmSince time.Time
	// scenario is the world itself, unless it is part of a night.
	scenario scenario
	// size is the number of Nodes, with those that run no agent.
	size  int
	setup setup
	// setups holds, for each one so far, until when an agent may act on it.
	setups map[setup]time.Time

	hosts  []*host
	leases []*coordinationv1.Lease
	pauses pauses
	// revision goes back at a restore of etcd, and timeline then rises.
	revision, timeline int
	restored           time.Time
	snapshot           *snapshot
	uids               int

	calls  int
	faults map[string]int
	// trial is the last that began.
	trial string
}

type host struct {
	// pool is the rank of its wave, or "" in a fleet without waves.
	pool       string
	name, rack string
	node       *corev1.Node
	successor  map[*corev1.Node]*corev1.Node
	// changed is closed at each change of the Node or its pods.
	changed chan struct{}
	pods    []*corev1.Pod
	// refused and dropped are the taint keys that admission has something against.
	refused, dropped string
	// deaf makes the watches of the pause and of pods go silent.
	deaf         bool
	controlPlane bool
	// slow is added to each of its calls.
	slow time.Duration
	// mayNotReadPause makes each read of the pause forbidden.
	mayNotReadPause bool

	truth map[string]health.Verdict
	// last is when each "key/verdict" was last true, other than now.
	last    map[string]time.Time
	foreign []corev1.Taint
	agents  []*process
	machine
	record
	timeline []moment

	busyUntil time.Time
	// checked is the Node as of the last step.
	checked *corev1.Node
	// excused is when the node's Lease was last taken from it, or zero.
	excused time.Time
	// drainable is when the Node last had the taint that drains.
	drainable time.Time
}

// machine is what a reboot starts afresh.
type machine struct {
	boot     string
	offUntil time.Time
	// lines are the faults in the kernel log.
	lines int
	// reset is true once somebody has asked for one.
	reset bool
}

type process struct {
	ctx    context.Context
	stop   context.CancelFunc
	setup  setup
	wakes  []func()
	status func() report.Status
	// thaw is when a freeze ends, or nil.
	thaw atomic.Pointer[time.Time]
	// freezeInCheck is the length of a freeze that begins in the next check.
	freezeInCheck time.Duration
}

func (p *process) freeze(d time.Duration) { p.thaw.Store(new(time.Now().Add(d))) }

func (p *process) frozen() bool { return !p.awake(0) }

// awake reports whether it has run for at least that long since any freeze.
func (p *process) awake(d time.Duration) bool {
	thaw := p.thaw.Load()
	return thaw == nil || time.Since(*thaw) >= d
}

// run blocks while the process is frozen. Its clock, its probes and its calls
// all pass through here.
func (p *process) run() time.Time {
	for p.frozen() {
		time.Sleep(time.Until(*p.thaw.Load()))
	}
	return time.Now()
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), size: fleetSize,
		setup:  setup{budget: "b", limit: 2, perRack: seed%2 == 0, gpu: "gpu", log: "log", sibling: true},
		setups: map[setup]time.Time{}, faults: map[string]int{},
		pauses: pauses{since: map[string]time.Time{}, entries: map[string]pauseEntry{}, changed: make(chan struct{})},
	}
	w.scenario = w
	if seed%4 >= 2 {
		w.size = 600 // too many to read them all
	}
	for i := range fleetSize {
		h := &host{
			name: "n" + strconv.Itoa(i), rack: "r" + strconv.Itoa(i%2), successor: map[*corev1.Node]*corev1.Node{}, changed: make(chan struct{}),
			truth: map[string]health.Verdict{disk: health.OK, gpu: health.OK, maintenance: health.OK, kernelLog: health.OK},
			last:  map[string]time.Time{}, node: &corev1.Node{}, machine: machine{boot: string(w.uid("boot"))},
		}
		h.record = record{probed: map[string]time.Time{}, lapsed: map[state.Act]time.Time{}}
		w.hosts = append(w.hosts, h)
		w.recreate(h)
		h.checked = h.node
	}
	return w
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.t.Failed() {
		do()
	}
}

func (w *world) uid(kind string) types.UID {
	w.uids++
	return types.UID(kind + "-" + strconv.Itoa(w.uids) + "-uid")
}

// edit stores a new version of a Node. Stored versions are never modified. They
// go back at a restore, but never repeat: no client could notice that.
func (w *world) edit(h *host, change func(*corev1.Node)) {
	next := h.node.DeepCopy()
	change(next)
	w.revision++
	next.ResourceVersion = strconv.Itoa(w.revision*1000 + w.timeline)
	h.successor[h.node], h.node = next, next
	h.timeline = append(h.timeline, moment{at: time.Now(), node: next})
	h.notify()
}

func (h *host) notify() {
	close(h.changed)
	h.changed = make(chan struct{})
}

func (w *world) recreate(h *host) {
	h.foreign = nil
	w.edit(h, func(n *corev1.Node) {
		*n = corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.name, UID: w.uid("node"), Labels: map[string]string{"rack": h.rack}}}
		if h.pool != "" {
			n.Labels["pool"] = h.pool
		}
		if h.controlPlane {
			n.Labels["node-role.kubernetes.io/control-plane"] = ""
		}
	})
	w.collectGarbage()
}

func (w *world) collectGarbage() {
	w.leases = slices.DeleteFunc(w.leases, func(lease *coordinationv1.Lease) bool {
		return len(lease.OwnerReferences) > 0 && !slices.ContainsFunc(w.hosts, func(h *host) bool { return h.node.UID == lease.OwnerReferences[0].UID })
	})
}

func (h *host) restoring() bool {
	_, err := state.Of(h.node)
	return err != nil
}

func (h *host) set(key string, v health.Verdict) {
	if h.truth[key] != v {
		h.note("the truth about " + key + " is " + string(v))
	}
	h.last[key+"/"+string(h.truth[key])], h.truth[key] = time.Now(), v
	for _, p := range h.agents {
		for _, wake := range p.wakes {
			wake()
		}
	}
}

func (h *host) lately(key string, v health.Verdict) bool {
	return h.truth[key] == v || time.Since(h.last[key+"/"+string(v)]) < afterglow
}

func (w *world) configure(h *host, p *process) (*config.Config, reboot.Rebooter) {
	c, err := config.Parse("simulation", w.setup.yaml(w.size))
	if err != nil {
		w.t.Fatal(err)
	}
	for i, r := range c.Rules {
		c.Rules[i].Probe.New = func(config.Host) health.Probe {
			return &probe{world: w, host: h, process: p, key: r.Taint.Key, sibling: r.Name == "sibling"}
		}
	}
	return c, nil
}

// startAgent runs the real agent, with only its host and its API replaced.
func (w *world) startAgent(ctx context.Context, h *host) {
	p := &process{setup: w.setup}
	c, rebooter := w.scenario.configure(h, p)
	w.runAgent(ctx, h, p, c, rebooter)
}

func (w *world) runAgent(ctx context.Context, h *host, p *process, c *config.Config, rebooter reboot.Rebooter) {
	p.ctx, p.stop = context.WithCancel(ctx)
	h.agents = append(h.agents, p)
	h.note(fmt.Sprintf("an agent starts, with %+v", p.setup))
	h.busyUntil = retry.Later(h.busyUntil, time.Now()) // it has no copy of the state yet
	actual := link{world: w, host: h, process: p, random: rand.New(rand.NewPCG(w.random.Uint64(), 0))}
	serverDryRun := actual
	serverDryRun.dryRun = true
	a := agent.New(agent.Options{
		Config: c, NodeName: h.name, Install: "taintd", Boot: h.boot, Cluster: &actual, ServerDryRun: &serverDryRun, Rebooter: rebooter,
		Log: slog.New(slog.DiscardHandler), Metrics: metrics.NewExporter("test"), Seed: w.random.Uint64(), Now: p.run,
	})
	p.status = a.Status
	w.tasks.Go(func() { a.Run(p.ctx) })
}

// supervise is the DaemonSet: it replaces the dead and the outdated, and ends
// overlaps, each after a while.
func (w *world) supervise(ctx context.Context) {
	w.setups[w.setup] = time.Now().Add(afterglow)
	for _, h := range w.hosts {
		running := len(h.agents)
		if h.agents = slices.DeleteFunc(h.agents, func(p *process) bool { return p.ctx.Err() != nil }); len(h.agents) < running {
			h.note("an agent has ended")
		}
		for _, p := range h.agents {
			w.setups[p.setup] = time.Now().Add(afterglow)
			if p.setup.budget != w.setup.budget || p.setup.perRack != w.setup.perRack {
				h.excused = time.Now() // agents that overlap release each other's Leases
			}
		}
		switch {
		case time.Now().Before(h.offUntil), w.stormy && w.random.IntN(4) > 0:
		case len(h.agents) > 1:
			if !h.restoring() && (!w.stormy || w.random.IntN(8) == 0) {
				h.agents[0].stop()
			}
		case len(h.agents) == 0 || h.agents[0].setup != w.setup:
			w.startAgent(ctx, h)
		}
	}
}
