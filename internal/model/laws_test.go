package model_test

import (
	"testing"

	"github.com/taintd/taintd/internal/model"
)

// The explorer finds what breaks a law. These timelines say what happens instead. A World checks the laws under each of them too.

var (
	repair = model.Setup{Example: "gpu-repair", Nodes: 2}
	night  = model.Setup{Example: "patch-night", Nodes: 2}
)

const (
	out      = ", tainted, cordoned"
	oneFault = out + ", faults=1"
	yielded  = "xid yielded to a retirement/ok, gpu yielded to a retirement/ok, "
)

// failsItsBurnIn leaves rule lemon to retire the node, unless that has been removed.
func failsItsBurnIn(then string, faults string) model.Timeline {
	return model.Timeline{
		{Do: "xid fires", Want: "xid rebooting/Rebooting" + out + ", going down" + faults},
		{Do: "it boots", Want: "xid kept for a reboot/Returning" + out + ", not Ready" + faults},
		{Do: "it is Ready", Want: "xid verifying/Verifying" + out + faults},
		{Do: "the burn-in fails", Want: then + out + faults},
	}
}

func retired(t *testing.T) *model.World {
	t.Helper()
	return model.Play(t, repair, failsItsBurnIn(yielded+"lemon drained/Drained", ", faults=1"))
}

func TestARequestedNodeStaysOutWholeThroughEveryEdit(t *testing.T) {
	const drained, kept = "parked drained/Drained" + out, "parked kept for a person/RuleChanged" + out
	for _, edit := range []string{"remove", "dry-run", "deselect", "untaint"} {
		t.Run(edit, func(t *testing.T) {
			model.Play(t, repair, model.Timeline{
				{Do: "start parked", Want: drained},
				{Do: edit + " parked", Want: kept},
				{Do: "the agent restarts", Want: kept},
				{Do: "stop parked --all, by another", Want: kept},
				{Do: "ignore parked --all", Want: kept},
				{Do: "undo " + edit + " parked", Want: drained},
				{Do: edit + " parked", Want: kept},
				{Do: "stop parked", Want: ""},
			})
		})
	}
	model.Play(t, repair, model.Timeline{
		{Do: "start parked", Want: drained},
		{Do: "strip parked", Want: drained},
		{Do: "rename parked", Want: drained},
		{Do: "stop parked", Want: ""},
	})
}

func TestAScheduledRequestOutlastsItsRule(t *testing.T) {
	model.Play(t, repair, model.Timeline{
		{Do: "start parked --at +1h", Want: ""},
		{Do: "ignore parked --all", Want: ""},
		{Do: "remove parked", Want: "parked in service/RuleChanged"},
		{Do: "90 minutes pass", Want: "parked in service/RuleChanged"},
		{Do: "undo remove parked", Want: "parked drained/Drained" + out},
	})
}

func TestANodeThatHasFailedItsBurnInStaysOutThroughEveryEdit(t *testing.T) {
	const failed = "xid verifying/VerifyFailed" + out
	w := model.Play(t, repair, model.Timeline{{Do: "remove lemon", Want: ""}})
	w.Play(t, failsItsBurnIn("xid verifying/VerifyFailed", ""))
	w.Play(t, model.Timeline{
		{Do: "dry-run xid and back", Want: failed},
		{Do: "deselect xid and back", Want: failed},
		{Do: "reset xid --all", Want: failed},
		{Do: "strip xid", Want: "xid kept for a person/RuleChanged" + out},
		{Do: "remove xid", Want: "xid kept for a person/RuleChanged" + out},
		{Do: "reset xid", Want: ""},
	})
}

func TestOnlyAPersonEndsARetirement(t *testing.T) {
	const stays = yielded + "lemon drained/Drained" + oneFault
	retired(t).Play(t, model.Timeline{
		{Do: "reset lemon --all", Want: stays},
		{Do: "ignore lemon --all", Want: stays},
		{Do: "remove lemon", Want: "lemon kept for a person/RuleChanged" + oneFault},
		{Do: "undo remove lemon", Want: stays},
		{Do: "reset --all --force", Want: "lemon verifying/Verifying" + out},
		{Do: "the burn-in passes", Want: ""},
	})
}

func TestOneUnbrokenFaultIsOneOutage(t *testing.T) {
	const blocked = "xid draining/DrainBlocked" + oneFault
	model.Play(t, repair, model.Timeline{
		{Do: "a pod blocks", Want: ""},
		{Do: "xid fires", Want: blocked},
		{Do: "ignore xid --for 10s", Want: blocked},
		{Do: "ignore xid --for 10s", Want: blocked},
		{Do: "dry-run xid and back", Want: blocked},
		{Do: "deselect xid and back", Want: blocked},
		{Do: "ignore xid", Want: "xid in service/Ignored, faults=1"},
		{Do: "rename xid", Want: "xid in service/Ignored, faults=1"},
		{Do: "ignore xid --undo", Want: blocked},
		// Once the cause has gone, the next is another.
		{Do: "ignore xid", Want: "xid in service/Ignored, faults=1"},
		{Do: "xid passes", Want: "xid in service/Ignored, faults=1"},
		{Do: "ignore xid --undo", Want: "faults=1"},
		{Do: "xid fires", Want: "xid draining/DrainBlocked" + out + ", faults=2"},
	})
}

func TestNoFaultCountsUnderARequest(t *testing.T) {
	const requested = "xid drained/Drained" + out
	model.Play(t, repair, model.Timeline{
		{Do: "start xid", Want: requested},
		{Do: "xid flaps", Want: requested},
		{Do: "xid flaps", Want: requested},
		{Do: "xid flaps", Want: requested},
	})
	// The request comes during a burn-in, and its rule goes before it has fired for that.
	model.Play(t, repair, model.Timeline{
		{Do: "gpu fires", Want: "gpu rebooting/Rebooting" + out + ", going down, faults=1"},
		{Do: "it boots", Want: "gpu kept for a reboot/Returning" + out + ", not Ready, faults=1"},
		{Do: "it is Ready", Want: "gpu verifying/Verifying" + oneFault},
		{Do: "start gpu --reboot", Want: "gpu kept for a person/Requested" + oneFault},
		{Do: "remove gpu", Want: "gpu kept for a person/RuleChanged" + oneFault},
		{Do: "xid fires", Want: "xid rebooting/Rebooting, gpu kept for a reboot/Rebooting" + out + ", going down, faults=1"},
	})
}

// rebooting has planned work and a fault, and no rule that retires.
var rebooting = model.Setup{Rules: `rules:
- {name: patch, file: {path: /p}, taint: p=y:NoSchedule, drain: true, reboot: true}
- {name: xid, gpu: {}, taint: x=y:NoSchedule, drain: true, reboot: true}`}

func TestRebootsForPlannedWorkAndForFaultsAreCountedApart(t *testing.T) {
	const goes = "xid rebooting/Rebooting" + out + ", going down"
	model.Play(t, rebooting, model.Timeline{
		{Do: "patch has an outage", Want: ""},
		{Do: "xid has an outage", Want: ""},
		{Do: "xid fires", Want: goes},
		{Do: "all calms down", Want: ""},
		// A third has no attempt left, and none has been tried for it.
		{Do: "xid fires", Want: "xid drained/RebootLimit" + out},
		{Do: "a day passes", Want: goes},
	})
}

func TestAnOutageGoesOnIfItsRebootBringsANewNode(t *testing.T) {
	const goes = "xid rebooting/Rebooting" + out + ", going down"
	model.Play(t, rebooting, model.Timeline{
		{Do: "xid fires", Want: goes},
		{Do: "it is installed anew", Want: goes},
		{Do: "it is installed anew", Want: "xid drained/RebootDidNotHelp" + out},
	})
}

func TestAFaultDuringARetiredNodesBurnInIsRepaired(t *testing.T) {
	retired(t).Play(t, model.Timeline{
		{Do: "reset", Want: "lemon verifying/Verifying" + out},
		{Do: "xid fires", Want: "xid rebooting/Rebooting, lemon kept for a reboot/Rebooting" + out + ", going down, faults=1"},
		{Do: "it boots", Want: "xid kept for a reboot/Returning, lemon kept for a reboot/Returning" + out + ", not Ready, faults=1"},
		{Do: "it is Ready", Want: "xid verifying/Verifying, lemon verifying/Verifying" + oneFault},
		{Do: "the burn-in passes", Want: "faults=1"},
	})
}

func TestASickControlPlaneNodeStopsTheOthers(t *testing.T) {
	const sick, waits = "patch kept until well/NotSettled, runtime in service/firing" + out, "; n2: patch waiting/ControlPlaneBusy"
	model.Play(t, model.Setup{Example: "patch-night", Nodes: 2, ControlPlane: 1}, model.Timeline{
		{Do: "patch fires", Want: "patch draining/DrainWaiting" + out},
		{Do: "4 minutes pass", Want: "patch rebooting/Rebooting" + out + ", going down"},
		{Do: "it boots", Want: "patch kept for a reboot/Returning" + out + ", not Ready"},
		{Do: "runtime fires", Want: "patch kept for a reboot/Returning, runtime in service/firing" + out + ", not Ready"},
		{Do: "it is Ready", Want: sick},
		{Do: "n2: patch fires", Want: sick + waits},
		{Do: "90 minutes pass", Want: sick + waits},
		{Do: "runtime passes", Want: "patch settling/Settling" + waits},
		{Do: "all calms down", Want: ""},
	})
}

func TestAControlPlaneNodeWaitsBesideOneThatIsParked(t *testing.T) {
	const parked = "parked drained/Drained" + out
	setup := model.Setup{Example: "gpu-repair", Nodes: 2, ControlPlane: 1}
	model.Play(t, setup, model.Timeline{
		{Do: "start parked", Want: parked},
		{Do: "n2: xid fires", Want: parked + "; n2: xid tainted/ControlPlaneBusy, tainted, faults=1"},
		// It has only its taint, so it does not use the guard, and a request is no way out.
		{Do: "n2: start xid --reboot", Want: parked + "; n2: xid tainted/ControlPlaneBusy, tainted, faults=1"},
		{Do: "4 minutes pass", Want: parked + "; n2: xid tainted/ControlPlaneBusy, tainted, faults=1"},
	})
	// A node that uses the guard already may be rebooted by its name.
	model.Play(t, setup, model.Timeline{
		{Do: "n2: a pod blocks", Want: ""},
		{Do: "n2: xid fires", Want: "n2: xid draining/DrainBlocked" + oneFault},
		{Do: "start parked", Want: parked + "; n2: xid draining/DrainBlocked" + oneFault},
		{Do: "n2: the pod may go", Want: parked + "; n2: xid drained/ControlPlaneBusy" + oneFault},
		{Do: "n2: start xid --reboot --all", Want: parked + "; n2: xid drained/ControlPlaneBusy" + oneFault},
		{Do: "15 seconds pass", Want: parked + "; n2: xid drained/ControlPlaneBusy" + oneFault},
		{Do: "n2: stop xid", Want: parked + "; n2: xid drained/ControlPlaneBusy" + oneFault},
		{Do: "n2: start xid --reboot", Want: parked + "; n2: xid drained/ControlPlaneBusy" + oneFault},
		{Do: "15 seconds pass", Want: parked + "; n2: xid rebooting/Rebooting" + out + ", going down, faults=1"},
	})
}

const roomRules = `rules:
- {name: xid, gpu: {}, taint: x=y:NoSchedule, drain: true, reboot: true}
- {name: disk, disk: {}, taint: d=y:NoSchedule, drain: true}`

func TestADrainHeedsTheRoomOfAReboot(t *testing.T) {
	const goes = "xid rebooting/Rebooting, tainted, cordoned, going down"
	model.Play(t, model.Setup{Rules: roomRules, Nodes: 2, Room: 1}, model.Timeline{
		{Do: "xid fires", Want: goes},
		{Do: "n2: disk fires", Want: goes + "; n2: disk draining/firing, tainted, cordoned"},
		{Do: "it boots", Want: "xid kept for a reboot/Returning, tainted, cordoned, not Ready; n2: disk draining/firing, tainted, cordoned"},
		{Do: "it is Ready", Want: "n2: disk draining/firing, tainted, cordoned"},
		{Do: "4 minutes pass", Want: "n2: disk drained/Drained, tainted, cordoned"},
	})
}

func TestANodeThatStaysDownLeavesTheRestOfTheRoomToDrains(t *testing.T) {
	const goes = "xid rebooting/Rebooting, tainted, cordoned, going down"
	model.Play(t, model.Setup{Rules: roomRules, Nodes: 2, Room: 2}, model.Timeline{
		{Do: "xid fires", Want: goes},
		{Do: "it dies", Want: goes + ", not Ready"},
		{Do: "n2: disk fires", Want: goes + ", not Ready; n2: disk drained/Drained, tainted, cordoned"},
	})
}

func TestANodeThatDoesNotGoGivesItsRoomBack(t *testing.T) {
	model.Play(t, model.Setup{Rules: roomRules, Nodes: 2, Room: 1}, model.Timeline{
		{Do: "the host refuses", Want: ""},
		{Do: "xid fires", Want: "xid drained/RebootFailed, tainted, cordoned"},
		{Do: "n2: xid fires", Want: "xid drained/RebootFailed, tainted, cordoned; n2: xid rebooting/Rebooting, tainted, cordoned, going down"},
	})
}

func TestPlannedWorkLeavesANodeToThePersonWhoTakesIt(t *testing.T) {
	const rules = `budgets: {patch: {maxNodes: 1, settle: 5m}}
rules:
- {name: patch, file: {path: /p}, severity: info, taint: p=x:NoSchedule, drain: true, reboot: true, budget: patch}
- {name: maintenance, manual: {}, taint: m=x:NoSchedule, drain: true}
- {name: disk, disk: {}}`
	const waits = "; n2: patch waiting/BudgetExhausted"
	model.Play(t, model.Setup{Rules: rules, Nodes: 2}, model.Timeline{
		{Do: "a pod blocks", Want: ""},
		{Do: "patch fires", Want: "patch draining/DrainBlocked, tainted, cordoned"},
		{Do: "n2: patch fires", Want: "patch draining/DrainBlocked, tainted, cordoned" + waits},
		{Do: "start maintenance", Want: "patch waiting/RebootBlocked, maintenance draining/DrainBlocked, tainted, cordoned" + waits},
		{Do: "15 seconds pass", Want: "patch waiting/RebootBlocked, maintenance draining/DrainBlocked, tainted, cordoned; n2: patch rebooting/Rebooting, tainted, cordoned, going down"},
	})
	// To park a node that has come back sick does not let the patch go on.
	const sick = "patch kept until well/NotSettled, maintenance drained/Drained, disk in service/firing, tainted, cordoned"
	model.Play(t, model.Setup{Rules: rules, Nodes: 2}, model.Timeline{
		{Do: "patch fires", Want: "patch rebooting/Rebooting, tainted, cordoned, going down"},
		{Do: "disk fires", Want: "patch rebooting/Rebooting, disk in service/firing, tainted, cordoned, going down"},
		{Do: "it boots", Want: "patch kept for a reboot/Returning, disk in service/firing, tainted, cordoned, not Ready"},
		{Do: "it is Ready", Want: "patch kept until well/NotSettled, disk in service/firing, tainted, cordoned"},
		{Do: "start maintenance", Want: sick},
		{Do: "n2: patch fires", Want: sick + waits},
		{Do: "90 minutes pass", Want: sick + waits},
	})
}

func TestARebootsLeaseGoesEvenIfItsRuleDoes(t *testing.T) {
	model.Play(t, night, model.Timeline{
		{Do: "patch fires", Want: "patch draining/DrainWaiting" + out},
		{Do: "4 minutes pass", Want: "patch rebooting/Rebooting" + out + ", going down"},
		{Do: "remove patch", Want: "patch kept for a reboot/Rebooting" + out + ", going down"},
		{Do: "all calms down", Want: ""},
	})
}

func TestAPauseIsTheReasonAlsoWhileTheRulesTaintCannotBeSwapped(t *testing.T) {
	model.Play(t, night, model.Timeline{
		{Do: "patch fires", Want: "patch draining/DrainWaiting" + out},
		{Do: "pause", Want: "patch draining/Paused" + out},
		{Do: "retaint patch", Want: "patch draining/Paused" + out},
		{Do: "all calms down", Want: ""},
	})
}

func TestASoftRebootServesOnlyTheRequestsFromBeforeIt(t *testing.T) {
	const goes, undecided = "patch rebooting/Rebooting" + out + ", going down", "patch kept for a reboot/Rebooting" + out
	w := model.Play(t, night, model.Timeline{
		{Do: "patch fires", Want: "patch draining/DrainWaiting" + out},
		{Do: "4 minutes pass", Want: goes},
	})
	w.Clone().Play(t, model.Timeline{
		{Do: "start patch --reboot", Want: goes},
		{Do: "it reboots softly", Want: "patch rebooting/Rebooting" + out},
		{Do: "patch passes", Want: "patch rebooting/Rebooting" + out},
		{Do: "4 minutes pass", Want: "patch settling/Settling"},
	})
	w.Play(t, model.Timeline{
		{Do: "it reboots softly", Want: "patch rebooting/Rebooting" + out},
		{Do: "patch passes", Want: undecided},
		{Do: "start patch --reboot", Want: "patch rebooting/Rebooting" + out},
		{Do: "4 minutes pass", Want: goes},
	})
}

func TestPlannedWorkDoesNotGiveBackANodeThatHasFailedItsVerify(t *testing.T) {
	const rules = `rules:
- {name: patch, file: {path: /p}, taint: p=y:NoSchedule, drain: {giveUpAfter: 1h}, reboot: true, verify: {label: v=y, namespace: v, selector: v=y}}`
	model.Play(t, model.Setup{Rules: rules}, model.Timeline{
		{Do: "patch fires", Want: "patch rebooting/Rebooting" + out + ", going down"},
		{Do: "it boots", Want: "patch kept for a reboot/Returning" + out + ", not Ready"},
		{Do: "it is Ready", Want: "patch verifying/Verifying" + out},
		{Do: "the burn-in fails", Want: "patch verifying/VerifyFailed" + out},
		{Do: "a pod blocks", Want: "patch verifying/VerifyFailed" + out},
		{Do: "patch fires", Want: "patch draining/DrainBlocked" + out},
		{Do: "90 minutes pass", Want: "patch draining/DrainBlocked" + out},
	})
}
