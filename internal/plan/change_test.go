package plan

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestOnlyAWriteOfSoftTaintsMayStandBack(t *testing.T) {
	taintChange := func(added bool, effect corev1.TaintEffect) Change {
		return Change{Kind: TaintKind, Added: added, Taint: corev1.Taint{Key: "k", Effect: effect}}
	}
	soft := taintChange(true, corev1.TaintEffectPreferNoSchedule)
	if !OnlySoftTaints([]Change{soft, {Kind: ReceiptsKind}}) || OnlySoftTaints(nil) {
		t.Error("a soft taint with its receipt may stand back, and a write of the state alone may not")
	}
	for _, more := range []Change{
		taintChange(true, corev1.TaintEffectNoSchedule), taintChange(true, corev1.TaintEffectNoExecute), taintChange(false, corev1.TaintEffectPreferNoSchedule),
		{Kind: CordonKind, Added: true}, {Kind: MarkKind, Added: true},
	} {
		if OnlySoftTaints([]Change{soft, more}) {
			t.Errorf("%+v would stand back too", more)
		}
	}
}
