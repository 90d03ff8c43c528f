package model

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// node is one machine, with its Node, its pods and its agent.
type node struct {
	w     *World
	index int
	name  string
	// object is replaced by each write, and never changed.
	object *corev1.Node
	host
	workload workload
	daemon   daemon
	burnIn   burnIn
	task     taskPod
	// taskBoot and taskBegan are the boot and the time in which its last task did.
	taskBoot  string
	taskBegan time.Time
	// storageEvicted is true while the pod of Setup.Room has been.
	storageEvicted bool
	// drainGateOpen and rebootGateOpen are when its agent last found those gates of protect open.
	drainGateOpen, rebootGateOpen time.Time
	// agent is nil until the first event on this node.
	agent *agent
	laws  memory
}

// host is what is true of the machine.
type host struct {
	boot string
	// truth is what each probe would say, by the rule's name in the example. A probe that it lacks is ok.
	truth map[string]health.Verdict
	// goingDown is true from an accepted reboot until the next boot, and accepted is when that began.
	goingDown bool
	accepted  time.Time
	// refuses is true while a program blocks a shutdown.
	refuses  bool
	rebooter state.RebooterCount
	// etcdDead is true while a control-plane node's member is, whatever its Node says.
	etcdDead bool
}

// workload is the pod that a drain has to evict.
type workload struct{ present, blocked bool }

// burnIn is the pod that verifies the node. It has no UID while there is none.
type burnIn struct {
	uid            types.UID
	passed, failed bool
}

func (w *World) newNode(index int) *node {
	n := &node{w: w, index: index, name: fmt.Sprint("n", index+1), workload: workload{present: true}}
	n.boot, n.rebooter.Process = "boot-"+w.next(), "rebooter-"+w.next()
	n.register()
	return n
}

func (n *node) clone(w *World) *node {
	clone := *n
	clone.w, clone.truth, clone.laws = w, maps.Clone(n.truth), n.laws.clone()
	if n.agent != nil {
		clone.agent = n.agent.clone()
	}
	return &clone
}

// register is the kubelet's creation of the Node.
func (n *node) register() {
	pool, rack := n.w.Setup.place(n.index)
	labels := map[string]string{poolLabel: pool, rackLabel: rack, "example.com/gpu": "true", "example.com/storage": "true"}
	if n.w.Setup.ControlPlane > 0 {
		labels[controlPlaneLabel], labels[rackLabel] = "", n.name
	}
	for _, id := range n.w.rules.ids {
		labels[selectorLabel(id)] = "true"
	}
	n.object = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name, UID: types.UID("uid-" + n.w.next()), Labels: labels}}
	n.setReady(true)
}

// edit is a write of the Node by anybody but its agent.
func (n *node) edit(change func(*corev1.Node)) {
	next := n.object.DeepCopy()
	change(next)
	n.store(next)
}

func (n *node) store(next *corev1.Node) {
	next.ResourceVersion = n.w.next()
	n.object = next
}

func (n *node) setReady(ready bool) {
	n.edit(func(object *corev1.Node) {
		c := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(n.w.Now)}
		if ready {
			c.Status, object.Status.NodeInfo.BootID = corev1.ConditionTrue, n.boot
		}
		others := slices.DeleteFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
		object.Status.Conditions = slices.Insert(others, 0, c)
	})
}

// reboot ends every process of the host. A soft one keeps the boot ID.
func (n *node) reboot(soft bool) {
	if n.goingDown = false; !soft {
		n.boot = "boot-" + n.w.next()
	}
	n.setReady(false)
	n.replacePod()
}

// replacePod starts a new rebooter and a new agent.
func (n *node) replacePod() {
	n.rebooter = state.RebooterCount{Process: "rebooter-" + n.w.next()}
	n.startAgent()
}

func (n *node) says(id string) health.Verdict {
	if id == daemonRule && n.daemon.isMissed() {
		return health.Firing
	}
	if verdict, known := n.truth[id]; known {
		return verdict
	}
	return health.OK
}

func (n *node) setTruth(id string, verdict health.Verdict) {
	n.noteVerdict(id, verdict)
	if n.truth == nil {
		n.truth = map[string]health.Verdict{}
	}
	if n.truth[id] = verdict; verdict == health.OK {
		delete(n.truth, id)
	}
}

// probe runs the two probes that need no host, and speaks for all others.
func (n *node) probe(r *config.Rule, in health.Input) health.Result {
	if hostless(r) {
		return r.Probe.New(config.Host{}).Check(context.Background(), in)
	}
	id := idOf(r.Name)
	if in.Reset && r.Probe.Kind == "kernelLog" {
		n.setTruth(id, health.OK) // a reset forgives the lines that are there
	}
	verdict := n.says(id)
	result := health.Result{Verdict: verdict, Reason: string(verdict), Message: "the probe says " + string(verdict)}
	if !in.Reset {
		result.Facts = in.Facts
	}
	return result
}

func hostless(r *config.Rule) bool { return r.Probe.Retire != nil || r.Probe.Kind == "manual" }

// keepsPodsOff reports whether the scheduler would pass the node over.
func (n *node) keepsPodsOff() bool {
	return n.object.Spec.Unschedulable || slices.ContainsFunc(n.object.Spec.Taints, hard)
}

func hard(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }

// followNode is what the scheduler and the controllers do about a new version of the Node.
func (n *node) followNode() {
	n.scheduleDaemon()
	n.scheduleTask()
	if !n.keepsPodsOff() {
		n.workload.present, n.storageEvicted = true, false
	}
	if slices.ContainsFunc(n.object.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute }) {
		n.workload.present, n.daemon.owed = false, false
	}
	if _, labelled := n.object.Labels[n.w.rules.verifyLabel]; !labelled {
		n.burnIn = burnIn{}
	} else if n.burnIn.uid == "" {
		n.burnIn.uid = types.UID("burn-in-" + n.w.next())
	}
}

const toleratedKey = "x"

func (n *node) hasStorage() bool { return n.w.Setup.Room > 0 && !n.storageEvicted }

// pods are the node's, as the API server has them.
func (n *node) pods() (all []*corev1.Pod) {
	add := func(app string) *corev1.Pod {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: app + "-" + n.name, UID: types.UID(app + "-" + n.name), Labels: map[string]string{"app": app},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: app, Controller: new(true)}},
		}}
		pod.Spec.NodeName = n.name
		if state.Ready(n.object) {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		all = append(all, pod)
		return pod
	}
	if n.workload.present {
		add("web")
	}
	if n.hasStorage() {
		add("storage").Spec.Tolerations = []corev1.Toleration{{Key: toleratedKey, Operator: corev1.TolerationOpExists}}
	}
	return all
}

// etcdPod is as its peers see it. The node's own agent sees no static pod.
func (n *node) etcdPod() *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "etcd-" + n.name, Annotations: map[string]string{corev1.MirrorPodAnnotationKey: ""}}}
	if !n.etcdDead {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return pod
}

// Pods are those of one node, apart from its burn-in.
func (w *World) Pods(node string) []*corev1.Pod { return w.node(node).pods() }

// hasTaintOf reports whether a taint that keeps pods off stands for the rule.
func (n *node) hasTaintOf(id string) bool {
	return slices.ContainsFunc(n.stored().Taints, func(owned state.Taint) bool {
		stands := hard(owned.Core()) && n.hasOrGaveWay(owned.Core())
		return stands && slices.ContainsFunc(owned.Rules, func(name string) bool { return idOf(name) == id })
	})
}

// stored is the Node's state. It is empty until an agent has run.
func (n *node) stored() *state.State {
	if n.agent == nil {
		return &state.State{}
	}
	return &n.agent.stored.State
}

// condition is the rule's on the Node, or zero.
func (n *node) condition(id string) corev1.NodeCondition {
	wanted := state.ConditionType(n.w.rules.nameOf(id))
	for _, c := range n.object.Status.Conditions {
		if c.Type == wanted {
			return c
		}
	}
	return corev1.NodeCondition{}
}
