package nodes

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
)

func TestANewNodeTakesNoPodUntilItsProbesPass(t *testing.T) {
	const starting, sick = "taintd.io/starting:NoSchedule", "taintd.io/sick:NoSchedule"
	c := use(t, header+"startupTaint: "+starting+`
budgets: {sick: {maxNodes: 1}}
rules:
- {name: sick, file: {path: /etc/sick}, for: 3s, budget: sick, taint: `+sick+`}
- {name: warming, file: {path: /etc/warming}, for: 1h, taint: taintd.io/cold:NoSchedule}
`)
	histories := map[string]*lab.History[corev1.Node]{}
	for name, file := range map[string]string{"n4": "/etc/warming", "n5": "/etc/sick"} {
		histories[name] = c.RecordNode(name)
		c.Apply(lab.Deployment(name, 1, `"nodeSelector": {"kubernetes.io/hostname": "`+name+`"},`))
		c.PrepareNode(name, "registerWithTaints: [{key: taintd.io/starting, effect: NoSchedule}]")
		c.Write(lab.NodeRoot(name)+file, "")
		c.Boot(name)
		t.Cleanup(func() {
			c.PowerOff(name)
			c.Call(http.MethodDelete, "/api/v1/nodes/"+name, "", nil)
			c.Call(http.MethodDelete, "/api/v1/namespaces/taintd/pods?gracePeriodSeconds=0&fieldSelector=spec.nodeName="+name, "", nil)
			c.Call(http.MethodDelete, "/api/v1/namespaces/default/pods?gracePeriodSeconds=0&fieldSelector=spec.nodeName="+name, "", nil)
		})
	}
	c.WaitReady("n4")
	c.WaitReady("n5")
	c.AgentPod("n4")
	c.WaitTaints("n5", sick)
	c.wantHistory(histories["n5"], "n5", starting, sick)
	for name := range histories {
		if pods := c.Pods("default", "app="+name); len(pods) != 1 || pods[0].Spec.NodeName != "" {
			t.Errorf("%s took a pod: %v", name, pods)
		}
	}
	c.On("n4", "rm /etc/warming")
	c.waitPods("n4", "n4")
	c.wantHistory(histories["n4"], "n4", starting, "")
}

func TestThePodReadsTheKernelLogOnlyWithTheOptIn(t *testing.T) {
	// The test only reads: it looks for a line that the machine's log has already.
	c := use(t, header+`rules:
- {name: log, kernelLog: {patterns: ['^Linux version \d', 'entered (blocking|forwarding) state']}, interval: 1s}
- {name: kubelet, http: {url: 'http://$(NODE_IP):10248/healthz'}}
`)
	c.WaitCondition("n1", "kubelet", "False/HTTPOK", lab.NodeAddress("n1"))
	c.WaitCondition("n1", "log", "Unknown/KernelLogDenied", "deploy/kernel-log.patch.yaml")
	c.Kubectl("-n", "taintd", "patch", "daemonset", "taintd", "--patch-file", "deploy/kernel-log.patch.yaml")
	t.Cleanup(func() { c.Kubectl("-n", "taintd", "rollout", "undo", "daemonset/taintd") })
	c.Kubectl("-n", "taintd", "delete", "pods", "-l", agentLabel)
	message := c.WaitCondition("n1", "log", "True/KernelLogMatch")
	if !slices.ContainsFunc([]string{"Linux version", " state"}, func(part string) bool { return strings.Contains(message, part) }) {
		t.Errorf("the message is %q", message)
	}
	c.wantText(c.agentStatus("n1"), "Uid:\t65534\t65534", "CapPrm:\t0000000400000000", "NoNewPrivs:\t1")
}
