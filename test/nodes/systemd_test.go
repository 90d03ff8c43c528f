package nodes

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/test/lab"
)

// bySignal polls once an hour, so only a signal can make it react in time.
const bySignal = header + `rules:
- {name: maintenance, systemd: {units: [maintenance.target, rescue.target, emergency.target]}, interval: 1h, taint: ` + maintenance + `}
- {name: alias, systemd: {units: [nickname.service]}, interval: 1h}
- {name: failed, systemd: {units: [script.service], when: failed}, interval: 1h}
- {name: inactive, systemd: {units: [real.service], when: inactive}, interval: 1h}
- {name: data, disk: {paths: [/data], mounted: true, minFree: 0}, interval: 200ms}
`

func (c cluster) cycle(name string) {
	c.t.Helper()
	c.On(name, "systemctl start maintenance.target")
	c.WaitTaints(name, maintenance)
	c.On(name, "systemctl stop maintenance.target")
	c.WaitTaints(name, "")
}

func TestItSurvivesTheBusAndSystemdRestarting(t *testing.T) {
	c := use(t, bySignal)
	c.cycle("n1")
	address := c.address("n1")
	before := c.SteadyUsage(address)
	for range 3 {
		c.On("n1", "systemctl daemon-reexec")
		c.cycle("n1")
		c.On("n1", "systemctl restart dbus.service")
		c.cycle("n1")
	}

	c.On("n1", "systemctl start maintenance.target")
	c.WaitCondition("n1", "maintenance", "True/UnitActive")
	time.Sleep(6 * time.Second) // so that the loss of the bus is not part of the start
	history, logged := c.RecordNode("n1"), len(c.log("n1"))
	c.On("n1", "systemctl stop dbus.socket dbus.service")
	c.WaitCondition("n1", "maintenance", "True/ProbeUnknown")
	c.On("n1", "systemctl stop maintenance.target")
	c.AwaitChecks(address, "data")
	c.wantHistory(history, "n1", maintenance)
	c.On("n1", "systemctl start dbus.service")
	c.WaitTaints("n1", "")
	c.cycle("n1")
	if n := strings.Count(c.log("n1")[logged:], `"probe cannot tell" rule=maintenance`); n != 1 {
		t.Errorf("the outage was logged %d times", n)
	}
	c.WaitFlat(address, before)
}

func TestTenRescuesEachTaintAndEachReturnClears(t *testing.T) {
	c := use(t, bySignal)
	history, want := c.RecordNode("n2"), []string{""}
	for range 10 {
		c.On("n2", "systemctl isolate rescue.target")
		c.WaitTaints("n2", maintenance)
		c.Eventually("the bus is gone", func() string {
			code, state := c.Try(c.OnCommand("n2", "systemctl is-active dbus.service"))
			return lab.Unless(code != 0, state)
		})
		c.On("n2", "systemctl isolate multi-user.target")
		c.WaitTaints("n2", "")
		want = append(want, maintenance, "")
	}
	c.wantHistory(history, "n2", want...)
}

func TestStoppingAnInactiveTargetNeverTaints(t *testing.T) {
	c := use(t, bySignal)
	history := c.RecordNode("n3")
	c.On("n3", "for i in $(seq 20); do systemctl stop maintenance.target rescue.target; done")
	// Not even if the bus goes just afterwards.
	c.On("n3", "systemctl stop maintenance.target; systemctl restart dbus.service")
	c.AwaitChecks(c.address("n3"), "data")
	c.WaitCondition("n3", "maintenance", "False/UnitNotFound")
	c.wantHistory(history, "n3", "")
	c.cycle("n3")
	c.wantHistory(history, "n3", "", maintenance, "")
}

func TestItReadsTheStateThatItStartsIn(t *testing.T) {
	c := use(t, bySignal)
	c.On("n3", `systemctl stop kubelet
		ctr -n k8s.io tasks kill --signal SIGKILL `+strings.TrimPrefix(c.AgentPod("n3").Status.ContainerStatuses[0].ContainerID, "containerd://"))
	c.On("n3", "sleep 0.5; systemctl start maintenance.target; sleep 0.5")
	c.WaitTaints("n3", "")
	c.On("n3", "systemctl start kubelet")
	c.WaitTaints("n3", maintenance)
	if output := c.Run(c.Taintd("status")); strings.Contains(output, "no agent runs on n1") {
		t.Errorf("status overlooks an agent: %s", output)
	}
}

func TestAliasesFailuresAndInactiveUnits(t *testing.T) {
	c := use(t, bySignal)
	c.WaitCondition("n1", "alias", "False/UnitNotFound")
	c.WaitCondition("n1", "failed", "Unknown/UnitNotFound")
	c.On("n1", `cd /run/systemd/system 2>/dev/null || { mkdir /run/systemd/system; cd /run/systemd/system; }
		printf '[Service]\nExecStart=sleep infinity\n' >real.service
		ln -s real.service nickname.service
		printf '[Service]\nType=oneshot\nExecStart=test -e /run/healthy\n' >script.service
		systemctl daemon-reload`)
	t.Cleanup(func() {
		c.On("n1", "cd /run/systemd/system; rm -f real.service nickname.service script.service /run/healthy; systemctl daemon-reload")
	})
	c.WaitCondition("n1", "inactive", "True/UnitInactive")
	c.On("n1", "systemctl start real.service")
	c.WaitCondition("n1", "alias", "True/UnitActive")
	c.WaitCondition("n1", "inactive", "False/UnitsOK")
	c.On("n1", "systemctl stop real.service; ! systemctl start script.service")
	c.WaitCondition("n1", "alias", "False/UnitsOK")
	c.WaitCondition("n1", "failed", "True/UnitFailed")
	c.On("n1", "touch /run/healthy; systemctl start script.service")
	c.WaitCondition("n1", "failed", "False/UnitsOK")
}

func TestAShutdownMakesNoUnitInactiveOrFailed(t *testing.T) {
	c := use(t, "")
	root := lab.NodeRoot("n3")
	c.Run(exec.Command("install", "-D", lab.Binary(), root+"/etc/last/taintd"))
	c.Write(root+"/etc/last/rules.yaml", header+`rules:
- {name: inactive, systemd: {units: [early.service], when: inactive}}
- {name: failed, systemd: {units: [early.service], when: failed}}
`)
	// The first fails as it is stopped. The second is stopped after it, and before the bus.
	c.On("n3", `mkdir -p /run/systemd/system; cd /run/systemd/system
		printf '[Unit]\nAfter=last.service\n[Service]\nExecStart=sleep infinity\nExecStop=false\n' >early.service
		printf '[Unit]\nAfter=dbus.service\n[Service]\nExecStart=sleep infinity\nExecStop=sh -c "/etc/last/taintd check --config /etc/last/rules.yaml >/etc/last/said"\n' >last.service
		systemctl daemon-reload; systemctl start early.service last.service; systemctl --no-block reboot`)
	c.awaitReboot("n3")
	if said := c.Read(root + "/etc/last/said"); strings.Count(said, "HostStopping") != 2 {
		t.Errorf("while the host shut down, taintd check said:\n%s", said)
	}
	c.Must(os.RemoveAll(root + "/etc/last"))
}

func TestAPodSeesADiskThatIsMountedLater(t *testing.T) {
	c := use(t, bySignal)
	c.WaitCondition("n1", "data", "True/DiskNotMounted")
	c.On("n1", "mkdir /data; mount -t tmpfs -o size=3m tmpfs /data")
	c.WaitCondition("n1", "data", "False/DiskOK")
	c.WaitMetric(c.address("n1"), `taintd_disk_size_bytes{path="/data"}`, 3<<20)
	c.On("n1", "umount --lazy /data; rmdir /data")
	c.WaitCondition("n1", "data", "True/DiskNotMounted")
}

// A stopped target is unloaded, asking loads it, and loading it signals.
func TestAskingAboutUnloadedUnitsStaysAtThePollingRate(t *testing.T) {
	c := use(t, bySignal)
	c.Write(lab.NodeRoot("n3")+"/etc/poll.yaml", header+"rules: [{name: a, systemd: {units: [maintenance.target, absent.target]}, interval: 500ms}]")
	output := c.On("n3", `systemctl list-units --all --no-legend maintenance.target | wc -l
		timeout 4 dbus-monitor --system member=ListUnitsByNames >/run/calls &
		timeout 3 taintd run --dry-run --config /etc/poll.yaml --node-name n3 --kubeconfig /etc/kubernetes/kubelet.conf --listen 127.0.0.1:0 2>/dev/null || :
		wait
		grep -c absent.target /run/calls`)
	var loaded, calls int
	_, err := fmt.Sscan(output, &loaded, &calls)
	c.Must(err)
	if loaded != 0 || calls < 2 || calls > 10 {
		t.Errorf("the target was loaded: %d; %d calls in 6 intervals", loaded, calls)
	}
}

func TestABusThatRefusesTheAgentGivesAHint(t *testing.T) {
	c := use(t, bySignal)
	code, output := c.Try(c.OnCommand("n1", "setpriv --reuid 65532 --regid 65532 --clear-groups taintd check"))
	if code != 3 {
		t.Errorf("check exits %d", code)
	}
	c.wantText(output, "unknown", "BusDenied", "appArmorProfile.type: Unconfined")
}

func TestItPollsWhereItMayNotSubscribe(t *testing.T) {
	c := use(t, bySignal)
	const policy = "/etc/dbus-1/system.d/no-subscribe.conf"
	c.Write(lab.NodeRoot("n2")+policy, `<busconfig><policy user="nobody">
		<deny send_destination="org.freedesktop.systemd1" send_interface="org.freedesktop.systemd1.Manager" send_member="Subscribe"/>
		</policy></busconfig>`)
	restart := func() {
		c.On("n2", "systemctl restart dbus.service")
		c.Kubectl("-n", "taintd", "delete", "pod", c.AgentPod("n2").Name)
		c.AgentPod("n2")
	}
	t.Cleanup(func() {
		c.On("n2", "rm "+policy)
		restart()
	})
	restart()
	c.cycle("n2")
	c.On("n2", "systemctl restart dbus.service")
	c.cycle("n2")
	if n := strings.Count(c.log("n2"), `rule=maintenance notice="systemd refuses a subscription`); n != 1 {
		t.Errorf("it said so %d times", n)
	}
}

func TestMaintenanceOutlastsAnIsolate(t *testing.T) {
	c := use(t, "")
	c.On("n1", "systemctl start maintenance.target")
	c.WaitTaints("n1", maintenance)
	// A target of the test's own stops nothing but what is under test: all else that runs is wanted.
	c.On("n1", `wanted=$(systemctl list-units --plain --no-legend --state active | cut -d' ' -f1 | grep -v '^maintenance.target$' | tr '\n' ' ')
		printf '[Unit]\nAllowIsolate=yes\nWants=%s\n' "$wanted" >/run/systemd/system/alone.target
		systemctl daemon-reload; systemctl isolate alone.target`)
	t.Cleanup(func() {
		c.On("n1", "systemctl stop alone.target; rm /run/systemd/system/alone.target; systemctl daemon-reload")
	})
	c.On("n1", "systemctl is-active maintenance.target")
	c.WaitCondition("n1", "maintenance", "True/UnitActive")
}
