package plan_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/controlplane"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/state"
)

var controlPlane = edit(func(s *script) { s.Node.Labels = map[string]string{"node-role.kubernetes.io/etcd": ""} })

func busy(is bool) event { return func(s *script) { s.busy = is } }

func TestWhatTheControlPlanesGuardHoldsUp(t *testing.T) {
	const unbudgeted = "\n- {name: dead, gpu: {}, interval: 5m, taint: dead:NoSchedule, drain: true, cordon: false, reboot: true}"
	const budgeted = "\n- {name: repair, file: {path: /r}, interval: 5m, taint: repair:NoSchedule, drain: true, cordon: false, budget: b}"
	for name, c := range map[string]struct {
		start             event
		waiting, after    string
		waitsAs, goesOnAs string
	}{
		"planned work":           {fires("patch"), "patch:PreferNoSchedule slot pods=1 patch/ControlPlaneBusy", patching + "reboots=1 patch/Rebooting", "patch waiting", "patch rebooting"},
		"a fault":                {fires("xid"), "xid:NoSchedule slot pods=1 xid/ControlPlaneBusy", "xid:NoSchedule slot reboots=1 xid/Rebooting", "xid tainted", "xid rebooting"},
		"a fault with no budget": {fires("dead"), "dead:NoSchedule slot pods=1 dead/ControlPlaneBusy", "dead:NoSchedule reboots=1 dead/Rebooting", "dead tainted", "dead rebooting"},
		"a budgeted drain":       {fires("repair"), "repair:PreferNoSchedule slot pods=1 repair/ControlPlaneBusy", "repair:NoSchedule slot repair/Drained", "repair waiting", "repair drained"},
		"a requested reboot":     {request("maintenance", true), "slot pods=1 maintenance/ControlPlaneBusy", "maintenance:NoSchedule reboots=1 maintenance/Rebooting", "maintenance waiting", "maintenance rebooting"},
		"not a person's drain":   {request("maintenance", false), "maintenance:NoSchedule maintenance/Drained", "maintenance:NoSchedule maintenance/Drained", "maintenance drained", "maintenance drained"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, under("", nightRules+unbudgeted+budgeted), []scene{
				{do: all(controlPlane, busy(true), pod, c.start), want: c.waiting, stage: c.waitsAs},
				{after: time.Hour, do: restart, want: c.waiting, stage: c.waitsAs},
				{do: busy(false), want: c.after, stage: c.goesOnAs},
			})
		})
	}
}

func TestAControlPlaneNodesRebootIsJudgedAgain(t *testing.T) {
	play(t, under("", nightRules), []scene{
		{do: all(controlPlane, guardedPod, fires("patch"), rests, busy(true), unguard), want: patching + "patch/ControlPlaneBusy", stage: "patch drained"},
		{do: all(busy(false), waits(10*time.Second)), want: patching + "reboots=1 patch/Rebooting", stage: "patch rebooting"},
	})
}

func etcd(containers string, ready bool) event {
	return func(s *script) {
		if s.daemons = nil; containers != "" {
			s.daemons = map[pods.Daemon]time.Time{{Set: "system/etcd", Pod: "system/etcd", Static: true, Ready: ready, Containers: containers}: s.Now}
		}
	}
}

func voter(status corev1.ConditionStatus) event {
	return edit(func(s *script) {
		others := slices.DeleteFunc(s.Node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == "EtcdIsVoter" })
		s.Node.Status.Conditions = slices.Insert(others, 0, corev1.NodeCondition{Type: "EtcdIsVoter", Status: status})
	})
}

func TestAControlPlaneNodeIsBackOnceItsEtcdIs(t *testing.T) {
	const returning = patching + "reboots=1 patch/Returning"
	returns := all(controlPlane, fires("patch"), rests, boots("patch"), ready(true))
	play(t, under("", nightRules), []scene{
		{do: all(etcd("old", true), returns), want: returning, stage: "patch kept for a reboot (returning)"},
		{do: etcd("", false), want: returning, stage: "patch kept for a reboot (returning)"},
		{after: time.Minute, do: etcd("new", false), want: returning, stage: "patch kept for a reboot (returning)"},
		{after: time.Hour, do: etcd("new", true), want: "reboots=1"},
	})
	play(t, under("", nightRules), []scene{
		{do: all(voter(corev1.ConditionTrue), returns), want: returning, stage: "patch kept for a reboot (returning)"},
		{after: 10 * time.Second, do: voter(corev1.ConditionFalse), want: returning, stage: "patch kept for a reboot (returning)"},
		{after: time.Hour, do: voter(corev1.ConditionTrue), want: "reboots=1"},
	})
}

func TestAControlPlaneNodeThatItsRebootsHaveNotHelpedKeepsTheGuard(t *testing.T) {
	const out = "xid:NoSchedule slot "
	again := all(boots(), ready(true), rests)
	occupies := func(s *script) {
		if !controlplane.Occupies(outage.AccountOf(s.Node, &s.State)) {
			s.Errorf("it has given the guard back: %s", s.State.Encode())
		}
	}
	play(t, under("", nightRules), []scene{
		{do: all(controlPlane, fires("xid"), rests, again, again, occupies), want: out + "reboots=2 xid/RebootDidNotHelp", stage: "xid drained"},
		{do: all(busy(true), annotate(state.ResetAnnotation, "1")), want: out + "reboots=2 xid/ControlPlaneBusy", stage: "xid drained"},
		{do: all(busy(false), waits(10*time.Second)), want: out + "reboots=3 xid/Rebooting", stage: "xid rebooting"},
	})
}
