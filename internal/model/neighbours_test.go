package model_test

import (
	"testing"

	"github.com/taintd/taintd/internal/model"
)

func TestADrainCordonsAtItsAdmission(t *testing.T) {
	const rules = `rules:
- {name: xid, gpu: {}, taint: x=y:NoSchedule, drain: true, reboot: true}
- {name: gentle, manual: {}, taint: g=y:NoSchedule, drain: true, cordon: false}`
	model.Play(t, model.Setup{Rules: rules, Nodes: 2, ControlPlane: 1}, model.Timeline{
		{Do: "start gentle", Want: "gentle drained/Drained, tainted"},
		{Do: "stop gentle", Want: ""},
		{Do: "n2: it dies", Want: "n2: not Ready"},
		{Do: "xid fires", Want: "xid tainted/ControlPlaneBusy, tainted; n2: not Ready"},
		{Do: "n2: it is Ready", Want: "xid tainted/ControlPlaneBusy, tainted"},
		{Do: "15 seconds pass", Want: "xid rebooting/Rebooting" + out + ", going down"},
	})
}

var protected = model.Setup{Rules: model.ProtectedRules, Nodes: 2}

func TestAGateOfProtectHoldsUpTheDrainAndNotAFaultsTaint(t *testing.T) {
	const waits, tainted = "patch waiting/GateClosed", "xid tainted/GateClosed, tainted"
	model.Play(t, protected, model.Timeline{
		{Do: "the drain's gate closes", Want: ""},
		{Do: "start parked", Want: "parked waiting/GateClosed"},
		{Do: "stop parked", Want: ""},
		{Do: "patch fires", Want: waits},
		// The two share a budget, and so one census.
		{Do: "xid fires", Want: waits + ", xid waiting/GateClosed"},
		{Do: "15 seconds pass", Want: "patch tainted/GateClosed, " + tainted},
		{Do: "patch passes", Want: tainted},
		{Do: "90 minutes pass", Want: tainted},
		{Do: "a pod blocks", Want: tainted},
		{Do: "the drain's gate opens", Want: tainted},
		{Do: "4 minutes pass", Want: "xid draining/DrainBlocked" + out},
		// The drain itself closes it.
		{Do: "the drain's gate closes", Want: "xid draining/DrainBlocked" + out},
		{Do: "the pod may go", Want: "xid rebooting/Rebooting" + out + ", going down"},
	})
}

func TestAGateOfProtectHoldsUpTheRebootUntilTheDrainGivesUp(t *testing.T) {
	const waits = "patch drained/GateClosed" + out
	w := model.Play(t, protected, model.Timeline{
		{Do: "the reboot's gate closes", Want: ""},
		{Do: "patch fires", Want: waits},
		{Do: "4 minutes pass", Want: waits},
	})
	w.Clone().Play(t, model.Timeline{{Do: "90 minutes pass", Want: "patch waiting/DrainGaveUp"}})
	w.Play(t, model.Timeline{
		{Do: "the reboot's gate opens", Want: waits},
		{Do: "4 minutes pass", Want: "patch rebooting/Rebooting" + out + ", going down"},
	})
}

func TestAPersonCanTakeANodePastTheGates(t *testing.T) {
	model.Play(t, protected, model.Timeline{
		{Do: "the gate closes", Want: ""},
		{Do: "the drain's gate closes", Want: ""},
		{Do: "the reboot's gate closes", Want: ""},
		{Do: "start patch --reboot", Want: "patch waiting/GateClosed"},
		{Do: "start patch --reboot --ignore-gates", Want: "patch waiting/GateClosed"},
		{Do: "15 seconds pass", Want: "patch rebooting/Rebooting" + out + ", going down"},
	})
}

func TestAMachineThatTheCloudTakesAwayWaitsAtNoGate(t *testing.T) {
	const rules = `protect: [{beforeDrain: [{file: {path: /unclean}}]}]
rules: [{name: leaving, cloud: {provider: aws, kinds: [preemption], endpoint: "http://127.0.0.1:1"}, taint: l=y:NoSchedule, drain: true}]`
	model.Play(t, model.Setup{Rules: rules}, model.Timeline{
		{Do: "the drain's gate closes", Want: ""},
		{Do: "start leaving", Want: "leaving waiting/GateClosed"},
		{Do: "leaving fires", Want: "leaving drained/Drained" + out},
	})
}

func rebootsForAPatch(t *testing.T) *model.World {
	t.Helper()
	return model.Play(t, night, model.Timeline{
		{Do: "patch fires", Want: "patch draining/DrainWaiting" + out},
		{Do: "4 minutes pass", Want: "patch rebooting/Rebooting" + out + ", going down"},
	})
}

const returnsWithoutDaemon = "patch kept for a reboot/Returning, runtime in service/firing" + out + ", no daemon"

func TestADaemonThatAShutdownHasEndedReturnsBeforeTheWorkloads(t *testing.T) {
	rebootsForAPatch(t).Play(t, model.Timeline{
		{Do: "it boots without its daemon", Want: returnsWithoutDaemon},
		{Do: "4 minutes pass", Want: "patch settling/Settling"},
	})
}

func TestANodeWhosePatchHasBrokenADaemonStaysCordoned(t *testing.T) {
	rebootsForAPatch(t).Play(t, model.Timeline{
		{Do: "its daemon breaks", Want: "patch rebooting/Rebooting" + out + ", going down"},
		{Do: "it boots without its daemon", Want: returnsWithoutDaemon},
		{Do: "90 minutes pass", Want: "patch kept until well/NotSettled" + out},
		{Do: "its daemon is mended", Want: "patch settling/Settling"},
	})
}

func TestANodeThatGivesWayKeepsItsSlotUntilTheDaemonIsTakenToBeGone(t *testing.T) {
	const givesWay, waits = "patch kept for a reboot/Returning, cordoned", "; n2: patch waiting/BudgetExhausted"
	rebootsForAPatch(t).Play(t, model.Timeline{
		{Do: "it boots without its daemon", Want: returnsWithoutDaemon},
		{Do: "its DaemonSet is deleted", Want: "patch kept for a reboot/Returning" + out},
		{Do: "15 seconds pass", Want: givesWay},
		{Do: "the agent restarts", Want: givesWay},
		{Do: "n2: patch fires", Want: givesWay + waits},
		{Do: "4 minutes pass", Want: "patch settling/Settling" + waits},
	})
}

// Nothing settles here, and a person has rebooted the host.
func TestDaemonsComeFirstAfterAnyReboot(t *testing.T) {
	const drained = "maintenance drained/Drained" + out
	model.Play(t, model.Setup{Example: "graceful-maintenance"}, model.Timeline{
		{Do: "start maintenance", Want: drained},
		{Do: "its daemon breaks", Want: drained},
		{Do: "it boots without its daemon", Want: drained + ", no daemon"},
		{Do: "15 seconds pass", Want: drained},
		{Do: "stop maintenance", Want: "maintenance kept until well/Returning" + out},
		{Do: "4 minutes pass", Want: "maintenance kept until well/NotSettled" + out},
		{Do: "ignore maintenance", Want: "maintenance in service/Ignored"},
	})
}

func TestAPeerWhoseEtcdIsDeadIsDown(t *testing.T) {
	setup := model.Setup{Example: "patch-night", Nodes: 2, ControlPlane: 1}
	model.Play(t, setup, model.Timeline{
		{Do: "n2: its etcd dies", Want: ""},
		{Do: "patch fires", Want: "patch waiting/ControlPlaneBusy"},
	})
	model.Play(t, setup, model.Timeline{
		{Do: "patch fires", Want: "patch draining/DrainWaiting" + out},
		{Do: "n2: its etcd dies", Want: "patch draining/DrainWaiting" + out},
		{Do: "4 minutes pass", Want: "patch drained/ControlPlaneBusy" + out},
		{Do: "start patch --reboot", Want: "patch drained/ControlPlaneBusy" + out},
		{Do: "4 minutes pass", Want: "patch drained/ControlPlaneBusy" + out},
	})
}

func TestARuleThatHasLostItsDrainStillLetsTheDaemonsComeFirst(t *testing.T) {
	const waits = "patch kept until well/Returning, runtime in service/firing" + out + ", no daemon"
	model.Play(t, model.Setup{Example: "patch-night", Nodes: 2}, model.Timeline{
		{Do: "patch fires", Want: "patch draining/DrainWaiting" + out},
		{Do: "it boots without its daemon", Want: waits},
		{Do: "undrain patch", Want: waits},
		{Do: "all calms down"},
	})
	const returns = "gpu kept for a reboot/Returning" + out + ", no daemon, faults=1"
	model.Play(t, model.Setup{Example: "gpu-repair", Nodes: 2}, model.Timeline{
		{Do: "gpu fires", Want: "gpu rebooting/Rebooting" + out + ", going down, faults=1"},
		{Do: "it boots without its daemon", Want: returns},
		{Do: "undrain gpu", Want: returns},
		{Do: "undo undrain gpu", Want: returns},
		{Do: "all calms down", Want: "faults=1"},
	})
}

func TestAnOutageThatBeginsWhileTheNodeSettlesKnowsItsDaemons(t *testing.T) {
	model.Play(t, model.Setup{Example: "patch-night", Nodes: 2}, model.Timeline{
		{Do: "patch fires", Want: "patch draining/DrainWaiting" + out},
		{Do: "4 minutes pass", Want: "patch rebooting/Rebooting" + out + ", going down"},
		{Do: "it boots", Want: "patch kept for a reboot/Returning" + out + ", not Ready"},
		{Do: "it is Ready", Want: "patch settling/Settling"},
		{Do: "start patch --reboot", Want: "patch draining/DrainWaiting" + out},
		{Do: "it boots without its daemon", Want: "patch kept until well/Returning, runtime in service/firing" + out + ", no daemon"},
		{Do: "all calms down"},
	})
}
