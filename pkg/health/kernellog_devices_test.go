package health

import (
	"fmt"
	"testing"
	"time"
)

func TestPresetsThatAreOptIn(t *testing.T) {
	for line, reason := range optIn {
		_, p := kernelFixture(t, kmsg(4, line), KernelLogOptions{})
		expect(t, p, Input{}, calm)
		want := "firing/" + reason
		if reason == "" {
			want = calm
		}
		_, p = kernelFixture(t, kmsg(4, line), KernelLogOptions{Presets: []Preset{PresetNIC, PresetMedia}})
		expect(t, p, Input{}, want)
	}
}

func TestOneTimeoutOfACardCountsOnce(t *testing.T) {
	var log string
	for i, want := range []string{"ok/KernelLogOK", "ok/KernelLogOK", "firing/NICTimeout"} {
		log += fmt.Sprintf("2,%d,%d,-;bnxt_en 0000:04:00.0 eth0: NETDEV WATCHDOG: CPU: 1: transmit queue 0 timed out 5123 ms\n", 2*i+1, (i+1)*10_000_000)
		log += fmt.Sprintf("3,%d,%d,-;bnxt_en 0000:04:00.0 eth0: TX timeout detected, starting reset task!\n", 2*i+2, (i+1)*10_000_000+40)
		f, p := kernelFixture(t, log, KernelLogOptions{Presets: []Preset{PresetNIC}, Count: 3, Within: time.Hour})
		f.put("/proc/uptime", "60.00 1.00")
		expect(t, p, Input{}, want)
	}
}

func TestFailedStartsCountOnlyOnceAndOnlyWhileTheyAreClose(t *testing.T) {
	const hour = 3600_000_000
	f, p := kernelFixture(t, fmt.Sprintf("4,1,1,-;%s\n4,2,2,-;%[1]s\n", initFailed), KernelLogOptions{})
	expect(t, p, Input{}, calm)
	expect(t, p, Input{}, calm)
	f.put("/dev/kmsg", fmt.Sprintf("4,1,1,-;%s\n4,2,2,-;%[1]s\n4,3,%d,-;%[1]s\n", initFailed, 2*hour))
	expect(t, p, Input{}, calm)
}

func TestGraphicsInsideTheCPUMayLackTheirFirmware(t *testing.T) {
	f, p := kernelFixture(t, kmsg(3, amd+"amdgpu: Fatal error during GPU init"), KernelLogOptions{})
	f.addDevice(first, "1002", "030000")
	f.addDevice("0000:3b:00.2", "1022", "108000")
	expect(t, p, Input{}, calm)
}

const (
	floppyArrives = "scsi 8:0:0:0: Direct-Access     AMI      Virtual Floppy0  1.00 PQ: 0 ANSI: 0 CCS"
	floppyLeaves  = "sd 8:0:0:0: rejecting I/O to offline device"
)

func TestABMCsDriveIsNoDisk(t *testing.T) {
	t.Run("that has come and gone", func(t *testing.T) {
		f := newVolumeFixture(t)
		f.logs(floppyArrives, floppyLeaves)
		f.expect(calm)
		f.logs("scsi 8:0:0:0: Direct-Access     VMware   Virtual disk     2.0  PQ: 0 ANSI: 6", floppyLeaves)
		f.expect("firing/DiskOffline")
	})
	withDrive := func(t *testing.T) *volumeFixture {
		f := newVolumeFixture(t)
		f.addSCSI("sdb", "8:0:0:0", "8:16")
		f.put("/sys/devices/8:0:0:0/vendor", "AMI     \n")
		f.put("/sys/devices/8:0:0:0/model", "Virtual HDisk0  \n")
		return f
	}
	t.Run("whose arrival has left the ring", func(t *testing.T) {
		f := withDrive(t)
		f.expect(calm)
		f.removeSCSI("sdb", "8:0:0:0", "8:16")
		f.logs(floppyLeaves)
		f.expect(calm)
	})
	t.Run("unless the host has mounted it", func(t *testing.T) {
		f := withDrive(t)
		f.mount("8:16 sdb /host")
		f.logs(floppyArrives, floppyLeaves)
		f.expect("firing/DiskOffline")
	})
}

// withTwoPaths has the host's root on a multipath device.
func withTwoPaths(t *testing.T) *volumeFixture {
	f := newVolumeFixture(t)
	f.add("dm-0", "253:0")
	f.put("/sys/devices/dm-0/dm/uuid", "mpath-3600a098038303053453f463045727a6e\n")
	for n, name := range []string{"sda", "sdb"} {
		address := fmt.Sprint(n+1, ":0:0:1")
		f.addSCSI(name, address, fmt.Sprint("8:", 16*n))
		f.put("/sys/devices/"+address+"/state", "running\n")
		f.link("/sys/devices/dm-0/slaves/"+name, "../../"+address+"/block/"+name)
	}
	f.mount("253:0 mapper/mpatha /host")
	return f
}

func (f *volumeFixture) losePath(address string) {
	f.put("/sys/devices/"+address+"/state", "transport-offline\n")
	f.logs("sd " + address + ": rejecting I/O to offline device")
}

func TestOnePathOfSeveralIsNoDisk(t *testing.T) {
	for looks := range 4 {
		f := withTwoPaths(t)
		if looks&1 != 0 {
			f.expect(calm)
		}
		f.losePath("1:0:0:1")
		if looks&2 != 0 {
			f.expect(calm)
			f.drop("/sys/devices/dm-0/slaves/sda")
			f.removeSCSI("sda", "1:0:0:1", "8:0")
			f.expect(calm)
		}
		f.losePath("2:0:0:1")
		f.expect("firing/DiskOffline")
	}

	f := withTwoPaths(t)
	f.mount()
	f.losePath("1:0:0:1")
	f.expect(calm)
	f.logs("EXT4-fs error (device dm-0): x")
	f.expect("firing/FilesystemError")
}

func TestOneControllerOfSeveralIsNoDisk(t *testing.T) {
	f := newVolumeFixture(t)
	f.add("nvme-subsys1/nvme1n1", "259:1")
	f.link("/sys/devices/nvme-subsys1/nvme1n1/device", "../../nvme-subsys1")
	for _, name := range []string{"nvme1", "nvme2"} {
		f.put("/sys/devices/nvme-subsys1/"+name+"/state", "live\n")
		f.link("/sys/class/nvme/"+name, "../../devices/nvme-subsys1/"+name)
	}
	f.mount("259:1 nvme1n1 /host/data")
	f.expect(calm)
	f.drop("/sys/devices/nvme-subsys1/nvme2")
	f.logs("nvme nvme2: Removing controller (-110)...")
	f.expect(calm)
	f.logs("nvme nvme1: Removing controller (-110)...")
	f.expect("firing/NVMeControllerDead", "nvme1")
}
