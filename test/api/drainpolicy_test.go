package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// They change every agent's rights, so they run alone.
func TestTheDrainPolicy(t *testing.T) {
	useManifests(suite.Use(t), tools.Path)
	t.Run("pods", func(t *testing.T) {
		t.Run("what it waits for", testWhatADrainWaitsFor)
		t.Run("a delay and a limit", testADelayAndALimitOnWaiting)
		t.Run("volumes", testADrainWaitsForVolumes)
		t.Run("explain", testExplainARule)
	})
}

const policy = "drain: {waitFor: job=long, honorDoNotDisrupt: true, deleteUnmanaged: true, ignoreTerminatingAfter: 1s}"

func (h *host) addPolicyPods() {
	const tolerates = `"tolerations": [{"operator": "Exists"}],`
	h.addPod("bare", "", `"terminationGracePeriodSeconds": 1,`)
	h.addPod("job", ownedBy("Job"), tolerates)
	h.Kubectl("label", "pod", h.name+"-job", "job=long")
	h.addPod("precious", ownedBy("Job")+`"annotations": {"karpenter.sh/do-not-disrupt": "true"},`, "")
	h.addPod("daemon", ownedBy("DaemonSet")+`"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},`, "")
	h.addPod("tolerating", ownedBy("ReplicaSet"), tolerates)
}

func testWhatADrainWaitsFor(t *testing.T) {
	h := parallelHost(t)
	h.addPolicyPods()
	h.start(with(faultRule, policy))
	h.put("/fault", "")
	h.wantCondition("fault", "True/DrainWaiting", "-job (matches job=long)", "-precious (karpenter.sh/do-not-disrupt=true)")
	h.wantEvicted("bare")
	h.taintd(1, "wait NODE --rule fault --timeout 5s", "-job (matches job=long)")

	// No kubelet ends the evicted pod.
	h.finishPod("precious")
	h.Call(http.MethodPatch, "/api/v1/namespaces/default/pods/"+h.name+"-job/status", `{"status": {"phase": "Succeeded"}}`, nil)
	stay := []string{"-bare (still terminating 1s past", "-tolerating (tolerates the taint)", "-daemon (DaemonSet)"}
	h.wantCondition("fault", "True/Drained", stay...)
	h.taintd(0, "wait NODE --rule fault --timeout 1m", stay...)
}

func testADelayAndALimitOnWaiting(t *testing.T) {
	h := parallelHost(t)
	h.addPod("web", ownedBy("ReplicaSet"), `"terminationGracePeriodSeconds": 0,`)
	h.addPod("precious", ownedBy("Job")+`"annotations": {"karpenter.sh/do-not-disrupt": "4h"},`, `"terminationGracePeriodSeconds": 0,`)
	h.start(with(faultRule, "drain: {delay: 4s, honorDoNotDisrupt: true, waitAtMost: 8s}"))
	began := time.Now()
	h.put("/fault", "")
	for left, earliest := range []time.Duration{4 * time.Second, 8 * time.Second} {
		h.Eventually("a pod has gone", func() string { return lab.Unless(len(h.Pods("default", "host="+h.name)) <= 1-left, "none has") })
		if took := time.Since(began); took < earliest {
			t.Errorf("pod %d went after %s", left+1, took)
		}
	}
	h.taintd(0, "wait NODE --rule fault --timeout 1m")

	h.drop("/fault")
	h.wantTaints()
	began = time.Now()
	h.put("/fault", "")
	if h.taintd(0, "wait NODE --rule fault --timeout 1m"); time.Since(began) < 4*time.Second {
		t.Error("an empty node is called drained before the delay has passed")
	}
}

func (h *host) setVolumes(names ...string) {
	h.t.Helper()
	var attached []string
	for _, name := range names {
		attached = append(attached, fmt.Sprintf(`{"name": %q, "devicePath": ""}`, name))
	}
	h.Call(http.MethodPatch, "/api/v1/nodes/"+h.name+"/status", `{"status": {"volumesAttached": [`+strings.Join(attached, ",")+`]}}`, nil)
}

func testADrainWaitsForVolumes(t *testing.T) {
	h := parallelHost(t)
	h.addPod("daemon", ownedBy("DaemonSet"), `"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "kept"}}],`)
	h.setVolumes("csi/kept", "csi/leaving")
	rules := with(faultRule, "drain: true")
	h.start(rules)
	h.put("/fault", "")
	h.wantCondition("fault", "True/DrainWaiting", "csi/leaving")
	h.taintd(1, "wait NODE --rule fault --timeout 5s", "2 volumes still attached")
	h.setVolumes("csi/kept")
	h.wantCondition("fault", "True/Drained")
	h.taintd(0, "wait NODE --rule fault --timeout 1m")

	// The five minutes outlive the agent, and wait goes by them too.
	h.setVolumes("csi/kept", "csi/stuck")
	h.wantCondition("fault", "True/DrainWaiting")
	h.agent.Kill()
	before, after, _ := strings.Cut(h.Node(h.name).Annotations["taintd.io/state"], `"emptied":"`)
	earlier := time.Now().Add(-5*time.Minute + 3*time.Second).UTC().Format(time.RFC3339)
	h.annotate("taintd.io/state", fmt.Sprintf("%q", before+`"emptied":"`+earlier+after[len(earlier):]))
	h.start(rules)
	h.wantCondition("fault", "True/Drained", "still attached: csi/kept, csi/stuck")
	h.taintd(0, "wait NODE --rule fault --timeout 10s", "still attached after 5m0s")
}

func testExplainARule(t *testing.T) {
	h := parallelHost(t)
	h.addPolicyPods()
	h.addPod("guarded", ownedBy("ReplicaSet"), "")
	h.Kubectl("label", "pod", h.name+"-guarded", "guarded="+h.name)
	h.Call(http.MethodPatch, "/api/v1/namespaces/default/pods/"+h.name+"-guarded/status",
		`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`, nil)
	h.Kubectl("create", "pdb", h.name, "--selector", "guarded="+h.name, "--min-available", "1")
	fates := func(rule string) string {
		var e struct{ Pods []struct{ Name, Fate string } }
		h.Must(json.Unmarshal([]byte(h.taintd(0, "explain NODE -o json --rule fault --config "+h.configFile(rule))), &e))
		var all []string
		for _, pod := range e.Pods {
			if name, ours := strings.CutPrefix(pod.Name, h.name+"-"); ours {
				all = append(all, name+":"+pod.Fate)
			}
		}
		return strings.Join(all, " ")
	}
	for fields, want := range map[string]string{
		policy:           "bare:now guarded:blocked job:waited precious:waited daemon:never tolerating:never",
		"drain: true":    "precious:now bare:blocked guarded:blocked daemon:never job:never tolerating:never",
		"evictAfter: 1m": "bare:later daemon:later guarded:later precious:later job:never tolerating:never",
	} {
		if got := fates(with(faultRule, fields)); got != want {
			t.Errorf("with %s:\ngot  %s\nwant %s", fields, got, want)
		}
	}

	// The drain does as was said.
	h.start(with(faultRule, policy))
	h.taintd(0, "explain NODE --rule maintenance", "With rule maintenance: 4 evicted now")
	h.taintd(2, "explain NODE --rule fault", `unknown rule "fault": the configuration has maintenance, disk, gpu`)
	h.put("/fault", "")
	h.wantCondition("fault", "True/DrainBlocked", h.name+"-guarded")
	h.wantEvicted("bare")
	h.WaitMetric(h.address, `taintd_rule_waiting{reason="DrainBlocked"`, 1)
}
