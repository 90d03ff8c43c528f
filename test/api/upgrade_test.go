package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// stagedRules have had the changelog's step for the cordon.
const stagedRules = `
- {name: health, file: {path: /sick}}
- {name: work, file: {path: /work}, severity: info, taint: taintd.io/work:NoSchedule, cordon: true, drain: true, reboot: true, budget: staged}
- {name: halted, file: {path: /halted}, taint: taintd.io/halted:NoSchedule, cordon: false, drain: true, budget: staged}
- {name: asked, file: {path: /asked}, taint: taintd.io/asked:NoSchedule, cordon: false, drain: true, budget: staged}
budgets: {staged: {maxNodes: 1, per: stage, settle: 1h, holdWhile: [{file: {path: /freeze}}]}}`

// staged is a node that a release has left in one stage of an outage.
type staged struct {
	*machine
	rule, condition string
}

// It replaces the policies and pauses, so it runs alone.
func TestAnUpgradeInEveryStageLosesNothingAndRepeatsNothing(t *testing.T) {
	c, release := suite.Use(t), tools.LastRelease()
	useManifests(c, release.Path)
	c.Cleanup(func() { c.Request(lab.AdminToken, http.MethodDelete, pausePath, "") })
	nodes := leaveInEveryStage(t, release)
	slots, before := slotUIDs(c), map[string]string{}
	histories := map[string]*lab.History[corev1.Node]{}
	for stage, n := range nodes {
		n.agent.Kill()
		n.put("/freeze", "") // what has passed the gate does not ask it again
		before[stage], histories[stage] = past(c, c.Node(n.name)), c.RecordNode(n.name)
	}

	useManifests(c, tools.Path)
	for _, n := range nodes {
		n.binary, n.witnessed = lab.Binary(), true
		n.launch()
		n.waitRoute("/readyz", http.StatusOK, "")
		n.catchUp()
	}
	if asked := nodes["rebooting"].requests.Load(); asked != 1 {
		t.Errorf("the host that is on its way down was asked %d times", asked)
	}
	for stage, n := range nodes {
		n.wantCondition(n.rule, n.condition)
		for _, version := range c.NodeHistory(histories[stage], n.name) {
			if got := past(c, version); got != before[stage] {
				t.Fatalf("the node that was %s has\n%s\nand had\n%s", stage, got, before[stage])
			}
		}
	}
	if now := slotUIDs(c); !slices.Equal(now, slots) {
		t.Errorf("the slots were %v, and are %v", slots, now)
	}
	goOnFromEveryStage(t, nodes)
}

func leaveInEveryStage(t *testing.T, release tools.Release) map[string]staged {
	nodes := map[string]staged{}
	add := func(stage, group, rule, condition string, lead func(*machine)) {
		m := machineOn(newHost(t, fmt.Sprintf(`{"stage": %q}`, group), "{}"), stagedRules)
		m.binary = release.Binary()
		m.startRebooter()
		m.launch()
		m.wantCondition("health", "False/FileMissing")
		lead(m)
		m.wantCondition(rule, condition)
		nodes[stage] = staged{m, rule, condition}
	}
	work := func(m *machine) { m.put("/work", "") }
	reboot := func(m *machine) {
		work(m)
		m.awaitRequest()
		m.agent.Kill()
		m.drop("/work")
		m.restart()
		m.wantCondition("work", "False/Settling")
	}
	add("draining", "a", "work", "True/DrainBlocked", func(m *machine) {
		m.addGuardedPod()
		work(m)
	})
	add("waiting", "a", "work", "True/BudgetExhausted", work)
	add("settling", "b", "work", "False/Settling", reboot)
	add("sick", "c", "work", "False/NotSettled", func(m *machine) {
		reboot(m)
		m.put("/sick", "")
		m.wantCondition("health", "True/FileExists")
	})
	add("paused", "d", "halted", "True/Paused", func(m *machine) {
		m.addGuardedPod()
		m.put("/halted", "")
		m.wantCondition("halted", "True/DrainBlocked")
		m.Run(m.Command(release.Binary(), "pause", "halted", "--reason", "x"))
	})
	add("requested", "e", "asked", "True/Drained", func(m *machine) {
		m.Run(m.Command(release.Binary(), "maintenance", "start", m.name, "--rule", "asked", "--reason", "x"))
	})
	add("rebooting", "f", "work", "True/Rebooting", func(m *machine) {
		work(m)
		m.awaitRequest()
	})
	return nodes
}

func goOnFromEveryStage(t *testing.T, nodes map[string]staged) {
	nodes["draining"].Kubectl("delete", "pdb", nodes["draining"].name, nodes["paused"].name)
	nodes["draining"].wantEvicted("guarded")
	nodes["paused"].wantEvicted()
	nodes["paused"].taintd(0, "resume halted")
	nodes["paused"].wantEvicted("guarded")

	nodes["sick"].wantTaints("taintd.io/work:PreferNoSchedule")
	nodes["sick"].drop("/sick")
	nodes["requested"].taintd(0, "maintenance stop NODE --rule asked")
	nodes["rebooting"].agent.Kill()
	nodes["rebooting"].drop("/work")
	nodes["rebooting"].restart()
	for stage, boots := range map[string]int{"settling": 1, "sick": 1, "rebooting": 1, "requested": 0} {
		n := nodes[stage]
		n.wantCondition(n.rule, "False/Settling")
		n.wantTaints()
		if n.boots != boots || n.asked.Load() {
			t.Errorf("the node that was %s has had %d reboots, and asks for another: %t", stage, n.boots, n.asked.Load())
		}
	}
}

func slotUIDs(c lab.Cluster) (uids []string) {
	for _, lease := range c.Slots("staged") {
		uids = append(uids, string(lease.UID))
	}
	slices.Sort(uids)
	return uids
}

// past is what no version of a Node may lose in an upgrade.
func past(c lab.Cluster, node *corev1.Node) string {
	type entry struct{ At, Rule, Step, What string }
	var stored struct {
		Version int
		Taints  []struct {
			Key, Value, Effect string
			Rules              []string
		}
		Labels map[string]string
		Cordon bool
		Rules  map[string]struct {
			Since, Taint, Label string
			Facts               map[string]string
		}
		Released []string
		Reboot   struct{ Boot, At string }
		Attempts []struct{ Boot, At string }
		Settles  []struct {
			Rule, Taint, Since string
			Well               []string
		}
		History []entry
	}
	c.Must(json.Unmarshal([]byte(node.Annotations[stateKey]), &stored))
	stored.History = slices.DeleteFunc(stored.History, func(e entry) bool { return e.Rule == "witness" })
	delete(stored.Rules, "witness")
	return fmt.Sprintf("taints %s, cordon %t, state %+v", lab.Taints(node), node.Spec.Unschedulable, stored)
}
