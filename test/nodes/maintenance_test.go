package nodes

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const (
	draining = "maintenance=true:NoSchedule"
	waiting  = "maintenance=true:PreferNoSchedule"
)

// useGraceful runs the shipped example of graceful maintenance.
func useGraceful(t *testing.T) cluster {
	t.Helper()
	c := suite.Use(t)
	c.Kubectl("apply", "-f", "deploy/drain.yaml")
	t.Cleanup(func() { c.Kubectl("delete", "-f", "deploy/drain.yaml") })
	return use(t, c.Read(tools.Path("examples/graceful-maintenance.yaml")))
}

func TestThreeNodesDrainOneAfterAnother(t *testing.T) {
	c := useGraceful(t)
	c.Apply(lab.Deployment("web", 2, `"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
		[{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}}]}},`))
	c.Kubectl("create", "pdb", "web", "--selector", "app=web", "--min-available", "1")
	c.Kubectl("rollout", "status", "deployment/web", "--timeout", "2m")
	nodes, pods := lab.Record[corev1.Node](c.Cluster, "/api/v1/nodes"), lab.Record[corev1.Pod](c.Cluster, "/api/v1/namespaces/default/pods")

	// What a playbook does, on all nodes at once.
	playbooks := map[string]*lab.Process{}
	for _, name := range names {
		playbooks[name] = c.Spawn(c.OnCommand(name, "systemctl start taintd-drained"))
	}
	for len(playbooks) > 0 {
		c.Eventually("a node is drained", func() string {
			for name, playbook := range playbooks {
				if !playbook.Ended() {
					continue
				}
				if playbook.Wait() != 0 {
					t.Fatalf("%s: %s%s", name, playbook.Log(), c.Journal(name))
				}
				for _, pod := range c.Pods("default", "") {
					if pod.Spec.NodeName == name {
						t.Errorf("%s counts as drained, and has %s", name, pod.Name)
					}
				}
				if node := c.Node(name); lab.Taints(node) != draining || !node.Spec.Unschedulable {
					t.Errorf("%s counts as drained with %v", name, node.Spec)
				}
				c.On(name, "systemctl stop maintenance.target")
				delete(playbooks, name)
				return ""
			}
			return "none"
		})
	}

	tainted, held := map[string]bool{}, map[string]bool{}
	for _, v := range nodes.Versions() {
		switch delete(tainted, v.Object.Name); lab.Taints(v.Object) {
		case draining:
			tainted[v.Object.Name] = true
		case waiting:
			held[v.Object.Name] = true
		}
		if len(tainted) > 1 {
			t.Fatalf("%v were tainted at once", tainted)
		}
	}
	ready, evicted := map[string]bool{}, 0
	for i, v := range pods.Versions() {
		if delete(ready, v.Object.Name); v.Deleted {
			evicted++
		} else if lab.Ready(v.Object) {
			ready[v.Object.Name] = true
		}
		if i > 0 && len(ready) < 1 {
			t.Fatalf("no pod was ready at version %d", i)
		}
	}
	if len(held) == 0 || evicted < 2 {
		t.Errorf("%d nodes waited and %d pods moved, want at least 1 and 2", len(held), evicted)
	}
}

func TestABlockedDrainShows(t *testing.T) {
	c := useGraceful(t)
	prometheus := c.startPrometheus()
	c.Apply(lab.Deployment("web", 1, prefersN1))
	c.Kubectl("create", "pdb", "web", "--selector", "app=web", "--min-available", "1")
	c.waitPods("web", "n1")
	c.Kubectl("wait", "pdb/web", "--for", "jsonpath={.status.currentHealthy}=1")
	history := c.RecordNode("n1")

	c.On("n1", "echo TIMEOUT=5s >>/etc/taintd/node.env")
	t.Cleanup(func() { c.On("n1", "sed -i /^TIMEOUT/d /etc/taintd/node.env") })
	if code, _ := c.Try(c.OnCommand("n1", "systemctl start taintd-drained")); code == 0 {
		t.Error("the drain counts as done")
	}
	const why = "disruption budget web needs 1 healthy pods"
	c.wantText(c.On("n1", "journalctl --sync; journalctl -t taintd -o cat | tail -n 1"), "timed out after 5s: n1 is not drained: 1 pod left: default/web-", why)
	c.WaitCondition("n1", "maintenance", "True/DrainBlocked", why)
	c.WaitMetric(c.address("n1"), "taintd_drain_pods_remaining", 1)
	prometheus.wantDashboardAnswered()
	c.waitPods("web", "n1")
	c.wantHistory(history, "n1", "", draining)

	c.Kubectl("delete", "pdb", "web")
	c.waitPods("web", "n2")
	c.WaitCondition("n1", "maintenance", "True/Drained")
}

func (c cluster) awaitReboot(name string) {
	c.t.Helper()
	c.Eventually(name+" has shut down", func() string { return lab.Unless(c.Halted(name), "it running") })
	c.Boot(name)
	c.WaitReady(name)
}

func TestTheTaintAndTheSlotLastThroughAReboot(t *testing.T) {
	c := useGraceful(t)
	for _, enabled := range []bool{true, false} {
		c.On("n2", "systemctl start taintd-drained")
		if enabled {
			c.On("n2", "systemctl enable maintenance.target")
		} else {
			// The shutdown stops such a target while the agent still runs.
			c.On("n2", `systemctl disable maintenance.target; mkdir -p /run/systemd/system/maintenance.target.d
				printf '[Unit]\nDefaultDependencies=yes\n' >/run/systemd/system/maintenance.target.d/ordinary.conf
				systemctl daemon-reload
				systemd-run -p Before=maintenance.target -p After=dbus.service -p 'ExecStop=sleep 1' sleep infinity`)
		}
		restarts := c.AgentPod("n2").Status.ContainerStatuses[0].RestartCount
		history, slot := c.RecordNode("n2"), c.Slots("maintenance")[0]
		c.On("n2", "systemctl --no-block reboot")
		c.Eventually("n2 has shut down", func() string { return lab.Unless(c.Halted("n2"), "it running") })
		c.wantHistory(history, "n2", draining)
		c.awaitReboot("n2")
		if !enabled {
			c.WaitTaints("n2", "")
			continue
		}
		c.Eventually("the agent is back", func() string {
			now := c.AgentPod("n2").Status.ContainerStatuses[0].RestartCount
			return lab.Unless(now > restarts, fmt.Sprint(now))
		})
		c.WaitCondition("n2", "maintenance", "True/Drained")
		c.wantHistory(history, "n2", draining)
		for _, v := range history.Versions() {
			if state := v.Object.Annotations["taintd.io/state"]; strings.Contains(state, string(slot.UID)) {
				t.Fatalf("the slot was released: %s", state)
			}
		}
		if slots := c.Slots("maintenance"); len(slots) != 1 || slots[0].UID != slot.UID {
			t.Errorf("the slots are now %v", slots)
		}
	}
}
