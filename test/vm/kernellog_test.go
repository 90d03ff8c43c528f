package vm

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// crash has an unprivileged process overflow its stack, under a name and from a file of its choice.
// The program is static, so that the kernel names that file and no library.
func (m machine) crash(name, file string) {
	m.t.Helper()
	m.On(fmt.Sprintf(`dir=$(mktemp -d); chmod 755 $dir; file="$dir/$(printf '%s')"; cp /usr/local/bin/busybox "$file"
		setpriv --reuid 65534 --regid 65534 --clear-groups bash -c 'exec -a sh "$0" -c "$1"' "$file" \
			'printf "%s" >/proc/self/comm; ulimit -s 128; f() { f; }; f' || :
		rm -r $dir`, file, name))
}

func TestNoNameThatAUserChoosesFires(t *testing.T) {
	const fault = `EXT4-fs error (device vda): forged`
	for _, timestamps := range []string{"Y", "N"} {
		t.Run("timestamps "+timestamps, func(t *testing.T) {
			m := use(t)
			if timestamps == "N" {
				// Without them a reset cannot hide earlier tests' faults.
				m.On("dmesg --clear; echo N >/sys/module/printk/parameters/time")
				m.Cleanup(func() { m.On("echo Y >/sys/module/printk/parameters/time") })
			}
			history := m.RecordNode(node)
			m.On("sysctl kernel.printk_ratelimit=0")
			m.crash("Oops: 0000 [#1]", "plain")
			m.crash("EDAC MC0: 1 UE ", "plain")
			m.crash("XFS (vda): ", "Shutting down filesystem")
			m.crash("NVRM: ", "fallen off the bus")
			// A newline in a name starts a line that is all the user's.
			m.crash("plain", `x\n`+fault+`\n`)
			// With this setting a line begins with the file's name.
			m.On("sysctl kernel.print-fatal-signals=1")
			m.crash("plain", fault)
			m.crash("plain", fault+`\nx`)
			m.On("sysctl kernel.print-fatal-signals=0")
			m.wantText(m.On("dmesg --syslog --raw"), "Oops: 0000 [#1][", "in Shutting down filesystem[", fault+"\n")
			m.wantNeverFired(history, "log")

			d := m.plugSCSI()
			m.On("exec <" + d.path() + "; echo offline >/sys/block/" + d.name + "/device/state; ! dd of=/dev/null count=1 iflag=direct")
			m.wantFault("log", "DiskOffline", logTaint)
		})
	}
}

func TestARAIDThatLosesADisk(t *testing.T) {
	m := use(t)
	first, second := m.plugSCSI(), m.plugSCSI()
	m.On("mdadm --create /dev/md0 --run --assume-clean --level 1 --raid-devices 2 " + first.path() + " " + second.path())
	m.Cleanup(func() { m.Until("mdadm --stop /dev/md0") })
	m.mount(disk{name: "md0"}, "ext4", "/mnt/a", "defaults")
	m.wantNeverFired(m.RecordNode(node), "log")
	m.On("mdadm /dev/md0 --fail " + second.path())
	m.wantFault("log", "RAIDDiskFailed", logTaint, second.name)
}

func TestAMultipathDeviceFiresOnlyWhenItGivesUp(t *testing.T) {
	m := use(t)
	path := m.plugSCSI()
	m.On("modprobe dm-multipath; echo 0 >/sys/module/dm_multipath/parameters/queue_if_no_path_timeout_secs")
	m.On("dmsetup create paths --table '0 1048576 multipath 1 queue_if_no_path 0 1 1 round-robin 0 1 1 " + path.path() + " 1'")
	m.Cleanup(func() { m.Until("dmsetup remove --force paths") })
	history := m.RecordNode(node)
	m.On("dmsetup message paths 0 fail_path " + path.path() + "; dmsetup message paths 0 reinstate_path " + path.path())
	m.wantNeverFired(history, "log")
	m.On("echo 1 >/sys/module/dm_multipath/parameters/queue_if_no_path_timeout_secs; dmsetup message paths 0 fail_path " + path.path())
	m.wantFault("log", "DiskPathsLost", logTaint)
}

// giveToPod has the kubelet format a disk and mount it as a pod's volume. It returns
// the volume's folder, and what takes the pod away again.
func (m machine) giveToPod(d disk) (dir string, remove func()) {
	m.t.Helper()
	name := newID("volume")
	manifests := m.Write(m.TempDir()+"/pod.yaml", strings.NewReplacer("NAME", name, "DEVICE", d.path(), "NODE", node, "IMAGE", tools.PauseImage).Replace(`
{apiVersion: v1, kind: Pod, metadata: {name: NAME}, spec: {terminationGracePeriodSeconds: 1, tolerations: [{operator: Exists}],
  containers: [{name: idle, image: "IMAGE", volumeMounts: [{name: data, mountPath: /data}]}],
  volumes: [{name: data, persistentVolumeClaim: {claimName: NAME}}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: NAME}, spec: {volumeName: NAME, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: NAME}, spec: {local: {path: DEVICE, fsType: ext4}, accessModes: [ReadWriteOnce], capacity: {storage: 1Mi},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [NODE]}]}]}}}}
`))
	m.Kubectl("apply", "-f", manifests)
	remove = func() {
		m.Request(lab.AdminToken, http.MethodDelete, "/api/v1/namespaces/default/pods/"+name, "")
		m.Until("! grep " + name + " /proc/self/mountinfo")
		m.Kubectl("delete", "--ignore-not-found", "-f", manifests)
	}
	m.Cleanup(remove)
	m.Kubectl("wait", "pod/"+name, "--for", "condition=Ready", "--timeout", "5m")
	return m.On("ls -d /var/lib/kubelet/pods/*/volumes/*/" + name), remove
}

func TestAPodsOwnVolumeIsNoFaultOfTheNode(t *testing.T) {
	m := use(t)
	history := m.RecordNode(node)
	scsi := m.plugSCSI()
	dir, remove := m.giveToPod(scsi)
	m.Eventually("the volume is stored on the Node", func() string {
		state := m.Node(node).Annotations["taintd.io/state"]
		return lab.Unless(strings.Contains(state, "/"+scsi.name), state)
	})
	m.On("echo test >/sys/fs/ext4/" + scsi.name + "/trigger_fs_error")
	m.wantNeverFired(history, "log")

	m.whileAgentIsDown(func() {
		m.On("echo offline >/sys/block/" + scsi.name + "/device/state")
		m.work(dir)
		remove()
		m.unplugDisk(scsi)
	})
	m.wantText(m.On("dmesg | tail -n 100"), "rejecting I/O to offline device", "Aborting journal on device "+scsi.name)
	m.wantNeverFired(history, "log")

	// The host's next disk gets the same names, and none of the blame.
	own := m.plugSCSI()
	if own.name != scsi.name {
		t.Fatalf("the new disk is %s, not %s", own.name, scsi.name)
	}
	m.mount(own, "ext4", "/mnt/a", "errors=continue")
	m.wantNeverFired(history, "log")
	m.whileAgentIsDown(func() {})
	m.wantNeverFired(history, "log")
	m.On("echo own >/sys/fs/ext4/" + own.name + "/trigger_fs_error")
	m.wantFault("log", "FilesystemError", logTaint, "own")
}

func TestAMachineCheckBelongsToTheBootThatItEnded(t *testing.T) {
	m := use(t)
	history := m.RecordNode(node)
	m.On("sync")
	m.reboot(func() { m.Monitor("mce 0 2 0xb000000000000135 0x5 0 0") })
	m.WaitCondition(node, "last-boot", "True/LastBootError", "Bank 2: b000000000000135")
	m.wantNeverFired(history, "log")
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
