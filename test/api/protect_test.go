package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
)

// These are part of TestReboots, which gives them their rights.

const protection = "\nprotect: [{nodeSelector: storage, beforeDrain: [{file: {path: /unclean}}], beforeReboot: [{file: {path: /error}}]}]"

func storageMachine(t *testing.T, rules string) *machine {
	t.Helper()
	t.Parallel()
	m := machineOn(newHost(t, `{"storage": "true"}`, "{}"), rules+protection)
	m.put("/unclean", "")
	m.put("/error", "")
	m.startRebooter()
	return m
}

func testProtectHoldsUpTheDrainAndTheReboot(t *testing.T) {
	m := storageMachine(t, with(brokenRule, "drain: true, reboot: true"))
	m.addPod("osd", ownedBy("ReplicaSet"), "")
	m.launch()
	m.wantCondition("fault", "True/GateClosed", "before a drain", "/unclean")
	m.wantTaints(fault)
	m.wantEvicted()
	if m.Node(m.name).Spec.Unschedulable {
		t.Error("it has cordoned at a closed gate")
	}

	m.drop("/unclean")
	m.wantEvicted("osd")
	m.put("/unclean", "")
	m.finishPod("osd")
	m.taintd(0, "wait NODE --rule fault --timeout 1m")
	m.waitLog("before a reboot")
	m.wantCondition("fault", "True/GateClosed", "/error")
	if m.asked.Load() || !m.Node(m.name).Spec.Unschedulable {
		t.Errorf("it has asked for a reboot: %t; it has cordoned: %t", m.asked.Load(), m.Node(m.name).Spec.Unschedulable)
	}
	m.drop("/error")
	m.awaitRequest()
}

func testAPersonIgnoresTheGates(t *testing.T) {
	m := storageMachine(t, "\n- {name: osd, manual: {}, taint: taintd.io/osd:NoSchedule, drain: true, budget: osd}"+
		"\nbudgets: {osd: {maxNodes: 1, holdWhile: [{file: {path: /unclean}}]}}")
	m.launch()
	m.WaitMetric(m.address, "taintd_rebooter_up", 1)
	m.wantCondition("osd", "False/NotRequested")
	m.taintd(0, "maintenance start NODE --rule osd --reason disk --reboot")
	m.wantCondition("osd", "True/GateClosed")
	m.taintd(2, "maintenance start -l storage --rule osd --reason disk --ignore-gates", "only nodes that you name")
	m.taintd(0, "maintenance start NODE --rule osd --reason disk --reboot --ignore-gates", "past the gates")
	m.awaitRequest()
	m.taintd(0, "history NODE", "requested with --ignore-gates")
}

// The budget says SyncFailed since a Job's pod has its label, and its last sound member stays through the drain.
func testABudgetThatHasFailedToCountHoldsUpAReboot(t *testing.T) {
	m := newMachine(t, rebootingRule)
	m.addReadyPod("StatefulSet", "database", m.name, `"tolerations": [{"operator": "Exists"}],`)
	m.addDaemon("storage", m.name+"-daemon")
	m.addBudget(m.name, m.name, "--max-unavailable", 0, "SyncFailed")
	m.addBudget(m.name+"-daemon", m.name+"-daemon", "--min-available", 0, "SyncFailed")
	m.startRebooter()
	m.put("/fault", "")
	m.launch()
	m.wantCondition("fault", "True/RebootBlocked", m.name+"-database")
	// The next count would work for that of the DaemonSet too.
	m.setBudget(m.name, 1, "SufficientPods")
	m.Eventually("the other budget is in the way", func() string {
		return unlessContains(m.wantCondition("fault", "True/RebootBlocked"), m.name+"-storage")
	})
	m.setBudget(m.name+"-daemon", 1, "SufficientPods")
	m.awaitRequest()
}

func testADaemonThatIsMissingAfterAReboot(t *testing.T) {
	m := newMachine(t, "\n- {name: daemons, file: {path: /fault}, taint: taintd.io/daemons:NoSchedule, drain: true, reboot: true, budget: daemons}"+
		"\nbudgets: {daemons: {maxNodes: 1}}")
	m.addDaemon("network", m.name)
	m.startRebooter()
	m.put("/fault", "")
	m.launch()
	m.awaitRequest()
	m.agent.Kill()
	m.drop("/fault")
	m.Call(http.MethodPatch, "/api/v1/namespaces/default/pods/"+m.name+"-network/status", `{"status": {"phase": "Failed"}}`, nil)
	m.restart()

	m.wantTaints()
	m.Eventually("it says why", func() string {
		return unlessContains(m.wantCondition("daemons", "True/Returning"), "the cordon stands for the taint until it has a pod again of DaemonSet default/owner")
	})
	if node := m.Node(m.name); !node.Spec.Unschedulable || len(m.Slots("daemons")) != 1 {
		t.Fatalf("it has %+v, and %d slots", node.Spec, len(m.Slots("daemons")))
	}
	m.taintd(1, "wait NODE --rule daemons --for clear --timeout 2s", "is not clear")
	m.WaitMetric(m.address, `taintd_taint_applied{effect="NoSchedule"`, 1)
	m.addDaemon("network-2", m.name)
	m.WaitSlots("daemons", 0)
	if history := m.taintd(0, "history NODE", "gives way to the cordon"); m.Node(m.name).Spec.Unschedulable {
		t.Errorf("it is still cordoned, after\n%s", history)
	}
}

func unlessContains(got, part string) string {
	return lab.Unless(strings.Contains(got, part), fmt.Sprintf("%q", got))
}
