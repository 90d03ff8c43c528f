package model_test

import (
	"testing"

	"github.com/taintd/taintd/internal/model"
)

const (
	goes       = "patch rebooting/Rebooting" + out + ", going down"
	behind     = "patch waiting/EarlierWave"
	overBudget = "patch waiting/BudgetExhausted"
)

func ordered(places string, nodes int) model.Setup {
	return model.Setup{Rules: model.OrderedRules, Nodes: nodes, Places: places}
}

// soaking has a canary that has just settled, and n2 behind it.
func soaking(t *testing.T) *model.World {
	return model.Play(t, ordered("", 2), model.Timeline{
		{Do: "patch fires", Want: goes},
		{Do: "n2: patch fires", Want: goes + "; n2: " + behind},
		{Do: "it boots", Want: "patch kept for a reboot/Returning" + out + ", not Ready; n2: " + behind},
		{Do: "it is Ready", Want: "patch settling/Settling; n2: " + behind},
		{Do: "4 minutes pass", Want: "patch settling/Settling; n2: " + behind},
		{Do: "4 minutes pass", Want: "n2: " + behind},
	})
}

func TestALaterWaveGoesOnceTheCanaryHasSoaked(t *testing.T) {
	soaking(t).Play(t, model.Timeline{
		{Do: "the agent restarts", Want: "n2: " + behind},
		{Do: "rename patch", Want: "n2: " + behind},
		{Do: "90 minutes pass", Want: "n2: " + goes},
	})
}

func TestACanaryThatFallsSickInItsSoakHoldsTheOthersUntilItIsWell(t *testing.T) {
	soaking(t).Play(t, model.Timeline{
		{Do: "it dies", Want: "not Ready; n2: " + behind},
		{Do: "a day passes", Want: "not Ready; n2: " + behind},
		{Do: "it is Ready", Want: "n2: " + behind},
		{Do: "15 seconds pass", Want: "n2: " + goes},
	})
	soaking(t).Play(t, model.Timeline{
		{Do: "disk cannot tell", Want: "disk in service/unknown; n2: " + behind},
		{Do: "a day passes", Want: "disk in service/unknown; n2: " + behind},
		{Do: "disk passes", Want: "n2: " + behind},
		{Do: "15 seconds pass", Want: "n2: " + goes},
	})
}

func TestACanaryThatDiesAfterItsSoakHoldsNobody(t *testing.T) {
	model.Play(t, ordered("canary/a canary/a general/a", 3), model.Timeline{
		{Do: "n2: the agent restarts", Want: ""},
		{Do: "patch has an outage", Want: ""},
		{Do: "90 minutes pass", Want: ""},
		{Do: "it dies", Want: "not Ready"},
		{Do: "n3: patch fires", Want: "not Ready; n3: " + goes},
	})
}

func TestParkingACanaryThatHasRebootedDoesNotLetThePatchGoOn(t *testing.T) {
	const sick = "patch kept until well/NotSettled, disk in service/unknown"
	model.Play(t, ordered("", 2), model.Timeline{
		{Do: "patch fires", Want: goes},
		{Do: "n2: patch fires", Want: goes + "; n2: " + behind},
		{Do: "it boots", Want: "patch kept for a reboot/Returning" + out + ", not Ready; n2: " + behind},
		{Do: "disk cannot tell", Want: "patch kept for a reboot/Returning, disk in service/unknown" + out + ", not Ready; n2: " + behind},
		{Do: "it is Ready", Want: sick + out + "; n2: " + behind},
		{Do: "start parked", Want: sick + ", parked drained/Drained" + out + "; n2: " + behind},
		{Do: "a day passes", Want: sick + ", parked drained/Drained" + out + "; n2: " + behind},
	})
}

func TestAnAbsentCanaryHoldsTheOthersOnlyUntilAnotherHasSettled(t *testing.T) {
	for event, absent := range map[string]string{
		"cordon":       "patch waiting/RebootBlocked, cordoned",
		"ignore patch": "patch in service/Ignored",
	} {
		w := model.New(ordered("canary/a canary/a general/a", 3))
		for _, text := range []string{event, "n2: the agent restarts"} {
			e, err := w.Parse(text)
			if err != nil {
				t.Fatal(err)
			}
			w.Do(e)
		}
		w.Play(t, model.Timeline{
			{Do: "patch fires", Want: absent},
			{Do: "n3: patch fires", Want: absent + "; n3: " + behind},
			{Do: "a day passes", Want: absent + "; n3: " + behind},
			{Do: "n2: patch fires", Want: absent + "; n2: " + goes + "; n3: " + behind},
			{Do: "n2: it boots", Want: absent + "; n2: patch kept for a reboot/Returning" + out + ", not Ready; n3: " + behind},
			{Do: "n2: it is Ready", Want: absent + "; n2: patch settling/Settling; n3: " + behind},
			{Do: "90 minutes pass", Want: absent + "; n3: " + goes},
		})
	}
}

func TestAMistypedCanaryStopsTheRolloutAndAnEmptyLaterWaveDoesNot(t *testing.T) {
	model.Play(t, ordered("general/a Canary/a", 2), model.Timeline{
		{Do: "n2: the agent restarts", Want: ""},
		{Do: "patch fires", Want: behind},
		{Do: "a day passes", Want: behind},
	})
	model.Play(t, ordered("canary/a storage/a", 2), model.Timeline{{Do: "n2: patch fires", Want: "n2: " + goes}})
}

func TestAFaultAndAnUrgentRequestPassOverWaves(t *testing.T) {
	w := soaking(t)
	w.Clone().Play(t, model.Timeline{{Do: "n2: disk fires", Want: "n2: patch waiting/EarlierWave, disk tainted/firing, tainted"}})
	w.Play(t, model.Timeline{{Do: "n2: start patch --reboot --urgent", Want: "n2: " + goes}})
}

func TestAnUrgentRequestPassesAWindowAndNoPause(t *testing.T) {
	model.Play(t, model.Setup{Example: "patch-night"}, model.Timeline{
		{Do: "the window closes", Want: ""},
		{Do: "patch fires", Want: "patch waiting/OutsideWindow"},
		{Do: "the gate closes", Want: "patch waiting/OutsideWindow"},
		{Do: "start patch --reboot --urgent", Want: "patch waiting/GateClosed"},
		{Do: "pause", Want: "patch waiting/Paused"},
		{Do: "the gate opens", Want: "patch waiting/Paused"},
		{Do: "resume", Want: "patch draining/DrainWaiting" + out},
		{Do: "4 minutes pass", Want: goes},
	})
}

func TestTheOtherWaitersLeaveTheNextSlotToAnUrgentRequest(t *testing.T) {
	const rules = `budgets: {patch: {maxNodes: 1}}
rules: [{name: patch, file: {path: /p}, taint: p=y:NoSchedule, drain: true, reboot: true, budget: patch}]`
	const back = "patch kept for a reboot/Returning" + out + ", not Ready"
	model.Play(t, model.Setup{Rules: rules, Nodes: 3}, model.Timeline{
		{Do: "patch fires", Want: goes},
		{Do: "n2: patch fires", Want: goes + "; n2: " + overBudget},
		{Do: "n3: patch fires", Want: goes + "; n2: " + overBudget + "; n3: " + overBudget},
		{Do: "n3: start patch --reboot --urgent", Want: goes + "; n2: " + overBudget + "; n3: " + overBudget},
		{Do: "it boots", Want: back + "; n2: " + overBudget + "; n3: " + overBudget},
		{Do: "it is Ready", Want: "n2: " + overBudget + "; n3: " + overBudget},
		// n2 has waited longer, and asks first.
		{Do: "15 seconds pass", Want: "n2: " + overBudget + "; n3: " + goes},
	})
}

func TestAGroupThatIsOutStopsTheOthersAndNoFault(t *testing.T) {
	model.Play(t, ordered("canary/a canary/b canary/a", 3), model.Timeline{
		{Do: "patch fires", Want: goes},
		{Do: "n2: patch fires", Want: goes + "; n2: " + overBudget},
		{Do: "n3: patch fires", Want: goes + "; n2: " + overBudget + "; n3: " + goes},
		{Do: "n2: disk fires", Want: goes + "; n2: " + overBudget + ", disk tainted/firing, tainted; n3: " + goes},
	})
	model.Play(t, ordered("canary/a canary/b", 2), model.Timeline{
		{Do: "disk fires", Want: "disk tainted/firing, tainted"},
		{Do: "n2: patch fires", Want: "disk tainted/firing, tainted; n2: " + goes},
	})
}

func TestAWavesMaxNodesCountsFaultsAndHoldsForUrgentWork(t *testing.T) {
	const faulty = "n2: disk tainted/firing, tainted; n3: "
	model.Play(t, ordered("canary/a storage/a storage/a", 3), model.Timeline{
		{Do: "n2: disk fires", Want: "n2: disk tainted/firing, tainted"},
		{Do: "n3: patch fires", Want: faulty + overBudget},
		{Do: "n3: start patch --reboot --urgent", Want: faulty + overBudget},
		{Do: "n2: disk passes", Want: "n2: disk settling/Settling; n3: " + overBudget},
		{Do: "90 minutes pass", Want: "n3: " + goes},
	})
}

func TestPlannedOverridesWhatAProbeImplies(t *testing.T) {
	const rules = `budgets: {b: {maxNodes: 1, waves: [{name: canary, nodeSelector: pool=none}]}}
rules:
- {name: left, file: {path: /f}, planned: false, taint: l=y:NoSchedule, budget: b}
- {name: firmware, condition: {type: OldFirmware}, planned: true, taint: f=y:NoSchedule, drain: {giveUpAfter: 1h}, reboot: true, budget: b}
- {name: xid, gpu: {}, taint: x=y:NoSchedule, drain: true, reboot: true}`
	const left = "left tainted/firing, "
	model.Play(t, model.Setup{Rules: rules}, model.Timeline{
		{Do: "firmware fires", Want: "firmware waiting/EarlierWave"},
		{Do: "firmware passes", Want: ""},
		{Do: "left fires", Want: left + "tainted"},
		// That file sets no node aside.
		{Do: "xid fires", Want: left + "xid rebooting/Rebooting" + out + ", going down"},
	})
}
