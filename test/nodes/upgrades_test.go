package nodes

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// installed is what an upgrade that fails must leave as it is.
func (c cluster) installed() string {
	return c.Kubectl("-n", "taintd", "get", "configmap/taintd", "daemonset/taintd", "-o", "jsonpath={.items[*].data}{.items[*].spec}")
}

func TestAnUpgradeThatWouldLoseOrBreakTheRulesChangesNothing(t *testing.T) {
	c := useHelm(t)
	upgrade := func(args ...string) (int, string) {
		return c.Try(c.Helm(append([]string{"upgrade", "taintd", "deploy/chart", "-n", "taintd", "--set", "maxUnavailable=100%"}, args...)...))
	}
	// Its taint is on every node, and the hook must run all the same.
	const everywhere = "example.com/all:NoSchedule"
	c.helmUpgrade("{name: all, file: {path: /etc}, cordon: true, taint: " + everywhere + "}")
	for _, name := range names {
		c.WaitTaints(name, everywhere)
	}
	before := c.installed()
	undefined := c.Write(c.TempDir()+"/taintd.yaml", header+"rules: [{name: a, disk: {}, taint: a:NoSchedule, budget: missing}]")
	for args, says := range map[string]string{"--set image.pullPolicy=Never": "builtinRules=true", "--set-file config=" + undefined: "is not defined; add it under budgets"} {
		if code, output := upgrade(strings.Fields(args)...); code == 0 || !strings.Contains(output, says) || c.installed() != before {
			t.Errorf("an upgrade with %s exits %d, and says:\n%s", args, code, output)
		}
	}

	// From the built-in rules to themselves, it needs no word.
	for _, args := range [][]string{{"--set", "builtinRules=true"}, nil} {
		if code, output := upgrade(args...); code != 0 {
			t.Fatalf("an upgrade with %q exits %d, and says:\n%s", args, code, output)
		}
	}
	for _, name := range names {
		c.WaitTaints(name, "")
	}
}

func TestHelmTakesOverThePlainManifestWithNoTaintLost(t *testing.T) {
	c := useHelm(t)
	const broken = "taintd.io/broken:NoSchedule"
	config := header + "rules: [{name: broken, file: {path: /run/broken}, taint: " + broken + "}]"
	c.reinstall()
	c.restartWith(config)
	c.WaitTaints("n1", broken)
	history := c.RecordNode("n1")
	c.Run(c.Helm("upgrade", "--install", "taintd", "deploy/chart", "-n", "taintd", "--take-ownership", "--force-conflicts",
		"--set-file", "config="+c.Write(c.TempDir()+"/taintd.yaml", config), "--set", "maxUnavailable=100%"))
	c.awaitAgents()
	c.wantHistory(history, "n1", broken)
}

const manyPods = `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: many}
spec:
  selector: {matchLabels: {app: many}}
  updateStrategy: {rollingUpdate: %s}
  template:
    metadata: {labels: {app: many}}
    spec: {nodeSelector: {many: "yes"}, tolerations: [{operator: Exists}], containers: [{name: c, image: %s}]}
`

// The forty nodes are only objects. The test is their kubelets, and the DaemonSet controller is real.
func TestARolloutGetsPastADeadNodeAndStopsAtARefusal(t *testing.T) {
	c := cluster{suite.Use(t), t}
	const size, dead = 40, "many-0"
	for i := range size {
		c.Call(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": "many-%d", "labels": {"many": "yes"}},
			"status": {"allocatable": {"pods": "10"}, "capacity": {"pods": "10"}}}`, i), nil)
	}
	t.Cleanup(func() {
		c.Kubectl("delete", "daemonset", "many")
		c.Kubectl("delete", "nodes", "-l", "many")
		c.Call(http.MethodDelete, "/api/v1/namespaces/default/pods?labelSelector=app=many&gracePeriodSeconds=0", "", nil)
	})
	_, strategy, _ := strings.Cut(c.Read(tools.Path("deploy/daemonset.yaml")), "rollingUpdate: ")
	strategy, _, _ = strings.Cut(strategy, "\n")
	// rollOut returns how many pods have that image. Those of "refused" are never ready.
	rollOut := func(image string) func() int {
		c.Apply(fmt.Sprintf(manyPods, strategy, image))
		return func() (count int) {
			for _, pod := range c.Pods("default", "app=many") {
				if c.runAsKubelet(pod, dead); pod.Spec.Containers[0].Image == image && pod.Spec.NodeName != dead && pod.Spec.NodeName != "" {
					count++
				}
			}
			return count
		}
	}
	for _, image := range []string{"old", "new"} {
		count := rollOut(image)
		c.Eventually("every healthy node has the pod "+image, func() string { return lab.Unless(count() == size-1, "some lack it") })
		count()
	}
	count := rollOut("refused")
	c.Eventually("the rollout has begun", func() string { return lab.Unless(count() > 0, "it has not") })
	c.Eventually("the controller has had its turn", func() string {
		if got := count(); got > size/20 {
			t.Fatalf("a version that is never ready has reached %d nodes", got)
		}
		return c.controllerLags("default", "many", "app=many")
	})
	if got := count(); got > size/20 {
		t.Fatalf("a version that is never ready has reached %d nodes", got)
	}
}

// controllerLags is "" once a DaemonSet's status agrees with its pods, and none of those is on its way in or out.
// The controller writes the status last, so it has then done all that it would.
func (c cluster) controllerLags(namespace, name, selector string) string {
	var set appsv1.DaemonSet
	c.Call(http.MethodGet, "/apis/apps/v1/namespaces/"+namespace+"/daemonsets/"+name, "", &set)
	var ready, updated int32
	for _, pod := range c.Pods(namespace, selector) {
		if pod.Spec.NodeName == "" {
			return pod.Name + " has no node yet"
		}
		if lab.Ready(&pod) {
			ready++
		}
		if pod.Labels["pod-template-generation"] == set.Annotations[appsv1.DeprecatedTemplateGeneration] {
			updated++
		}
	}
	status := set.Status
	agrees := status.NumberReady == ready && status.UpdatedNumberScheduled == updated
	complete := status.ObservedGeneration == set.Generation && status.CurrentNumberScheduled == status.DesiredNumberScheduled
	return lab.Unless(agrees && complete, fmt.Sprintf("%+v, with %d ready and %d updated", status, ready, updated))
}

func (c cluster) runAsKubelet(pod corev1.Pod, dead string) {
	path := "/api/v1/namespaces/default/pods/" + pod.Name
	switch {
	case pod.Spec.NodeName == "" || pod.Spec.NodeName == dead:
	case pod.DeletionTimestamp != nil:
		c.Request(lab.AdminToken, http.MethodDelete, path+"?gracePeriodSeconds=0", "")
	case !lab.Ready(&pod) && pod.Spec.Containers[0].Image != "refused":
		c.Request(lab.AdminToken, http.MethodPatch, path+"/status", `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`)
	}
}

// documented returns the first Helm command of the manual that has some words, for the chart in this tree.
func (c cluster) documented(words string, more ...string) *exec.Cmd {
	c.t.Helper()
	manual := strings.NewReplacer("\\\n", "", "oci://registry.example.com/charts/taintd", "deploy/chart").Replace(c.Read(tools.Path("docs/install.md")))
	for line := range strings.Lines(manual) {
		if args := strings.Fields(line); len(args) > 0 && args[0] == "helm" && strings.Contains(line, words) {
			return c.Helm(slices.Concat(args[1:], more, []string{"--timeout", "1m"})...)
		}
	}
	c.t.Fatalf("the manual has no command with %q", words)
	return nil
}

func TestTheManualsHelmCommandsWorkBesideADeadNode(t *testing.T) {
	c := useHelm(t)
	c.helmUpgrade("{name: calm, file: {path: /run/never}}")
	c.Call(http.MethodPost, "/api/v1/nodes", `{"metadata": {"name": "dead", "labels": {"kubernetes.io/os": "linux"}},
		"status": {"allocatable": {"pods": "10", "cpu": "1", "memory": "1Gi"}, "conditions": [{"type": "Ready", "status": "Unknown"}]}}`, nil)
	t.Cleanup(func() {
		c.Kubectl("delete", "node", "dead")
		c.Kubectl("-n", "taintd", "delete", "pods", "--field-selector", "spec.nodeName=dead", "--force")
	})
	c.Eventually("the dead node has a pod", func() string {
		pods := c.Pods("taintd", agentLabel)
		return lab.Unless(slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "dead" }), fmt.Sprint(len(pods)))
	})
	c.Kubectl("-n", "taintd", "wait", "daemonset/taintd", "--for", "jsonpath={.status.numberUnavailable}=1")

	const upgrade = "config=examples/graceful-maintenance.yaml"
	c.Run(c.documented(upgrade))
	for _, name := range names {
		c.WaitCondition(name, "calm", "/")
	}
	invalid := c.Write(c.TempDir()+"/taintd.yaml", header+"rules: [{name: a, disk: {}, taint: a:NoSchedule, budget: missing}]")
	if code, output := c.Try(c.documented(upgrade, "--set-file", "config="+invalid)); code == 0 {
		t.Fatalf("an upgrade to invalid rules says:\n%s", output)
	}
	c.wantText(c.Kubectl("-n", "taintd", "logs", "job/taintd-validate"), "is not defined")

	c.Run(c.documented("uninstall"))
	c.wantText(c.Run(c.Taintd("cleanup")), "nothing of taintd is left")
	c.Eventually("the failed hook has gone", func() string {
		left := c.Kubectl("-n", "taintd", "get", "jobs,configmaps", "-l", agentLabel, "-o", "name")
		return lab.Unless(left == "", left)
	})
}
