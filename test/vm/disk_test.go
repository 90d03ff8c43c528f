package vm

import (
	"fmt"
	"testing"
	"time"
)

func TestAnExt4ThatStoppedAtAnError(t *testing.T) {
	m := use(t)
	d := m.plugSCSI()
	m.mount(d, "ext4", runtimeData, "errors=remount-ro")
	m.awaitChecks("disk")
	m.On("echo test >/sys/fs/ext4/" + d.name + "/trigger_fs_error")
	m.wantFault("disk", "DiskError", diskTaint, runtimeData)
	if succeeded, output := m.Try("setpriv --reuid 65534 --regid 65534 --clear-groups taintd check"); succeeded {
		t.Errorf("a single look finds nothing:\n%s", output)
	} else {
		m.wantText(output, "DiskError")
	}

	// The superblock keeps the count until a fsck, but the filesystem works again.
	m.unmount(runtimeData)
	m.WaitCondition(node, "disk", "False/DiskOK")
	history := m.RecordNode(node)
	m.On(fmt.Sprintf("mount -o errors=remount-ro %s %s; test $(cat /sys/fs/ext4/%s/errors_count) -gt 0", d.path(), runtimeData, d.name))
	m.whileAgentIsDown(func() {})
	m.wantNeverFired(history, "disk")
}

// It records no error and still answers stat, so only a call that it refuses can tell.
func TestAnExt4ThatWasShutDown(t *testing.T) {
	m := use(t)
	d := m.plugSCSI()
	m.mount(d, "ext4", runtimeData, "defaults")
	m.wantNeverFired(m.RecordNode(node), "disk")
	m.On("xfs_io -x -c shutdown " + runtimeData)
	m.On(fmt.Sprintf("stat %s; test $(cat /sys/fs/ext4/%s/errors_count) = 0", runtimeData, d.name))
	m.wantFault("disk", "DiskError", diskTaint, runtimeData, "input/output error")
}

func TestAnExt4ThatGoesOnAfterAnError(t *testing.T) {
	m := use(t)
	d := m.plugSCSI()
	m.mount(d, "ext4", runtimeData, "errors=continue")
	history := m.RecordNode(node)
	m.awaitChecks("disk")
	m.On("echo test >/sys/fs/ext4/" + d.name + "/trigger_fs_error; touch " + runtimeData + "/file")
	m.wantNeverFired(history, "disk")
}

func TestAnNVMeThatIsUnplugged(t *testing.T) {
	for _, how := range []string{"plain", "mapped"} {
		t.Run(how, func(t *testing.T) {
			m := use(t)
			nvme := m.plugDisk("nvme,bus=slot1")
			d := nvme
			if how == "mapped" {
				d = m.mapped(nvme)
			}
			m.mount(d, "ext4", runtimeData, "defaults")
			m.wantNeverFired(m.RecordNode(node), "disk")
			m.unplugDisk(nvme)
			m.wantFault("disk", "DiskError", diskTaint, runtimeData)
		})
	}
}

// The three disks share one wait.
func TestHungDisksFireAndASlowOneDoesNot(t *testing.T) {
	m := use(t)
	stuck, suspended, slow := m.plugDisk("virtio-blk-pci,bus=slot1"), m.mapped(m.plugSCSI()), m.plugDisk("virtio-blk-pci,bus=slot2")
	m.mount(stuck, "ext4", "/mnt/a", "defaults")
	m.mount(suspended, "ext4", "/mnt/b", "defaults")
	m.mount(slow, "xfs", "/mnt/c", "defaults")
	history := m.RecordNode(node)

	release := func() {
		// A request that is being held back keeps its turn, unless the limits go.
		m.Monitor("block_set_io_throttle " + stuck.id + " 0 0 0 0 0 0")
		m.Monitor("block_set_io_throttle " + slow.id + " 0 0 0 0 0 0")
		m.On("dmsetup resume " + suspended.id + "; systemctl stop 'writer-*'")
	}
	m.Cleanup(release)
	m.Monitor("block_set_io_throttle " + stuck.id + " 1 0 0 0 0 0")
	m.Monitor("block_set_io_throttle " + slow.id + " 8192 0 0 0 0 0")
	m.On("dmsetup suspend --nolockfs --noflush " + suspended.id)
	began := time.Now()
	for _, name := range []string{"a", "b", "c"} {
		m.On(fmt.Sprintf("systemd-run -u writer-%s dd if=/dev/zero of=/mnt/%[1]s/file bs=128k count=1000 oflag=direct", name))
	}
	for _, rule := range []string{"a", "b"} {
		m.WaitCondition(node, rule, "True/DiskNotResponding")
		if waited := time.Since(began); waited < 2*time.Minute {
			t.Errorf("rule %s fired after only %s", rule, waited)
		}
	}
	m.On("grep -qvE '^ +0 +0$' /sys/block/" + slow.name + "/inflight")
	m.wantNeverFired(history, "c")

	// A new agent has seen nothing complete, so it cannot call them healthy.
	history = m.RecordNode(node)
	m.whileAgentIsDown(func() {})
	m.awaitChecks("a")
	for _, version := range m.NodeHistory(history, node) {
		for _, condition := range version.Status.Conditions {
			if (condition.Type == "taintd.io/a" || condition.Type == "taintd.io/b") && condition.Reason == "DiskOK" {
				t.Fatalf("%s became %s", condition.Type, condition.Message)
			}
		}
	}
	release()
	m.WaitCondition(node, "a", "False/DiskOK")
	m.WaitCondition(node, "b", "False/DiskOK")
}

func TestAFullDiskWhereADistributionKeepsItsData(t *testing.T) {
	m := use(t)
	const dir = "/var/lib/k0s"
	m.mount(m.plugSCSI(), "ext4", dir, "defaults")
	m.On("fallocate -l $(df -B1 --output=avail " + dir + " | tail -n 1) " + dir + "/filler")
	m.wantFault("disk", "DiskFull", diskTaint, dir)
}

// runtimeData is one of the disk probe's default paths.
const runtimeData = "/var/lib/containers"

func TestAFilesystemWhoseDiskHasDied(t *testing.T) {
	for _, kind := range []string{"ext4", "xfs"} {
		t.Run(kind, func(t *testing.T) {
			m := use(t)
			d := m.mapped(m.plugSCSI())
			m.mount(d, kind, runtimeData, "defaults")
			m.wantNeverFired(m.RecordNode(node), "disk")

			m.kill(d)
			m.work(runtimeData)
			m.wantFault("log", "FilesystemError", logTaint, d.name)
			if kind == "xfs" {
				// Failed reads show only in the log. It shuts down at a write that needs none.
				m.Try("chmod 750 " + runtimeData + "; sync -f " + runtimeData)
			}
			m.wantFault("disk", "DiskError", diskTaint, runtimeData)
			m.unmount(runtimeData)
			m.WaitCondition(node, "disk", "False/DiskOK")
		})
	}
}
