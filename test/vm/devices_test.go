package vm

import (
	"fmt"
	"os"
)

// plugged numbers the devices, whose names QEMU frees only some time after they leave.
var plugged int

func newID(kind string) string {
	plugged++
	return fmt.Sprint(kind, plugged)
}

// disk is a block device of the guest.
type disk struct {
	// id names both the device and its drive to QEMU.
	id string
	// name is the kernel's, such as sda.
	name string
}

func (d disk) path() string { return "/dev/" + d.name }

// plugDisk adds an empty disk until the test ends. device is its QEMU model and bus.
func (m machine) plugDisk(device string) disk {
	m.t.Helper()
	d := disk{id: newID("disk")}
	image := m.Write(m.TempDir()+"/disk.img", "")
	m.Must(os.Truncate(image, 512<<20))
	m.Monitor(fmt.Sprintf("drive_add 0 if=none,id=%s,format=raw,cache=unsafe,file=%s", d.id, image))
	m.Monitor(fmt.Sprintf("device_add %s,drive=%s,id=%[2]s,serial=%[2]s", device, d.id))
	d.name = m.Until("link=$(ls /dev/disk/by-id/*[-_]" + d.id + " | head -n 1); basename $(readlink -e $link)")
	m.Cleanup(func() { m.unplugDisk(d) })
	return d
}

func (m machine) plugSCSI() disk { return m.plugDisk("scsi-hd,bus=scsi.0") }

// unplugDisk does nothing to a disk that has left.
func (m machine) unplugDisk(d disk) {
	m.t.Helper()
	m.Unplug(d.id)
	m.Until("test ! -e /sys/block/" + d.name)
}

// mapped puts a device-mapper device over a disk. Its id is its name to dmsetup.
func (m machine) mapped(under disk) disk {
	m.t.Helper()
	d := disk{id: newID("map")}
	m.On(fmt.Sprintf("dmsetup create %s --table '0 1048576 linear %s 0'", d.id, under.path()))
	m.Cleanup(func() { m.Until("dmsetup remove " + d.id) })
	d.name = m.On("basename $(readlink -e /dev/mapper/" + d.id + ")")
	return d
}

// kill makes all I/O to a mapped disk fail.
func (m machine) kill(d disk) {
	m.t.Helper()
	m.On(fmt.Sprintf("dmsetup load %s --table '0 1048576 error'; dmsetup suspend --nolockfs --noflush %[1]s; dmsetup resume %[1]s", d.id))
}

// mount makes a filesystem, and mounts it until the test ends. As with the
// runtimes' folders, only root may list it.
func (m machine) mount(d disk, kind, dir, options string) {
	m.t.Helper()
	m.On(fmt.Sprintf("mkfs.%s -q %s; mkdir -p %s; mount -o %s %[2]s %[3]s; chmod 700 %[3]s; sync -f %[3]s", kind, d.path(), dir, options))
	m.Cleanup(func() { m.unmount(dir) })
}

// unmount allows for the probe, which holds the path for an instant.
func (m machine) unmount(dir string) {
	m.t.Helper()
	m.Until(fmt.Sprintf("if grep -q ' %s ' /proc/self/mountinfo; then umount %[1]s; fi", dir))
}

// work writes to a filesystem as a program would, whether or not it can.
func (m machine) work(dir string) {
	m.t.Helper()
	m.On("for i in 1 2 3; do touch " + dir + "/$i || :; sync -f " + dir + " || :; done")
}

// card is a PCIe device of the guest.
type card struct{ id, address string }

// plugCard adds a device of the class of a 3D controller, until the test ends.
func (m machine) plugCard(bus string) card {
	m.t.Helper()
	const list = "ls /sys/bus/pci/devices"
	before := m.On(list)
	c := card{id: newID("card")}
	m.Monitor("drive_add 0 if=none,driver=null-co,size=1M,read-zeroes=on,id=" + c.id)
	m.Monitor(fmt.Sprintf("device_add virtio-blk-pci,class=0x0302,aer=on,drive=%s,id=%[1]s,bus=%s", c.id, bus))
	c.address = m.Until(list + " | grep -vxF '" + before + "'")
	m.Until("test -e " + c.sysfs() + "/driver")
	m.Cleanup(func() { m.unplugCard(c) })
	return c
}

func (c card) sysfs() string { return "/sys/bus/pci/devices/" + c.address }

func (m machine) unplugCard(c card) {
	m.t.Helper()
	m.Unplug(c.id)
	m.Until("test ! -e " + c.sysfs())
}

// plugGPU adds a card that sysfs gives to NVIDIA. The agent stands still meanwhile, since
// no real device changes its vendor.
func (m machine) plugGPU(bus string) card {
	m.t.Helper()
	m.On("kill -STOP " + agentPID)
	c := m.plugCard(bus)
	m.On("echo 0x10de >/run/vendor; mount --bind /run/vendor " + c.sysfs() + "/vendor; kill -CONT " + agentPID)
	m.WaitCondition(node, "gpu", "False/GPUsOK", "1 of 1")
	return c
}
