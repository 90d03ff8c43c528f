package api

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
)

const stateKey = "taintd.io/state"

func TestARunningAgentRestoresItsState(t *testing.T) {
	h := parallelHost(t)
	h.put("/maintenance", "")
	h.start(maintenanceRule)
	h.wantTaints(maintenance)
	good, history := h.Node(h.name).Annotations[stateKey], h.RecordNode(h.name)
	for _, damage := range []string{"null", `"{oops"`, `""`, `"{}"`} {
		h.annotate(stateKey, damage)
		h.Eventually("the state is back", func() string {
			got := h.Node(h.name).Annotations[stateKey]
			return lab.Unless(got == good, got)
		})
	}
	h.drop("/maintenance")
	h.wantTaints()
	h.wantHistory(history, maintenance, "")
}

func TestUnusableStateStopsAllWrites(t *testing.T) {
	t.Parallel()
	for why, state := range map[string]string{
		"is unreadable":                `{"version": 1, "taints": 7}`,
		"written by a newer taintd":    `{"version": 2, "taints": "in a new form"}`,
		`install in namespace "other"`: `{"version": 1, "install": "other", "node": "x"}`,
	} {
		h := soleHost(t)
		h.annotate(stateKey, strconv.Quote(state))
		before := h.Node(h.name).ResourceVersion
		h.put("/maintenance", "")
		h.launch(maintenanceRule)
		h.waitRoute("/readyz", http.StatusServiceUnavailable, why)
		h.WaitMetric(h.address, "taintd_taint_desired", 1)
		h.waitLog("level=ERROR.*writing nothing")
		// The loop writes before it plans again.
		h.drop("/maintenance")
		h.WaitMetric(h.address, "taintd_taint_desired", 0)
		h.put("/maintenance", "")
		h.WaitMetric(h.address, "taintd_taint_desired", 1)
		if h.Node(h.name).ResourceVersion != before {
			t.Errorf("state that %s: the Node was written", why)
		}
		h.annotate(stateKey, "null")
		h.wantTaints(maintenance)
		h.waitRoute("/readyz", http.StatusOK, "")
	}
}

func TestARecreatedNodeKeepsFactsAndDropsOwnership(t *testing.T) {
	h := soleHost(t)
	h.addGPUs(2)
	h.put("/maintenance", "")
	h.start(maintenanceRule + with(gpuRule, "budget: recreated") + "\nbudgets: {recreated: {maxNodes: 1}}")
	h.wantCondition("gpu", "False/GPUsOK")
	h.removeGPU(1)
	h.wantTaints(maintenance, fault)
	old, usage := h.Node(h.name), h.Usage(h.address)

	h.Call(http.MethodDelete, "/api/v1/nodes/"+h.name, "", nil)
	h.waitRoute("/readyz", http.StatusServiceUnavailable, "there is no Node named")
	h.waitRoute("/healthz", http.StatusOK, "")
	h.WaitSlots("recreated", 0)

	// As a restore from a backup would, the new Node copies taint and state.
	h.Call(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": %q, "annotations": {%q: %q}},
		"spec": {"taints": [{"key": "maintenance", "value": "true", "effect": "NoExecute"}]}}`, h.name, stateKey, old.Annotations[stateKey]), nil)
	h.wantTaints(maintenance, fault)
	h.wantCondition("gpu", "True/GPUMissing", "1 of 2")
	h.WaitSlots("recreated", 1)
	h.drop("/maintenance")
	h.wantCondition("maintenance", "False/FileMissing")
	h.wantTaints(maintenance, fault)

	h.Kubectl("taint", "node", h.name, maintenance+"-")
	h.addGPUs(2)
	h.wantTaints()
	h.cycle()
	h.waitRoute("/readyz", http.StatusOK, "")
	h.WaitFlat(h.address, usage)
	if n := strings.Count(h.agent.Log(), "there is no Node"); n != 1 {
		t.Errorf("the missing Node was logged %d times", n)
	}
}
