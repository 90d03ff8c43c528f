package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const (
	busySamples = 300
	// rest lets conditions and Events finish before the next sample.
	rest = 60 * time.Millisecond
	// Each node is sampled in turn, so its agent idles for three gaps or more.
	idleSamples = 15
	idleGap     = 10 * time.Second
)

// node drives systemd over the bus: a systemctl process would compete with the
// agent for the CPU at the very moment that is measured.
type node struct {
	lab.Cluster
	name, address, process string
	systemd                *dbus.Conn
	history                *lab.History[corev1.Node]
}

// benchNode takes the shipped image and manifest. The limits of size, reaction and idle CPU are
// relative to the last release, so benchWeight and benchRelease hold those.
func benchNode() {
	c := lab.Start(lab.Console{}, lab.Options{})
	names := []string{"n1", "n2", "n3"}
	c.AddNodes(names...)
	c.Kubectl("apply", "-f", "deploy/daemonset.yaml")
	var nodes []*node
	for _, name := range names {
		nodes = append(nodes, nodeOf(c, name, c.AgentPod(name)))
	}
	n := nodes[0]

	var floor, confined, agent samples
	token := c.Token(c.AgentPod(n.name))
	for range busySamples {
		floor.add(n.patch(lab.AdminToken))
		confined.add(n.patch(token))
		agent.add(n.react())
	}
	show("floor, one bare PATCH to a watch: median / p99", floor.String())
	show("the same PATCH with the agent's token: median / p99", confined.String())
	show("target start to taint on a watch: median / p99", agent.String())
	show("median reaction", fmt.Sprintf("%.2f x floor", agent.median()/floor.median()))
	show(fmt.Sprintf("resident after %d taints", busySamples), fmt.Sprintf("%.3g MiB", n.metric("process_resident_memory_bytes")/(1<<20)))
	plot := c.Write(tools.Path("dist/reaction.svg"), reactionPlot(floor, confined, agent))
	c.Must(tools.GiveBack(plot))

	var idleFloor, idleAgent samples
	for i := range idleSamples {
		time.Sleep(idleGap)
		idleAgent.add(nodes[(i+1)%len(nodes)].react())
		time.Sleep(idleGap)
		idleFloor.add(nodes[(i+1)%len(nodes)].patch(lab.AdminToken))
	}
	show("floor on an idle cluster: median / p99", idleFloor.String())
	show("reaction after a minute of idling: median / p99", idleAgent.String())
	atMost("median reaction after idling", idleAgent.median()/idleFloor.median(), 2, "x floor")

	n.benchCPU()
}

func nodeOf(c lab.Cluster, name string, pod *corev1.Pod) *node {
	n := connect(c, name)
	n.address = pod.Status.PodIP + ":9850"
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environments {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), "HOSTNAME="+pod.Name+"\x00") {
			n.process = filepath.Dir(path)
		}
	}
	return n
}

// connect returns a node that can do no more than patch and react.
func connect(c lab.Cluster, name string) *node {
	n := &node{Cluster: c, name: name, history: c.RecordNode(name)}
	var err error
	n.systemd, err = dbus.NewConnection(func() (*godbus.Conn, error) {
		return godbus.Connect("unix:path="+c.Inside(name, "/run/dbus/system_bus_socket"), godbus.WithAuth(godbus.AuthExternal("0")))
	})
	c.Must(err)
	return n
}

func (n *node) metric(prefix string) float64 {
	_, scrape := lab.Fetch("http://" + n.address + "/metrics")
	value, _ := lab.Metric(scrape, prefix)
	return value
}

// await runs act, and returns when the watch first showed the Node tainted or not.
func (n *node) await(tainted bool, act func()) (seen time.Time) {
	from := len(n.history.Versions())
	act()
	time.Sleep(rest)
	n.Eventually("the watch shows the change", func() string {
		for _, v := range n.history.Versions()[from:] {
			if (lab.Taints(v.Object) != "") == tainted {
				seen = v.Seen
				return ""
			}
		}
		return "no change"
	})
	return seen
}

func (n *node) patch(token string) time.Duration {
	send := func(taints string) {
		if code, reply := n.Request(token, http.MethodPatch, "/api/v1/nodes/"+n.name, `{"spec": {"taints": `+taints+`}}`); code != http.StatusOK {
			n.Fatalf("%s", reply)
		}
	}
	began := time.Now()
	seen := n.await(true, func() { send(`[{"key": "taintd.io/floor", "effect": "NoExecute"}]`) })
	n.await(false, func() { send("null") })
	return seen.Sub(began)
}

func (n *node) job(run func(context.Context, string, string, chan<- string) (int, error), unit string) {
	_, err := run(context.Background(), unit, "replace", nil)
	n.Must(err)
}

func (n *node) react() time.Duration {
	const unit = "maintenance.target"
	seen := n.await(true, func() { n.job(n.systemd.StartUnitContext, unit) })
	stamp, err := n.systemd.GetUnitPropertyContext(context.Background(), unit, "ActiveEnterTimestamp")
	n.Must(err)
	var micros int64
	n.Must(stamp.Value.Store(&micros))
	n.await(false, func() { n.job(n.systemd.StopUnitContext, unit) })
	return seen.Sub(time.UnixMicro(micros))
}

// millicores is the agent's use of the CPU while during runs, by the
// scheduler's own account. The kubelet's probes are part of it.
func (n *node) millicores(during func()) float64 {
	used := func() (nanos float64) {
		threads, _ := filepath.Glob(n.process + "/task/*/schedstat")
		if len(threads) == 0 {
			n.Must(errors.New("the kernel keeps no schedstat for " + n.process))
		}
		for _, path := range threads {
			value, err := strconv.ParseFloat(strings.Fields(n.Read(path))[0], 64)
			n.Must(err)
			nanos += value
		}
		return nanos
	}
	before, began := used(), time.Now()
	during()
	return 1000 * (used() - before) / float64(time.Since(began))
}

func (n *node) benchCPU() {
	requests := func() float64 {
		// A renewal is one read and one watch.
		return n.metric("taintd_api_requests_total") - 2*n.metric(`taintd_api_requests_total{code="200",verb="WATCH"}`)
	}
	// The one look for stray Leases, ten minutes after the start, comes first.
	time.Sleep(time.Until(time.Unix(int64(n.metric("process_start_time_seconds")), 0).Add(10*time.Minute + 5*time.Second)))
	before := requests()
	// Two minutes take in one of the collections that Go forces.
	show("CPU when idle, over two minutes", fmt.Sprintf("%.3g millicores", n.millicores(func() { time.Sleep(2 * time.Minute) })))
	atMost("requests meanwhile, other than renewing the watch", requests()-before, 0, "")

	n.Write(lab.NodeRoot(n.name)+"/etc/systemd/system/churn.target", "[Unit]\nDefaultDependencies=no\n")
	const churn = 30 * time.Second
	starts := 0
	used := n.millicores(func() {
		for tick, end := time.Tick(10*time.Millisecond), time.Now().Add(churn); (<-tick).Before(end); starts++ {
			n.job(n.systemd.StartUnitContext, "churn.target")
			n.job(n.systemd.StopUnitContext, "churn.target")
		}
	})
	atMost(fmt.Sprintf("CPU while another unit starts %.0f times a second", float64(starts)/churn.Seconds()), used, 5, "millicores")

	// A probed disk comes last in the table, so that every line is read.
	n.On(n.name, `mkdir /seed /many; for i in $(seq 100); do mkdir /seed/$i; mount -t tmpfs tmpfs /seed/$i; done
		for i in $(seq 49); do mkdir /many/$i; mount --rbind /seed /many/$i; done
		mkdir /var/lib/rancher; mount -t tmpfs tmpfs /var/lib/rancher`)
	mounts := strings.Count(n.Read(n.process+"/mountinfo"), "\n")
	atMost(fmt.Sprintf("CPU with %d mounts", mounts), n.millicores(func() { time.Sleep(40 * time.Second) }), 5, "millicores")
}
