// Package ha runs the shipped patch night on three control planes that kubeadm has made.
package ha

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

var (
	suite lab.Suite
	names = []string{"n1", "n2", "n3"}
)

func TestMain(m *testing.M) {
	os.Exit(suite.Main(m, func() lab.Cluster { return lab.StartKubeadm(lab.Console{}, names...) }))
}

// install changes only the example's window, its Prometheus and its waits. Each node has a rack of its own, so nothing but the guard holds one back.
func install(c lab.Cluster) {
	const prometheus = "10.77.0.1:9091"
	dir := c.TempDir()
	scrape := c.Write(dir+"/prometheus.yaml", `{global: {scrape_interval: 5s}, scrape_configs: [{job_name: self, static_configs: [{targets: ["`+prometheus+`"]}]}]}`)
	c.Spawn(exec.Command(c.Tools.Prometheus, "--config.file", scrape, "--storage.tsdb.path", dir+"/data", "--web.listen-address", prometheus))
	example := strings.NewReplacer(
		`days: [sat], from: "22:00", to: "04:00"`, "days: [mon, tue, wed, thu, fri, sat, sun]", "prometheus.monitoring:9090", prometheus,
		"settle: 5m", "settle: 5s", "delay: 3m", "delay: 1s", "offset 1h", "offset 1s",
	).Replace(c.Read(tools.Path("examples/patch-night.yaml")))
	for _, name := range names {
		c.Kubectl("label", "node", name, "example.com/rack="+name)
	}
	c.Run(c.Helm("install", "taintd", "deploy/chart", "-n", "taintd", "--create-namespace", "--set-file", "config="+c.Write(dir+"/taintd.yaml", example)))
	for _, name := range names {
		c.AgentPod(name)
	}
}

// patch is that rule's condition on a node. It is zero if the API server has no answer, as while one of them goes down.
func patch(c lab.Cluster, name string) corev1.NodeCondition {
	var node corev1.Node
	if code, body := c.Request(lab.AdminToken, http.MethodGet, "/api/v1/nodes/"+name, ""); code == http.StatusOK {
		c.Must(json.Unmarshal([]byte(body), &node))
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == "taintd.io/patch" {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

func TestPatchNightKeepsTheQuorum(t *testing.T) {
	c := suite.Use(t)
	install(c)
	keepWriting(t, c)
	withADeadMember(t, c)

	c.On("n2", "touch /run/reboot-required")
	var rebooted []string
	for len(rebooted) < len(names) {
		c.Eventually("the next node has gone down", func() string {
			return lab.Unless(slices.ContainsFunc(names, c.Halted), fmt.Sprint("the reboots ", rebooted))
		})
		name, down := names[slices.IndexFunc(names, c.Halted)], time.Now()
		// A host takes its time to boot. The others ask for the guard meanwhile.
		time.Sleep(20 * time.Second)
		c.Boot(name)
		c.Eventually(name+" has settled", func() string {
			return lab.Unless(patch(c, name).Reason == "FileMissing", patch(c, name).Message)
		})
		rebooted = append(rebooted, name)
		t.Logf("%s has settled %s after it went down", name, time.Since(down).Round(time.Second))
	}
	if slices.Sort(rebooted); !slices.Equal(rebooted, names) {
		t.Errorf("the reboots were %v", rebooted)
	}
}

// withADeadMember has the other two nodes want their reboots while the etcd of n2 cannot start. It then mends that.
func withADeadMember(t *testing.T, c lab.Cluster) {
	t.Helper()
	path := lab.NodeRoot("n2") + "/etc/kubernetes/manifests/etcd.yaml"
	manifest := c.Read(path)
	c.Write(path, strings.Replace(manifest, "--data-dir=", "--no-such-flag=", 1))
	c.Eventually("doctor names the member", func() string {
		_, found := c.Try(c.Taintd("doctor"))
		return lab.Unless(strings.Contains(found, "control-plane node n2 (its static pod"), found)
	})
	for _, name := range []string{"n1", "n3"} {
		c.On(name, "touch /run/reboot-required")
	}
	for _, name := range []string{"n1", "n3"} {
		c.Eventually(name+" waits for n2", func() string {
			got := patch(c, name)
			return lab.Unless(got.Reason == "ControlPlaneBusy" && strings.Contains(got.Message, "n2 (its static pod"), got.Reason+": "+got.Message)
		})
	}
	// That outlasts the time after which a Node would be not Ready, and several rounds of the guard.
	time.Sleep(time.Minute)
	c.WaitReady("n2")
	if slices.ContainsFunc(names, c.Halted) || patch(c, "n1").Reason != "ControlPlaneBusy" || patch(c, "n3").Reason != "ControlPlaneBusy" {
		t.Fatalf("beside a dead member, it is\n%s", c.Run(c.Taintd("status")))
	}
	t.Log(c.Run(c.Taintd("status")))
	c.Write(path, manifest)
}
