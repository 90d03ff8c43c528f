package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const pausePath = "/api/v1/namespaces/taintd/configmaps/taintd-pause"

// taintd runs a command, and checks its exit code and what it says.
func (h *host) taintd(code int, command string, parts ...string) string {
	h.t.Helper()
	got, output := h.Try(h.Taintd(strings.Fields(strings.ReplaceAll(command, "NODE", h.name))...))
	if got != code {
		h.t.Errorf("taintd %s exits %d, want %d:\n%s", command, got, code, output)
	}
	wantText(h.t, output, parts...)
	return output
}

// pausingHost is for the tests that pause, which run alone.
func pausingHost(t *testing.T) *host {
	t.Helper()
	h := soleHost(t)
	h.Cleanup(func() { h.Request(lab.AdminToken, http.MethodDelete, pausePath, "") })
	return h
}

func (p *proxy) evictions() int {
	return len(slices.DeleteFunc(p.requests(), func(r string) bool { return !strings.Contains(r, "guarded/eviction") }))
}

func TestAPauseStopsADrain(t *testing.T) {
	h := pausingHost(t)
	useManifests(h.Cluster, tools.Path)
	h.addGuardedPod()
	p := h.proxy()
	rules := with(faultRule, "drain: true") + maintenanceRule
	h.start(rules)
	h.put("/fault", "")
	h.wantCondition("fault", "True/DrainBlocked")

	h.taintd(0, "pause fault --reason incident-7", "rule fault paused by admin at ", ": incident-7")
	h.wantCondition("fault", "True/Paused")
	h.awaitRound(p)
	asked := p.evictions()
	h.Kubectl("delete", "pdb", h.name)
	h.wantCondition("fault", "True/Paused", "by admin", "incident-7")
	h.WaitMetric(h.address, `taintd_rule_paused{rule="fault"}`, 1)
	h.taintd(0, "status", "rule fault paused by admin at ", "incident-7")
	h.taintd(0, "status -o json", `"by": "admin"`)
	h.put("/maintenance", "") // another rule goes on
	h.wantTaints(maintenance, fault)
	h.drop("/maintenance")
	h.restart(rules)
	h.awaitRound(p)
	if now := p.evictions(); asked == 0 || now != asked {
		t.Errorf("it had asked for %d evictions when it paused, and has now for %d", asked, now)
	}
	h.wantTaints(fault)

	// Even an empty node does not count as drained meanwhile.
	h.finishPod("guarded")
	h.taintd(1, "wait NODE --rule fault --timeout 5s", "rule fault is paused")
	h.taintd(0, "resume fault", "ended: rule fault paused by admin")
	h.taintd(0, "wait NODE --rule fault --timeout 1m", "is drained")
	if code, _ := h.Request(lab.AdminToken, http.MethodGet, pausePath, ""); code != http.StatusNotFound {
		t.Errorf("with nothing paused, its object answers %d", code)
	}
}

func TestUnderAPauseNothingNewComesAndRecoveriesClear(t *testing.T) {
	h := pausingHost(t)
	h.start(with(faultRule, "evictAfter: 3s") + maintenanceRule + with(witnessRule, "for: 3s"))
	h.put("/fault", "")
	h.wantTaints(fault)
	h.taintd(0, "pause --all --reason night", "all rules paused")
	h.waitLog("msg=paused")
	history := h.RecordNode(h.name)
	h.put("/maintenance", "")
	h.wantCondition("maintenance", "True/Paused")
	h.taintd(0, "status NODE", "held")
	h.taintd(0, "pause --all --reason morning")
	h.Eventually("the condition has the new reason", func() string {
		message := h.wantCondition("maintenance", "True/Paused")
		return lab.Unless(strings.Contains(message, "morning"), message)
	})
	h.catchUp() // the witness takes as long as evictAfter
	h.drop("/fault")
	h.wantTaints()
	h.wantHistory(history, fault, "")

	h.taintd(2, "resume maintenance", "all rules are paused", "resume --all")
	h.taintd(0, "resume --all")
	h.wantTaints(maintenance)
}

func TestAPauseRefusesBadInput(t *testing.T) {
	h := pausingHost(t)
	h.start(maintenanceRule)
	h.wantCondition("maintenance", "False/FileMissing")
	h.taintd(2, "pause maintenance upkeep --reason x", `unknown rule "upkeep"`)
	h.taintd(2, "pause maintenance", "--reason is required")
	h.taintd(2, "pause --reason x", "name rules or pass --all")
	h.taintd(2, "resume upkeep", `unknown rule "upkeep"`)
	h.taintd(0, "resume maintenance", "there was no such pause")
	h.cycle()

	// One that is made by hand counts too, and its text stays text.
	h.Kubectl("-n", "taintd", "create", "configmap", "taintd-pause", "--from-literal", "maintenance=by \x1b[2Jhand")
	h.waitLog("msg=paused")
	h.put("/maintenance", "")
	if said := h.wantCondition("maintenance", "True/Paused") + h.taintd(0, "status", "hand"); strings.Contains(said, "\x1b") {
		t.Errorf("an escape got through in %q", said)
	}
}

func TestAPauseNamesTheNodesOfAnotherInstall(t *testing.T) {
	h, other := pausingHost(t), soleHost(t)
	h.start(maintenanceRule)
	h.wantCondition("maintenance", "False/FileMissing")
	h.Kubectl("annotate", "node", other.name, fmt.Sprintf(`%s={"version":1,"install":"elsewhere","node":%q}`, stateKey, h.Node(other.name).UID))
	h.taintd(0, "pause --all -n taintd --reason x", "NOT paused on 1 node, whose agents belong to the install in namespace elsewhere: "+other.name)
}

func TestAPauseOutlastsARestartOfTheAPIServer(t *testing.T) {
	h := pausingHost(t)
	h.start(maintenanceRule)
	h.KillAPIServer()
	h.waitLog("watching the pause")
	h.agent.Signal(syscall.SIGSTOP)
	h.StartAPIServer()
	h.taintd(0, "pause --all --reason x")
	history := h.RecordNode(h.name)
	h.put("/maintenance", "")
	h.agent.Signal(syscall.SIGCONT)
	h.wantCondition("maintenance", "True/Paused")
	h.wantHistory(history, "")
}

func TestCleanupRemovesRequestsAndThePause(t *testing.T) {
	h := pausingHost(t)
	h.start(maintenanceRule)
	h.wantCondition("maintenance", "False/FileMissing")
	h.taintd(0, "maintenance start NODE --reason x")
	h.wantTaints(maintenance)
	h.taintd(0, "pause --all --reason x")
	h.agent.Kill()
	h.taintd(0, "cleanup --force", "annotation taintd.io/request", "configmap/taintd-pause: removed the pause")
	if code, _ := h.Request(lab.AdminToken, http.MethodGet, pausePath, ""); code != http.StatusNotFound || len(h.Node(h.name).Annotations) > 0 {
		t.Errorf("the pause answers %d, and the Node has %v", code, h.Node(h.name).Annotations)
	}
}
