package api

import (
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
)

// These try maintenance start --reboot --wait. They are part of TestPeopleAndReboots, which gives them their rights.

func testAWaitForARebootEndsWhenTheNodeIsBack(t *testing.T) {
	m := newMachine(t, drainedMaintenance)
	m.startWithRebooter("maintenance")
	waiter := m.Spawn(m.Taintd("maintenance", "start", m.name, "--reason", "kernel", "--reboot", "--wait", "--timeout", "1m"))
	m.setReady("False")
	m.awaitReboot()
	m.wantOutput(waiter, "the node has rebooted")
	m.setReady("True")
	if code := waiter.Wait(); code != 0 || lab.Taints(m.Node(m.name)) != "" || !strings.Contains(waiter.Log(), m.name+" is back") {
		t.Errorf("it exits %d:\n%s", code, waiter.Log())
	}
}

// The Node still records the boot before.
func testARebootThatIsRequestedJustAfterABoot(t *testing.T) {
	m := newMachine(t, drainedMaintenance)
	m.startWithRebooter("maintenance")
	m.agent.Kill()
	m.put("/proc/sys/kernel/random/boot_id", "booted-by-hand")
	waiter := m.Spawn(m.Taintd("maintenance", "start", m.name, "--reason", "kernel", "--reboot", "--wait", "--timeout", "1m"))
	m.wantOutput(waiter, "waiting:")
	m.launch()
	m.awaitReboot()
	if code := waiter.Wait(); code != 0 || m.requests.Load() != 1 {
		t.Errorf("it exits %d after %d reboots:\n%s", code, m.requests.Load(), waiter.Log())
	}
}

// fireUnseen makes a rule's file while the agent is away. So the rule cannot reboot by itself before a request comes.
func (m *machine) fireUnseen(rule, file string) {
	m.t.Helper()
	m.startWithRebooter(rule)
	m.agent.Kill()
	m.put(file, "")
}

// rebootAndWait asks for a reboot while the agent is away, and returns the command that waits. boot runs while the host is down.
func (m *machine) rebootAndWait(rule string, boot func()) *lab.Process {
	m.t.Helper()
	m.agent.Kill()
	waiter := m.Spawn(m.Taintd("maintenance", "start", m.name, "--rule", rule, "--reason", "kernel", "--reboot", "--wait", "--timeout", "2m"))
	m.wantOutput(waiter, "waiting:")
	m.launch()
	m.awaitRequest()
	m.agent.Kill()
	boot()
	m.restart()
	return waiter
}

// wantBackOnlyAfter is for a rule that keeps the node after its reboot, until mend has run. Meanwhile the command says why.
func (m *machine) wantBackOnlyAfter(rule, why string, boot, mend func()) {
	m.t.Helper()
	waiter := m.rebootAndWait(rule, boot)
	m.wantOutput(waiter, why)
	mend()
	if code := waiter.Wait(); code != 0 || lab.Taints(m.Node(m.name)) != "" || strings.Contains(waiter.Log(), "stays out") {
		m.t.Errorf("it exits %d:\n%s", code, waiter.Log())
	}
}

func testAWaitForARebootOutlastsASickness(t *testing.T) {
	const name = "convalescent"
	m := newMachine(t, "\n- {name: convalescent, manual: {}, taint: "+ownTaint(name)+", drain: true, budget: convalescent}"+
		"\n- {name: well, file: {path: /sick}}\nbudgets: {convalescent: {maxNodes: 1, settle: 1h}}")
	m.startWithRebooter("well")
	m.wantBackOnlyAfter(name, "rule well is not ok", func() { m.put("/sick", "") }, func() { m.drop("/sick") })
}

func testAWaitForARebootOutlastsAVerify(t *testing.T) {
	const name = "examined"
	m := newMachine(t, "\n- {name: examined, file: {path: /fault}, taint: "+ownTaint(name)+", drain: true, verify: "+workPod+"}")
	m.startWithRebooter(name)
	burnIn := drill{machine: m, verdict: "Succeeded"}
	m.wantBackOnlyAfter(name, "Verifying", func() {}, func() {
		m.Eventually("the verify has its label", func() string {
			return lab.Unless(m.Node(m.name).Labels["hardware"] == "work", m.agent.Log())
		})
		burnIn.runDaemonSet()
	})
}

// The rule fires as well, so it has the node for more than the request.
func testAWaitForARebootOutlastsACriticalPod(t *testing.T) {
	const name = "rehearsed"
	m := newMachine(t, "\n- {name: rehearsed, file: {path: /update}, severity: info, taint: "+ownTaint(name)+", drain: true, reboot: true}")
	m.addPod("network", ownedBy("DaemonSet"), `"priorityClassName": "system-node-critical",`)
	m.reportPod("network", "test://1", "True")
	m.fireUnseen(name, "/update")
	m.wantBackOnlyAfter(name, "-network is not Ready", func() {
		m.drop("/update")
		m.reportPod("network", "test://2", "False")
	}, func() { m.reportPod("network", "test://2", "True") })
}

func testAWaitForARebootOutlastsClearAfter(t *testing.T) {
	const name = "lingering"
	m := newMachine(t, "\n- {name: lingering, file: {path: /update}, interval: 1s, clearAfter: 5s, taint: "+ownTaint(name)+", drain: true, reboot: true}")
	m.fireUnseen(name, "/update")
	m.wantBackOnlyAfter(name, "is back", func() { m.drop("/update") }, func() {})
}

func testAWaitForARebootEndsWhereTheRuleStillFires(t *testing.T) {
	const name = "uncured"
	m := newMachine(t, "\n- {name: uncured, file: {path: /fault}, taint: "+ownTaint(name)+", drain: true, reboot: true}")
	m.fireUnseen(name, "/fault")
	waiter := m.rebootAndWait(name, func() {})
	m.Eventually("the command has ended", func() string {
		if m.asked.Load() { // the rule has attempts of its own
			m.restart()
		}
		return lab.Unless(waiter.Ended(), waiter.Log())
	})
	if code := waiter.Wait(); code != 0 || !strings.Contains(waiter.Log(), "it stays out, since rule uncured has it") {
		t.Errorf("it exits %d:\n%s", code, waiter.Log())
	}
}
