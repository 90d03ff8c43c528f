package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// The simulation has the races. These show the same on a real API server.

func (h *host) setReady(status string) {
	h.t.Helper()
	h.Call(http.MethodPatch, "/api/v1/nodes/"+h.name+"/status", `{"status": {"conditions": [{"type": "Ready", "status": "`+status+`"}]}}`, nil)
}

// inRack adds a ready Node whose label key is name. So each test has groups of its own.
func inRack(t *testing.T, name, rack string) *host {
	t.Helper()
	h := newHost(t, fmt.Sprintf(`{%q: %q}`, name, rack), "{}")
	h.setReady("True")
	return h
}

func gated(name, budget string) string {
	return ownRule(name, name, budget)
}

func TestANodeStartsWhenItsWindowOpens(t *testing.T) {
	h := parallelHost(t)
	zone, err := time.LoadLocation("Asia/Kathmandu")
	h.Must(err)
	opens := time.Now().Add(15 * time.Second).In(zone).Truncate(time.Second)
	h.put("/fault", "")
	h.start(gated("window", fmt.Sprintf("maxNodes: 1, windows: [{days: %s, from: %q, to: %q, timeZone: %s}]",
		opens.Weekday(), opens.Format(time.TimeOnly), opens.Add(time.Hour).Format("15:04"), zone)))
	h.wantCondition("window", "True/OutsideWindow", opens.Format("Mon 2006-01-02 15:04 MST"))
	h.WaitMetric(h.address, `taintd_rule_waiting{reason="OutsideWindow"`, 1)
	h.taintd(0, "status NODE", "held", "opens")
	h.wantTaints(ownTaint("window"))
	if early := time.Until(opens); early > 0 {
		t.Errorf("it started %s early", early)
	}
}

func TestAGateIsAskedOnlyBeforeTheStart(t *testing.T) {
	h := parallelHost(t)
	h.put("/freeze", "")
	h.start(gated("gate", "maxNodes: 1, holdWhile: [{condition: {type: Trouble}}, {file: {path: /freeze}}]"))
	h.put("/fault", "")
	h.wantCondition("gate", "True/GateClosed", "file gate fires", "/freeze")
	h.wantTaints(ownSoftTaint("gate"))
	h.drop("/freeze")
	h.wantTaints(ownTaint("gate"))

	history := h.RecordNode(h.name)
	h.put("/freeze", "")
	h.Kubectl("taint", "node", h.name, ownTaint("gate")+"-")
	h.wantTaints(ownTaint("gate"))
	h.wantHistory(history, ownTaint("gate"), "", ownTaint("gate"))
}

func TestUnavailablePeersUseUpTheirGroupsShare(t *testing.T) {
	t.Parallel()
	const name = "peers"
	h, down, cordoned := inRack(t, name, "a"), inRack(t, name, "a"), inRack(t, name, "a")
	inRack(t, name, "a")
	inRack(t, name, "b").setReady("False")
	down.setReady("Unknown")
	h.Kubectl("cordon", down.name, cordoned.name)
	h.start(gated(name, "maxNodes: 50%, per: peers, countUnavailable: true"))
	h.put("/fault", "")
	h.wantCondition(name, "True/PeersUnavailable", down.name+" (not Ready)", cordoned.name+" (cordoned)")
	// The other is both, and counts once.
	h.Kubectl("uncordon", cordoned.name)
	h.wantTaints(ownTaint(name))
}

// It changes every agent's rights, so it runs alone.
func TestANodeThatAnotherRuleHasTakenIsUnavailable(t *testing.T) {
	useManifests(suite.Use(t), tools.Path)
	const name, rules = "mates", `
- {name: patching, file: {path: /patch}, taint: taintd.io/patching:NoSchedule, drain: true, budget: patching}
- {name: repair, file: {path: /repair}, taint: taintd.io/repair:NoSchedule, drain: true, budget: repair}
- {name: parked, file: {path: /parked}, taint: taintd.io/parked:NoSchedule, cordon: true}
budgets: {patching: &terms {maxNodes: 1, per: mates, countUnavailable: true}, repair: *terms}`
	first, second := inRack(t, name, "a"), inRack(t, name, "a")
	first.start(rules)
	second.start(rules)
	for _, other := range []string{"repair", "parked"} {
		first.put("/"+other, "")
		first.wantTaints(ownTaint(other))
		second.put("/patch", "")
		second.wantCondition("patching", "True/PeersUnavailable", first.name)
		second.drop("/patch")
		first.drop("/" + other)
		second.wantTaints()
		first.wantTaints()
	}

	first.put("/repair", "")
	second.put("/patch", "")
	tainted := func() int {
		return strings.Count(lab.Taints(first.Node(first.name))+lab.Taints(second.Node(second.name)), ":NoSchedule")
	}
	first.Eventually("one of two that start at once goes", func() string { return lab.Unless(tainted() > 0, "neither does") })
	waiter, rule := first, "repair"
	if strings.Contains(lab.Taints(first.Node(first.name)), ":NoSchedule") {
		waiter, rule = second, "patching"
	}
	waiter.wantCondition(rule, "True/PeersUnavailable")
	if tainted() != 1 {
		t.Error("both go")
	}
}

func TestTheTotalCapsTheGroupsAndASickNodeKeepsItsSlots(t *testing.T) {
	t.Parallel()
	const name = "total"
	rules := "\n- {name: health, file: {path: /sick}}" + gated(name, "maxNodes: 1, per: total, maxTotal: 1, settle: 2s")
	first, second := inRack(t, name, "a"), inRack(t, name, "b")
	second.witnessed = true
	first.start(rules)
	second.start(rules)
	first.put("/fault", "")
	first.wantTaints(ownTaint(name))
	second.put("/fault", "")
	second.wantCondition(name, "True/BudgetExhausted")
	history := second.RecordNode(second.name)

	first.put("/sick", "")
	first.drop("/fault")
	first.wantTaints(ownSoftTaint(name))
	first.wantCondition(name, "False/NotSettled", "rule health is not ok")
	first.restart(rules)
	first.WaitMetric(first.address, "taintd_budget_settling", 1)
	status := first.taintd(0, "status -l total", "rule health is not ok")
	if fields := strings.Join(strings.Fields(status), " "); !strings.Contains(fields, "total total 1/1 "+first.name) {
		t.Errorf("the total is not in:\n%s", status)
	}
	fleet{second}.awaitRetry()
	second.wantHistory(history, ownSoftTaint(name))

	first.annotate("taintd.io/ignore", `"health"`)
	second.wantTaints(ownTaint(name))
	first.Eventually("the first has lost its mark", func() string {
		labels := first.Node(first.name).Labels
		return lab.Unless(labels["taintd.io/budgeted"] == "", fmt.Sprint(labels))
	})
}
