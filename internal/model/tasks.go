package model

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/pkg/health"
)

// TaskRules has an upgrade with a task beside a fault that reboots, and a rule by which people take the node.
const TaskRules = `protect: [{beforeReboot: [{file: {path: /error}}]}]
budgets: {upgrade: {maxNodes: 1, settle: 5m, windows: [{days: [sat], from: "21:00", to: "03:00"}]}}
rules:
- name: upgrade
  file: {path: /etc/os-release, notMatches: new}
  planned: true
  taint: u=y:NoSchedule
  drain: {giveUpAfter: 1h}
  task: {label: example.com/upgrade=true, namespace: upgrade, selector: app=upgrade, timeout: 2h}
  reboot: true
  budget: upgrade
- {name: xid, gpu: {}, taint: x=y:NoSchedule, drain: true, reboot: true}
- {name: parked, manual: {}, taint: m=y:NoSchedule, drain: true}`

// taskPod is the pod of a task. It has no UID while there is none.
type taskPod struct {
	uid                    types.UID
	passed, failed, killed bool
}

func (t taskPod) runs() bool { return t.uid != "" && t == taskPod{uid: t.uid} }

// taskMemory is what the laws know of a node's task.
type taskMemory struct {
	// passed lasts until the outage has ended, owesReboot until the next boot, and failed until a person acts.
	passed, owesReboot, failed bool
}

// taskRule is the one rule of the Setup that has a task, or nil.
func (w *World) taskRule() *config.Rule {
	for i := range w.rules.written.Rules {
		if r := &w.rules.written.Rules[i]; r.Task != nil {
			return r
		}
	}
	return nil
}

func (n *node) hasTaskLabel() bool {
	r := n.w.taskRule()
	return r != nil && n.object.Labels[r.Task.Label.Key] != ""
}

func (n *node) taskPods() []pods.Verifier {
	if n.task.uid == "" {
		return nil
	}
	pod := pods.Verifier{Pod: "upgrade/" + n.name, UID: n.task.uid, Passed: n.task.passed, Killed: n.task.killed}
	if n.task.failed || n.task.killed {
		pod.Failure = "the mirror is down"
	}
	return []pods.Verifier{pod}
}

// scheduleTask is what the DaemonSet's controller does about a new version of the Node.
func (n *node) scheduleTask() {
	if !n.hasTaskLabel() {
		n.task = taskPod{}
	} else if n.task.uid == "" {
		n.task.uid = types.UID("task-" + n.w.next())
	}
}

// upgrades makes the rule's probe pass before the reboot, as a new version in a file does.
func (n *node) upgrades() {
	n.w.Now = n.w.Now.Add(30 * time.Second)
	n.setTruthOfTask()
	n.task.passed, n.laws.task = true, taskMemory{passed: true, owesReboot: true}
}

func taskKinds() []*kind {
	runs := func(n *node, _ string) bool { return n.task.runs() }
	isKilled := func(n *node, _ string) { n.task.killed = true }
	boots := func(n *node, _ string) { n.boots(false) }
	isReady := func(n *node, _ string) { n.setReady(true) }
	return []*kind{
		{name: "the task passes", onPeers: true, possible: runs, happen: func(n *node, _ string) { n.upgrades() }},
		{name: "the task fails", possible: runs, happen: func(n *node, _ string) { n.task.failed, n.laws.task.failed = true, true }},
		{name: "the task fails half way", possible: runs, happen: func(n *node, _ string) {
			n.setTruthOfTask()
			n.task.failed, n.laws.task.failed = true, true
		}},
		{name: "the task is killed", possible: runs, happen: isKilled},
		{name: "the task reboots the host", possible: runs, happen: sequence(func(n *node, _ string) { n.setTruthOfTask() }, isKilled, boots, isReady)},
	}
}

func (n *node) setTruthOfTask() { n.setTruth(n.w.taskRule().Name, health.OK) }

// checkTask is for each write. had is whether the Node had the task's label before.
func (n *node) checkTask(had bool) {
	r := n.w.taskRule()
	if r == nil {
		return
	}
	waived := n.ignores(r.Name) || n.laws.newNode || n.laws.taskWaived
	switch has := n.hasTaskLabel(); {
	case has && !had && n.laws.task.passed && !waived:
		n.w.fail("it runs a task twice in one outage")
	case has && !had && n.goingDown && n.isDown():
		n.w.fail("it begins a task on a host that is going down")
	case has && !had:
		n.laws.task.failed, n.laws.taskWaived, n.taskBoot, n.taskBegan = false, false, n.boot, n.w.Now
		n.checkLastCheck("begins a task")
	case had && !has && n.task.runs() && !n.laws.newNode && !n.endsTask():
		n.w.fail("it ends a task that runs")
	case n.hasTaintOf(r.Name) || n.goingDown:
	case (n.task.runs() && has || n.laws.task.owesReboot || n.laws.task.failed) && !waived:
		n.w.fail("law 2: it gives a node back between its task and its reboot")
	case n.says(r.Name) == health.OK && !n.laws.task.owesReboot:
		n.laws.task = taskMemory{}
	}
}

// endsTask reports whether the agent has a reason to: the pod has run out of time, or the host has booted.
func (n *node) endsTask() bool {
	return n.w.Now.Sub(n.taskBegan) >= n.w.taskRule().Task.Timeout || n.taskBoot != n.boot
}

// checkTaskAtReboot is for a reboot that the agent asks for.
func (n *node) checkTaskAtReboot() {
	r := n.w.taskRule()
	if r == nil || n.laws.newNode {
		return
	}
	asking := n.agent.outcomes[n.w.rules.nameOf(r.Name)].Attempt != ""
	switch present := n.w.rules.rule(r.Name); {
	case n.task.runs() || n.laws.task.failed && !n.laws.taskWaived:
		n.w.fail("it reboots while a task runs, or has failed")
	case asking && present.Task != nil && !n.laws.task.passed:
		n.w.fail("it reboots without its task")
	}
}

// waiveTask is for a command on one rule, or with no id on all.
func (n *node) waiveTask(id string, does bool) {
	if r := n.w.taskRule(); r != nil && does && (id == "" || id == r.Name) {
		n.laws.taskWaived = true
	}
}

// hasBegunATask goes by the state, for the laws that such a node is spared.
func (n *node) hasBegunATask() bool {
	r := n.w.taskRule()
	return r != nil && n.stored().Rules[n.w.rules.nameOf(r.Name)].Task.IsOpen()
}
