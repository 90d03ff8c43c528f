package nodes

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// onN1 is a daemon that tolerates no taint. It is up while its file is there, unless the host has /etc/daemon/broken.
const onN1 = `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: daemon}
spec:
  selector: {matchLabels: {app: daemon}}
  template:
    metadata: {labels: {app: daemon}}
    spec:
      nodeSelector: {kubernetes.io/hostname: n1}
      terminationGracePeriodSeconds: 1
      volumes: [{name: run, hostPath: {path: /run}}, {name: etc, hostPath: {path: /etc/daemon, type: DirectoryOrCreate}}]
      initContainers:
        - {name: start, image: %[1]s, command: [sh, -c, "while test -e /host/broken; do sleep 1; done"], volumeMounts: [{name: etc, mountPath: /host}]}
      containers:
        - {name: up, image: %[1]s, command: [sh, -c, ": >/host/daemon; sleep 3600"], volumeMounts: [{name: run, mountPath: /host}]}
`

const checksTheDaemon = header + `budgets: {patch: {maxNodes: 1, settle: 1s}}
rules:
- {name: patch, file: {path: /run/reboot-required}, severity: info, taint: ` + patching + `, drain: true, reboot: true, budget: patch}
- {name: daemon, file: {path: /run/daemon, when: missing}, nodeSelector: kubernetes.io/hostname=n1, clearAfter: 3s, taint: taintd.io/daemon:NoSchedule}
`

const logind = `[Unit]
After=dbus.service
Before=kubelet.service
[Service]
BusName=org.freedesktop.login1
ExecStart=/usr/lib/systemd/systemd-logind
[Install]
WantedBy=kubelet.service
`

// shutsDownGracefully has a node's kubelet end its pods at a shutdown, until the test ends.
func (c cluster) shutsDownGracefully(name string) {
	c.t.Helper()
	root := lab.NodeRoot(name)
	plain := c.Read(root + "/etc/kubelet.yaml")
	c.Write(root+"/etc/systemd/system/systemd-logind.service", logind)
	c.Write(root+"/etc/systemd/logind.conf", "[Login]\nInhibitDelayMaxSec=30\n")
	c.Write(root+"/etc/kubelet.yaml", plain+"shutdownGracePeriod: 20s\nshutdownGracePeriodCriticalPods: 10s\n")
	c.On(name, "systemctl enable --now systemd-logind; systemctl restart kubelet")
	c.Cleanup(func() {
		c.Write(root+"/etc/kubelet.yaml", plain)
		c.On(name, "systemctl disable --now systemd-logind; rm /etc/systemd/system/systemd-logind.service; systemctl daemon-reload; systemctl restart kubelet")
		c.WaitReady(name)
	})
	c.Eventually("the kubelet delays a shutdown", func() string {
		_, inhibitors := c.Try(c.OnCommand(name, "systemd-inhibit --list"))
		return lab.Unless(strings.Contains(inhibitors, "kubelet"), inhibitors)
	})
}

func TestADaemonReturnsBeforeTheWorkloadsAfterAGracefulShutdown(t *testing.T) {
	n := &night{cluster: useHelm(t)}
	n.shutsDownGracefully("n1")
	t.Cleanup(func() {
		n.Kubectl("delete", "daemonsets,deployments,pods", "--all", "--grace-period", "1")
		n.On("n1", "rm -rf /run/daemon /etc/daemon /run/reboot-required")
	})
	n.Apply(fmt.Sprintf(onN1, tools.PauseImage))
	n.Apply(lab.Deployment("web", 1, `"nodeSelector": {"kubernetes.io/hostname": "n1"},`))
	n.waitPods("daemon", "n1")
	n.waitPods("web", "n1")
	n.Run(n.Helm("upgrade", "--install", "taintd", "deploy/chart", "-n", "taintd", "--create-namespace",
		"--set-file", "config="+n.Write(n.TempDir()+"/taintd.yaml", checksTheDaemon), "--set", "maxUnavailable=100%"))
	n.awaitAgents()
	n.WaitCondition("n1", "daemon", "False/FileExists")
	before := n.Pods("default", "")
	pods := lab.Record[corev1.Pod](n.Cluster, "/api/v1/namespaces/default/pods")

	// The patch breaks the daemon.
	n.On("n1", "touch /run/reboot-required")
	n.Eventually("n1 has shut down", func() string { return lab.Unless(n.Halted("n1"), n.reason("n1", "patch")) })
	broken := n.Write(lab.NodeRoot("n1")+"/etc/daemon/broken", "")
	n.Boot("n1")
	n.WaitCondition("n1", "patch", "False/NotSettled", "rule daemon is not ok")
	if node := n.Node("n1"); !node.Spec.Unschedulable || !strings.Contains(lab.Taints(node), patching) {
		t.Errorf("beside a broken daemon, n1 has %+v", node.Spec)
	}
	n.Must(os.Remove(broken))
	n.waitPods("web", "n1")
	n.wantText(n.show("history", "n1"), "gives way to the cordon")

	first := func(app string, matches func(*corev1.Pod) bool) int {
		return slices.IndexFunc(pods.Versions(), func(v lab.Version[corev1.Pod]) bool {
			isNew := !slices.ContainsFunc(before, func(old corev1.Pod) bool { return old.UID == v.Object.UID })
			return isNew && v.Object.Labels["app"] == app && matches(v.Object)
		})
	}
	daemonIsReady, workloadComes := first("daemon", lab.Ready), first("web", func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	if daemonIsReady < 0 || workloadComes < daemonIsReady {
		t.Errorf("a new pod of the daemon was Ready at version %d, and the workload came at version %d", daemonIsReady, workloadComes)
	}
}
