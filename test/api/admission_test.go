package api

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
)

const (
	admissionPath = "/apis/admissionregistration.k8s.io/v1/"
	nodeUpdates   = `[{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]}]`
)

// forbid has a cluster's own policy refuse every write of this Node for which
// expression is true, until allow is called.
func (h *host) forbid(expression string) (allow func()) {
	h.t.Helper()
	h.Call(http.MethodPost, admissionPath+"validatingadmissionpolicies", fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {
		"matchConstraints": {"resourceRules": %s},
		"validations": [{"expression": "object.metadata.name != '%[1]s' || !(%[3]s)", "message": "not in this cluster"}]}}`, h.name, nodeUpdates, expression), nil)
	h.Call(http.MethodPost, admissionPath+"validatingadmissionpolicybindings", fmt.Sprintf(`{"metadata": {"name": %q},
		"spec": {"policyName": %[1]q, "validationActions": ["Deny"]}}`, h.name), nil)
	h.AwaitPolicy()
	allow = func() {
		h.Request(lab.AdminToken, http.MethodDelete, admissionPath+"validatingadmissionpolicybindings/"+h.name, "")
		h.Request(lab.AdminToken, http.MethodDelete, admissionPath+"validatingadmissionpolicies/"+h.name, "")
	}
	h.Cleanup(allow)
	return allow
}

const hasFault = "object.spec.?taints.orValue([]).exists(t, t.key == 'taintd.io/fault')"

func TestARefusedKeyDoesNotHoldUpAnother(t *testing.T) {
	h := parallelHost(t)
	h.start(faultRule + maintenanceRule)
	allow := h.forbid(hasFault)
	h.put("/fault", "")
	h.put("/maintenance", "")
	h.wantTaints(maintenance)
	h.wantCondition("fault", "True/TaintRefused", "not in this cluster")
	h.wantEvent("TaintRefused", "not in this cluster")
	h.waitRoute("/readyz", http.StatusServiceUnavailable, "not in this cluster")
	h.WaitMetric(h.address, `taintd_taint_desired{effect="NoSchedule"`, 1)
	h.WaitMetric(h.address, `taintd_taint_applied{effect="NoSchedule"`, 0)
	h.drop("/maintenance")
	h.wantTaints()

	allow()
	h.wantTaints(fault)
	h.wantCondition("fault", "True/FileExists")
	h.waitRoute("/readyz", http.StatusOK, "")
}

func TestARefusedRemovalOrLabelDoesNotHoldUpATaint(t *testing.T) {
	h := parallelHost(t)
	h.put("/fault", "")
	h.start(faultRule + with(maintenanceRule, "label: hardware=busy"))
	h.wantTaints(fault)
	allow := h.forbid("!" + hasFault + " || 'hardware' in object.metadata.?labels.orValue({})")
	h.drop("/fault")
	h.put("/maintenance", "")
	h.wantTaints(fault, maintenance)
	h.waitRoute("/readyz", http.StatusServiceUnavailable, "not in this cluster")

	if code, output := h.Try(h.Taintd("wait", h.name, "--rule", "fault", "--for", "clear", "--timeout", "500ms")); code != 1 {
		t.Errorf("wait takes the node for clear: exit %d, %s", code, output)
	}

	// The taint that it could not remove is still its own.
	allow()
	h.wantTaints(maintenance)
	h.Eventually("the label lands", func() string { return lab.Unless(h.Node(h.name).Labels["hardware"] == "busy", "none") })
}

func TestARefusedTaintLeavesNoGap(t *testing.T) {
	t.Parallel()
	const refused, starting = "\n- {name: fault, file: {path: /fault}, taint: example.com/a:NoSchedule}", "taintd.io/starting:NoSchedule"
	swapped, fresh := soleHost(t), soleHost(t)
	swapped.put("/fault", "")
	swapped.start(faultRule)
	swapped.wantTaints(fault)
	swapped.agent.Kill()
	fresh.put("/fault", "")
	fresh.Kubectl("taint", "node", fresh.name, starting)
	for h, want := range map[*host]string{swapped: fault, fresh: starting} {
		history := h.RecordNode(h.name)
		h.launch(refused + "\nstartupTaint: " + starting)
		h.wantCondition("fault", "True/TaintRefused", "example.com/a is not in the allow-list")
		h.wantHistory(history, want)
	}
}

// webhook changes the taints in each write of one Node, while it is on.
type webhook struct {
	on atomic.Bool
	// writes counts the real ones that it has changed.
	writes atomic.Int64
}

func (h *host) webhook(dryRunsToo bool, change func([]corev1.Taint) []corev1.Taint) *webhook {
	h.t.Helper()
	hook, called := &webhook{}, atomic.Bool{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var node corev1.Node
		h.Must(json.NewDecoder(r.Body).Decode(&review))
		h.Must(json.Unmarshal(review.Request.Object.Raw, &node))
		called.Store(true)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		taints, dryRun := change(slices.Clone(node.Spec.Taints)), *review.Request.DryRun
		if hook.on.Load() && len(taints) != len(node.Spec.Taints) && (dryRunsToo || !dryRun) {
			encoded, err := json.Marshal(taints)
			h.Must(err)
			review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
			review.Response.Patch = fmt.Appendf(nil, `[{"op": "add", "path": "/spec/taints", "value": %s}]`, encoded)
			if !dryRun {
				hook.writes.Add(1)
			}
		}
		h.Must(json.NewEncoder(w).Encode(review))
	}))
	h.Cleanup(server.Close)
	h.Call(http.MethodPost, admissionPath+"mutatingwebhookconfigurations", fmt.Sprintf(`{"metadata": {"name": %q}, "webhooks": [{
		"name": "hook.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": %s,
		"matchConditions": [{"name": "node", "expression": "object.metadata.name == '%[1]s'"}],
		"clientConfig": {"url": %[3]q, "caBundle": %[4]q}}]}`, h.name, nodeUpdates, server.URL, base64.StdEncoding.EncodeToString(certificate(server))), nil)
	h.Cleanup(func() { h.Call(http.MethodDelete, admissionPath+"mutatingwebhookconfigurations/"+h.name, "", nil) })
	h.Eventually("the webhook is called", func() string {
		h.PatchNode(h.name+"?dryRun=All", `{"metadata": {"labels": {"a": "b"}}}`)
		return lab.Unless(called.Load(), "no call")
	})
	hook.on.Store(true)
	return hook
}

func isFault(t corev1.Taint) bool { return t.Key == "taintd.io/fault" }

func TestATaintThatAWebhookDropsIsNotTakenForSet(t *testing.T) {
	t.Parallel()
	for _, dryRunsToo := range []bool{true, false} {
		t.Run(fmt.Sprint("in dry runs too: ", dryRunsToo), func(t *testing.T) {
			h := parallelHost(t)
			h.start(faultRule + maintenanceRule)
			hook := h.webhook(dryRunsToo, func(all []corev1.Taint) []corev1.Taint { return slices.DeleteFunc(all, isFault) })
			h.put("/fault", "")
			time.Sleep(3 * time.Second)
			if writes, events := hook.writes.Load(), h.events("TaintAdded"); writes == 0 || writes > 12 || len(events) > 0 {
				t.Fatalf("%d writes and %d TaintAdded Events, want a few and none", writes, len(events))
			}
			h.waitRoute("/readyz", http.StatusServiceUnavailable, "a mutating admission webhook")
			h.wantCondition("fault", "True/TaintRefused", fault)
			h.WaitMetric(h.address, "taintd_taint_changes_total", 0)
			if status := h.Run(h.Taintd("status", h.name, "-o", "json")); strings.Contains(status, `"`+fault+`"`) {
				t.Errorf("status lists the taint: %s", status)
			}
			h.cycle()
			if n := strings.Count(h.agent.Log(), "working again"); n > 0 {
				t.Errorf("it has said %d times that all is well", n)
			}

			hook.on.Store(false)
			h.wantTaints(fault)
			h.waitRoute("/readyz", http.StatusOK, "")
		})
	}
}

func TestATaintThatAWebhookPutsBackStaysOurs(t *testing.T) {
	h := parallelHost(t)
	h.put("/fault", "")
	h.start(faultRule)
	h.wantTaints(fault)
	ours := h.Node(h.name).Spec.Taints[0]
	hook := h.webhook(false, func(all []corev1.Taint) []corev1.Taint { return append(slices.DeleteFunc(all, isFault), ours) })
	h.drop("/fault")
	h.waitRoute("/readyz", http.StatusServiceUnavailable, "a mutating admission webhook")
	if events := h.events("TaintRemoved"); len(events) > 0 {
		t.Errorf("it announced %q", events)
	}
	hook.on.Store(false)
	h.wantTaints()
}

// The policy sees a receipt for a taint that the webhook has dropped, and
// refuses the whole write.
func TestADroppedTaintWithAReceiptHoldsUpNoOther(t *testing.T) {
	h := parallelHost(t)
	h.start(faultRule + maintenanceRule)
	h.webhook(true, func(all []corev1.Taint) []corev1.Taint {
		return slices.DeleteFunc(all, func(t corev1.Taint) bool { return t.Key == "maintenance" })
	})
	h.put("/maintenance", "")
	h.wantCondition("maintenance", "True/TaintRefused", "a mutating admission webhook")
	h.put("/fault", "")
	h.wantTaints(fault)
}

func TestATroubleEndsWithTheRuleWhoseTaintWasDropped(t *testing.T) {
	h := parallelHost(t)
	h.start(faultRule)
	hook := h.webhook(false, func(all []corev1.Taint) []corev1.Taint { return slices.DeleteFunc(all, isFault) })
	h.put("/fault", "")
	h.Eventually("it has backed off", func() string { return lab.Unless(hook.writes.Load() >= 6, "few writes") })
	h.drop("/fault")
	h.waitRoute("/readyz", http.StatusOK, "")
}

func TestATaintWhoseRecordIsDroppedStaysOurs(t *testing.T) {
	h := parallelHost(t)
	p := h.proxy()
	h.warmUp(faultRule + maintenanceRule)
	p.intercept(func(w http.ResponseWriter, r *http.Request) {
		var patch struct {
			Spec json.RawMessage `json:"spec"`
		}
		h.Must(json.NewDecoder(r.Body).Decode(&patch))
		body := `{"metadata": {"annotations": {"` + stateKey + `": null}}, "spec": ` + string(patch.Spec) + `}`
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		p.forward.ServeHTTP(w, r)
	})
	h.put("/fault", "")
	h.wantTaints(fault)
	h.waitRoute("/readyz", http.StatusServiceUnavailable, "store "+stateKey)
	p.intercept(nil)
	h.waitRoute("/readyz", http.StatusOK, "")
	h.drop("/fault")
	h.wantTaints()
}
