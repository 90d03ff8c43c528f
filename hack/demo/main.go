// Command demo takes one node of a throwaway cluster through maintenance, and
// tells what happens as it does.
package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
)

const (
	maintenance = "maintenance=true:NoExecute"
	replicas    = 4
)

func main() { os.Exit(lab.Main(demo)) }

func step(what string) { fmt.Printf("\n== %s\n", what) }

func show(output string) {
	for line := range strings.Lines(output) {
		fmt.Println("   " + strings.TrimRight(line, "\n"))
	}
}

func demo() int {
	step("Starting a cluster: etcd, the control plane, and two nodes with systemd, containerd and a kubelet")
	c := lab.Start(lab.Console{}, lab.Options{})
	c.AddNodes("n1", "n2")

	step("kubectl apply -f deploy/daemonset.yaml, and a Deployment of four pods")
	c.Kubectl("apply", "-f", "deploy/daemonset.yaml")
	c.Apply(lab.Deployment("web", replicas, `"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "kubernetes.io/hostname",
		"whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor", "labelSelector": {"matchLabels": {"app": "web"}}}],`))
	agent := c.AgentPod("n1").Status.PodIP + ":9850"
	c.AgentPod("n2")
	c.Kubectl("rollout", "status", "deployment/web")
	show(c.Run(c.Taintd("status", "--all")))

	step("taintd explain n1")
	show(c.Run(c.Taintd("explain", "n1")))

	step("On n1: systemctl start maintenance.target")
	n := narrator{c: c, nodes: c.RecordNode("n1"), pods: lab.Record[corev1.Pod](c, "/api/v1/namespaces/default/pods"), told: map[string]string{}}
	n.catchUp(false)
	n.act("systemctl start maintenance.target", func() bool {
		return n.told["n1"] != untainted && n.count("runs on n2") == replicas && n.count("is leaving n1") == 0
	})
	metrics(c, agent, 1)

	step("taintd status")
	c.WaitCondition("n1", "maintenance", "True/UnitActive")
	show(c.Run(c.Taintd("status")))

	step("On n1: systemctl stop maintenance.target")
	n.act("systemctl stop maintenance.target", func() bool { return n.told["n1"] == untainted })
	metrics(c, agent, 0)

	step("n1 takes pods again. Removing the cluster.")
	return 0
}

func metrics(c lab.Cluster, agent string, applied float64) {
	c.WaitMetric(agent, `taintd_taint_applied{effect="NoExecute",key="maintenance"}`, applied)
	step("GET /metrics on n1's agent")
	_, scrape := lab.Fetch("http://" + agent + "/metrics")
	for line := range strings.Lines(scrape) {
		if strings.Contains(line, `key="maintenance"`) || strings.Contains(line, `rule="maintenance",severity="warning",state="firing"`) {
			show(line)
		}
	}
}

const untainted = "has no taint"

// narrator prints each change that the API server reports.
type narrator struct {
	c     lab.Cluster
	nodes *lab.History[corev1.Node]
	pods  *lab.History[corev1.Pod]
	// told is the last that was said of each object.
	told              map[string]string
	nextNode, nextPod int
	began             time.Time
}

func (n *narrator) act(command string, done func() bool) {
	n.began = time.Now()
	n.c.On("n1", command)
	n.c.Eventually("the cluster has followed", func() string {
		n.catchUp(true)
		return lab.Unless(done(), fmt.Sprint(n.told))
	})
}

func (n *narrator) catchUp(aloud bool) {
	tell := func(name, news string, at time.Time) {
		if n.told[name] != news && aloud {
			fmt.Printf("   %6.3fs  %s %s\n", at.Sub(n.began).Seconds(), name, news)
		}
		n.told[name] = news
	}
	pods := n.pods.Versions()[n.nextPod:]
	for _, v := range n.nodes.Versions()[n.nextNode:] {
		n.nextNode++
		if lab.Taints(v.Object) == maintenance {
			tell("n1", "has the taint "+maintenance, v.Seen)
		} else {
			tell("n1", untainted, v.Seen)
		}
	}
	for _, v := range pods {
		n.nextPod++
		switch pod := v.Object; {
		case v.Deleted:
			tell("pod "+pod.Name, "is gone", v.Seen)
		case pod.DeletionTimestamp != nil:
			tell("pod "+pod.Name, "is leaving "+pod.Spec.NodeName, v.Seen)
		case lab.Ready(pod):
			tell("pod "+pod.Name, "runs on "+pod.Spec.NodeName, v.Seen)
		}
	}
}

func (n *narrator) count(news string) (count int) {
	for _, told := range n.told {
		if told == news {
			count++
		}
	}
	return count
}
