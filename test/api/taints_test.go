package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
)

func TestAFaultShowsEverywhereAndEndsWithoutARestart(t *testing.T) {
	h := parallelHost(t)
	h.start(maintenanceRule)
	h.wantCondition("maintenance", "False/FileMissing")

	h.put("/maintenance", "")
	h.wantTaints(maintenance)
	if h.Node(h.name).Spec.Taints[0].TimeAdded == nil {
		t.Error("the NoExecute taint has no timeAdded")
	}
	h.wantCondition("maintenance", "True/FileExists", "/maintenance exists")
	h.wantEvent("TaintAdded", maintenance+"; rule maintenance: /maintenance exists")
	h.WaitMetric(h.address, "taintd_taint_applied", 1)
	h.waitRoute("/status", http.StatusOK, `{"rules":[{"name":"maintenance","verdict":"firing","reason":"FileExists",`+
		`"message":"/maintenance exists","taint":"maintenance=true:NoExecute","state":"firing"}]}`)
	h.waitRoute("/readyz", http.StatusOK, "ok")

	h.drop("/maintenance")
	h.wantTaints()
	h.wantCondition("maintenance", "False/FileMissing")
	h.wantEvent("TaintRemoved", maintenance)
	h.WaitMetric(h.address, "taintd_taint_applied", 0)
	h.WaitMetric(h.address, `taintd_rule_state{rule="maintenance",severity="warning",state="ok"}`, 1)
	h.WaitMetric(h.address, "taintd_taint_changes_total", 2)
	h.WaitMetric(h.address, "taintd_reaction_seconds_count", 2)
}

func TestEveryEffectAndAnAutoscalersKey(t *testing.T) {
	h := parallelHost(t)
	taints := []string{"taintd.io/a:NoSchedule", "taintd.io/a:PreferNoSchedule", "status-taint.cluster-autoscaler.kubernetes.io/disk=bad:NoExecute"}
	rules := "\n- {name: report, file: {path: /fault}}"
	for i, taint := range taints {
		rules += fmt.Sprintf("\n- {name: r%d, file: {path: /fault}, taint: %s}", i, taint)
	}
	h.start(rules)
	h.put("/fault", "")
	h.wantTaints(taints...)
	h.wantEvent("RuleFiring", "rule report")
	h.drop("/fault")
	h.wantTaints()
	h.wantEvent("RuleCleared", "rule report")
}

// addTaint is another well-behaved client. It reports whether its write landed.
func (h *host) addTaint(key string) bool {
	node := h.Node(h.name)
	taints, err := json.Marshal(append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}))
	h.Must(err)
	code, _ := h.Request(lab.AdminToken, http.MethodPatch, "/api/v1/nodes/"+h.name,
		fmt.Sprintf(`{"metadata": {"resourceVersion": %q}, "spec": {"taints": %s}}`, node.ResourceVersion, taints))
	return code == http.StatusOK
}

func TestNoneOf200ForeignTaintsIsLostWhileOursFlaps(t *testing.T) {
	h := parallelHost(t)
	h.start(maintenanceRule)
	var stop atomic.Bool
	var flapper sync.WaitGroup
	flapper.Go(func() {
		for !stop.Load() {
			h.put("/maintenance", "")
			time.Sleep(15 * time.Millisecond)
			h.drop("/maintenance")
			time.Sleep(15 * time.Millisecond)
		}
	})
	var foreign []string
	for len(foreign) < 200 {
		if key := fmt.Sprintf("other/t%03d", len(foreign)); h.addTaint(key) {
			foreign = append(foreign, key+":NoSchedule")
			if len(foreign)%10 == 0 { // so that ours really flaps throughout
				before, _ := h.metric("taintd_taint_changes_total")
				h.Eventually("ours changes", func() string {
					now, scrape := h.metric("taintd_taint_changes_total")
					return lab.Unless(now > before, scrape)
				})
			}
		}
	}
	stop.Store(true)
	flapper.Wait()
	h.wantTaints(foreign...)
	changes, _ := h.metric("taintd_taint_changes_total")
	conflicts, _ := h.metric(`taintd_api_requests_total{code="409"`)
	t.Logf("ours changed %v times, through %v conflicts", changes, conflicts)
}

func (h *host) metric(prefix string) (float64, string) {
	_, scrape := lab.Fetch("http://" + h.address + "/metrics")
	value, _ := lab.Metric(scrape, prefix)
	return value, scrape
}

func TestATaintAddedBetweenOurReadAndWriteSurvives(t *testing.T) {
	h := parallelHost(t)
	p := h.proxy()
	h.start(maintenanceRule)
	p.once(func(w http.ResponseWriter, r *http.Request) {
		h.Kubectl("taint", "node", h.name, "other:NoSchedule")
		p.forward.ServeHTTP(w, r)
	})
	h.put("/maintenance", "")
	h.wantTaints(maintenance, "other:NoSchedule")

	// On the way out, the other client removes our taint first.
	p.once(func(w http.ResponseWriter, r *http.Request) {
		h.Kubectl("taint", "node", h.name, maintenance+"-")
		p.forward.ServeHTTP(w, r)
	})
	h.drop("/maintenance")
	h.wantCondition("maintenance", "False/FileMissing")
	h.wantTaints("other:NoSchedule")
	if conflicts, _ := h.metric(`taintd_api_requests_total{code="409"`); conflicts == 0 || strings.Contains(h.agent.Log(), "ERROR") {
		t.Errorf("want conflicts that are no error; got %v", conflicts)
	}
}

func TestATaintRemovedByHandComesBack(t *testing.T) {
	h := soleHost(t)
	h.put("/maintenance", "")
	h.put("/fault", "")
	h.start(maintenanceRule + with(faultRule, "budget: by-hand") + "\nbudgets: {by-hand: {maxNodes: 1}}")
	h.wantTaints(maintenance, fault)
	slot := h.Slots("by-hand")[0].UID
	h.PatchNode(h.name, `{"spec": {"taints": null}}`)
	h.wantTaints(maintenance, fault)
	if slots := h.Slots("by-hand"); len(slots) != 1 || slots[0].UID != slot {
		t.Errorf("the slot changed: %v", slots)
	}
}

func TestAnAdminsIdenticalTaintOutlivesOurs(t *testing.T) {
	h := parallelHost(t)
	h.Kubectl("taint", "node", h.name, maintenance)
	history := h.RecordNode(h.name)
	h.start(maintenanceRule)
	h.put("/maintenance", "")
	h.wantCondition("maintenance", "True/FileExists")
	h.Run(h.Taintd("wait", h.name, "--for", "tainted", "--timeout", "1m"))
	h.drop("/maintenance")
	h.wantCondition("maintenance", "False/FileMissing")
	h.wantHistory(history, maintenance)
}

func TestATaintWhoseValueWasOverwrittenIsForeign(t *testing.T) {
	h := parallelHost(t)
	h.put("/maintenance", "")
	h.start(maintenanceRule)
	h.wantTaints(maintenance)
	h.Kubectl("taint", "--overwrite", "node", h.name, "maintenance=mine:NoExecute")
	h.wantCondition("maintenance", "True/TaintTaken")
	h.drop("/maintenance")
	h.wantCondition("maintenance", "False/FileMissing")
	h.wantTaints("maintenance=mine:NoExecute")
}

func TestRestartsWithASlowProbeLeaveNoGap(t *testing.T) {
	h := soleHost(t)
	sick := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(500 * time.Millisecond)
		w.WriteHeader(http.StatusInternalServerError)
	}))
	t.Cleanup(sick.Close)
	rules := "\n- {name: sick, http: {url: " + sick.URL + "}, for: 1s, budget: restarts, taint: " + maintenance + "}\nbudgets: {restarts: {maxNodes: 1}}"
	h.start(rules)
	h.wantCondition("sick", "True/HTTPBadStatus")
	history, before := h.RecordNode(h.name), h.Node(h.name)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGKILL, syscall.SIGTERM} {
		h.agent.Signal(signal)
		if code := h.agent.Wait(); signal == syscall.SIGTERM && code != 0 {
			t.Errorf("exit %d after SIGTERM", code)
		}
		h.start(rules)
	}
	h.wantHistory(history, maintenance)
	if after := h.Node(h.name); after.ResourceVersion != before.ResourceVersion {
		t.Errorf("restarts wrote the Node:\n%v\n%v", before, after)
	}
}

func TestARenameLeavesNoGapAndADeletionNoOrphan(t *testing.T) {
	h := soleHost(t)
	h.put("/fault", "")
	const budgets = "\nbudgets: {before: {maxNodes: 1}, after: {maxNodes: 1}}"
	h.start(with(faultRule, "budget: before, label: hardware=broken") + budgets)
	h.wantCondition("fault", "True/FileExists")
	history := h.RecordNode(h.name)

	h.agent.Kill()
	h.start(strings.Replace(with(faultRule, "for: 1h, budget: after, label: hardware=broken"), "name: fault", "name: renamed", 1) + budgets)
	h.wantCondition("renamed", "True/FileExists")
	h.wantCondition("fault", "/")
	h.WaitSlots("before", 0)
	h.WaitSlots("after", 1)
	h.wantHistory(history, fault)

	h.agent.Kill()
	h.start(maintenanceRule)
	h.wantTaints()
	h.wantCondition("renamed", "/")
	h.WaitSlots("after", 0)
	if labels := h.Node(h.name).Labels; len(labels) > 0 {
		t.Errorf("labels are left: %v", labels)
	}
}

func TestASharedTaintStandsWhileAnyRuleWantsIt(t *testing.T) {
	h := parallelHost(t)
	history := h.RecordNode(h.name)
	h.start(faultRule + strings.Replace(maintenanceRule, maintenance, fault, 1))
	h.put("/fault", "")
	h.wantCondition("fault", "True/FileExists")
	h.put("/maintenance", "")
	h.wantCondition("maintenance", "True/FileExists")
	h.drop("/fault")
	h.wantCondition("fault", "False/FileMissing")
	h.wantTaints(fault)
	h.drop("/maintenance")
	h.wantTaints()
	h.wantHistory(history, "", fault, "")
}

func TestItTouchesOnlyItsNodeAndIsQuiet(t *testing.T) {
	h := soleHost(t)
	p := h.proxy()
	h.put("/fault", "")
	h.start(strings.ReplaceAll(maintenanceRule+with(faultRule, "budget: quiet"), "1h", "20ms") + "\nbudgets: {quiet: {maxNodes: 1}}")
	h.wantCondition("fault", "True/FileExists")
	h.wantEvent("TaintAdded", fault)
	h.AwaitChecks(h.address, "fault")
	requests, log := p.requests(), h.agent.Log()
	censusReads := 0
	for _, request := range requests {
		// The one exception is the census before its budgeted taint, which only reads.
		census := strings.HasPrefix(request, "GET /api/v1/nodes?") && strings.Contains(request, "limit=")
		if census {
			censusReads++
		} else if strings.Contains(request, "/nodes") && !strings.Contains(request, "/nodes/"+h.name) && !strings.Contains(request, "fieldSelector=metadata.name%3D"+h.name) {
			t.Errorf("a request is not for %s alone: %s", h.name, request)
		}
	}
	if censusReads != 2 {
		t.Errorf("it read other Nodes %d times, want their number and then one page", censusReads)
	}
	h.annotate("somebody/else", `"writes"`)
	h.AwaitChecks(h.address, "fault")
	if later := p.requests()[len(requests):]; len(later) > 0 || h.agent.Log() != log {
		t.Errorf("while nothing changed it sent %q and logged %q", later, h.agent.Log()[len(log):])
	}
}

func TestADryRunWritesNothing(t *testing.T) {
	h := parallelHost(t)
	p := h.proxy()
	before := h.Node(h.name).ResourceVersion
	h.start(with(faultRule, "budget: dry, evictAfter: 100ms, label: hardware=bad")+
		"\n- {name: seen, file: {path: /seen}, nodeSelector: seen=yes, interval: 20ms}\nbudgets: {dry: {maxNodes: 1}}", "--dry-run")
	h.put("/fault", "")
	h.waitLog(`would change the Node" op=add taint="` + fault)
	h.waitLog(`would change the Node" op=add taint="taintd.io/fault=yes:NoExecute`)
	h.WaitMetric(h.address, `taintd_rule_waiting{reason="DryRun"`, 1)
	if h.Node(h.name).ResourceVersion != before {
		t.Error("the Node changed")
	}
	// The second rule's first check shows that the agent has seen somebody else's write.
	h.PatchNode(h.name, `{"metadata": {"labels": {"seen": "yes"}}}`)
	h.AwaitChecks(h.address, "seen")
	h.drop("/fault")
	h.waitLog(`would change the Node" op=remove taint="taintd.io/fault=yes:NoExecute`)
	if n := strings.Count(h.agent.Log(), "would change"); n != 6 {
		t.Errorf("%d changes were logged, want two taints and a label, on and off", n)
	}
	for _, request := range p.requests() {
		if !strings.HasPrefix(request, "GET ") {
			t.Errorf("it sent %s", request)
		}
	}
}

func TestTheSelectorAndTheOverrideAreFollowedLive(t *testing.T) {
	h := parallelHost(t)
	h.put("/fault", "")
	h.start(with(faultRule, "nodeSelector: pool=a, clearAfter: 1h"))
	h.waitRoute("/status", http.StatusOK, "NotSelected")
	h.wantTaints()
	h.PatchNode(h.name, `{"metadata": {"labels": {"pool": "a"}}}`)
	h.wantTaints(fault)
	for _, value := range []string{`"disk, fault"`, `"*"`} {
		h.annotate("taintd.io/ignore", value)
		h.wantTaints()
		h.wantCondition("fault", "False/Ignored")
		h.WaitMetric(h.address, `taintd_rule_state{rule="fault",severity="warning",state="ignored"}`, 1)
		h.annotate("taintd.io/ignore", "null")
		h.wantTaints(fault)
	}
	h.PatchNode(h.name, `{"metadata": {"labels": {"pool": "b"}}}`)
	h.wantTaints()
	h.wantCondition("fault", "/")
}

func TestEvictAfterEscalatesAndBothLeaveTogether(t *testing.T) {
	h := parallelHost(t)
	history := h.RecordNode(h.name)
	h.start(with(faultRule, "evictAfter: 1s"))
	h.put("/fault", "")
	const evicting = "taintd.io/fault=yes:NoExecute"
	h.wantTaints(fault, evicting)
	h.drop("/fault")
	h.wantTaints()
	h.wantHistory(history, "", fault, evicting+" "+fault, "")
}
