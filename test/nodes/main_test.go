// Package nodes tests the shipped image and manifests on nodes that run real
// systemd, containerd and kubelets. Several labs run side by side. The tests of one lab
// share its three nodes and take turns, in any order: each puts back what it changed.
package nodes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const (
	maintenance = "maintenance=true:NoExecute"
	agentLabel  = "app.kubernetes.io/name=taintd"
	header      = "apiVersion: taintd.io/v1\nkind: Config\n"
)

var (
	suite = lab.Suite{Labs: 3}
	names = []string{"n1", "n2", "n3"}
	// running is the configuration that the agents have; "" is the shipped one.
	running string
)

func TestMain(m *testing.M) {
	os.Exit(suite.Main(m, func() lab.Cluster {
		c := lab.Start(lab.Console{}, lab.Options{CriticalQuota: true})
		c.AddNodes(names...)
		c.Kubectl("apply", "-f", "deploy/daemonset.yaml")
		return c
	}))
}

type cluster struct {
	lab.Cluster
	t *testing.T
}

// use returns the cluster with ready agents that have this configuration.
func use(t *testing.T, config string) cluster {
	t.Helper()
	c := cluster{suite.Use(t), t}
	if config != running {
		c.restartWith(config)
	}
	c.awaitAgents()
	t.Cleanup(func() {
		if t.Failed() {
			_, logs := c.Try(c.KubectlCommand("-n", "taintd", "logs", "--prefix", "--tail", "8", "-l", agentLabel))
			t.Log(logs)
		}
		c.Kubectl("delete", "deployments,pdb,pods", "--all", "--grace-period", "1")
		for _, name := range names {
			c.On(name, "systemctl disable --now maintenance.target")
			c.WaitTaints(name, "")
		}
	})
	return c
}

func (c cluster) restartWith(config string) {
	c.t.Helper()
	c.configure(config)
	c.Kubectl("-n", "taintd", "delete", "pods", "-l", agentLabel)
	c.awaitAgents()
}

// awaitAgents also waits out a rollout that an earlier test has left under way.
func (c cluster) awaitAgents() {
	c.t.Helper()
	c.Kubectl("-n", "taintd", "rollout", "status", "daemonset/taintd", "--timeout", "2m")
	for _, name := range names {
		c.AgentPod(name)
	}
}

// reinstall puts back the shipped manifest, without the opt-ins.
func (c cluster) reinstall() {
	c.t.Helper()
	c.Kubectl("delete", "--ignore-not-found", "-f", "deploy/drain.yaml")
	c.Kubectl("apply", "-f", "deploy/daemonset.yaml")
	c.AwaitPolicy()
	c.restartWith("")
}

func (c cluster) configure(config string) {
	c.t.Helper()
	if running = config; config == "" {
		config = c.Read(tools.Path("internal/config/default.yaml"))
	}
	encoded, err := json.Marshal(config)
	c.Must(err)
	c.Call(http.MethodPatch, "/api/v1/namespaces/taintd/configmaps/taintd", fmt.Sprintf(`{"data": {"config.yaml": %s}}`, encoded), nil)
}

func (c cluster) address(name string) string { return c.AgentPod(name).Status.PodIP + ":9850" }

func (c cluster) log(name string) string {
	return c.Kubectl("-n", "taintd", "logs", c.AgentPod(name).Name)
}

// waitPods waits until the ready pods of an app are on these nodes, and no other is left.
func (c cluster) waitPods(app string, want ...string) {
	c.t.Helper()
	c.Eventually(fmt.Sprintf("%s runs on %v", app, want), func() string {
		var got []string
		for _, pod := range c.Pods("default", "app="+app) {
			if lab.Ready(&pod) {
				got = append(got, pod.Spec.NodeName)
			} else {
				got = append(got, pod.Spec.NodeName+" (not ready)")
			}
		}
		slices.Sort(got)
		return lab.Unless(slices.Equal(got, want), fmt.Sprint(got))
	})
}

func (c cluster) addPod(name, node, tolerations string) {
	c.t.Helper()
	c.Call(http.MethodPost, "/api/v1/namespaces/default/pods", fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"app": %[1]q}}, "spec": {"nodeName": %q,
		"tolerations": [%s], "containers": [{"name": "idle", "image": %q}]}}`, name, node, tolerations, tools.PauseImage), nil)
}

// prefersN1 keeps pods on n1 while they may be there, and else on n2.
const prefersN1 = `"affinity": {"nodeAffinity": {
	"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["n1", "n2"]}]}]},
	"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["n1"]}]}}]}},`

func (c cluster) wantHistory(history *lab.History[corev1.Node], name string, want ...string) {
	c.t.Helper()
	if got := c.TaintHistory(history, name); !slices.Equal(got, want) {
		c.t.Errorf("the taints of %s went through %q, want %q", name, got, want)
	}
}

func (c cluster) wantText(got string, parts ...string) {
	c.t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			c.t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}
