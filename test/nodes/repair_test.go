package nodes

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const (
	unhealthy = "taintd.io/gpu=unhealthy:NoSchedule"
	retired   = "taintd.io/retired=true:NoSchedule"
	// dcgmi stands in for NVIDIA's. It waits until the test has left its verdict on the node.
	dcgmi = `#!/bin/sh
until [ -e /usr/local/bin/verdict ]; do sleep 0.2; done
cat /usr/local/bin/verdict
grep -q Pass /usr/local/bin/verdict || exit 226
`
)

// installRepair is the manual's, with a file for the kernel's log, and no GPUs to ask for.
func (n *night) installRepair() {
	n.t.Helper()
	for _, name := range names {
		n.Write(lab.NodeRoot(name)+"/etc/dcgm/dcgmi", dcgmi)
		n.Write(lab.NodeRoot(name)+"/etc/dcgm/nv-hostengine", "#!/bin/sh\n")
		n.On(name, "chmod +x /etc/dcgm/*")
	}
	n.Kubectl("label", "nodes", "--all", "example.com/gpu=true")
	n.Apply(strings.NewReplacer(
		"nvidia/dcgm:4.4.2-1-ubuntu22.04", tools.PauseImage,
		"resources: {limits: {nvidia.com/gpu: 8}}", "volumeMounts: [{name: dcgm, mountPath: /usr/local/bin}, {name: tmp, mountPath: /tmp}]",
		"      containers:", "      volumes: [{name: dcgm, hostPath: {path: /etc/dcgm}}, {name: tmp, emptyDir: {}}]\n      containers:",
	).Replace(n.Read(tools.Path("examples/gpu-burn-in.yml"))))
	n.t.Cleanup(func() {
		n.Kubectl("delete", "namespace", "burn-in")
		n.Kubectl("label", "nodes", "--all", "example.com/gpu-")
		for _, name := range names {
			n.On(name, "rm -rf /etc/dcgm /run/xid")
		}
	})
	example := strings.Replace(n.Read(tools.Path("examples/gpu-repair.yaml")), "kernelLog: {presets: [xid]}", "file: {path: /run/xid, matches: Xid}\n    interval: 200ms", 1)
	n.Run(n.Helm("upgrade", "--install", "taintd", "deploy/chart", "-n", "taintd", "--set-file", "config="+n.Write(n.TempDir()+"/taintd.yaml", example)))
	n.awaitAgents()
}

func (n *night) killAgent(name string) {
	n.t.Helper()
	n.Kubectl("-n", "taintd", "delete", "pod", n.AgentPod(name).Name, "--grace-period", "1")
	n.AgentPod(name)
}

// burnIn has a node fail and reboot. Its agent is killed while the pod runs, which then gives this verdict.
func (n *night) burnIn(name, verdict string) {
	n.t.Helper()
	n.On(name, "rm -f /etc/dcgm/verdict; echo Xid 79 >/run/xid")
	n.until(name+" runs its burn-in", func() bool {
		return n.reason(name, "xid") == "Verifying" && slices.ContainsFunc(n.Pods("burn-in", ""), func(pod corev1.Pod) bool {
			return pod.Spec.NodeName == name && pod.DeletionTimestamp == nil && len(pod.Status.InitContainerStatuses) > 0
		})
	})
	n.killAgent(name)
	n.WaitTaints(name, unhealthy)
	n.On(name, "echo '| Memory | "+verdict+" |' >/etc/dcgm/verdict")
}

func TestTheRepairLoop(t *testing.T) {
	n := useNight(t)
	n.installRepair()
	n.Apply(lab.Deployment("job", 1, prefersN1))
	n.Kubectl("create", "pdb", "job", "--selector", "app=job", "--min-available", "1")
	n.waitPods("job", "n1")
	n.Kubectl("wait", "pdb/job", "--for", "jsonpath={.status.currentHealthy}=1")

	n.On("n1", "echo Xid 79 >/run/xid")
	n.WaitCondition("n1", "xid", "True/DrainBlocked")
	n.killAgent("n1")
	n.Kubectl("delete", "pdb", "job")
	n.burnIn("n1", "Pass")
	n.WaitTaints("n1", "")
	n.WaitSlots("gpu", 0)
	n.Kubectl("delete", "deployment", "job")

	// Without this, the failure would retire the node at once.
	n.show("ignore", "n1", "--rule", "lemon")
	n.burnIn("n1", "Fail - GPU 2")
	n.WaitCondition("n1", "xid", "True/VerifyFailed", "its container diag exited with 226: Memory Fail - GPU 2")
	n.killAgent("n1")
	n.wantText(n.show("status"), "VerifyFailed", "Fail - GPU 2", "1/1")
	n.wantText(n.show("report"), "failed", "VerifyFailed")
	n.On("n1", "echo Pass >/etc/dcgm/verdict")
	n.wantText(n.show("reset", "n1"), "runs its verify again", "forgets 2 faults")
	n.WaitTaints("n1", "")
	n.show("ignore", "n1", "--rule", "lemon", "--undo")

	// These two faults pass while a pod keeps the node from its reboot.
	n.addPod("unmanaged", "n1", "")
	for range 2 {
		n.On("n1", "echo Xid 79 >/run/xid")
		n.WaitCondition("n1", "xid", "True/DrainBlocked")
		n.On("n1", "rm /run/xid")
		n.WaitTaints("n1", "")
	}
	n.killAgent("n1")
	n.Kubectl("delete", "pod", "unmanaged", "--grace-period", "1")
	history := n.RecordNode("n1")
	n.On("n1", "echo Xid 79 >/run/xid")
	n.WaitCondition("n1", "xid", "True/Retired")
	n.WaitSlots("gpu", 0)
	n.killAgent("n1")
	n.wantText(n.show("status"), "retired, since it has had 3 faults of xid, gpu within 30d")
	n.wantText(n.show("report", "--rule", "lemon"), "failed")
	n.show("history", "n1")
	n.wantHistory(history, "n1", "", unhealthy, retired)
	if node := n.Node("n1"); node.Labels["example.com/rma"] != "true" || len(n.rebooted) != 2 || n.Halted("n1") {
		t.Errorf("n1 has %v after the reboots %v", node.Labels, n.rebooted)
	}

	n.On("n1", "rm /run/xid")
	n.show("reset", "n1")
	n.WaitTaints("n1", "")
	n.wantText(n.show("history", "n1"), "passed its verify")
}
