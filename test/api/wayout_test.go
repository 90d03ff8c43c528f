package api

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/taintd/taintd/test/tools"
)

// patchPair is two machines whose patch has one slot. The first has it. name is that of the rule, its key and its budget.
func patchPair(t *testing.T, name string, before func(first *machine)) (first, next *machine) {
	t.Helper()
	rules := drainedMaintenance + fmt.Sprintf(`
- {name: %[1]s, file: {path: /update}, severity: info, taint: %[2]s, drain: true, reboot: true, budget: %[1]s}
- {name: runtime, file: {path: /sick}}
budgets: {%[1]s: {maxNodes: 1, settle: 5m}}`, name, ownTaint(name))
	first, next = newMachine(t, rules), machineOn(soleHost(t), rules)
	next.witnessed = true
	first.startWithRebooter(name)
	next.startWithRebooter(name)
	before(first)
	first.put("/update", "")
	first.wantTaints(ownTaint(name))
	next.put("/update", "")
	next.wantCondition(name, "True/BudgetExhausted")
	return first, next
}

// This and the next are part of TestReboots, which gives them their rights.
func testAPersonTakesANodeWhosePatchIsBlocked(t *testing.T) {
	first, next := patchPair(t, "blocked", (*machine).addGuardedPod)
	first.wantCondition("blocked", "True/DrainBlocked")
	first.taintd(0, "maintenance start NODE --reason fan")
	next.awaitRequest()
	first.wantTaints(drainingTaint, ownSoftTaint("blocked"))
}

func testAPersonTakesANodeThatHasComeBackSick(t *testing.T) {
	first, next := patchPair(t, "sickening", func(*machine) {})
	first.awaitRequest()
	first.agent.Kill()
	first.drop("/update")
	first.put("/sick", "")
	first.restart()
	first.wantCondition("sickening", "False/NotSettled")
	first.taintd(0, "maintenance start NODE --reason look --wait --timeout 1m")
	fleet{next.host}.awaitRetry()
	next.wantCondition("sickening", "True/BudgetExhausted")
	first.wantTaints(drainingTaint, ownTaint("sickening"))
	wantNoneDown(t, []*machine{next}, "after a bad patch")
}

// A rollback takes the rule's key out of the admission policy too, so it runs alone.
func TestARequestedNodeStaysOutThroughARollback(t *testing.T) {
	h := soleHost(t)
	useManifests(h.Cluster, tools.Path)
	h.witnessed = true
	h.start(drainedMaintenance + faultRule)
	h.wantCondition("maintenance", "False/FileMissing")
	h.taintd(0, "maintenance start NODE --reason case-open --wait --timeout 1m")

	h.agent.Kill()
	h.withoutRight("deploy/daemonset.yaml", `["maintenance",`, "[")
	h.start(faultRule)
	h.wantCondition("maintenance", "True/RuleChanged", "the rule has been removed")
	h.put("/fault", "")
	h.wantTaints(drainingTaint, fault)
	h.waitRoute("/readyz", http.StatusOK, "")
	if !h.Node(h.name).Spec.Unschedulable {
		t.Error("it has been uncordoned")
	}
	h.taintd(0, "status NODE", "waiting for a person", "case-open")

	h.taintd(0, "maintenance stop NODE")
	h.wantTaints(fault)
}

func TestAWideResetPassesOverARetiredNode(t *testing.T) {
	t.Parallel()
	selector, hosts := rack(t, 2)
	retired, sound := hosts[0], hosts[1]
	for _, h := range hosts {
		h.witnessed = true
		h.put("/healthy", "")
		h.start(brokenRule + "\n- {name: lemon, retire: {rules: [fault], faults: 2, within: 30d}, taint: " + ownTaint("lemon") + "}")
	}
	retired.drop("/healthy")
	retired.wantTaints(fault)
	retired.put("/healthy", "")
	retired.wantTaints()
	retired.drop("/healthy")
	retired.wantTaints(ownTaint("lemon"))
	retired.put("/healthy", "")

	sound.taintd(0, "reset --rule lemon "+selector, retired.name+": passed over", "retired", "--force")
	retired.catchUp()
	retired.wantTaints(ownTaint("lemon"))
	sound.taintd(0, "reset --rule lemon --force "+selector, "forgets 2 faults")
	retired.wantTaints()
}
