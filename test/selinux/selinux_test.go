// Package selinux tests the shipped manifest, and the manual's policy module, under Debian's enforcing SELinux.
package selinux

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const (
	node        = lab.VMNode
	maintenance = "maintenance=true:NoExecute"
	config      = `apiVersion: taintd.io/v1
kind: Config
rules:
- {name: maintenance, systemd: {units: [maintenance.target]}, taint: ` + maintenance + `}
- {name: glob, systemd: {units: ["backup-*.service"], when: failed}, interval: 2s}
- {name: loop, systemd: {units: [containerd.service], when: restarting}, interval: 2s}
- {name: disk, disk: {}, interval: 2s}
`
)

var suite lab.Suite

func TestMain(m *testing.M) {
	os.Exit(suite.Main(m, func() lab.Cluster {
		c := lab.Start(lab.Console{}, lab.Options{})
		c.Kubectl("apply", "-f", "deploy/daemonset.yaml")
		encoded, err := json.Marshal(config)
		c.Must(err)
		c.Call(http.MethodPatch, "/api/v1/namespaces/taintd/configmaps/taintd", fmt.Sprintf(`{"data": {"config.yaml": %s}}`, encoded), nil)
		c.BootVM("trixie" + tools.WithSELinux)
		return c
	}))
}

func TestTheManualsModuleCuresWhatThePolicyDenies(t *testing.T) {
	v := suite.Use(t).VM()
	// Debian's policy lets containerd start no pod, so it is enforced once the agent runs.
	v.WaitCondition(node, "glob", "False/UnitsOK")
	if got := v.On("setenforce 1; getenforce; ps -o label= -C taintd"); !strings.HasPrefix(got, "Enforcing") || !strings.Contains(got, ":spc_t:") {
		t.Fatalf("the mode and the agent's label are %q", got)
	}
	for _, rule := range []string{"glob", "loop"} {
		if message := v.WaitCondition(node, rule, "Unknown/BusDenied"); !strings.Contains(message, "docs/probes.md#selinux") || strings.Contains(message, "appArmor") {
			t.Errorf("rule %s says %q", rule, message)
		}
	}

	_, steps, _ := strings.Cut(v.Read(tools.Path("docs/probes.md")), "### SELinux\n")
	_, steps, _ = strings.Cut(steps, "```sh\n")
	steps, _, _ = strings.Cut(steps, "```")
	v.On("cd /tmp\n" + strings.ReplaceAll(steps, "sudo ", ""))
	for rule, want := range map[string]string{"glob": "False/UnitsOK", "loop": "False/UnitsOK", "disk": "False/DiskOK"} {
		v.WaitCondition(node, rule, want)
	}
	v.On("test $(getenforce) = Enforcing; systemd-run -u backup-1 false; systemctl start maintenance.target")
	v.WaitCondition(node, "glob", "True/UnitFailed")
	v.WaitTaints(node, maintenance)
}
