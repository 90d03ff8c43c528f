package api

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/test/lab"
)

// A server lets a call queue for a quarter of its timeout, or of a minute if it names none.
func TestATaintLandsWhileEachCallHasToQueue(t *testing.T) {
	const queue = 1500 * time.Millisecond
	h := parallelHost(t)
	p := h.proxy()
	forward := p.forward
	calm, becomeBusy := context.WithCancel(t.Context())
	p.forward = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		timeout, err := time.ParseDuration(r.URL.Query().Get("timeout"))
		switch {
		case calm.Err() == nil:
			// The watches end as the queue forms, and are renewed through it.
			ctx, stop := context.WithCancel(r.Context())
			defer context.AfterFunc(calm, stop)()
			forward.ServeHTTP(w, r.WithContext(ctx))
		case err == nil && timeout/4 < queue:
			time.Sleep(timeout / 4)
			w.Header().Set("Retry-After", "1")
			refuse(w, http.StatusTooManyRequests)
		default:
			time.Sleep(queue)
			forward.ServeHTTP(w, r)
		}
	})
	h.start(maintenanceRule)
	h.wantCondition("maintenance", "False/FileMissing")
	lists := func() int { return strings.Count(strings.Join(p.requests(), "\n"), "/configmaps?") }
	before := lists()
	becomeBusy()
	h.Eventually("the pause has been asked for again", func() string { return lab.Unless(lists() >= before+2, fmt.Sprint(p.requests())) })
	h.put("/maintenance", "")
	h.wantTaints(maintenance)
}

// These are part of TestDrainsBesideOtherTenants.

// All that the agents send in their usual flow gets one seat, which an eviction keeps. A call in that flow would never be served.
func testTaintsHaveAFlowOfTheirOwn(t *testing.T) {
	h, other := soleHost(t), soleHost(t)
	var stuck atomic.Int64
	release := make(chan struct{})
	other.evictionWebhook(other.name, func(r *http.Request) *metav1.Status {
		stuck.Add(1)
		select {
		case <-release:
		case <-r.Context().Done():
		}
		return nil
	})
	h.start(ownRule("flow", "flow", "maxNodes: 1"))
	h.wantCondition("flow", "False/FileMissing")
	// That precedence is just before the usual one of ServiceAccounts.
	h.crowdAgents(8999, `{"type": "Reject"}`)
	var done atomic.Bool
	var evicting sync.WaitGroup
	defer evicting.Wait()
	defer close(release)
	defer done.Store(true)
	for range 10 {
		evicting.Go(func() {
			for ; !done.Load(); time.Sleep(20 * time.Millisecond) {
				other.evictAs(other.token, other.name+"-web")
			}
		})
	}
	h.Eventually("the flow is full", func() string {
		code, body := h.Request(other.token, http.MethodGet, "/api/v1/pods?limit=1", "")
		return lab.Unless(stuck.Load() > 0 && code == http.StatusTooManyRequests, body)
	})
	for _, path := range []string{"/api/v1/nodes/" + h.name, lab.LeasesPath, "/api/v1/namespaces/taintd/configmaps/taintd-pause"} {
		if code, _ := h.Request(h.token, http.MethodGet, path, ""); code == http.StatusTooManyRequests {
			t.Fatalf("%s is in the flow of the evictions", path)
		}
	}
	h.put("/fault", "")
	h.wantTaints(ownTaint("flow"))
}

// crowdAgents gives the agents' calls three seats, unless a FlowSchema of a lower precedence has them.
func (h *host) crowdAgents(precedence int, limitResponse string) {
	h.Apply(fmt.Sprintf(`{"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "PriorityLevelConfiguration", "metadata": {"name": "crowded"}, "spec": {"type": "Limited",
		"limited": {"nominalConcurrencyShares": 1, "lendablePercent": 0, "borrowingLimitPercent": 0, "limitResponse": %s}}}
		{"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "FlowSchema", "metadata": {"name": "crowded"}, "spec": {
		"matchingPrecedence": %d, "priorityLevelConfiguration": {"name": "crowded"},
		"rules": [{"subjects": [{"kind": "ServiceAccount", "serviceAccount": {"namespace": "taintd", "name": "taintd"}}],
		"resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true}]}]}}`, limitResponse, precedence))
	h.Cleanup(func() { h.Kubectl("delete", "flowschema,prioritylevelconfiguration", "crowded") })
	h.Kubectl("wait", "flowschema/crowded", "--for", "condition=Dangling=False")
}

// Each eviction writes the budget, and so does its controller. The server tries those that collide again, half a second later.
func testAFullNodeUnderOneBudgetIsNotBlocked(t *testing.T) {
	const full = 110
	h := soleHost(t)
	for i := range full {
		h.addPod(fmt.Sprint(i), ownedBy("ReplicaSet"), `"terminationGracePeriodSeconds": 0,`)
		h.Call(http.MethodPatch, fmt.Sprintf("/api/v1/namespaces/default/pods/%s-%d/status", h.name, i),
			`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`, nil)
	}
	h.Kubectl("create", "pdb", h.name, "--selector", "host="+h.name, "--min-available", "0")
	h.Cleanup(func() { h.Kubectl("delete", "pdb", h.name) })
	h.RunController("disruption")
	h.Kubectl("wait", "pdb/"+h.name, "--timeout", "2m", "--for", fmt.Sprint("jsonpath={.status.disruptionsAllowed}=", full))
	// The lab's etcd never waits for a disk. On a real one, those writes take their time, one after another.
	p := h.proxy()
	forward := p.forward
	var budget sync.Mutex
	p.forward = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/eviction") {
			budget.Lock()
			time.Sleep(80 * time.Millisecond)
			budget.Unlock()
		}
		forward.ServeHTTP(w, r)
	})
	h.start(with(faultRule, "drain: true"))
	h.put("/fault", "")
	h.wantCondition("fault", "True/Drained")
	if log := h.agent.Log(); strings.Contains(log, "drain is blocked") {
		t.Errorf("it blames something:\n%s", log)
	}
	t.Log(strings.Count(strings.Join(p.requests(), "\n"), "/eviction"), "evictions")
}
