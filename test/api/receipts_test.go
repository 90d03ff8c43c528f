package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const (
	receiptsKey = "taintd.io/receipts"
	// What an admin has put on the Node, under keys that the policy does not list.
	adminsLabels = `{"example.com/state": "bad"}`
	adminsSpec   = `{"unschedulable": true, "taints": [{"key": "example.com/admin", "value": "x", "effect": "NoSchedule"}]}`
)

func (h *host) forgedState() string {
	return fmt.Sprintf(`{"version":1,"install":"taintd","node":%q,"labels":{"example.com/state":"bad"},"cordon":true,
		"taints":[{"key":"example.com/admin","value":"x","effect":"NoSchedule","rules":["gone"]}]}`, h.Node(h.name).UID)
}

func annotation(key, value string) string {
	encoded, _ := json.Marshal(value) // a string always encodes
	return fmt.Sprintf(`"annotations": {%q: %s}`, key, encoded)
}

func (h *host) asAgent(patch string) (int, string) {
	return h.Request(h.token, http.MethodPatch, "/api/v1/nodes/"+h.name, patch)
}

func TestAForgedStateRemovesNothingForeign(t *testing.T) {
	t.Parallel()
	h := newHost(t, adminsLabels, adminsSpec)
	if code, reply := h.asAgent(`{"metadata": {` + annotation(stateKey, h.forgedState()) + `}}`); code != http.StatusOK {
		t.Fatal(reply)
	}
	for receipt, removal := range map[string][2]string{
		"taint:example.com/admin=x:NoSchedule": {``, `"taints": null`},
		"label:example.com/state=bad":          {`"labels": {"example.com/state": null},`, ``},
		"cordon":                               {``, `"unschedulable": false`},
	} {
		for what, patch := range map[string]string{
			"by the state":             `{"metadata": {` + strings.TrimSuffix(removal[0], ",") + `}, "spec": {` + removal[1] + `}}`,
			"with a receipt first":     `{"metadata": {` + annotation(receiptsKey, receipt) + `}}`,
			"with a receipt at once":   `{"metadata": {` + removal[0] + annotation(receiptsKey, receipt) + `}, "spec": {` + removal[1] + `}}`,
			"with a receipt in hiding": `{"metadata": {` + annotation(receiptsKey, " \n"+receipt+" "+receipt) + `}}`,
		} {
			if code, reply := h.asAgent(patch); code != http.StatusUnprocessableEntity || !strings.Contains(reply, "taintd-node") {
				t.Errorf("%s, %s: %d %.300s", receipt, what, code, reply)
			}
		}
	}

	// A real agent believes the state, is refused, and still does its job.
	h.put("/maintenance", "")
	h.launch(maintenanceRule)
	h.wantTaints("example.com/admin=x:NoSchedule", maintenance)
	h.waitRoute("/readyz", http.StatusServiceUnavailable, "not in the allow-list")
	if node := h.Node(h.name); node.Labels["example.com/state"] != "bad" || !node.Spec.Unschedulable {
		t.Errorf("the Node has %v and %v", node.Labels, node.Spec)
	}
}

// It changes every agent's rights, so it runs alone.
func TestAReceiptCoversOnlyWhatItsWriteAdded(t *testing.T) {
	h := newHost(t, `{"hardware": "admins"}`, `{"unschedulable": true, "taints": [{"key": "maintenance", "effect": "NoExecute"}]}`)
	fresh := soleHost(t)
	useManifests(h.Cluster, tools.Path)
	// The keys are listed and the right is there, but the write adds nothing.
	for _, receipt := range []string{"taint:maintenance:NoExecute", "label:hardware=admins", "cordon", "taint:example.com/later:NoSchedule"} {
		for _, h := range []*host{h, fresh} {
			if code, reply := h.asAgent(`{"metadata": {` + annotation(receiptsKey, receipt) + `}}`); code != http.StatusUnprocessableEntity {
				t.Errorf("a receipt for %s: %d %.300s", receipt, code, reply)
			}
		}
	}

	fresh.put("/maintenance", "")
	fresh.start(with(maintenanceRule, "label: hardware=bad, cordon: true"))
	fresh.wantTaints(maintenance)
	fresh.agent.Kill()
	fresh.Kubectl("delete", "-f", "deploy/drain.yaml")
	fresh.Apply(strings.Replace(fresh.Read(tools.Path("deploy/daemonset.yaml")), `["maintenance",`, `[`, 1))
	fresh.AwaitPolicy()
	for what, patch := range map[string]string{
		"another value":  `{"spec": {"taints": [{"key": "maintenance", "value": "other", "effect": "NoExecute"}]}}`,
		"another effect": `{"spec": {"taints": [{"key": "maintenance", "value": "true", "effect": "NoSchedule"}]}}`,
		"a new label":    `{"metadata": {"labels": {"hardware": "worse"}}}`,
	} {
		if code, reply := fresh.asAgent(patch); code != http.StatusUnprocessableEntity {
			t.Errorf("%s: %d %.300s", what, code, reply)
		}
	}
	fresh.launch(faultRule)
	fresh.wantTaints()
	if node := fresh.Node(fresh.name); len(node.Labels) > 0 || node.Spec.Unschedulable || node.Annotations[receiptsKey] != "" {
		t.Errorf("the Node keeps %v, %v and %v", node.Labels, node.Spec, node.Annotations)
	}
	fresh.waitRoute("/readyz", http.StatusOK, "")
	if code, _ := fresh.asAgent(`{"spec": {"unschedulable": true}}`); code != http.StatusUnprocessableEntity || lab.Taints(fresh.Node(fresh.name)) != "" {
		t.Errorf("with no right and no receipt, a cordon gets %d", code)
	}
}
