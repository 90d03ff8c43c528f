package vm

import (
	"slices"
	"testing"

	"github.com/taintd/taintd/test/lab"
)

// Unlike the lab's other nodes, this one has logind.
func TestTheRebooterRebootsThroughLogind(t *testing.T) {
	m := use(t)
	m.Apply(lab.Deployment("web", 1, ""))
	m.Cleanup(func() { m.Kubectl("delete", "deployment", "web") })
	m.Kubectl("rollout", "status", "deployment/web", "--timeout", "5m")
	m.On("systemd-run -u upgrade systemd-inhibit --what shutdown --why upgrading sleep infinity")
	// These two stay, and must not stop the reboot.
	m.On("systemd-run systemd-inhibit --what shutdown --mode delay --why delaying sleep infinity")
	m.On("systemd-run systemd-inhibit --what sleep:idle --why awake sleep infinity")
	for _, why := range []string{"upgrading", "delaying", "awake"} {
		m.Until("systemd-inhibit --list | grep " + why)
	}
	history := m.RecordNode(node)

	m.reboot(func() {
		m.On("touch /run/reboot-required")
		m.WaitCondition(node, "patch", "True/RebootFailed", "inhibitor", "upgrading")
		for _, pod := range m.Pods("default", "") {
			if pod.Spec.NodeName == node {
				t.Errorf("it was to reboot under %s", pod.Name)
			}
		}
		m.On("systemctl stop upgrade")
	})
	m.WaitTaints(node, "")
	if got := m.TaintHistory(history, node); !slices.Equal(got, []string{"", patchTaint, ""}) {
		t.Errorf("the taints went through %q", got)
	}
	m.Kubectl("rollout", "status", "deployment/web", "--timeout", "5m")
}

func TestMaintenanceLastsThroughAReboot(t *testing.T) {
	m := use(t)
	m.On("systemctl enable --now maintenance.target")
	m.Cleanup(func() { m.On("systemctl disable --now maintenance.target") })
	m.WaitTaints(node, maintenance)
	history := m.RecordNode(node)

	m.reboot(func() { m.On("systemd-run --on-active=1 systemctl reboot") })
	m.wantNeverFired(history, "last-boot")
	if got := m.TaintHistory(history, node); !slices.Equal(got, []string{maintenance}) {
		t.Errorf("the taints went through %q", got)
	}
	m.On("systemctl stop maintenance.target")
	m.WaitTaints(node, "")
}

func TestTheTimerWaitsForAnInhibitor(t *testing.T) {
	m := use(t)
	m.On("systemd-run -u upgrade systemd-inhibit --what shutdown --why dpkg sleep infinity")
	m.Until("systemd-inhibit --list | grep dpkg")
	m.reboot(func() {
		m.On("touch /run/reboot-needed; systemctl --no-block start taintd-reboot.service")
		m.WaitTaints(node, maintenance)
		m.Until(`test "$(journalctl -b -u taintd-reboot.service | grep -c 'waiting for a shutdown inhibitor')" -ge 2`)
		m.On("test ! -e /var/lib/taintd/rebooting; systemctl stop upgrade")
	})
	m.WaitTaints(node, "")
}

func TestALogindThatDoesNotAnswerIsNamed(t *testing.T) {
	m := use(t)
	m.On("systemctl start systemd-logind; systemctl kill --signal STOP systemd-logind; touch /run/reboot-required")
	m.WaitCondition(node, "patch", "True/RebootFailed", "logind does not answer", "systemctl restart systemd-logind")
	m.reboot(func() { m.On("systemctl kill --signal CONT systemd-logind") })
	m.WaitTaints(node, "")
}
