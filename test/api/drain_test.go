package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
)

func (h *host) wantEvicted(want ...string) {
	h.t.Helper()
	h.Eventually(fmt.Sprint("the evicted pods are ", want), func() string {
		var got []string
		for _, pod := range h.Pods("default", "host="+h.name) {
			if pod.DeletionTimestamp != nil {
				got = append(got, strings.TrimPrefix(pod.Name, h.name+"-"))
			}
		}
		return lab.Unless(slices.Equal(got, want), fmt.Sprint(got))
	})
}

func (h *host) finishPod(name string) {
	h.Call(http.MethodDelete, "/api/v1/namespaces/default/pods/"+h.name+"-"+name+"?gracePeriodSeconds=0", "", nil)
}

// addGuardedPod adds one that a disruption budget of the host's name keeps.
func (h *host) addGuardedPod() {
	h.addPod("guarded", ownedBy("ReplicaSet"), "")
	h.Call(http.MethodPatch, "/api/v1/namespaces/default/pods/"+h.name+"-guarded/status",
		`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`, nil)
	h.Kubectl("create", "pdb", h.name, "--selector", "host="+h.name, "--min-available", "1")
}

// It changes every agent's rights, so it runs alone.
func TestDrainAndCordon(t *testing.T) {
	h := soleHost(t)
	h.put("/fault", "")
	h.launch(with(faultRule, "cordon: true"))
	h.waitRoute("/readyz", http.StatusServiceUnavailable, "cordon needs more rights; apply deploy/drain.yaml")
	h.wantTaints(fault) // a forbidden cordon does not take the taint with it
	h.agent.Kill()
	h.drop("/fault")
	h.launch(with(faultRule, "drain: true, cordon: false"))
	h.waitRoute("/readyz", http.StatusServiceUnavailable, "drain needs more rights; apply deploy/drain.yaml")
	h.Kubectl("apply", "-f", "deploy/drain.yaml")
	t.Cleanup(func() { h.Kubectl("delete", "-f", "deploy/drain.yaml") })
	h.waitRoute("/readyz", http.StatusOK, "")

	t.Run("which pods go", testWhichPodsADrainEvicts)
	t.Run("it stops with the rule", testADrainStopsWithItsRule)
	t.Run("cordon", testCordon)
}

func testWhichPodsADrainEvicts(t *testing.T) {
	h := soleHost(t)
	h.addPod("managed", ownedBy("ReplicaSet"), "")
	h.addPod("scratch", ownedBy("ReplicaSet"), `"volumes": [{"name": "scratch", "emptyDir": {}}],`)
	h.addPod("daemon", ownedBy("DaemonSet"), "")
	h.addPod("mirror", `"annotations": {"kubernetes.io/config.mirror": "x"},`, "")
	h.addPod("tolerating", ownedBy("ReplicaSet"), `"tolerations": [{"key": "taintd.io/fault", "operator": "Exists"}],`)
	h.addPod("bare", "", "")
	h.addPod("finished", "", "")
	h.Call(http.MethodPatch, "/api/v1/namespaces/default/pods/"+h.name+"-finished/status", `{"status": {"phase": "Succeeded"}}`, nil)
	h.start(with(faultRule, "drain: true"))
	h.put("/fault", "")

	h.wantCondition("fault", "True/DrainBlocked", h.name+"-bare (no controller")
	h.wantEvent("DrainBlocked", h.name+"-bare")
	h.wantEvicted("managed", "scratch")
	h.WaitMetric(h.address, "taintd_drain_pods_remaining", 3)
	// Its containers have stopped, but it counts until the kubelet lets go of it.
	h.Call(http.MethodPatch, "/api/v1/namespaces/default/pods/"+h.name+"-scratch/status", `{"status": {"phase": "Succeeded"}}`, nil)
	waiter := h.Spawn(h.Taintd("wait", h.name, "--rule", "fault", "--for", "drained", "--timeout", "1m"))
	for _, step := range [][2]string{{"3 pods left", "bare"}, {"2 pods left", "managed"}, {"1 pod left: default/" + h.name + "-scratch (terminating)", "scratch"}} {
		h.Eventually("wait shows "+step[0], func() string { return lab.Unless(strings.Contains(waiter.Log(), step[0]), waiter.Log()) })
		h.finishPod(step[1])
	}
	if code := waiter.Wait(); code != 0 {
		t.Errorf("wait exits %d: %s", code, waiter.Log())
	}
	h.wantCondition("fault", "True/Drained")
	h.wantEvicted()
}

func testADrainStopsWithItsRule(t *testing.T) {
	h := soleHost(t)
	h.addGuardedPod()
	p := h.proxy()
	clock := soleHost(t)
	clock.addGuardedPod()
	clockProxy := clock.proxy()
	for _, each := range []*host{clock, h} {
		each.start(with(faultRule, "drain: true, clearAfter: 1h"))
		each.put("/fault", "")
	}
	h.wantCondition("fault", "True/DrainBlocked")

	h.drop("/fault")
	h.wantCondition("fault", "True/Recovering")
	h.Kubectl("delete", "pdb", h.name)
	sent := len(p.requests())
	// Meanwhile a drain that is as old makes a round.
	clock.awaitRound(clockProxy)
	if later := p.requests()[sent:]; len(later) > 0 {
		t.Errorf("it went on with %q", later)
	}
	h.wantEvicted()
	h.put("/fault", "")
	h.wantEvicted("guarded")
}

func testCordon(t *testing.T) {
	h := soleHost(t)
	h.start(with(faultRule, "cordon: true"))
	for _, byAdmin := range []bool{false, true} {
		if byAdmin {
			h.Kubectl("cordon", h.name)
		}
		h.put("/fault", "")
		h.wantTaints(fault)
		if !h.Node(h.name).Spec.Unschedulable {
			t.Error("the taint came without the cordon")
		}
		h.drop("/fault")
		h.wantTaints()
		if got := h.Node(h.name).Spec.Unschedulable; got != byAdmin {
			t.Errorf("cordoned by an admin: %t; cordoned afterwards: %t", byAdmin, got)
		}
	}
}
