package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// drainedMaintenance is the rule by which people take a node out gracefully.
var drainedMaintenance = with(strings.Replace(maintenanceRule, "NoExecute", "NoSchedule", 1), "drain: true, cordon: true")

const drainingTaint = "maintenance=true:NoSchedule"

// rack returns hosts that the selector matches, and that no other test's does.
func rack(t *testing.T, count int) (selector string, hosts []*host) {
	t.Helper()
	name := strings.ToLower(t.Name()[strings.LastIndex(t.Name(), "/")+1:])
	for range count {
		hosts = append(hosts, newHost(t, fmt.Sprintf(`{"rack": %q}`, name), "{}"))
	}
	return "-l rack=" + name, hosts
}

// requestByHand is a colleague's.
func (h *host) requestByHand(rule string) {
	h.annotate("taintd.io/request", fmt.Sprintf("%q", `{"`+rule+`": {"by": "technician", "reason": "hands inside"}}`))
}

func (h *host) annotation(key string) string { return h.Node(h.name).Annotations["taintd.io/"+key] }

// startWithRebooter returns once the Node records that it can reboot.
func (m *machine) startWithRebooter(rule string) {
	m.t.Helper()
	m.startRebooter()
	m.launch()
	m.wantCondition(rule, "False/FileMissing")
	m.Eventually("the rebooter is recorded", func() string {
		return lab.Unless(strings.Contains(m.annotation("state"), `"rebooter":true`), m.annotation("state"))
	})
}

// They change every agent's rights, so they run alone.
func TestPeopleAndReboots(t *testing.T) {
	useManifests(suite.Use(t), tools.Path)
	t.Run("hosts", func(t *testing.T) {
		t.Run("wide-reboot", testAWideRebootPassesOverEachHold)
		t.Run("accepted", testARequestWaitsOutAnAcceptedReboot)
		t.Run("back", testAWaitForARebootEndsWhenTheNodeIsBack)
		t.Run("back-and-well", testAWaitForARebootOutlastsASickness)
		t.Run("back-and-verified", testAWaitForARebootOutlastsAVerify)
		t.Run("back-with-daemons", testAWaitForARebootOutlastsACriticalPod)
		t.Run("back-and-clear", testAWaitForARebootOutlastsClearAfter)
		t.Run("back-uncured", testAWaitForARebootEndsWhereTheRuleStillFires)
		t.Run("just-booted", testARebootThatIsRequestedJustAfterABoot)
		t.Run("sick", testASickNodeInStatusHistoryAndReport)
		t.Run("state-removed", testWhatARemovedStateLeavesIsNamed)
	})
}

func testAWideRebootPassesOverEachHold(t *testing.T) {
	t.Parallel()
	selector, hosts := rack(t, 4)
	var machines []*machine
	for _, h := range hosts {
		machines = append(machines, machineOn(h, drainedMaintenance))
		machines[len(machines)-1].startWithRebooter("maintenance")
	}
	requested, cordoned, atTheHost, free := machines[0], machines[1], machines[2], machines[3]
	requested.taintd(0, "maintenance start NODE --reason case-open")
	cordoned.Kubectl("cordon", cordoned.name)
	atTheHost.put("/maintenance", "")
	atTheHost.wantCondition("maintenance", "True/Drained")

	free.taintd(0, "maintenance start "+selector+" --reason kernel --reboot --force", free.name+": requested maintenance, with a reboot",
		requested.name+": passed over", "case-open", cordoned.name+": passed over", atTheHost.name+": passed over")
	for _, m := range machines[:3] {
		if strings.Contains(m.annotation("request"), "reboot") {
			t.Errorf("%s has %s", m.name, m.annotation("request"))
		}
	}
	free.awaitRequest()
}

func TestAWideStopEndsOnlyOnesOwnRequests(t *testing.T) {
	t.Parallel()
	selector, hosts := rack(t, 2)
	mine, theirs := hosts[0], hosts[1]
	theirs.requestByHand("maintenance")
	for _, h := range hosts {
		h.start(maintenanceRule)
	}
	mine.wantCondition("maintenance", "False/FileMissing")
	theirs.wantCondition("maintenance", "True/Requested")
	mine.taintd(0, "maintenance start "+selector+" --reason mine --force", theirs.name+": passed over")
	mine.wantTaints(maintenance)
	mine.taintd(0, "maintenance stop "+selector+" --wait --timeout 10s", mine.name+" is clear", theirs.name+": passed over", "by technician: hands inside")
	if !strings.Contains(theirs.annotation("request"), "technician") {
		t.Fatal("the technician's request has gone")
	}

	theirs.taintd(0, "maintenance stop NODE --wait --timeout 1m", "ended the request for maintenance by technician")
	wantText(t, words(theirs.taintd(0, "history NODE")), "maintenance admin removed "+maintenance+" the request has ended")
}

func words(output string) string { return strings.Join(strings.Fields(output), " ") }

func TestAWideIgnoreGivesNobodysNodeBack(t *testing.T) {
	t.Parallel()
	selector, hosts := rack(t, 4)
	requested, atTheHost, older, free := hosts[0], hosts[1], hosts[2], hosts[3]
	requested.requestByHand("maintenance")
	atTheHost.put("/maintenance", "")
	for _, h := range hosts {
		h.start(maintenanceRule + faultRule)
		h.wantCondition("fault", "False/FileMissing")
	}
	wantIgnores := func(want ...string) {
		t.Helper()
		for i, h := range hosts {
			if got := h.annotation("ignore"); got != want[i] {
				t.Fatalf("host %d ignores %q, not %q", i, got, want[i])
			}
		}
	}
	free.taintd(0, "ignore "+selector+" --rule *", requested.name+": passed over", "hands inside", atTheHost.name+": passed over", "--force")
	wantIgnores("", "", "*", "*")
	free.taintd(0, "ignore "+selector+" --rule * --force")
	wantIgnores("*", "*", "*", "*")
	free.taintd(0, "ignore "+selector+" --rule * --undo")

	older.taintd(0, "ignore NODE --rule fault --reason loose-sensor")
	free.taintd(0, "ignore "+selector+" --rule fault")
	wantIgnores("fault", "fault", "fault", "fault")
	free.taintd(0, "ignore "+selector+" --rule fault --undo", older.name+": passed over", "loose-sensor")
	wantIgnores("", "", "fault", "")
}

// It sweeps the whole cluster, so it runs alone.
func TestCleanupLeavesANodeThatIsOutForRepair(t *testing.T) {
	h, other := soleHost(t), soleHost(t)
	other.put("/fault", "")
	for _, each := range []*host{h, other} {
		each.start(maintenanceRule + faultRule)
		each.wantCondition("maintenance", "False/FileMissing")
	}
	h.taintd(0, "maintenance start NODE --reason case-open --wait --timeout 1m")
	h.agent.Kill()
	other.agent.Kill()

	h.taintd(2, "cleanup", "node/"+other.name+": removed", h.name, "case-open", "--force")
	if lab.Taints(h.Node(h.name)) != maintenance || lab.Taints(h.Node(other.name)) != "" {
		t.Fatalf("the taints are %q and %q", lab.Taints(h.Node(h.name)), lab.Taints(h.Node(other.name)))
	}
	h.taintd(0, "cleanup --force", "nothing of taintd is left")
	h.wantTaints()
}

func testARequestWaitsOutAnAcceptedReboot(t *testing.T) {
	m := newMachine(t, drainedMaintenance+with(faultRule, "drain: true, reboot: true"))
	m.startWithRebooter("fault")
	m.put("/fault", "")
	m.awaitRequest()
	m.taintd(1, "maintenance start NODE --reason fan --wait --timeout 3s", "is not drained: the host has been asked to reboot")

	waiter := m.Spawn(m.Taintd("wait", m.name, "--timeout", "1m"))
	m.drop("/fault")
	m.restart()
	if code := waiter.Wait(); code != 0 || strings.Contains(m.annotation("state"), `"reboot":`) {
		t.Errorf("it exits %d under %s:\n%s", code, m.annotation("state"), waiter.Log())
	}
	m.wantTaints(drainingTaint)
}

func (h *host) wantOutput(p *lab.Process, part string) {
	h.t.Helper()
	h.Eventually("the command says "+part, func() string { return lab.Unless(strings.Contains(p.Log(), part), p.Log()) })
}

// It sweeps the whole cluster, so it runs alone.
func TestCleanupBesideANodeThatIsPoweredOff(t *testing.T) {
	h := soleHost(t)
	h.put("/fault", "")
	h.start(faultRule)
	h.wantTaints(fault)
	h.agent.Kill()
	pod := h.addAgentPod()
	h.setReady("True")
	h.Call(http.MethodDelete, pod, "", nil)
	h.taintd(1, "cleanup", "agents still run")
	h.setReady("Unknown")
	h.taintd(0, "cleanup", "node/"+h.name+": removed taint "+fault)
}
