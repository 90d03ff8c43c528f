package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/taintd/taintd/test/lab"
)

func (h *host) startEC2Mock(port int, args ...string) (endpoint string, mock *lab.Process) {
	h.t.Helper()
	endpoint, mock = fmt.Sprint("http://127.0.0.1:", port), h.Spawn(h.EC2Mock(port, args...))
	h.Eventually("the stand-in asks for a token", func() string {
		code, body := lab.Fetch(endpoint + "/latest/meta-data/instance-id")
		return lab.Unless(code == http.StatusUnauthorized, fmt.Sprint(code, body, mock.Log()))
	})
	return endpoint, mock
}

func TestAWSsOwnStandIn(t *testing.T) {
	h := parallelHost(t)
	in := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(time.RFC3339) }
	for i, c := range []struct {
		args        []string
		kinds, want string
	}{
		{[]string{"spot", "--mock-delay-sec", "3600", "--rebalance-delay-sec", "3600"}, "preemption, termination, maintenance, rebalance", "ok NoNotice"},
		{[]string{"spot"}, "preemption", "firing CloudPreemption"},
		{[]string{"spot", "--mock-delay-sec", "3600"}, "preemption, rebalance", "firing CloudRebalance"},
		{[]string{"asglifecycle"}, "termination", "firing CloudTermination"},
		{[]string{"events", "--not-before", in(-time.Second)}, "maintenance", "firing CloudMaintenance"},
		{[]string{"events", "--not-before", "2021-01-04T09:00:43Z"}, "maintenance", "firing CloudMaintenance"},
		{[]string{"events", "--not-before", "2021-01-04T09:00:43Z", "--code", "instance-reboot"}, "maintenance", "ok NoticeServed"},
		{[]string{"events", "--not-before", in(14 * 24 * time.Hour)}, "maintenance", "ok NoticeNotDue"},
		{[]string{"events", "--not-before", in(time.Minute), "--state", "canceled"}, "maintenance", "ok NoNotice"},
		{[]string{"events", "--not-before", in(time.Minute), "--state", "completed"}, "maintenance", "ok NoNotice"},
	} {
		endpoint, _ := h.startEC2Mock(1340+i, c.args...)
		config := h.configFile(fmt.Sprintf("\n- {name: aws, cloud: {provider: aws, kinds: [%s], endpoint: %q}}", c.kinds, endpoint))
		_, output := h.Try(h.Taintd("check", "--config", config))
		wantText(t, strings.Join(strings.Fields(output), " "), "aws "+c.want+" ")
	}
}

func TestANoticeOutlastsItsServiceAndEndsWithItsEvent(t *testing.T) {
	h := parallelHost(t)
	endpoint, mock := h.startEC2Mock(1339, "spot")
	h.start(fmt.Sprintf("\n- {name: spot, cloud: {provider: aws, endpoint: %q}, interval: 100ms, taint: %s}", endpoint, fault))
	h.wantTaints(fault)
	mock.Kill()
	h.waitLog("CloudUnreachable")
	h.AwaitChecks(h.address, "spot")
	h.wantTaints(fault)
	// The new one does not know the agent's token.
	h.startEC2Mock(1339, "spot", "--mock-delay-sec", "3600")
	h.wantTaints()
}

func TestAMetricGate(t *testing.T) {
	h := parallelHost(t)
	var rebuilding atomic.Int64
	rebuilding.Store(1)
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "rebuilding{node=%q} %d\nrebuilding{node=\"other\"} 1\n", h.name, rebuilding.Load())
	}))
	t.Cleanup(exporter.Close)
	const taint = "taintd.io/metric-gate:NoSchedule"
	h.put("/gated", "")
	h.start(fmt.Sprintf(`
- {name: metric-gate, file: {path: /gated}, taint: %s, budget: metric-gate}
budgets:
  metric-gate: {maxNodes: 1, holdWhile: [{metric: {url: %q, name: rebuilding, labels: {node: $(NODE_NAME)}, above: 0}}]}`, taint, exporter.URL))
	h.wantCondition("metric-gate", "True/GateClosed", "its metric gate fires: rebuilding is 1")
	if taints := lab.Taints(h.Node(h.name)); strings.Contains(taints, taint) {
		t.Errorf("at a closed gate the node has %s", taints)
	}
	rebuilding.Store(0)
	h.wantTaints(taint)
}

func TestCountedLinesCostNoWrite(t *testing.T) {
	h := parallelHost(t)
	var log strings.Builder
	leak := func(second int) {
		fmt.Fprintf(&log, "0,%d,%d000000,-;unregister_netdevice: waiting for eth0 to become free\n", second, second)
		h.replace("/dev/kmsg", log.String())
	}
	const rule = "\n- {name: leak, kernelLog: {patterns: ['^unregister_netdevice'], count: 4, within: 20m}, interval: 20ms, taint: " + fault + "}"
	h.replace("/proc/uptime", "1000.00 1.00\n")
	leak(1)
	h.start(rule)
	h.wantCondition("leak", "False/KernelLogOK")
	h.AwaitChecks(h.address, "leak")
	version := h.Node(h.name).ResourceVersion
	leak(2)
	leak(3)
	h.AwaitChecks(h.address, "leak")
	if h.Node(h.name).ResourceVersion != version {
		t.Error("lines below the count caused a write")
	}
	h.restart(rule)
	leak(4)
	h.wantTaints(fault)
	h.replace("/proc/uptime", "1202.00 1.00\n")
	h.wantTaints()
}
