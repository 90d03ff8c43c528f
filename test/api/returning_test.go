package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
)

// These are part of TestReboots, which gives them their rights.

// registerAnew is a reboot after which the kubelet finds no Node.
func (m *machine) registerAnew() {
	m.t.Helper()
	m.awaitRequest()
	m.agent.Kill()
	m.Kubectl("delete", "node", m.name)
	m.Kubectl("delete", "pods", "--all-namespaces", "--field-selector", "spec.nodeName="+m.name, "--force")
	m.token = m.AddNodeObject(m.name, "{}", "{}")
	m.kubeconfig = m.WriteKubeconfig(lab.Server, m.CA(), m.token)
	m.setReady("True")
	m.restart()
}

func testANodeThatIsRegisteredAnew(t *testing.T) {
	m := newMachine(t, with(brokenRule, "drain: true, reboot: true"))
	m.startRebooter()
	m.launch()
	m.registerAnew()
	m.wantCondition("fault", "True/Rebooting", "attempt 2 of 2")
	m.registerAnew()
	m.wantCondition("fault", "True/RebootDidNotHelp")
	m.Eventually("the Node has taken the attempts over", func() string {
		leases := m.Kubectl("-n", "taintd", "get", "leases", "-o", fmt.Sprintf(`jsonpath={.items[?(@.spec.holderIdentity==%q)].metadata.name}`, m.name))
		return lab.Unless(leases == "", leases)
	})
	if m.asked.Load() {
		t.Error("it asks for a third reboot")
	}
}

// reportPod is the kubelet's word on a pod.
func (m *machine) reportPod(pod, container, ready string) {
	m.Call(http.MethodPatch, "/api/v1/namespaces/default/pods/"+m.name+"-"+pod+"/status", fmt.Sprintf(`{"status": {
		"conditions": [{"type": "Ready", "status": %q}],
		"containerStatuses": [{"name": "c", "image": "none", "imageID": "", "ready": true, "restartCount": 0, "containerID": %q}]}}`, ready, container), nil)
}

func testACriticalPodThatNeverComesBack(t *testing.T) {
	const name = "critical"
	m := newMachine(t, "\n- {name: critical, file: {path: /fault}, taint: "+ownTaint(name)+", drain: true, reboot: true, budget: critical}"+
		"\nbudgets: {critical: {maxNodes: 1, settle: 1s}}")
	m.addPod("network", ownedBy("DaemonSet"), `"priorityClassName": "system-node-critical",`)
	m.addPod("ordinary", strings.Replace(ownedBy("DaemonSet"), `"owner"`, `"other"`, 1), "")
	m.reportPod("network", "test://1", "True")
	m.reportPod("ordinary", "test://1", "True")
	m.startRebooter()
	m.put("/fault", "")
	m.launch()
	m.awaitRequest()
	m.agent.Kill()
	m.drop("/fault")
	m.reportPod("ordinary", "test://2", "False")
	m.restart()

	// The network's Ready is left from the boot before.
	m.wantCondition(name, "True/Returning", m.name+"-network")
	m.reportPod("network", "test://2", "False")
	m.wantCondition(name, "False/NotSettled", m.name+"-network")
	m.wantTaints(ownTaint(name))
	m.WaitSlots(name, 1)
	m.reportPod("network", "test://2", "True")
	m.wantTaints()
	m.WaitSlots(name, 0)
}

func testDoctorNamesTheLeaseOfADeadNode(t *testing.T) {
	m := newMachine(t, rebootingRule)
	m.startRebooter()
	m.put("/fault", "")
	m.launch()
	m.awaitRequest()
	m.agent.Kill()
	finding := "the reboots of " + m.name + ", whose Node has been deleted"
	// Other tests' Nodes may be findings too, so the exit code says nothing.
	if _, output := m.Try(m.Taintd("doctor")); strings.Contains(output, finding) {
		t.Errorf("its Node is there, and doctor says:\n%s", output)
	}
	m.Kubectl("delete", "node", m.name)
	_, output := m.Try(m.Taintd("doctor"))
	wantText(t, output, finding, "kubectl -n taintd delete lease reboots.")
}
