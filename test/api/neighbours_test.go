package api

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// They change every agent's rights, and some change all evictions, so they run alone.
func TestDrainsBesideOtherTenants(t *testing.T) {
	useManifests(suite.Use(t), tools.Path)
	t.Run("a webhook that knows no such pod", testAWebhookThatRefusesTheDryRun)
	t.Run("a crowded API server", testATaintGetsPastOthersEvictions)
	t.Run("a flow that evictions have filled", testTaintsHaveAFlowOfTheirOwn)
	t.Run("a full node under one budget", testAFullNodeUnderOneBudgetIsNotBlocked)
	t.Run("pods", func(t *testing.T) {
		t.Run("a webhook that does not answer", testEvictionsGoSideBySide)
		t.Run("Retry-After", testADrainHeedsRetryAfter)
		t.Run("advice", testAdviceIsGivenOnlyWhereItIsTrue)
		t.Run("critical pods", testCriticalPodsGoLast)
	})
}

// evictionWebhook judges the evictions of the pods whose names begin with prefix. A nil Status allows one.
func (h *host) evictionWebhook(prefix string, judge func(*http.Request) *metav1.Status) {
	h.t.Helper()
	var called atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return // the caller has given up
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if called.Store(true); review.Request.Name != prefix+"first-call" {
			review.Response.Result = judge(r)
			review.Response.Allowed = review.Response.Result == nil
		}
		_ = json.NewEncoder(w).Encode(review) // as above
	}))
	h.Cleanup(server.Close)
	h.Call(http.MethodPost, admissionPath+"validatingwebhookconfigurations", fmt.Sprintf(`{"metadata": {"name": %q}, "webhooks": [{
		"name": "evictions.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
		"rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}],
		"matchConditions": [{"name": "pod", "expression": "request.name.startsWith('%s')"}],
		"clientConfig": {"url": %q, "caBundle": %q}}]}`, h.name, prefix, server.URL, base64.StdEncoding.EncodeToString(certificate(server))), nil)
	h.Cleanup(func() { h.Call(http.MethodDelete, admissionPath+"validatingwebhookconfigurations/"+h.name, "", nil) })
	h.Eventually("the webhook is called", func() string {
		h.evictAs(lab.AdminToken, prefix+"first-call")
		return lab.Unless(called.Load(), "no call")
	})
}

func (h *host) evictAs(token, pod string) {
	h.Request(token, http.MethodPost, "/api/v1/namespaces/default/pods/"+pod+"/eviction?timeout=30s",
		fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, pod))
}

func testAWebhookThatRefusesTheDryRun(t *testing.T) {
	h := soleHost(t)
	h.evictionWebhook("", func(*http.Request) *metav1.Status {
		return &metav1.Status{Code: http.StatusBadRequest, Message: "no such pod"}
	})
	h.start(with(faultRule, "drain: true"))
}

func testEvictionsGoSideBySide(t *testing.T) {
	h := parallelHost(t)
	const count = 5
	for i := range count {
		h.addPod(fmt.Sprint(i), ownedBy("ReplicaSet"), "")
	}
	var open atomic.Int64
	h.evictionWebhook(h.name, func(r *http.Request) *metav1.Status {
		open.Add(1)
		defer open.Add(-1)
		<-r.Context().Done()
		return nil
	})
	h.start(with(faultRule, "drain: true"))
	h.put("/fault", "")
	h.Eventually("all evictions are open, and the agent has counted the pods", func() string {
		_, page := lab.Fetch("http://" + h.address + "/metrics")
		return lab.Unless(open.Load() == count && strings.Contains(page, fmt.Sprintf(`taintd_drain_pods_remaining{rule="fault"} %d`, count)), fmt.Sprint(open.Load(), " are"))
	})
	h.wantCondition("fault", "True/DrainBlocked", "webhook")
}

func testADrainHeedsRetryAfter(t *testing.T) {
	h := parallelHost(t)
	h.addPod("web", ownedBy("ReplicaSet"), "")
	var asked atomic.Int64
	h.evictionWebhook(h.name, func(*http.Request) *metav1.Status {
		asked.Add(1)
		return &metav1.Status{Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests, Message: "later", Details: &metav1.StatusDetails{RetryAfterSeconds: 120}}
	})
	p := h.proxy()
	h.start(with(faultRule, "drain: true"))
	h.put("/fault", "")
	h.wantCondition("fault", "True/DrainBlocked")
	h.awaitRound(p)
	if asked.Load() != 1 {
		t.Errorf("it has asked %d times", asked.Load())
	}
}

func testAdviceIsGivenOnlyWhereItIsTrue(t *testing.T) {
	h := parallelHost(t)
	h.addPod("web", ownedBy("ReplicaSet"), "")
	h.evictionWebhook(h.name, func(*http.Request) *metav1.Status {
		return &metav1.Status{Code: http.StatusForbidden, Message: "not today"}
	})
	h.Apply(fmt.Sprintf(`{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy", "metadata": {"name": %[1]q}, "spec": {
		"matchConstraints": {"resourceRules": %[2]s},
		"validations": [{"expression": "object.metadata.name != '%[1]s' || !object.spec.?unschedulable.orValue(false)", "message": "no cordons here"}]}}
		{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": %[1]q},
		"spec": {"policyName": %[1]q, "validationActions": ["Deny"]}}`, h.name, nodeUpdates))
	h.Cleanup(func() { h.Kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", h.name) })
	h.AwaitPolicy()
	h.launch(with(faultRule, "drain: true, cordon: true"))
	h.waitRoute("/readyz", http.StatusServiceUnavailable, "no cordons here")
	h.put("/fault", "")
	h.wantCondition("fault", "True/DrainBlocked", "not today")
	if log := h.agent.Log(); strings.Contains(log, "more rights") {
		t.Errorf("it gives advice that cannot help:\n%s", log)
	}
}

func testCriticalPodsGoLast(t *testing.T) {
	h := parallelHost(t)
	h.addPod("client", ownedBy("ReplicaSet"), "")
	h.addPod("storage", ownedBy("StatefulSet"), `"priorityClassName": "system-cluster-critical",`)
	p := h.proxy()
	h.start(with(faultRule, "drain: true"))
	h.put("/fault", "")
	h.wantEvicted("client")
	h.awaitRound(p)
	h.wantEvicted("client")
	h.finishPod("client")
	h.wantEvicted("storage")
}

// The agents get three seats, and a dozen of their evictions always wait for a webhook that takes a second.
func testATaintGetsPastOthersEvictions(t *testing.T) {
	h, other := soleHost(t), soleHost(t)
	h.start(maintenanceRule)
	h.wantCondition("maintenance", "False/FileMissing")
	var answered atomic.Int64
	other.evictionWebhook(other.name, func(*http.Request) *metav1.Status {
		time.Sleep(time.Second)
		answered.Add(1)
		return nil
	})
	h.crowdAgents(500, `{"type": "Queue", "queuing": {"queues": 1, "handSize": 1}}`)
	var done atomic.Bool
	var evicting sync.WaitGroup
	defer evicting.Wait()
	defer done.Store(true)
	for range 15 {
		evicting.Go(func() {
			for !done.Load() {
				other.evictAs(other.token, other.name+"-web")
			}
		})
	}
	h.Eventually("the queue has formed", func() string { return lab.Unless(answered.Load() >= 6, "it has not") })
	h.put("/maintenance", "")
	h.wantTaints(maintenance)
	if _, page := lab.Fetch("http://" + h.address + "/metrics"); !strings.Contains(page, `code="429"`) {
		t.Error("the API server has turned no write away, so this shows nothing")
	}
}
