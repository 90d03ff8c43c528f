// Package vm tests the shipped image and manifest on a distribution's own kernel,
// and breaks real devices under it. The tests share one virtual machine and take
// turns, in any order: each puts back what it changed.
package vm

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
)

const (
	node = lab.VMNode

	maintenance = "maintenance=true:NoExecute"
	diskTaint   = "taintd.io/disk=bad:NoSchedule"
	gpuTaint    = "taintd.io/gpu=bad:NoSchedule"
	patchTaint  = "taintd.io/patch=true:NoSchedule"
	logTaint    = "taintd.io/log=bad:NoSchedule"

	// loopUnit crashes until it is mended.
	loopUnit = `[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestart=always\nRestartSec=1\nExecStart=sh -c "test -e /run/loop-mended && sleep infinity"\n`

	config = `apiVersion: taintd.io/v1
kind: Config
rules:
- {name: maintenance, systemd: {units: [maintenance.target]}, taint: ` + maintenance + `}
- {name: disk, disk: {}, interval: 2s, taint: ` + diskTaint + `}
- {name: gpu, gpu: {}, interval: 2s, taint: ` + gpuTaint + `}
- {name: log, kernelLog: {}, interval: 2s, taint: ` + logTaint + `}
- {name: last-boot, kernelLog: {presets: [lastBoot]}, interval: 5s}
- {name: patch, file: {path: /run/reboot-required}, drain: true, reboot: true, taint: ` + patchTaint + `}
- {name: a, disk: {paths: [/mnt/a]}, interval: 5s}
- {name: b, disk: {paths: [/mnt/b]}, interval: 5s}
- {name: c, disk: {paths: [/mnt/c]}, interval: 5s}
- {name: link, link: {interfaces: ["eth*"]}, interval: 5s}
- {name: rdma, link: {infiniband: ["rxe*"]}, interval: 5s}
- {name: flaps, link: {interfaces: ["eth*"], flaps: 3, within: 1m}, interval: 5s}
- {name: raid, file: {paths: ["/sys/block/md*/md/degraded"], notMatches: "^0$"}, interval: 5s}
- {name: hang, kernelLog: {presets: [hang], count: 1, within: 30s}, interval: 5s}
- {name: loop, systemd: {units: [containerd.service, loop.service], when: restarting, within: 1m}, interval: 5s}
`
)

var (
	debian = flag.String("debian", "trixie", "the suite of Debian to boot")
	suite  lab.Suite
	// healthy is each rule's condition while nothing is wrong.
	healthy = map[string]string{
		"maintenance": "False/UnitsOK", "disk": "False/DiskOK", "gpu": "False/NoGPU", "log": "False/KernelLogOK", "last-boot": "False/KernelLogOK",
		"patch": "False/FileMissing", "a": "False/DiskOK", "b": "False/DiskOK", "c": "False/DiskOK",
		"link": "False/LinksOK", "rdma": "False/NoLink", "flaps": "False/LinksOK", "raid": "False/FileMissing", "hang": "False/KernelLogOK", "loop": "False/UnitsOK",
	}
)

func TestMain(m *testing.M) {
	flag.Parse()
	os.Exit(suite.Main(m, func() lab.Cluster {
		c := lab.Start(lab.Console{}, lab.Options{})
		c.Kubectl("apply", "-f", "deploy/daemonset.yaml", "-f", "deploy/drain.yaml")
		for _, patch := range []string{"deploy/kernel-log.patch.yaml", "deploy/reboot.patch.yaml"} {
			c.Kubectl("-n", "taintd", "patch", "daemonset", "taintd", "--patch-file", patch)
		}
		encoded, err := json.Marshal(config)
		c.Must(err)
		c.Call(http.MethodPatch, "/api/v1/namespaces/taintd/configmaps/taintd", fmt.Sprintf(`{"data": {"config.yaml": %s}}`, encoded), nil)
		c.BootVM(*debian)
		fmt.Println("booted Linux", c.VM().On("mkdir /mnt/a /mnt/b /mnt/c; uname -r"))
		c.VM().On("printf '" + loopUnit + "' >/etc/systemd/system/loop.service; systemctl daemon-reload")
		// No reset has hidden anything yet, so this judges the whole first boot.
		wantHealthy(c.VM())
		return c
	}))
}

func wantHealthy(v lab.VM) {
	v.Helper()
	for rule, condition := range healthy {
		v.WaitCondition(node, rule, condition)
	}
	v.WaitTaints(node, "")
}

type machine struct {
	lab.VM
	t *testing.T
}

// use returns the healthy machine. After the test's own clean-ups, it has the
// agent forget what it saw.
func use(t *testing.T) machine {
	t.Helper()
	m := machine{suite.Use(t).VM(), t}
	t.Cleanup(func() {
		if t.Failed() {
			_, log := m.Try("dmesg | tail -n 30; tail -q -n 10 /var/log/pods/taintd_*/taintd/*.log")
			t.Log(log)
		}
		m.reset()
	})
	return m
}

func (m machine) reset() {
	m.t.Helper()
	m.Run(m.Taintd("reset", node))
	wantHealthy(m.VM)
}

// wantFault waits until a rule fires for this reason, and its taint stands.
func (m machine) wantFault(rule, reason, taint string, parts ...string) {
	m.t.Helper()
	m.WaitCondition(node, rule, "True/"+reason, parts...)
	m.Eventually("the node has "+taint, func() string {
		taints := lab.Taints(m.Node(node))
		return lab.Unless(slices.Contains(strings.Fields(taints), taint), taints)
	})
}

func (m machine) wantText(got string, parts ...string) {
	m.t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			m.t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

// awaitChecks returns once a rule's probe has made a whole check that began after the call.
func (m machine) awaitChecks(rule string) {
	m.t.Helper()
	address := m.AgentPod(node).Status.PodIP
	// No two checks take just as long.
	durations := map[float64]bool{}
	m.Eventually("rule "+rule+" has been checked again", func() string {
		_, scrape := lab.Fetch("http://" + address + ":9850/metrics")
		if seconds, _ := lab.Metric(scrape, `taintd_probe_duration_seconds{rule="`+rule+`"`); seconds > 0 {
			durations[seconds] = true
		}
		time.Sleep(time.Second / 2) // a scrape takes the emulated CPU's time
		return lab.Unless(len(durations) >= 3, fmt.Sprint(durations))
	})
}

// wantNeverFired looks at every version of the Node, up to some checks from now.
func (m machine) wantNeverFired(history *lab.History[corev1.Node], rule string) {
	m.t.Helper()
	m.awaitChecks(rule)
	for _, version := range m.NodeHistory(history, node) {
		for _, condition := range version.Status.Conditions {
			if string(condition.Type) == "taintd.io/"+rule && condition.Status == corev1.ConditionTrue {
				m.t.Fatalf("rule %s fired: %s: %s", rule, condition.Reason, condition.Message)
			}
		}
	}
}

const agentPID = "$(pgrep -x -u 65534 taintd)"

// whileAgentIsDown replaces the agent's pod, and calls do in between.
func (m machine) whileAgentIsDown(do func()) {
	m.t.Helper()
	const daemonSet = "/apis/apps/v1/namespaces/taintd/daemonsets/taintd"
	m.Call(http.MethodPatch, daemonSet, `{"spec": {"template": {"spec": {"nodeSelector": {"no": "node"}}}}}`, nil)
	m.Until(`test -z "` + agentPID + `"`)
	do()
	m.Call(http.MethodPatch, daemonSet, `{"spec": {"template": {"spec": {"nodeSelector": null}}}}`, nil)
	m.AgentPod(node)
}

// reboot calls cause, and waits for the next boot's agent.
func (m machine) reboot(cause func()) {
	m.t.Helper()
	boot, restarts := m.BootID(), m.AgentPod(node).Status.ContainerStatuses[0].RestartCount
	cause()
	m.AwaitBoot(boot)
	m.Eventually("the agent is back", func() string {
		now := m.AgentPod(node).Status.ContainerStatuses[0].RestartCount
		return lab.Unless(now > restarts, fmt.Sprint(now, " restarts"))
	})
}
