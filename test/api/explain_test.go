package api

import (
	"fmt"
	"net/http"
	"testing"
)

// addPod creates a pod on the host's Node. metadata and spec are more fields,
// each followed by a comma.
func (h *host) addPod(name, metadata, spec string) {
	h.t.Helper()
	h.Call(http.MethodPost, "/api/v1/namespaces/default/pods", fmt.Sprintf(`{"metadata": {%s "name": "%s-%s", "labels": {"host": %[2]q}},
		"spec": {%[4]s "nodeName": %[2]q, "containers": [{"name": "c", "image": "none"}]}}`, metadata, h.name, name, spec), nil)
}

// ownedBy names an owner that the garbage collector cannot look up, and so
// leaves alone.
func ownedBy(kind string) string {
	return `"ownerReferences": [{"apiVersion": "example.com/v1", "kind": "` + kind + `", "name": "owner", "uid": "1", "controller": true}],`
}

func TestExplainWarns(t *testing.T) {
	h := parallelHost(t)
	h.addPod("bare", "", `"volumes": [{"name": "scratch", "emptyDir": {}}],`)
	h.addPod("daemon", ownedBy("DaemonSet"), "")
	h.Kubectl("create", "pdb", h.name, "--selector", "host="+h.name, "--min-available", "2")
	wantText(t, h.Run(h.Taintd("explain", "node/"+h.name)), "no toleration for "+maintenance, "no controller will bring it back",
		"emptyDir data is lost (scratch)", "DaemonSet pod that does not tolerate", "PodDisruptionBudget "+h.name+" is bypassed", "2 evicted now, 0 later, 1 never")
	wantText(t, h.Run(h.Taintd("explain", h.name, "--taint", fault)), "evicts nothing", "could not return", "0 evicted now")

	h.addPod("timed", "", `"tolerations": [{"key": "maintenance", "operator": "Exists"},
		{"key": "earlier", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 900}],`)
	h.Kubectl("taint", "node", h.name, "earlier:NoExecute")
	wantText(t, h.Run(h.Taintd("explain", h.name)), "later (900s)", "the node already has earlier:NoExecute")
}
