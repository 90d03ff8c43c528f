package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/pkg/taint"
	"github.com/taintd/taintd/test/lab"
)

const (
	racks     = 30
	maxTotal  = 20
	rackLabel = "example.com/rack"
	// nightConfig takes maxTotal, and the address of Prometheus.
	nightConfig = `apiVersion: taintd.io/v1
kind: Config
budgets:
  patch:
    maxNodes: 1
    per: ` + rackLabel + `
    maxTotal: %d
    countUnavailable: true
    windows: [{from: "00:00", to: "12:00"}, {from: "12:00", to: "00:00"}]
    holdWhile: [{prometheus: {url: %q, query: ALERTS}}]
    settle: 2s
rules:
- {name: patch, file: {path: /run/reboot-required}, taint: taintd.io/patch:NoSchedule, drain: true, reboot: true, budget: patch}
`
)

var patchTaint = corev1.Taint{Key: "taintd.io/patch", Effect: corev1.TaintEffectNoSchedule}

// night is a fleet of machines that all want a reboot.
type night struct {
	lab.Cluster
	config   string
	relay    *lab.Relay
	machines []*machine
	running  sync.WaitGroup
	// alerting is what the stand-in for Prometheus says.
	alerting                     atomic.Bool
	requests, nodeLists, queries atomic.Int64
	watches                      atomic.Int64
}

func benchNight() {
	c := startNightLab()
	// Two fleets under one budget show what the load grows with.
	for _, size := range []int{150, fleetSize} {
		runNight(c, size, nightConfig, (*night).measure)
	}
}

func startNightLab() lab.Cluster {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go logs each call that a reboot cuts off
	c := lab.Start(lab.Console{}, lab.Options{Bare: true})
	c.Kubectl("apply", "-f", "deploy/daemonset.yaml", "-f", "deploy/drain.yaml")
	c.AwaitPolicy()
	return c
}

// runNight has a new fleet for as long as measure takes. config is a format like nightConfig.
func runNight(c lab.Cluster, size int, config string, measure func(*night)) {
	ctx, stop := context.WithCancel(context.Background())
	n := &night{Cluster: c, relay: c.Relay()}
	prometheus := httptest.NewServer(http.HandlerFunc(n.answer))
	n.config = fmt.Sprintf(config, maxTotal, prometheus.URL)
	fleets++
	for i := range size {
		m := n.newMachine(fmt.Sprintf("f%d-%d", fleets, i), i%racks, poolOf(i))
		n.machines = append(n.machines, m)
		n.running.Go(func() { m.run(ctx) })
	}
	measure(n)
	stop()
	n.running.Wait()
	prometheus.Close()
	c.Call(http.MethodDelete, "/api/v1/nodes", "", nil)
	// This lab has no garbage collector.
	c.Call(http.MethodDelete, "/apis/coordination.k8s.io/v1/namespaces/taintd/leases", "", nil)
}

// fleets counts them, so that each has names of its own.
var fleets int

func (n *night) awaitAgents() {
	n.Eventually("every agent is ready", func() string {
		i := slices.IndexFunc(n.machines, func(m *machine) bool { return !m.ready() })
		return lab.Unless(i < 0, n.machines[max(i, 0)].name)
	})
}

func (n *night) answer(w http.ResponseWriter, _ *http.Request) {
	n.queries.Add(1)
	series := ""
	if n.alerting.Load() {
		series = `{"metric": {"alertname": "DatabaseDown"}, "value": [0, "1"]}`
	}
	fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "vector", "result": [%s]}}`, series)
}

// rates are the whole fleet's, a second.
type rates struct{ requests, nodeLists, queries, watches, seconds float64 }

func (n *night) during(work func()) rates {
	for _, counter := range []*atomic.Int64{&n.requests, &n.nodeLists, &n.queries, &n.watches} {
		counter.Store(0)
	}
	began := time.Now()
	work()
	seconds := time.Since(began).Seconds()
	rate := func(counter *atomic.Int64) float64 { return float64(counter.Load()) / seconds }
	return rates{rate(&n.requests), rate(&n.nodeLists), rate(&n.queries), rate(&n.watches), seconds}
}

func (r rates) String() string {
	return fmt.Sprintf("%.0f requests, %.2f lists of Nodes, %.2f queries", r.requests, r.nodeLists, r.queries)
}

func (n *night) measure() {
	of := func(what string) string { return fmt.Sprintf("%d agents: %s", len(n.machines), what) }
	n.awaitAgents()
	nodes := lab.Record[corev1.Node](n.Cluster, "/api/v1/nodes")
	leases := lab.Record[coordinationv1.Lease](n.Cluster, "/apis/coordination.k8s.io/v1/namespaces/taintd/leases?labelSelector=taintd.io/budget")
	// A start ends with one look for room that the last boot had reserved, after 15 s.
	time.Sleep(20 * time.Second)
	idle := n.during(func() { time.Sleep(30 * time.Second) })
	// A renewal is one read and one watch.
	atMost(of("idle, requests in 30 s other than renewing a watch"), (idle.requests-2*idle.watches)*idle.seconds, 0, "")

	n.alerting.Store(true)
	for _, m := range n.machines {
		m.pending.pull()
	}
	time.Sleep(30 * time.Second)
	show(of("while an alert fires, a second"), n.during(func() { time.Sleep(time.Minute) }).String())
	atMost(of("reboots meanwhile"), float64(n.reboots()), 0, "")

	n.alerting.Store(false)
	rollout := n.during(func() { n.awaitMorning(leases) })
	show(of("the rollout"), fmt.Sprintf("%.0f s", rollout.seconds))
	show(of("during it, a second"), rollout.String())
	each := rollout.seconds / float64(len(n.machines))
	show(of("during it, for each node"), fmt.Sprintf("%.0f requests, %.1f lists of Nodes, %.1f queries", rollout.requests*each, rollout.nodeLists*each, rollout.queries*each))
	atMost(of("machines that did not reboot exactly once"), float64(n.notRebootedOnce()), 0, "")
	inAll, inARack := mostOut(nodes)
	atMost(of("most nodes tainted in any version"), float64(inAll), maxTotal, "")
	atMost(of("most in one rack"), float64(inARack), 1, "")
	ofRacks, ofTotal := vacancies(leases)
	show(of("a rack's freed slot stands empty, median / p99"), ofRacks.String())
	show(of("a freed slot of maxTotal, median / p99"), ofTotal.String())
	atMost(of("the greater p99"), max(ofRacks.quantile(0.99), ofTotal.quantile(0.99))/1000, 10, "s")
}

func (n *night) reboots() (sum int64) {
	for _, m := range n.machines {
		sum += m.boots.Load()
	}
	return sum
}

func (n *night) notRebootedOnce() int {
	return len(slices.DeleteFunc(slices.Clone(n.machines), func(m *machine) bool { return m.boots.Load() == 1 }))
}

// awaitReboots fails if a long time passes without one.
func (n *night) awaitReboots(count int) {
	for done := n.reboots(); done < int64(count); done = n.reboots() {
		n.Eventually("another machine reboots", func() string { return lab.Unless(n.reboots() > done, fmt.Sprint(done, " reboots")) })
	}
}

func (n *night) awaitMorning(leases *lab.History[coordinationv1.Lease]) {
	n.awaitReboots(len(n.machines))
	n.Eventually("every slot is given back", func() string {
		held := map[string]bool{}
		for _, v := range leases.Versions() {
			if held[v.Object.Name] = true; v.Deleted {
				delete(held, v.Object.Name)
			}
		}
		return lab.Unless(len(held) == 0, fmt.Sprint(held))
	})
}

func mostOut(nodes *lab.History[corev1.Node]) (inAll, inARack int) {
	out, byRack := map[string]bool{}, map[string]int{}
	for _, v := range nodes.Versions() {
		name, rack := v.Object.Name, v.Object.Labels[rackLabel]
		switch tainted := taint.Contains(v.Object.Spec.Taints, patchTaint); {
		case tainted && !out[name]:
			out[name] = true
			byRack[rack]++
		case !tainted && out[name]:
			delete(out, name)
			byRack[rack]--
		}
		inAll, inARack = max(inAll, len(out)), max(inARack, byRack[rack])
	}
	return inAll, inARack
}

// vacancies are the times from a Lease's deletion until one of that name is made again.
func vacancies(leases *lab.History[coordinationv1.Lease]) (ofRacks, ofTotal samples) {
	total := slot.Budget{Name: "patch", Overall: true}.Pool(&corev1.Node{})
	freed := map[string]time.Time{}
	for _, v := range leases.Versions() {
		name := v.Object.Name
		since, wasFree := freed[name]
		delete(freed, name)
		switch {
		case v.Deleted:
			freed[name] = v.Seen
		case wasFree && slot.PoolOf(v.Object) == total:
			ofTotal.add(v.Seen.Sub(since))
		case wasFree:
			ofRacks.add(v.Seen.Sub(since))
		}
	}
	return ofRacks, ofTotal
}
