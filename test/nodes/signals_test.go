package nodes

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const leaving = "taintd.io/leaving=true:NoSchedule"

// The chart's two values for the network share one install.
func TestASpotNoticeEndsInADrainAndHTTPSWorks(t *testing.T) {
	c := useHelm(t)
	// Only the host's network reaches each node's stand-in, as under a hop limit of 1.
	const endpoint = `endpoint: "http://127.0.0.1:1338"`
	example := strings.ReplaceAll(c.Read(tools.Path("examples/spot-node.yaml")), "cloud: {provider: aws,", "cloud: {"+endpoint+", provider: aws,")
	if strings.Count(example, endpoint) != strings.Count(example, " cloud:") {
		t.Fatalf("a rule would ask the provider itself:\n%s", example)
	}
	announceIn := func(seconds string) *lab.Process {
		return c.Spawn(c.InNetworkOf("n1", c.EC2Mock(1338, "spot", "--mock-delay-sec", seconds, "--rebalance-delay-sec", "3600")))
	}
	mock := announceIn("3600")
	// The API server is an HTTPS server with a private CA.
	secure, ca := lab.Server+"/livez", c.Write(c.TempDir()+"/ca.crt", c.CA())
	config := c.Write(c.TempDir()+"/taintd.yaml", example+fmt.Sprintf("  - {name: secure, http: {url: %q}}\n", secure))
	install := func(values ...string) {
		c.Run(c.Helm(append([]string{"upgrade", "--install", "taintd", "deploy/chart", "-n", "taintd", "--create-namespace",
			"--set", "maxUnavailable=100%", "--set-file", "config=" + config}, values...)...))
		c.awaitAgents()
	}

	install()
	c.WaitCondition("n1", "leaving", "Unknown/CloudUnreachable", "hostNetwork: true")
	c.WaitCondition("n1", "secure", "Unknown/HTTPProbeFailed", "unknown authority", "extraCA")
	c.wantPublicRoots("n1")

	install("--set", "hostNetwork=true", "--set-file", "extraCA="+ca)
	c.WaitCondition("n1", "secure", "False/HTTPOK")
	c.WaitCondition("n1", "leaving", "False/NoNotice")
	t.Cleanup(func() { c.Kubectl("delete", "deployments", "--all") })
	c.Apply(lab.Deployment("web", 1, prefersN1))
	c.waitPods("web", "n1")

	mock.Kill()
	mock = announceIn("0")
	c.WaitCondition("n1", "leaving", "True/Drained")
	c.WaitTaints("n1", leaving)
	c.waitPods("web", "n2")

	mock.Kill()
	announceIn("3600")
	c.WaitTaints("n1", "")
}

// wantPublicRoots looks where Go does, as the agent's user.
func (c cluster) wantPublicRoots(name string) {
	c.t.Helper()
	bundle := []byte(c.On(name, "setpriv --reuid 65534 --regid 65534 --clear-groups sh -c 'cat /proc/$(pgrep -x taintd)/root/etc/ssl/certs/ca-certificates.crt'"))
	var roots []string
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		root, err := x509.ParseCertificate(block.Bytes)
		c.Must(err)
		roots = append(roots, root.Subject.CommonName)
	}
	c.wantText(strings.Join(roots, ", "), "ISRG Root X1", "Amazon Root CA 1", "GTS Root R1")
}

const (
	looping = "taintd.io/looping:NoSchedule"
	failing = "taintd.io/failing:NoSchedule"

	bySignals = header + `rules:
- {name: looping, systemd: {units: [loop.service], when: restarting, count: 4}, interval: 1s, taint: ` + looping + `}
- {name: failing, systemd: {units: ["check-*.service"], when: failed}, interval: 200ms, taint: ` + failing + `}
- {name: dcgm, metric: {url: "http://$(NODE_IP):9100/metrics", preset: dcgm, labels: {Hostname: $(NODE_NAME)}}, interval: 1s}
- {name: memory, metric: {url: "http://$(NODE_IP):9100/metrics", name: node_memory_MemTotal_bytes, below: 1e6}, interval: 1s}
`
)

// These share their agents, each on a node of its own.
func TestSignalsOfTheHost(t *testing.T) {
	use(t, bySignals)
	for name, test := range map[string]func(cluster){"exporter": readsARealExporter, "restarts": countsRestarts, "globs": followsAGlob} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(cluster{suite.Use(t), t})
		})
	}
}

func readsARealExporter(c cluster) {
	c.WaitCondition("n1", "memory", "Unknown/ScrapeFailed")
	texts := c.TempDir()
	publish := func(node string, failures int) {
		c.Write(texts+"/next", fmt.Sprintf("DCGM_FI_DEV_ROW_REMAP_FAILURE{gpu=\"0\",Hostname=%q} %d\n", node, failures))
		c.Must(os.Rename(texts+"/next", texts+"/dcgm.prom"))
	}
	publish("n2", 1)
	c.Spawn(c.InNetworkOf("n1", c.Tools.Command("prometheus-node-exporter", "--web.listen-address", lab.NodeAddress("n1")+":9100",
		"--collector.disable-defaults", "--collector.meminfo", "--collector.textfile", "--collector.textfile.directory", texts)))
	c.WaitCondition("n1", "memory", "False/MetricOK")
	c.WaitCondition("n1", "dcgm", "Unknown/NoSeries")
	publish("n1", 0)
	c.WaitCondition("n1", "dcgm", "False/MetricOK")
	publish("n1", 1)
	c.WaitCondition("n1", "dcgm", "True/MetricCrossed", "DCGM_FI_DEV_ROW_REMAP_FAILURE is 1", `gpu="0"`)
}

func (c cluster) restartAgent(name string) {
	c.t.Helper()
	c.Kubectl("-n", "taintd", "delete", "pod", c.AgentPod(name).Name)
	c.AgentPod(name)
}

func countsRestarts(c cluster) {
	c.addUnits("n2", map[string]string{"loop.service": "[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStart=sleep infinity\nRestart=always\nRestartSec=10ms\n"})
	c.On("n2", "systemctl start loop.service")
	c.WaitCondition("n2", "looping", "False/UnitsOK")
	crash := func() {
		c.On("n2", `restarts() { systemctl show --value -p NRestarts loop.service; }; before=$(restarts)
			systemctl kill --signal KILL loop.service
			until [ $(restarts) -gt $before ] && systemctl -q is-active loop.service; do sleep 0.05; done`)
	}
	crash()
	c.Eventually("the first restart is marked", func() string {
		state := c.Node("n2").Annotations["taintd.io/state"]
		return lab.Unless(strings.Contains(state, "restarts/loop.service"), state)
	})
	history := c.RecordNode("n2")
	crash()
	crash()
	c.restartAgent("n2")
	c.WaitCondition("n2", "looping", "False/UnitsOK")
	states := map[string]bool{}
	for _, version := range c.NodeHistory(history, "n2") {
		states[version.Annotations["taintd.io/state"]] = true
	}
	if len(states) != 1 {
		c.t.Errorf("restarts below the count were stored: %v", states)
	}

	crash()
	c.WaitTaints("n2", looping)
	c.WaitCondition("n2", "looping", "True/UnitRestarting", "loop.service has restarted 4 times within 20m")
	c.restartAgent("n2")
	c.wantHistory(history, "n2", "", looping)
	c.Run(c.Taintd("reset", "n2"))
	c.WaitTaints("n2", "")
}

func followsAGlob(c cluster) {
	c.WaitCondition("n3", "failing", "False/UnitsOK")
	c.addUnits("n3", map[string]string{
		"check-a.service": "[Service]\nType=oneshot\nExecStart=sh -c 'until [ -e /run/verdict ]; do sleep 0.1; done; exit $(cat /run/verdict)'\n",
		"other.service":   "[Service]\nType=oneshot\nExecStart=false\n",
	})
	c.Cleanup(func() { c.On("n3", "rm -f /run/verdict") })
	history := c.RecordNode("n3")
	c.On("n3", "echo 1 >/run/verdict; systemctl start other.service check-a.service || :")
	c.WaitTaints("n3", failing)
	c.WaitCondition("n3", "failing", "True/UnitFailed", "check-a.service has failed")

	c.On("n3", "rm /run/verdict; systemctl start --no-block check-a.service")
	c.restartAgent("n3")
	c.wantHistory(history, "n3", "", failing)
	c.On("n3", "echo 0 >/run/next; mv /run/next /run/verdict")
	c.WaitTaints("n3", "")
}
