package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
)

// tenant has objects in a namespace of its own, with pods on one Node. Its rules select only that Node.
type tenant struct{ *host }

func newTenant(t *testing.T) tenant {
	t.Helper()
	t.Parallel()
	n := tenant{newHost(t, `{"kubernetes.io/os": "linux"}`, "{}")}
	n.Kubectl("label", "node", n.name, "pool="+n.name)
	n.Kubectl("create", "namespace", n.name)
	n.Cleanup(func() { n.Kubectl("-n", n.name, "delete", "pods,pdb,daemonsets", "--all", "--force") })
	n.Eventually("the namespace takes pods", func() string {
		code, body := n.Request(lab.AdminToken, http.MethodGet, "/api/v1/namespaces/"+n.name+"/serviceaccounts/default", "")
		return lab.Unless(code == http.StatusOK, body)
	})
	return n
}

// addPods adds some Ready ones of one controller. labels and spec are JSON fields.
func (n tenant) addPods(name string, count int, labels, spec string) {
	for i := range count {
		path := "/api/v1/namespaces/" + n.name + "/pods"
		n.Call(http.MethodPost, path, fmt.Sprintf(`{"metadata": {"name": "%s-%d", "labels": {%s},
			"ownerReferences": [{"apiVersion": "example.com/v1", "kind": "ReplicaSet", "name": "owner", "uid": %[1]q, "controller": true}]},
			"spec": {%[4]s "nodeName": %[5]q, "containers": [{"name": "c", "image": "none"}]}}`, name, i, labels, spec, n.name), nil)
		n.Call(http.MethodPatch, fmt.Sprintf("%s/%s-%d/status", path, name, i), `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`, nil)
	}
}

// addBudget is over so many healthy pods, and allows room of them to go.
func (n tenant) addBudget(name, metadata, labels string, healthy, room int) {
	path := "/apis/policy/v1/namespaces/" + n.name + "/poddisruptionbudgets"
	n.Call(http.MethodPost, path, fmt.Sprintf(`{"metadata": {%s "name": %q}, "spec": {"minAvailable": %d, "selector": {"matchLabels": {%s}}}}`, metadata, name, healthy-room, labels), nil)
	n.Call(http.MethodPatch, path+"/"+name+"/status", fmt.Sprintf(
		`{"status": {"observedGeneration": 1, "disruptionsAllowed": %d, "currentHealthy": %d, "desiredHealthy": %d, "expectedPods": %[2]d}}`, room, healthy, healthy-room), nil)
}

func (n tenant) addDaemonSet(name, spec string) {
	n.Call(http.MethodPost, "/apis/apps/v1/namespaces/"+n.name+"/daemonsets", fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {"selector": {"matchLabels": {"app": %[1]q}},
		"template": {"metadata": {"labels": {"app": %[1]q}}, "spec": {%s "containers": [{"name": "c", "image": "none"}]}}}}`, name, spec), nil)
}

func (n tenant) rule(fields string) string {
	return n.configFile("\n- {name: " + n.name + ", file: {path: /work}, nodeSelector: pool=" + n.name + ", " + fields)
}

// wantFindings wants these among doctor's, each with its fix, and no other that names the tenant.
func (n tenant) wantFindings(config string, want ...string) {
	n.t.Helper()
	_, output := n.Try(n.Taintd("doctor", "--config", config))
	var own []string
	for finding := range strings.SplitSeq(output, "\n\n") {
		// Other tests' DaemonSets come and go, and the Node has no agent.
		foreign := strings.Contains(finding, "DaemonSet host-") && !strings.Contains(finding, "DaemonSet "+n.name)
		if strings.Contains(finding, n.name) && !strings.Contains(finding, ": agents:") && !foreign {
			own = append(own, strings.ReplaceAll(finding, n.name, "NAME"))
		}
	}
	if wantText(n.t, strings.Join(own, "\n"), want...); len(own) != len(want) {
		n.t.Errorf("doctor has %d findings, and not %d:\n%s", len(own), len(want), strings.Join(own, "\n"))
	}
}

const drains = "taint: work:NoSchedule, drain: true"

func TestDoctorKnowsTheBudgetsOfOperators(t *testing.T) {
	n := newTenant(t)
	const longhorn, primary = `"longhorn.io/component": "instance-manager"`, `"cnpg.io/instanceRole": "primary", "cnpg.io/cluster": `
	n.addPods("manager", 1, longhorn, "")
	n.addBudget("manager", "", longhorn, 1, 0)
	n.addPods("pair", 1, primary+`"pair"`, "")
	n.addPods("replica", 1, `"cnpg.io/instanceRole": "replica", "cnpg.io/cluster": "pair"`, "")
	n.addBudget("pair", ownedBy("Cluster"), primary+`"pair"`, 1, 0)
	n.addPods("kafka", 1, `"strimzi.io/kind": "Kafka"`, "")
	n.addBudget("kafka", "", `"strimzi.io/kind": "Kafka"`, 1, 0)
	n.wantFindings(n.rule(drains + "}"))
	n.taintd(0, "explain NODE --rule "+n.name+" --config "+n.rule(drains+"}"), "Longhorn lets it go after the cordon", "0 blocked")

	uncordoned := n.rule(drains + ", cordon: false}")
	n.wantFindings(uncordoned, "error: drains: the disruption budget NAME/manager gets room from Longhorn only on a node that is cordoned", "take cordon: false out")
	n.taintd(0, "explain NODE --rule "+n.name+" --config "+uncordoned, "the rule has cordon: false", "2 blocked")

	n.addPods("single", 1, primary+`"single"`, "")
	n.addBudget("single", ownedBy("Cluster"), primary+`"single"`, 1, 0)
	n.addPods("osd", 1, `"app": "osd"`, "")
	n.addBudget("rook-ceph-osd-zone-a", ownedBy("CephCluster"), `"app": "osd"`, 1, 0)
	n.wantFindings(n.rule(drains+"}"), "NAME/single never has room, since its database has one instance", "warning: drains: the disruption budget NAME/rook-ceph-osd-zone-a has no room now")
}

func TestDoctorFindsPodsThatHaveNowhereToGo(t *testing.T) {
	n := newTenant(t)
	pinned := `"nodeSelector": {"pool": "` + n.name + `"},`
	n.addPods("web", 3, `"app": "web"`, pinned)
	n.addBudget("web", "", `"app": "web"`, 3, 1)
	n.addPods("roomy", 2, `"app": "roomy"`, pinned)
	n.addBudget("roomy", "", `"app": "roomy"`, 3, 2)
	config := n.rule(drains + "}")
	explain := "explain NODE --rule " + n.name + " --config " + config
	const nowhere = "error: drains: the disruption budget NAME/web has room for 1, and no other node can take the replacements of 3 of its pods"
	n.wantFindings(config, nowhere)
	n.taintd(0, explain, "never lets it go, since no other node can take")

	// A second node of the pool helps only if it lets them in.
	second := newHost(t, `{"pool": "`+n.name+`"}`, `{"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}`)
	n.wantFindings(config, nowhere)
	n.Kubectl("taint", "node", second.name, "dedicated-")
	n.wantFindings(config)
	n.taintd(0, explain, "lets it go once the others' replacements are ready")
}

func TestDoctorFindsDaemonSetsThatARuleNeeds(t *testing.T) {
	n := newTenant(t)
	pool := `"nodeSelector": {"pool": "` + n.name + `"},`
	const plugin = `"volumes": [{"name": "socket", "hostPath": {"path": "/var/lib/kubelet/plugins_registry"}}],`
	const tolerant = `"tolerations": [{"operator": "Exists"}],`
	n.addDaemonSet("logs", pool)
	n.addDaemonSet("csi", pool+plugin)
	n.addDaemonSet("tolerant-csi", pool+plugin+tolerant)
	const csi = "warning: tolerations: DaemonSet NAME/csi does not tolerate the taint of rule NAME; if its pod ends, no other comes to a node that may need it to drain or to be verified\n" +
		"  fix: give it the toleration {key: work, operator: Exists}"
	n.wantFindings(n.rule(drains+"}"), csi)
	n.wantFindings(n.rule("taint: work:NoSchedule}"))

	verified := n.rule(drains + ", verify: {label: burn=in, namespace: " + n.name + ", selector: app=burn}}")
	n.wantFindings(verified, csi, "error: drains: the verify of rule NAME would never end, since no DaemonSet has pods that match app=burn in namespace NAME")
	n.addDaemonSet("burn", tolerant)
	n.wantFindings(verified, csi, "the label burn=in brings no pod of DaemonSet NAME/burn to NAME")
	n.Kubectl("-n", n.name, "patch", "daemonset", "burn", "-p", `{"spec": {"template": {"spec": {"nodeSelector": {"burn": "in"}}}}}`)
	n.wantFindings(verified, csi)
	n.Kubectl("-n", n.name, "patch", "daemonset", "burn", "-p", `{"spec": {"template": {"spec": {"tolerations": null}}}}`)
	n.wantFindings(verified, csi, "error: tolerations: DaemonSet NAME/burn has the verify of rule NAME")
}

func TestDoctorFindsRulesThatDefeatThemselves(t *testing.T) {
	n := newTenant(t)
	nightly := func(delay string) string {
		return n.rule("taint: work:NoSchedule, drain: {delay: " + delay + `}, reboot: true, budget: b}
budgets: {b: {maxNodes: 1, windows: [{days: sat, from: "22:00", to: "23:00"}, {days: sat, from: "23:00", to: "23:30"}]}}`)
	}
	n.wantFindings(nightly("80m"))
	n.wantFindings(nightly("90m"), "error: budgets: the delay of rule NAME, 1h30m0s, is longer than every window of budget b, so no node ever reboots")

	n.addPods("web", 2, `"app": "web"`, "")
	n.wantFindings(n.rule("taint: work:NoExecute}"))
	n.addBudget("web", "", `"app": "web"`, 2, 1)
	n.wantFindings(n.rule("taint: work:NoExecute}"),
		"warning: drains: rule NAME deletes pods with work:NoExecute, which bypasses the disruption budget NAME/web\n  fix: use the graceful rule of examples/graceful-maintenance.yaml")

	n.wantFindings(n.rule("severity: info}\nprotect: [{nodeSelector: pool=no-"+n.name+`, beforeReboot: [{http: {url: "http://ceph.`+n.name+`.svc"}}]}]`),
		"warning: selectors: protect 1 covers no node", "error: budgets: the http gate of protect 1, at ceph.NAME.svc, would stay closed")
}
