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
