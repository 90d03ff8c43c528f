// Package release installs what make dist and make push hand to users, on a
// virtual machine without the lab's copies of the command and the units.
package release

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/taintd/taintd/internal/version"
	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const node = lab.VMNode

var suite lab.Suite

func TestMain(m *testing.M) {
	os.Exit(suite.Main(m, func() lab.Cluster {
		c := lab.Start(lab.Console{}, lab.Options{})
		c.BootVM("trixie")
		// The lab's own copies would hide a file that the package lacks.
		c.VM().On("rm -r /usr/local/bin/taintd /etc/taintd; cd /etc/systemd/system; rm maintenance.target taintd-*; systemctl daemon-reload")
		return c
	}))
}

func TestEachPackageAndThePushedChartDrainANodeAndGiveItBack(t *testing.T) {
	v := suite.Use(t).VM()
	address := startRegistry(v)
	push(v, address+"/taintd")
	installChart(v, address+"/charts/taintd")
	if image := v.AgentPod(node).Spec.Containers[0].Image; !strings.HasPrefix(image, address+"/taintd:"+version.Number+"@sha256:") {
		t.Errorf("the agent's image is %s", image)
	}
	v.Apply(lab.Deployment("web", 1, ""))
	v.Kubectl("rollout", "status", "deployment/web", "--timeout", "5m")

	for _, p := range []struct{ format, file, install, remove string }{
		{"deb", "taintd_" + version.Number + "_amd64.deb", "dpkg -i", "dpkg --purge taintd"},
		{"rpm", "taintd-" + version.Number + "-1.x86_64.rpm", "rpm -i", "rpm -e taintd"},
	} {
		t.Run(p.format, func(t *testing.T) {
			v := suite.Use(t).VM()
			// This follows docs/hosts.md.
			v.Put("/tmp/"+p.file, v.Read(tools.Path("dist/release/"+p.file)))
			v.On(p.install + " /tmp/" + p.file + "; sed -i s/^NODE_NAME=/NODE_NAME=" + node + "/ /etc/taintd/node.env")
			drainFromTheHost(t, v)
			v.On(p.remove + "; test ! -e /usr/bin/taintd; systemctl daemon-reload")
		})
	}
}

func drainFromTheHost(t *testing.T, v lab.VM) {
	if said := v.On("kubectl-taintd version"); !strings.HasPrefix(said, "taintd "+version.Number) {
		t.Errorf("the package has %s", said)
	}
	if active, _ := v.Try("systemctl is-active maintenance.target taintd-reboot.timer"); active {
		t.Error("the package has started a unit")
	}

	v.On("systemctl start taintd-drained || { journalctl -t taintd -o cat; false; }")
	if drained := v.Node(node); lab.Taints(drained) != "maintenance=true:NoSchedule" || !drained.Spec.Unschedulable {
		t.Errorf("the node counts as drained with %v", drained.Spec)
	}
	for _, pod := range v.Pods("default", "") {
		if pod.Spec.NodeName == node {
			t.Errorf("the node counts as drained, and has %s", pod.Name)
		}
	}

	v.On("systemctl stop maintenance.target")
	v.WaitTaints(node, "")
	v.Kubectl("rollout", "status", "deployment/web", "--timeout", "5m")
}

// startRegistry returns the address of one that the node pulls from, over plain HTTP.
func startRegistry(v lab.VM) string {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := &httptest.Server{Listener: v.Listen(), Config: &http.Server{Handler: store}}
	server.Start()
	v.Cleanup(server.Close)
	address := server.Listener.Addr().String()
	v.On(fmt.Sprintf(`echo 'registry.mirrors.%q.endpoint = [%q]' >>/etc/containerd/config.toml; systemctl restart containerd`, address, server.URL))
	return address
}

// push is the last step of make push. The lab has no network, so modules come from this machine's cache.
func push(v lab.VM, image string) {
	cmd := exec.Command(tools.Path("dist/lab/push"), image, "", v.TempDir()+"/install.yaml", "")
	cmd.Env = append(os.Environ(), "PATH="+v.Tools.GoRoot+"/bin:"+os.Getenv("PATH"), "DOCKER_CONFIG="+v.TempDir(),
		"GOCACHE="+v.Tools.GoCache, "GOMODCACHE="+v.Tools.GoModCache, "GOPROXY=off")
	v.Run(cmd)
}

// installChart follows docs/install.md, from an empty folder.
func installChart(v lab.VM, chart string) {
	v.Kubectl("create", "namespace", "taintd")
	v.Kubectl("label", "namespace", "taintd", "pod-security.kubernetes.io/enforce=privileged")
	helm := v.Helm("upgrade", "--install", "taintd", "oci://"+chart, "--plain-http", "-n", "taintd", "--wait",
		"--set-file", "config="+tools.Path("examples/graceful-maintenance.yaml"))
	helm.Dir = v.TempDir()
	v.Run(helm)
}
