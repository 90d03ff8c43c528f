package nodes

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// upgradeScript stands in for the example's, since the lab's nodes cannot change their /usr. It waits until the test has left its verdict on the node.
const upgradeScript = `
              until [ -e /etc/upgrade/verdict ]; do sleep 0.2; done
              grep -q pass /etc/upgrade/verdict || { cat /etc/upgrade/verdict; exit 100; }
              echo VERSION_CODENAME=trixie >/etc/upgrade/os-release
`

// installUpgrade is the manual's, with n1 as the canary.
func (n *night) installUpgrade() {
	n.t.Helper()
	for _, name := range names {
		n.On(name, "mkdir -p /etc/upgrade; echo VERSION_CODENAME=bookworm >/etc/upgrade/os-release")
	}
	n.Kubectl("label", "node", "n1", "example.com/pool=canary")
	task := n.Read(tools.Path("examples/os-upgrade-task.yml"))
	script := task[strings.Index(task, "\n              export "):strings.Index(task, "          terminationMessagePolicy")]
	// The lab admits no privileged pod, since its nodes share this machine's kernel. The stand-in needs no privilege.
	n.Apply(strings.NewReplacer("busybox:1.37", tools.PauseImage, script, upgradeScript, "{privileged: true}", "{}",
		// The lab's image has chroot only inside its shell.
		"- chroot\n            - /host\n            - sh\n            - -ec", "- sh\n            - -c\n            - chroot /host sh -ec \"$0\"").Replace(task))
	n.t.Cleanup(func() {
		n.Kubectl("delete", "namespace", "upgrade")
		n.Kubectl("label", "node", "n1", "example.com/pool-")
		for _, name := range names {
			n.On(name, "rm -rf /etc/upgrade")
		}
	})
	example := strings.NewReplacer("/usr/lib/os-release", "/etc/upgrade/os-release", "settle: 5m", "settle: 2s", "soak: 1h", "soak: 10s").
		Replace(n.Read(tools.Path("examples/os-upgrade.yaml")))
	n.Run(n.Helm("upgrade", "--install", "taintd", "deploy/chart", "-n", "taintd", "--set-file", "config="+n.Write(n.TempDir()+"/taintd.yaml", example)))
	n.awaitAgents()
}

// wantTheOthersBehind kills an agent that waits, and waits until status names the canary.
func (n *night) wantTheOthersBehind(why string) {
	n.t.Helper()
	n.killAgent("n2")
	n.Eventually("status names the canary", func() string {
		status := n.Run(n.Taintd("status"))
		return lab.Unless(strings.Contains(status, "the others wait for n1 of wave canary, which "+why), status)
	})
	for _, name := range names[1:] {
		n.WaitCondition(name, "upgrade", "True/EarlierWave", "wave canary")
	}
}

func TestACanaryRunsItsTaskRebootsAndSoaksBeforeTheOthers(t *testing.T) {
	n := useNight(t)
	nodes := lab.Record[corev1.Node](n.Cluster, "/api/v1/nodes")
	n.installUpgrade()
	n.wantText(n.show("doctor"), "budget upgrade: 3 nodes, 2 at a time; wave canary has 1; wave (others) has 2")
	n.WaitCondition("n1", "upgrade", "True/TaskRunning")
	n.killAgent("n1")

	n.On("n1", "echo the mirror is down >/etc/upgrade/verdict")
	n.WaitCondition("n1", "upgrade", "True/TaskFailed", "exited with 100: the mirror is down")
	n.killAgent("n1")
	n.wantTheOthersBehind("has begun, and has not settled")
	n.wantText(n.show("report"), "failed", "TaskFailed")

	for _, name := range names {
		n.On(name, "echo pass >/etc/upgrade/verdict")
	}
	n.wantText(n.show("reset", "n1"), "runs its task again")
	n.whileDown = func(name string) {
		if name == "n1" {
			n.wantTheOthersBehind("has begun, and is not Ready")
		}
	}
	n.until("the canary soaks", func() bool { return strings.Contains(n.Run(n.Taintd("status")), "which soaks until") })
	n.killAgent("n1")
	n.until("all are done", func() bool {
		return len(n.rebooted) == len(names) && strings.Contains(n.Run(n.Taintd("report")), "upgrade: 3 of 3")
	})
	n.wantText(n.show("report"), "wave canary: 1 of 1", "wave (others): 2 of 2", "kernel ")

	var canaryBack time.Time
	for _, version := range nodes.Versions() {
		isOut := slices.ContainsFunc(version.Object.Spec.Taints, func(t corev1.Taint) bool { return t.ToString() == "taintd.io/upgrade=true:NoSchedule" })
		switch {
		case version.Object.Name == "n1" && isOut:
			canaryBack = time.Time{}
		case version.Object.Name == "n1" && canaryBack.IsZero():
			canaryBack = version.Seen
		case isOut && (canaryBack.IsZero() || version.Seen.Sub(canaryBack) < 10*time.Second):
			t.Fatalf("%s was out at %s, and the canary back at %s", version.Object.Name, version.Seen, canaryBack)
		}
	}
	if n.rebooted[0] != "n1" {
		t.Errorf("the reboots were %v", n.rebooted)
	}
}
