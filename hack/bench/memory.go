package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const (
	drainedPods     = 2500
	idleConnections = 4000
	memoryTarget    = 40

	drainRule = `{name: drain, file: {path: /drain}, taint: "taintd.io/drain:NoSchedule", drain: true}`
)

// bareAgent is a binary on a Node that is only an object. It has none of the
// manifest's environment.
type bareAgent struct {
	lab.Cluster
	name, root, address string
	process             *lab.Process
}

func benchMemory() {
	c := lab.Start(lab.Console{}, lab.Options{Bare: true})
	c.Kubectl("apply", "-f", "deploy/daemonset.yaml", "-f", "deploy/drain.yaml")
	c.AwaitPolicy()
	last := tools.LastRelease()
	for i, load := range []struct {
		what string
		peak func(*bareAgent) float64
	}{
		{fmt.Sprintf("draining %d pods of 12 kB", drainedPods), (*bareAgent).drain},
		{fmt.Sprintf("with %d idle connections", idleConnections), (*bareAgent).holdConnections},
	} {
		ours := load.peak(startBare(c, fmt.Sprint("ours-", i), lab.Binary(), drainRule))
		theirs := load.peak(startBare(c, fmt.Sprint("release-", i), last.Binary(), drainRule))
		atMost("peak resident "+load.what, ours, memoryTarget, "MiB")
		show(fmt.Sprintf("the same for release %s", last), fmt.Sprintf("%.3g MiB, %.1f x", theirs, theirs/ours))
	}
	atMost("peak resident reading a page of 10 MB again and again", readLargePage(c), memoryTarget, "MiB")
}

// readLargePage has every series match, and the last one cross the limit.
func readLargePage(c lab.Cluster) float64 {
	var page strings.Builder
	for i := 0; page.Len() < 10e6; i++ {
		fmt.Fprintf(&page, "temperature{chip=\"platform_coretemp_0\",sensor=\"temp%d\",zone=\"a\"} 41.5\n", i)
	}
	page.WriteString("temperature{zone=\"a\"} 99\n")
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page.String()) }))
	defer exporter.Close()
	a := startBare(c, "page", lab.Binary(), drainRule+
		`, {name: hot, metric: {url: "`+exporter.URL+`", name: temperature, labels: {zone: a}, above: 80}, interval: 100ms}`)
	c.WaitCondition(a.name, "hot", "True/MetricCrossed")
	time.Sleep(20 * time.Second)
	return a.stop()
}

func startBare(c lab.Cluster, name, binary, rules string) *bareAgent {
	return startBareWith(c, name, binary, "rules: ["+rules+"]")
}

// startBareWith takes a configuration's own keys. One rule must be drain, on the file /drain.
func startBareWith(c lab.Cluster, name, binary, keys string) *bareAgent {
	config := "{apiVersion: taintd.io/v1, kind: Config, " + keys + "}"
	a := &bareAgent{Cluster: c, name: name, root: c.TempDir()}
	a.process = c.Spawn(c.Command(binary, "run", "--config", c.Write(a.root+"/taintd.yaml", config), "--node-name", name, "--host-root", a.root,
		"--kubeconfig", c.WriteKubeconfig(lab.Server, c.CA(), c.AddNodeObject(name, "{}", "{}")), "--listen", "127.0.0.1:0"))
	c.WaitCondition(name, "drain", "False/FileMissing")
	a.address = regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(a.process.Log())[1]
	return a
}

// stop returns the most that the process has had resident, in MiB.
func (a *bareAgent) stop() float64 {
	defer a.process.Kill()
	if code, body := lab.Fetch("http://" + a.address + "/healthz"); code != http.StatusOK {
		a.Fatalf("/healthz answers %d %s", code, body)
	}
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(a.Read(fmt.Sprintf("/proc/%d/status", a.process.PID())))
	kilobytes, err := strconv.ParseFloat(peak[1], 64)
	a.Must(err)
	return kilobytes / 1024
}

func (a *bareAgent) drain() float64 {
	// Environment values and their managed fields make up most of a large pod.
	var env []string
	for i := range 64 {
		env = append(env, fmt.Sprintf(`{"name": "SETTING_%d", "value": %q}`, i, strings.Repeat("x", 85)))
	}
	const pods, creators = "/api/v1/namespaces/default/pods", 4
	var created sync.WaitGroup
	for first := range creators {
		created.Go(func() {
			for i := first; i < drainedPods; i += creators {
				a.Call(http.MethodPost, pods, fmt.Sprintf(`{"metadata": {"name": "%s-%d",
					"ownerReferences": [{"apiVersion": "example.com/v1", "kind": "ReplicaSet", "name": "owner", "uid": "1", "controller": true}]},
					"spec": {"nodeName": %[1]q, "containers": [{"name": "c", "image": "none", "env": [%[3]s]}]}}`, a.name, i, strings.Join(env, ",")), nil)
			}
		})
	}
	created.Wait()
	if _, body := a.Request(lab.AdminToken, http.MethodGet, pods+"/"+a.name+"-0", ""); len(body) < 12_000 {
		a.Fatalf("a pod has only %d bytes", len(body))
	}

	a.Write(a.root+"/drain", "")
	a.WaitMetric(a.address, "taintd_drain_pods_remaining", drainedPods)
	time.Sleep(20 * time.Second) // it polls while they terminate
	a.Call(http.MethodDelete, pods+"?gracePeriodSeconds=0&timeout=2m&fieldSelector=spec.nodeName="+a.name, "", nil)
	a.WaitCondition(a.name, "drain", "True/Drained")
	return a.stop()
}

func (a *bareAgent) holdConnections() float64 {
	for range idleConnections {
		conn, err := net.Dial("tcp", a.address)
		a.Must(err)
		defer conn.Close()
		// After a request the server keeps a connection for minutes. It may
		// also have closed this one already.
		_, _ = conn.Write([]byte("GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"))
	}
	time.Sleep(5 * time.Second)
	return a.stop()
}
