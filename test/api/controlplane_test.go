package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const controlPlaneRules = `
- {name: update, file: {path: /update}, taint: taintd.io/update:NoSchedule, cordon: true, drain: true, reboot: true, budget: update}
- {name: broken, file: {path: /healthy, when: missing}, taint: taintd.io/broken:NoSchedule, cordon: true, drain: true, reboot: {maxAttempts: 1}, budget: broken}
- {name: parked, manual: {}, taint: taintd.io/parked:NoSchedule, cordon: true, drain: true}
budgets: {update: &racks {maxNodes: 1, per: row, countUnavailable: true}, broken: *racks}`

// controlPlanePatch is the example of a patch night, with files for its probes and a rack for each node.
const controlPlanePatch = `
- {name: update, file: {path: /update}, severity: info, taint: taintd.io/update:NoSchedule, cordon: true, drain: true, reboot: true, budget: update}
- {name: runtime, file: {path: /healthy, when: missing}}
budgets: {update: {maxNodes: 1, per: row, maxTotal: 5, countUnavailable: true, settle: 5m}}`

// The guard spans the cluster, so these run alone and in turn.
func TestTheControlPlane(t *testing.T) {
	useManifests(suite.Use(t), tools.Path)
	t.Run("three nodes", testControlPlaneNodesGoOneAtATime)
	t.Run("two faulty nodes", testTwoFaultyControlPlaneNodes)
	t.Run("nodes that come back sick", testASickControlPlaneNodeStopsThePatch)
	t.Run("a parked node", testNoControlPlaneNodeRebootsBesideOneThatIsParked)
	t.Run("a death during a pause", testAdmittedControlPlaneNodesGoOneAtATimeAfterADeath)
	t.Run("peers that are Ready and down", testAPeerThatIsReadyMayBeDown)
	t.Run("one node", func(t *testing.T) {
		m := controlPlaneNode(t, "control-plane")
		m.put("/update", "")
		m.awaitRequest()
	})
}

// controlPlaneNode has a rack of its own, and a static etcd.
func controlPlaneNode(t *testing.T, role string) *machine {
	t.Helper()
	return controlPlaneNodeWith(t, role, controlPlaneRules)
}

func controlPlaneNodeWith(t *testing.T, role, rules string) *machine {
	t.Helper()
	m := machineOn(newHost(t, fmt.Sprintf(`{"node-role.kubernetes.io/%s": "", "row": %[1]q}`, role), "{}"), rules)
	m.witnessed = true
	m.addPod("etcd", `"annotations": {"kubernetes.io/config.mirror": "x"},`, "")
	m.reportEtcd()
	m.put("/healthy", "")
	m.startRebooter()
	m.launch()
	m.wantCondition("update", "False/FileMissing")
	return m
}

// reportEtcd is the kubelet's word in the present boot.
func (m *machine) reportEtcd() {
	m.Call(http.MethodPatch, "/api/v1/namespaces/default/pods/"+m.name+"-etcd/status", fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "status": "True"}],
		"containerStatuses": [{"name": "c", "image": "none", "imageID": "", "ready": true, "restartCount": 0, "containerID": "test://%d"}]}}`, m.boots), nil)
}

// nextDown returns the one that goes down, and the others.
func nextDown(fleet []*machine) (down *machine, others []*machine) {
	i := -1
	fleet[0].Eventually("one goes down", func() string {
		i = slices.IndexFunc(fleet, func(m *machine) bool { return m.asked.Load() })
		return lab.Unless(i >= 0, "none does")
	})
	return fleet[i], slices.Delete(slices.Clone(fleet), i, i+1)
}

func wantNoneDown(t *testing.T, fleet []*machine, why string) {
	t.Helper()
	for _, m := range fleet {
		if m.asked.Load() {
			t.Fatalf("%s reboots %s", m.name, why)
		}
	}
}

func testControlPlaneNodesGoOneAtATime(t *testing.T) {
	fleet := []*machine{controlPlaneNode(t, "control-plane"), controlPlaneNode(t, "master"), controlPlaneNode(t, "etcd")}
	dead := newHost(t, `{"node-role.kubernetes.io/controlplane": "true"}`, "{}")
	fleet[0].put("/update", "")
	fleet[1].put("/update", "")
	fleet[2].drop("/healthy")
	fleet[0].wantCondition("update", "True/ControlPlaneBusy", dead.name+" (not Ready)")
	fleet[2].wantCondition("broken", "True/ControlPlaneBusy")
	fleet[2].wantTaints(ownTaint("broken"))
	wantNoneDown(t, fleet, "beside a dead node")

	dead.setReady("True")
	for len(fleet) > 0 {
		var m *machine
		m, fleet = nextDown(fleet)
		m.agent.Kill()
		m.drop("/update")
		m.put("/healthy", "")
		m.restart()
		hostsOf(fleet).awaitRetry()
		wantNoneDown(t, fleet, "before the etcd of "+m.name+" is back")
		m.Eventually("status names the pod", func() string {
			status := m.taintd(0, "status NODE")
			return lab.Unless(strings.Contains(status, m.name+"-etcd"), status)
		})
		m.reportEtcd()
		m.wantTaints()
	}
}

// Both wait for a person in the end. The way to the second's reboot is to give the first back.
func testTwoFaultyControlPlaneNodes(t *testing.T) {
	fleet := []*machine{controlPlaneNode(t, "control-plane"), controlPlaneNode(t, "master")}
	for _, m := range fleet {
		m.drop("/healthy")
	}
	for len(fleet) > 0 {
		var m *machine
		m, fleet = nextDown(fleet)
		wantNoneDown(t, fleet, "together with "+m.name)
		m.restart()
		m.reportEtcd()
		m.wantCondition("broken", "True/RebootDidNotHelp")
		wantBusy(t, fleet, "broken", m)
		m.taintd(0, "ignore NODE --rule broken")
	}
}

// wantBusy has some nodes ask the guard again, and wants them to wait for one that is out.
func wantBusy(t *testing.T, waiting []*machine, rule string, out *machine) {
	t.Helper()
	var hosts fleet
	for _, m := range waiting {
		hosts = append(hosts, m.host)
	}
	hosts.awaitRetry()
	for _, m := range waiting {
		m.wantCondition(rule, "True/ControlPlaneBusy", out.name)
	}
	wantNoneDown(t, waiting, "while "+out.name+" is out")
}

func testASickControlPlaneNodeStopsThePatch(t *testing.T) {
	var fleet []*machine
	for _, role := range []string{"control-plane", "master", "etcd"} {
		fleet = append(fleet, controlPlaneNodeWith(t, role, controlPlanePatch))
	}
	for _, m := range fleet {
		m.put("/update", "")
	}
	sick, others := nextDown(fleet)
	sick.agent.Kill()
	sick.drop("/update")
	sick.drop("/healthy")
	sick.restart()
	sick.reportEtcd()
	sick.wantCondition("update", "False/NotSettled")
	wantBusy(t, others, "update", sick)
	for _, m := range others {
		m.wantTaints(ownSoftTaint("update"))
	}
}

func testNoControlPlaneNodeRebootsBesideOneThatIsParked(t *testing.T) {
	parked, other := controlPlaneNode(t, "control-plane"), controlPlaneNode(t, "master")
	parked.taintd(0, "maintenance start NODE --rule parked --reason disk --wait --timeout 1m")
	other.put("/update", "")
	other.wantCondition("update", "True/ControlPlaneBusy", parked.name)
	wantNoneDown(t, []*machine{other}, "beside a parked node")
	parked.taintd(0, "maintenance stop NODE --rule parked")
	other.awaitRequest()
}

// The node that waits also leaves the room of a disruption budget to a worker.
func testAdmittedControlPlaneNodesGoOneAtATimeAfterADeath(t *testing.T) {
	const rules = controlPlaneRules + "\ncontrolPlane: {maxNodes: 2}"
	admitted := []*machine{controlPlaneNodeWith(t, "control-plane", rules), controlPlaneNodeWith(t, "master", rules)}
	var rest []*host
	for range 3 {
		rest = append(rest, newHost(t, `{"node-role.kubernetes.io/control-plane": ""}`, "{}"))
		rest[len(rest)-1].setReady("True")
	}
	worker := machineOn(pausingHost(t), rebootingRule)
	for _, m := range admitted {
		m.addGuardedPod()
		m.addDaemon("storage", worker.name)
		m.put("/update", "")
		m.wantCondition("update", "True/DrainBlocked")
	}
	worker.addDaemon("storage", worker.name)
	worker.addBudget(worker.name, worker.name, "--min-available", 2, "SufficientPods")
	worker.taintd(0, "pause update --reason incident")
	for _, m := range admitted {
		m.wantCondition("update", "True/Paused")
		m.finishPod("guarded")
		m.Kubectl("delete", "pdb", m.name)
	}
	rest[0].setReady("Unknown")
	worker.taintd(0, "resume update")

	first, waiting := nextDown(admitted)
	wantBusy(t, waiting, "update", first)
	worker.startRebooter()
	worker.put("/fault", "")
	worker.launch()
	worker.awaitRequest()
	wantNoneDown(t, waiting, "as the third of five")
}
