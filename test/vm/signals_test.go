package vm

import (
	"fmt"
	"sync"
	"testing"
)

// nic is a network card whose cable can be pulled.
type nic struct{ id, name string }

// plugNIC adds one that is up, until the test ends.
func (m machine) plugNIC() nic {
	m.t.Helper()
	n := nic{id: newID("nic"), name: "eth1"}
	m.Monitor("netdev_add hubport,hubid=1,id=" + n.id + "-cable")
	m.Monitor(fmt.Sprintf("device_add virtio-net-pci,netdev=%s-cable,id=%[1]s,bus=slot2,romfile=", n.id))
	m.Cleanup(func() { m.unplugNIC(n) })
	m.Until("ip link set " + n.name + " up")
	m.connect(n, true)
	m.awaitChecks("link")
	return n
}

func (m machine) unplugNIC(n nic) {
	m.t.Helper()
	m.Unplug(n.id)
	m.Until("test ! -e /sys/class/net/" + n.name)
}

func (m machine) connect(n nic, connected bool) {
	m.t.Helper()
	link, state := "off", "down"
	if connected {
		link, state = "on", "up"
	}
	m.Monitor("set_link " + n.id + " " + link)
	m.Until("grep -qx " + state + " /sys/class/net/" + n.name + "/operstate")
}

func TestANICThatGoesDown(t *testing.T) {
	m := use(t)
	n := m.plugNIC()
	m.connect(n, false)
	m.WaitCondition(node, "link", "True/LinkDown", n.name+" is down")
	m.connect(n, true)
	m.WaitCondition(node, "link", "False/LinksOK")
	m.unplugNIC(n)
	m.WaitCondition(node, "link", "True/LinkGone", n.name+" is gone")
}

func TestANICThatFlaps(t *testing.T) {
	m := use(t)
	n := m.plugNIC()
	m.awaitChecks("flaps")
	for range 3 {
		m.connect(n, false)
		m.connect(n, true)
	}
	m.WaitCondition(node, "flaps", "True/LinkFlapping", n.name+" has gone down 3 times")
	m.WaitCondition(node, "flaps", "False/LinksOK")
}

func TestASoftRoCEPort(t *testing.T) {
	m := use(t)
	n := m.plugNIC()
	m.On("modprobe rdma_rxe; rdma link add rxe0 type rxe netdev " + n.name)
	m.Cleanup(func() { m.On("rdma link delete rxe0") })
	m.Until("grep -q ACTIVE /sys/class/infiniband/rxe0/ports/1/state")
	m.WaitCondition(node, "rdma", "False/LinksOK")
	m.connect(n, false)
	m.WaitCondition(node, "rdma", "True/LinkDown", "rxe0/1 is DOWN")
	m.connect(n, true)
	m.WaitCondition(node, "rdma", "False/LinksOK")
}

func TestADegradedRAID1(t *testing.T) {
	m := use(t)
	first, second := m.plugSCSI(), m.plugSCSI()
	m.On("mdadm --create /dev/md0 --run --assume-clean --size 16M --level 1 --raid-devices 2 " + first.path() + " " + second.path())
	m.Cleanup(func() { m.Until("mdadm --stop /dev/md0") })
	m.WaitCondition(node, "raid", "False/FileMatches")
	m.On("mdadm /dev/md0 --fail " + second.path())
	m.WaitCondition(node, "raid", "True/FileDiffers", `/sys/block/md0/md/degraded has "1"`)
	m.Until("mdadm /dev/md0 --remove " + second.path())
	m.On("mdadm /dev/md0 --add " + second.path())
	m.WaitCondition(node, "raid", "False/FileMatches")
}

func TestAHungTask(t *testing.T) {
	m := use(t)
	m.mount(m.plugSCSI(), "ext4", "/mnt/a", "defaults")
	m.On("sysctl kernel.hung_task_timeout_secs=5 kernel.hung_task_warnings=-1; fsfreeze --freeze /mnt/a")
	resume := sync.OnceFunc(func() { m.On("fsfreeze --unfreeze /mnt/a; sysctl kernel.hung_task_timeout_secs=120") })
	m.Cleanup(resume)
	m.On("systemd-run touch /mnt/a/file")
	m.WaitCondition(node, "hang", "True/TaskHung", "blocked for more than")
	resume()
	m.WaitCondition(node, "hang", "False/KernelLogOK")
}

func TestAUnitInARestartLoop(t *testing.T) {
	m := use(t)
	m.Cleanup(func() { m.On("systemctl stop loop.service") })
	m.On("systemctl start loop.service")
	m.WaitCondition(node, "loop", "True/UnitRestarting", "loop.service has restarted 5 times")
	m.On("touch /run/loop-mended")
	m.Cleanup(func() { m.On("rm /run/loop-mended") })
	m.WaitCondition(node, "loop", "False/UnitsOK")
}
