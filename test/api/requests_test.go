package api

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// Its host has no system bus, so the built-in maintenance rule can never tell.
func TestARequestWorksUnderTheBuiltInRules(t *testing.T) {
	h := soleHost(t)
	_, builtIn, _ := strings.Cut(h.Read(tools.Path("internal/config/default.yaml")), "rules:")
	rules := builtIn + "budgets: {disk: {maxNodes: 10%}, gpu: {maxNodes: 10%}}"
	h.start(rules)
	h.wantCondition("maintenance", "Unknown/NoSystemBus")
	for _, restart := range []bool{false, true} {
		h.taintd(0, "maintenance start NODE --reason new-disk --wait --timeout 1m", h.name+": requested maintenance", "is drained")
		h.wantTaints(maintenance)
		h.wantCondition("maintenance", "True/Requested", "by admin", "new-disk")
		h.taintd(0, "status NODE", "REQUESTED", "admin", "new-disk")
		if restart {
			h.agent.Kill()
		}
		h.taintd(0, "maintenance stop NODE", "ended the request for maintenance by admin")
		if restart {
			h.start(rules)
		}
		h.wantTaints()
		h.wantCondition("maintenance", "Unknown/NoSystemBus")
	}
}

func TestAWaitSaysThatTheAgentHasNotSeenTheRequest(t *testing.T) {
	h := parallelHost(t)
	h.start(maintenanceRule)
	h.wantCondition("maintenance", "False/FileMissing")
	h.agent.Kill()
	h.taintd(1, "maintenance start NODE --reason x --wait --timeout 5s", "the agent has not taken up the request yet")
}

func TestARequestAndAProbeEachKeepTheTaint(t *testing.T) {
	h := parallelHost(t)
	h.witnessed = true
	h.start(maintenanceRule + faultRule)
	h.wantCondition("fault", "False/FileMissing")
	history := h.RecordNode(h.name)
	h.taintd(0, "maintenance start NODE --reason x")
	h.wantTaints(maintenance)
	h.put("/maintenance", "")
	h.wantCondition("maintenance", "True/FileExists")
	h.taintd(0, "maintenance start NODE --rule fault --reason y")
	h.wantTaints(fault, maintenance)
	h.taintd(0, "maintenance stop NODE")
	h.taintd(0, "maintenance stop NODE", "had no request")
	h.catchUp()
	h.drop("/maintenance")
	h.wantTaints(fault)

	// A request that nobody can read changes nothing.
	h.annotate("taintd.io/request", `"fault"`)
	h.wantCondition("fault", "True/ProbeUnknown")
	h.taintd(0, "status NODE", "taintd.io/request is unreadable")
	h.taintd(1, "maintenance start NODE --reason x", "unreadable")
	h.wantHistory(history, "", maintenance, maintenance+" "+fault, fault)
	h.taintd(0, "maintenance stop NODE --wait --rule fault --timeout 1m", "removed the unreadable request", "is clear")
}

func TestMaintenanceOfSeveralNodes(t *testing.T) {
	t.Parallel()
	var hosts []*host
	for range 3 {
		h := newHost(t, `{"several": "yes"}`, "{}")
		h.start(maintenanceRule + ownRule("several", "several", "maxNodes: 1"))
		h.wantCondition("several", "False/FileMissing")
		hosts = append(hosts, h)
	}
	h, names := hosts[0], hosts[0].name+" "+hosts[1].name
	for command, says := range map[string]string{
		"maintenance start " + names + " nowhere --reason x --force":     `unknown node "nowhere"`,
		"maintenance start " + names + " --reason x":                     "no budget, so all 2 nodes would go at once; add --force",
		"maintenance start " + names + " --reason x --rule sevral":       `unknown rule "sevral"`,
		"maintenance start " + names + " --reason x --force --reboot":    "needs a rule that drains",
		"maintenance start " + names + " --force":                        "--reason is required",
		"maintenance start -l several=no --reason x":                     `none matches "several=no"`,
		"maintenance start -l several=yes " + h.name + " --reason x":     "only one of those",
		"maintenance start --selector= --reason x":                       "-l is empty",
		"maintenance start --reason x":                                   "name nodes",
		"maintenance stop " + names + " --rule sevral":                   `unknown rule "sevral"`,
		"reset " + names + " nowhere":                                    `unknown node "nowhere"`,
		"maintenance begin " + names:                                     "begin",
		"maintenance start NODE --reason " + strings.Repeat("long", 100): "longer than",
	} {
		h.taintd(2, command, says)
	}
	for _, h := range hosts {
		if changed := fmt.Sprint(h.Node(h.name).Annotations); strings.Contains(changed, "request") || strings.Contains(changed, "taintd.io/reset") {
			t.Fatalf("a refused command left %s", changed)
		}
	}

	// Under a budget they take turns, and each counts once it has had its own.
	waiter := h.Spawn(h.Taintd("maintenance", "start", "-l", "several=yes", "--rule", "several", "--reason", "x", "--wait"))
	for done := 1; done <= len(hosts); done++ {
		var turn string
		h.Eventually("another node is drained", func() string {
			for _, h := range hosts {
				if strings.Contains(waiter.Log(), fmt.Sprintf("[%d/3] %s is drained", done, h.name)) {
					turn = h.name
				}
			}
			return lab.Unless(turn != "", waiter.Log())
		})
		h.taintd(0, "maintenance stop --rule several "+turn)
	}
	if code := waiter.Wait(); code != 0 {
		t.Errorf("it exits %d:\n%s", code, waiter.Log())
	}
	h.taintd(0, "wait -l several=yes --rule several --for clear --timeout 1m", "[3/3]")
	h.taintd(0, "reset -l several=yes", "[3/3]", "the agents on 3 nodes")
	h.taintd(0, "status -l several=yes", "3 nodes")
	h.taintd(0, "explain -l several=yes", "NODE", hosts[2].name)
}

func TestOnePersonDoesNotReplaceAnothersRequest(t *testing.T) {
	h := parallelHost(t)
	h.start(maintenanceRule)
	h.wantCondition("maintenance", "False/FileMissing")
	h.annotate("taintd.io/request", fmt.Sprintf("%q", `{"maintenance": {"by": "somebody", "reason": "hands inside"}}`))
	h.taintd(2, "maintenance start NODE --reason mine", "already requested by somebody: hands inside")
	h.taintd(0, "maintenance start NODE --reason mine --force")
}
