package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// These are part of TestTheControlPlane.

// addStaticPod adds one as kubeadm has it.
func (h *host) addStaticPod(component string) {
	path := "/api/v1/namespaces/kube-system/pods"
	h.Call(http.MethodPost, path, fmt.Sprintf(`{"metadata": {"name": "%s-%s", "annotations": {"kubernetes.io/config.mirror": "x"}},
		"spec": {"nodeName": %[2]q, "containers": [{"name": "c", "image": "none", "command": [%[1]q, "--etcd-servers=https://127.0.0.1:2379"]}]}}`, component, h.name), nil)
	h.Cleanup(func() { h.removeStaticPod(component) })
	h.reportStaticPod(component, "True")
}

func (h *host) reportStaticPod(component, ready string) {
	h.Call(http.MethodPatch, "/api/v1/namespaces/kube-system/pods/"+component+"-"+h.name+"/status",
		`{"status": {"conditions": [{"type": "Ready", "status": "`+ready+`"}]}}`, nil)
}

func (h *host) removeStaticPod(component string) {
	h.Kubectl("-n", "kube-system", "delete", "pod", component+"-"+h.name, "--force", "--ignore-not-found")
}

func (h *host) reportVote(status string) {
	h.Call(http.MethodPatch, "/api/v1/nodes/"+h.name+"/status", `{"status": {"conditions": [{"type": "EtcdIsVoter", "status": "`+status+`"}]}}`, nil)
}

// Each peer is Ready, and has another part of it down. They have MicroK8s' label.
func testAPeerThatIsReadyMayBeDown(t *testing.T) {
	const role = `{"node.kubernetes.io/microk8s-controlplane": "microk8s-controlplane"}`
	m := machineOn(newHost(t, role, "{}"), rebootingRule)
	var peers []*host
	for range 4 {
		peer := newHost(t, role, "{}")
		peer.setReady("True")
		peer.addStaticPod("etcd")
		peer.addStaticPod("kube-apiserver")
		peers = append(peers, peer)
	}
	peers[0].reportStaticPod("etcd", "False")
	peers[1].reportStaticPod("kube-apiserver", "False")
	peers[2].reportVote("False")
	peers[3].removeStaticPod("etcd")
	m.startRebooter()
	m.put("/fault", "")
	m.launch()
	reasons := []string{
		peers[0].name + " (its static pod kube-system/etcd-" + peers[0].name + " is not Ready)", "kube-system/kube-apiserver-" + peers[1].name + " is not Ready",
		peers[2].name + " (its condition EtcdIsVoter is not True)", peers[3].name + " (its static pod for etcd is missing)",
	}
	m.wantCondition("fault", "True/ControlPlaneBusy", reasons[:3]...)
	_, found := m.Try(m.Taintd("doctor", "--config", m.configFile(m.rules)))
	wantText(t, found, append(reasons, "ControlPlaneBusy")...)

	peers[0].reportStaticPod("etcd", "True")
	peers[1].reportStaticPod("kube-apiserver", "True")
	peers[2].reportVote("True")
	m.Eventually("only the last is down", func() string {
		return unlessContains(m.wantCondition("fault", "True/ControlPlaneBusy"), "has lost "+reasons[3])
	})
	wantNoneDown(t, []*machine{m}, "beside a dead member")
	peers[3].addStaticPod("etcd")
	m.awaitRequest()
	if _, found := m.Try(m.Taintd("doctor", "--config", m.configFile(m.rules))); strings.Contains(found, "ControlPlaneBusy") {
		t.Errorf("all are sound, and doctor says:\n%s", found)
	}
}
