package model_test

import (
	"testing"

	"github.com/taintd/taintd/internal/model"
)

// These are long ways through the fleet example, on two control-plane nodes.

var guardedFleet = model.Setup{Example: "fleet", Nodes: 2, ControlPlane: 1}

// Such a node has no cordon to which its taint could give way.
func TestANodeThatWasNeverDrainedDoesNotKeepItsDaemonOut(t *testing.T) {
	const peer = "n2: xid rebooting/Rebooting" + out + ", going down, faults=1"
	model.Play(t, guardedFleet, model.Timeline{
		{Do: "n2: xid fires", Want: peer},
		{Do: "xid fires", Want: "xid tainted/ControlPlaneBusy, tainted, faults=1; " + peer},
		{Do: "it boots without its daemon", Want: "xid kept until well/Returning, runtime in service/firing, tainted, no daemon, faults=1; " + peer},
		{Do: "all calms down", Want: "faults=1; n2: faults=1"},
	})
}

func TestANodeKeepsTheGuardThroughADryRunInMidReboot(t *testing.T) {
	const returns, peer = "xid kept for a reboot/Returning" + out + ", not Ready, faults=1", "; n2: patch waiting/EarlierWave"
	model.Play(t, guardedFleet, model.Timeline{
		{Do: "xid fires", Want: "xid rebooting/Rebooting" + out + ", going down, faults=1"},
		{Do: "it boots", Want: returns},
		{Do: "n2: patch fires", Want: returns + peer},
		{Do: "dry-run xid and back", Want: returns + peer},
		{Do: "all calms down", Want: "faults=1"},
	})
}
