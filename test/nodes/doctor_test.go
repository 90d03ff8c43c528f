package nodes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const doctored = header + `startupTaint: taintd.io/starting:NoSchedule
budgets:
  patch: {maxNodes: 1, per: %s, countUnavailable: true, holdWhile: [%s]}
rules:
- {name: patch, file: {path: /patch}, taint: patch:NoSchedule, drain: true, reboot: true, budget: patch, dryRun: true}
- {name: rescue, systemd: {units: [rescue.target]}, taint: taintd.io/rescue:NoExecute}
- {name: pool, disk: {}, nodeSelector: %q}
`

const plugin = `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: plugin}
spec:
  selector: {matchLabels: {app: plugin}}
  template:
    metadata: {labels: {app: plugin}}
    spec: {tolerations: [%s], containers: [{name: c, image: %s}]}
`

// findings are each as "level check: message".
func (c cluster) findings(args ...string) (code int, all []string) {
	c.t.Helper()
	code, output := c.Try(c.Taintd(append([]string{"doctor", "-o", "json"}, args...)...))
	var result struct {
		Findings []struct{ Check, Level, Message, Fix string }
	}
	if err := json.Unmarshal([]byte(output), &result); err != nil || result.Findings == nil {
		c.t.Fatalf("%v in %s", err, output)
	}
	for _, f := range result.Findings {
		if all = append(all, f.Level+" "+f.Check+": "+f.Message); f.Fix == "" {
			c.t.Errorf("%s has no fix", f.Message)
		}
	}
	return code, all
}

func TestDoctorFindsEachPlantedCaseBeforeAnInstall(t *testing.T) {
	c := useHelm(t)
	t.Cleanup(func() {
		c.Request(lab.AdminToken, http.MethodDelete, "/api/v1/nodes/dead", "")
		c.Kubectl("delete", "daemonsets,deployments,pdb,pods", "--all", "--grace-period", "1")
		c.Kubectl("delete", "--ignore-not-found", "service", "web")
		c.Kubectl("delete", "--ignore-not-found", "namespace", "taintd")
	})
	config := func(per, gates, pool string) string {
		return c.Write(c.TempDir()+"/taintd.yaml", fmt.Sprintf(doctored, per, gates, pool))
	}
	c.Apply(lab.Deployment("web", 2, ""))
	c.Apply(fmt.Sprintf(plugin, "{operator: Exists}", tools.PauseImage))
	c.Kubectl("create", "pdb", "web", "--selector", "app=web", "--min-available", "1")
	c.Kubectl("rollout", "status", "deployment/web", "--timeout", "2m")
	if code, found := c.findings("--config", config("kubernetes.io/hostname", "{file: {path: /alert}}", "kubernetes.io/os=linux")); code != 0 || len(found) > 0 {
		t.Errorf("in a sound cluster it exits %d, with %q", code, found)
	}

	c.Kubectl("create", "namespace", "taintd")
	c.Kubectl("label", "namespace", "taintd", "pod-security.kubernetes.io/enforce=baseline")
	c.Kubectl("-n", "taintd", "create", "quota", "tight", "--hard", "pods=2,limits.cpu=1")
	c.Call(http.MethodPost, "/api/v1/nodes", `{"metadata": {"name": "dead"}}`, nil)
	c.Kubectl("expose", "deployment", "web", "--port", "9090")
	c.Apply(fmt.Sprintf(plugin, "", tools.PauseImage))
	c.Apply(lab.Deployment("single", 1, ""))
	c.Kubectl("create", "pdb", "single", "--selector", "app=single", "--min-available", "1")
	c.Kubectl("create", "pdb", "plugin", "--selector", "app=plugin", "--min-available", "9")
	c.Kubectl("create", "pdb", "twin", "--selector", "app=web", "--max-unavailable", "1")
	c.addPod("bare", "n2", "")
	c.Kubectl("rollout", "status", "deployment/single", "--timeout", "2m")
	gates := `{prometheus: {url: "http://prometheus.monitoring.svc:9090", query: up}}, {http: {url: "http://web.default:9090"}}, {http: {url: "http://web.default"}}`
	planted := config("example.com/rack", gates, "pool=gpus")
	wanted := []string{
		"error cluster: namespace taintd enforces the Pod Security level baseline", "error cluster: the ResourceQuota taintd/tight refuses", "allows 2 pods",
		"warning agents: no agent could become ready on dead",
		"warning selectors: rule pool selects no node", "warning selectors: budget patch is per example.com/rack",
		"is used up by nodes that are not Ready or cordoned: dead", "namespace monitoring has no Service prometheus", "the Service does not answer", "the Service has no port 80",
		"error drains: the disruption budget default/single never has room", "error drains: the disruption budget default/plugin never has room",
		"error drains: the disruption budgets default/twin and web", "no controller, which would block rule patch for good: default/bare on n2",
		"tolerations: the startup taint would keep DaemonSet default/plugin", "tolerations: rule rescue would evict DaemonSet default/plugin",
	}
	// The controllers have yet to replace the plugin's pods, and to list the Service's endpoints.
	c.Eventually("doctor finds each case and no other", func() string {
		code, found := c.findings("--config", planted)
		for _, want := range wanted {
			if !slices.ContainsFunc(found, func(f string) bool { return strings.Contains(f, want) }) {
				return fmt.Sprintf("it does not find %q in %q", want, found)
			}
		}
		return lab.Unless(code == 1 && len(found) == len(wanted), fmt.Sprintf("it exits %d, with %q", code, found))
	})
	_, shown := c.Try(c.Taintd("doctor", "--config", planted))
	t.Log(shown)
}

func TestDoctorFindsNothingInASoundInstall(t *testing.T) {
	c := use(t, "")
	c.Kubectl("-n", "taintd", "create", "service", "clusterip", "gate", "--tcp", "9850")
	t.Cleanup(func() { c.Kubectl("-n", "taintd", "delete", "service", "gate") })
	c.Kubectl("-n", "taintd", "patch", "service", "gate", "--type", "json", "-p", `[{"op": "replace", "path": "/spec/selector", "value": {"app.kubernetes.io/name": "taintd"}}]`)
	gated := c.Write(c.TempDir()+"/taintd.yaml", fmt.Sprintf(doctored, "kubernetes.io/hostname", `{http: {url: "http://gate:9850/healthz"}}`, ""))
	for _, args := range [][]string{nil, {"--config", gated}} {
		c.Eventually("doctor finds nothing", func() string {
			code, found := c.findings(args...)
			return lab.Unless(code == 0 && len(found) == 0, fmt.Sprint(found))
		})
	}
}
