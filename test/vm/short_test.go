package vm

import (
	"strings"
	"testing"
)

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

func TestAGPUThatIsUnplugged(t *testing.T) {
	m := use(t)
	gpu := m.plugGPU("slot1")
	m.unplugCard(gpu)
	m.wantFault("gpu", "GPUMissing", gpuTaint, gpu.address+" is gone")
}

func TestAKernelFaultIsReadThroughSyslog(t *testing.T) {
	m := use(t)
	m.wantText(m.On("cat /proc/"+agentPID+"/status"), "Uid:\t65534\t65534", "CapPrm:\t0000000400000000")
	// ls fails if a probe closes a file meanwhile.
	open := m.Until("ls -l /proc/" + agentPID + "/fd")
	m.wantText(open, "socket:")
	if strings.Contains(open, "kmsg") {
		t.Fatalf("the agent has the kernel log's device open:\n%s", open)
	}
	m.wantText(m.On("cat /sys/kernel/security/lsm; echo; cat /sys/module/apparmor/parameters/enabled"), "apparmor", "\nY")

	d := m.plugSCSI()
	m.mount(d, "ext4", "/mnt/a", "errors=continue")
	m.On("echo test >/sys/fs/ext4/" + d.name + "/trigger_fs_error")
	m.wantFault("log", "FilesystemError", logTaint, "EXT4-fs error (device "+d.name+")")
}
