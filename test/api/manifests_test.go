package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

func TestTheAPIServerAddsNothingToThePolicies(t *testing.T) {
	c, compared := suite.Use(t), 0
	for document := range strings.SplitSeq(c.Read(tools.Path("deploy/daemonset.yaml")), "\n---\n") {
		var shipped, stored struct {
			Kind     string
			Metadata struct{ Name string }
			Spec     map[string]any
		}
		if c.Must(yaml.Unmarshal([]byte(document), &shipped)); !strings.HasPrefix(shipped.Kind, "ValidatingAdmissionPolicy") && shipped.Kind != "FlowSchema" {
			continue
		}
		cmd := c.KubectlCommand("apply", "--dry-run=server", "-o", "json", "-f", "-")
		cmd.Stdin = strings.NewReader(document)
		c.Must(json.Unmarshal([]byte(strings.ReplaceAll(c.Run(cmd), `"namespaces": null,`, "")), &stored))
		if compared++; !reflect.DeepEqual(shipped, stored) {
			t.Errorf("%s %s is stored as\n%v\nand shipped as\n%v", shipped.Kind, shipped.Metadata.Name, stored.Spec, shipped.Spec)
		}
	}
	if compared == 0 {
		t.Error("there are no policies")
	}
}

// It replaces the install, so it runs alone.
func TestAnInstallThatKustomizeHasMovedIsConfined(t *testing.T) {
	h, other := soleHost(t), soleHost(t)
	dir := h.TempDir() + "/deploy"
	h.Must(os.CopyFS(dir, os.DirFS(tools.Path("deploy"))))
	h.Write(dir+"/kustomization.yaml", h.Read(dir+"/kustomization.yaml")+"namespace: infra\n")
	h.Kubectl("apply", "-k", dir)
	h.Cleanup(func() {
		install(h.Cluster, tools.Path("deploy/daemonset.yaml"))
		h.Kubectl("-n", "infra", "delete", "pods,daemonsets,rolebindings", "--all", "--force")
	})
	h.AwaitPolicy()
	wantText(t, h.Kubectl("get", "flowschema", "taintd", "-o", "jsonpath={.spec.rules[0].subjects}"), `"namespace":"infra"`)
	var pod corev1.Pod
	h.Call(http.MethodPost, "/api/v1/namespaces/infra/pods", fmt.Sprintf(`{"metadata": {"name": "agent"},
		"spec": {"nodeName": %q, "serviceAccountName": "taintd", "containers": [{"name": "taintd", "image": "none"}]}}`, h.name), &pod)
	h.token = h.Token(&pod)
	h.kubeconfig = h.WriteKubeconfig(lab.Server, h.CA(), h.token)

	h.start(maintenanceRule, "--namespace", "infra")
	h.cycle()
	h.wantEvent("TaintAdded", maintenance)
	code, body := h.Request(h.token, http.MethodPatch, "/api/v1/nodes/"+other.name, `{"spec": {"taints": [{"key": "maintenance", "effect": "NoExecute"}]}}`)
	if code != http.StatusUnprocessableEntity || strings.Contains(h.agent.Log(), "confines") {
		t.Errorf("a write of another Node gets %d %s, and the log is\n%s", code, body, h.agent.Log())
	}

	h.agent.Kill()
	h.Kubectl("delete", "validatingadmissionpolicybinding", "taintd-node")
	h.AwaitPolicy()
	h.start(maintenanceRule, "--namespace", "infra")
	h.waitLog("no admission policy confines this agent")
	h.wantEvent("Unconfined", "any Node")
}
