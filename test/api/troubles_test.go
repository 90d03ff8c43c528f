package api

import (
	"github.com/taintd/taintd/test/lab"
)

// These are the rules of the drills. A reboot cures the first two.
const (
	repairRule = "\n- {name: RULE, file: {path: /healthy, when: missing}, interval: 1h, taint: TAINT, drain: true, reboot: true}"
	updateRule = "\n- {name: RULE, file: {path: /update}, interval: 1h, severity: info, taint: TAINT, drain: true, reboot: true}"
	loggedRule = "\n- {name: RULE, kernelLog: {presets: [xid]}, interval: 100ms, taint: TAINT}"
	oneSlot    = "\nbudgets: {RULE: {maxNodes: 1}}"
	workPod    = "{label: hardware=work, namespace: default, selector: host}"
)

// troubles bring a drill's node to where an alert fires, and say what a person's hands do then.
var troubles = map[string]func(*drill){
	"TaintdFault": func(d *drill) {
		d.install(loggedRule)
		d.kernelLog(calm + xid(2))
		d.byHand, d.ended = func() {}, d.isBack
	},
	"TaintdNodeHeld": func(d *drill) {
		d.install(with(repairRule, "budget: RULE") + oneSlot)
		d.blockOther(func() { d.other.drop("/healthy") })
		d.addPod("work-load", ownedBy("ReplicaSet"), `"terminationGracePeriodSeconds": 0,`)
		d.drop("/healthy")
		d.byHand, d.ended = func() { d.other.put("/healthy", "") }, d.isRebootedAndBack
	},
	"TaintdProbeUnknown": func(d *drill) {
		d.install("\n- {name: RULE, file: {path: /state, matches: bad}, interval: 100ms, taint: TAINT}")
		d.put("/state/is-a-folder", "")
		d.byHand = func() { d.drop("/state") }
	},
	"TaintdTaintNotApplied": (*drill).refuseTheTaint,
	"TaintdAgentNotReady":   (*drill).refuseTheTaint,
	"TaintdDrainStuck": func(d *drill) {
		d.install(updateRule)
		d.addPod("bare", "", "")
		d.put("/update", "")
		d.wantCondition(d.rule, "True/DrainBlocked")
		// The host waits, or the drained node might be back before anybody has seen it so.
		d.powerless, d.byHand = true, func() { d.finishPod("bare") }
		d.ended = func() { d.powerless = false; d.isBack() }
	},
	"TaintdMaintenanceForgotten": func(d *drill) {
		d.install(updateRule)
		d.taintd(0, "maintenance start NODE --reason fan --rule "+d.rule)
		d.ended = d.isBack
	},
	"TaintdPauseForgotten": func(d *drill) {
		d.install(repairRule)
		d.taintd(0, "pause --reason incident "+d.rule)
		d.WaitMetric(d.address, `taintd_rule_paused{rule="`+d.rule, 1)
		d.drop("/healthy")
		d.wantCondition(d.rule, "True/Paused")
		d.ended = d.isRebootedAndBack
	},
	"TaintdRolloutStalled": func(d *drill) {
		d.install(with(updateRule, "budget: RULE") + oneSlot)
		d.blockOther(func() { d.other.put("/update", "") })
		d.put("/update", "")
		d.byHand, d.ended = func() { d.other.finishPod("bare") }, d.isRebootedAndBack
	},
	"TaintdRebootStuck": func(d *drill) {
		d.install(updateRule)
		d.put("/update", "")
		d.awaitRequest()
		d.powerless = true
		d.until("a scrape has seen it go", func() bool { return d.firing() != "" })
		d.agent.Kill()
		d.byHand = func() { d.powerless = false }
	},
	"TaintdRebootDidNotHelp": func(d *drill) {
		d.install(with(loggedRule, "drain: true, reboot: {maxAttempts: 1}"))
		d.kernelLog(calm + xid(2))
		d.byHand, d.ended = func() {}, d.isRebootedAndBack
	},
	"TaintdVerifyFailed": func(d *drill) { d.breakThePod(with(repairRule, "verify: "+workPod), "Failed") },
	"TaintdVerifyStuck":  func(d *drill) { d.breakThePod(with(repairRule, "verify: "+workPod), "") },
	"TaintdTaskFailed":   func(d *drill) { d.breakThePod(with(repairRule, "planned: true, task: "+workPod), "Failed") },
	"TaintdTaskStuck":    func(d *drill) { d.breakThePod(with(repairRule, "planned: true, task: "+workPod), "") },
	"TaintdTurnOverdue": func(d *drill) {
		d.install(with(updateRule, "budget: RULE") + "\nbudgets: {RULE: {maxNodes: 1, blackouts: [{from: 2020-01-01, to: 2100-01-01}]}}")
		d.put("/update", "")
		d.ended = d.isRebootedAndBack
	},
	"TaintdNodeRetired": func(d *drill) {
		d.install(brokenRule + "\n- {name: RULE, retire: {rules: [fault], faults: 1, within: 30d}, taint: TAINT}")
		d.drop("/healthy")
		d.byHand, d.ended = func() { d.put("/healthy", "") }, d.isBack
	},
	"TaintdAgentMissing": func(d *drill) {
		d.install(loggedRule)
		d.agent.Kill()
		d.byHand = d.launch
	},
}

// blockOther has the other node take the only slot, and keep it.
func (d *drill) blockOther(fire func()) {
	d.other.addPod("bare", "", "")
	fire()
	d.other.wantCondition(d.rule, "True/DrainBlocked")
}

func (d *drill) refuseTheTaint() {
	d.install(loggedRule)
	d.byHand = d.forbid("object.spec.?taints.orValue([]).exists(t, t.key.startsWith('taintd.io/'))")
	d.kernelLog(calm + xid(2))
	d.ended = func() { d.wantTaints(ownTaint(d.rule)) }
}

func (d *drill) breakThePod(rule, verdict string) {
	d.install(rule)
	d.verdict = verdict
	d.drop("/healthy")
	d.byHand, d.ended = func() { d.verdict = "Succeeded" }, d.isBack
}

func (d *drill) isBack() {
	d.until("the node is back", func() bool {
		node := d.Node(d.name)
		return lab.Taints(node) == "" && !node.Spec.Unschedulable
	})
}

func (d *drill) isRebootedAndBack() {
	d.until("the node has rebooted", func() bool { return d.boots > 0 })
	d.isBack()
}
