package api

import (
	"fmt"
	"net/http"
	"testing"
)

// These are part of TestReboots, which gives them their rights. No controller runs, so each sets its budgets' status.

// addDaemon adds a Ready pod that stays, with the label app.
func (h *host) addDaemon(name, app string) { h.addReadyPod("DaemonSet", name, app, "") }

func (h *host) addReadyPod(owner, name, app, spec string) {
	h.addPod(name, ownedBy(owner), spec)
	h.Kubectl("label", "pod", h.name+"-"+name, "app="+app)
	h.Call(http.MethodPatch, "/api/v1/namespaces/default/pods/"+h.name+"-"+name+"/status",
		`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`, nil)
}

// addBudget takes kubectl's flag for its limit, which is 1.
func (h *host) addBudget(name, app, limit string, room int, reason string) {
	h.Kubectl("create", "pdb", name, "--selector", "app="+app, limit, "1")
	h.Cleanup(func() { h.Kubectl("delete", "pdb", name) })
	h.setBudget(name, room, reason)
}

func (h *host) setBudget(name string, room int, reason string) {
	h.Call(http.MethodPatch, "/apis/policy/v1/namespaces/default/poddisruptionbudgets/"+name+"/status", fmt.Sprintf(`{"status": {
		"observedGeneration": 1, "disruptionsAllowed": %d, "currentHealthy": %d, "desiredHealthy": 1, "expectedPods": 3, "conditions": [
		{"type": "DisruptionAllowed", "status": %q, "reason": %q, "message": "as the test says", "lastTransitionTime": "2027-01-01T00:00:00Z"}]}}`,
		room, room+1, map[bool]string{true: "True", false: "False"}[room > 0], reason), nil)
}

const rebootingRule = "\n- {name: fault, file: {path: /fault}, taint: " + fault + ", drain: true, reboot: true}"

func testThreeNodesShareOneRoom(t *testing.T) {
	t.Parallel()
	var fleet []*machine
	for range 3 {
		m := machineOn(soleHost(t), rebootingRule)
		m.witnessed = true
		m.addDaemon("storage", "three")
		m.startRebooter()
		m.put("/fault", "")
		fleet = append(fleet, m)
	}
	fleet[0].addBudget("three", "three", "--min-available", 1, "SufficientPods")
	for _, m := range fleet {
		m.launch()
	}
	for len(fleet) > 1 {
		var m *machine
		m, fleet = nextDown(fleet)
		for _, other := range fleet {
			other.wantCondition("fault", "True/RebootBlocked", "default/three")
		}
		hostsOf(fleet).awaitRetry()
		wantNoneDown(t, fleet, "together with "+m.name)
		m.agent.Kill()
		m.drop("/fault")
		m.restart()
	}
	fleet[0].awaitRequest()
}

func testTwoPodsOfOneNodeNeedTwoRooms(t *testing.T) {
	m := newMachine(t, rebootingRule)
	m.addDaemon("first", m.name)
	m.addDaemon("second", m.name)
	m.addBudget(m.name, m.name, "--min-available", 1, "SufficientPods")
	m.startRebooter()
	m.put("/fault", "")
	m.launch()
	m.wantCondition("fault", "True/RebootBlocked", "2 pods", "room for 1")
}

func testBudgetsThatCannotJudge(t *testing.T) {
	m := newMachine(t, rebootingRule)
	m.addDaemon("failed", m.name+"-failed")
	m.addBudget(m.name+"-failed", m.name+"-failed", "--max-unavailable", 0, "SyncFailed")
	m.addDaemon("twice", m.name+"-twice")
	m.addBudget(m.name+"-a", m.name+"-twice", "--min-available", 1, "SufficientPods")
	m.addBudget(m.name+"-b", m.name+"-twice", "--min-available", 1, "SufficientPods")
	m.startRebooter()
	m.put("/fault", "")
	m.launch()
	m.awaitRequest()
	m.wantCondition("fault", "True/Rebooting", "passing over", m.name+"-failed, which says SyncFailed", m.name+"-a and "+m.name+"-b")
}

func testADrainWaitsForTheRoomOfAReboot(t *testing.T) {
	rebooting := newMachine(t, rebootingRule)
	draining, app := soleHost(t), rebooting.name
	const toleration = `"tolerations": [{"key": "taintd.io/fault", "operator": "Exists"}],`
	rebooting.addReadyPod("StatefulSet", "storage", app, toleration)
	draining.addReadyPod("StatefulSet", "storage", app, toleration)
	rebooting.addBudget(app, app, "--min-available", 1, "SufficientPods")
	rebooting.startRebooter()
	rebooting.put("/fault", "")
	rebooting.launch()
	rebooting.awaitRequest()

	draining.put("/maintenance", "")
	draining.start(drainedMaintenance)
	draining.wantCondition("maintenance", "True/DrainBlocked", "the reboot of "+rebooting.name, "default/"+app)
	draining.wantEvicted()

	rebooting.agent.Kill()
	rebooting.drop("/fault")
	rebooting.restart()
	draining.wantEvicted("storage")
}

func testAHostThatRefusesGivesItsRoomBack(t *testing.T) {
	refusing := newMachine(t, rebootingRule)
	sound, app := machineOn(soleHost(t), rebootingRule), refusing.name
	for _, m := range []*machine{refusing, sound} {
		m.addDaemon("storage", app)
		m.startRebooter()
		m.put("/fault", "")
	}
	refusing.addBudget(app, app, "--min-available", 1, "SufficientPods")
	refusing.refuses.Store(true)
	refusing.launch()
	refusing.wantCondition("fault", "True/RebootFailed", "a backup blocks")
	sound.launch()
	sound.awaitRequest()
}
