package lab

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/test/tools"
)

const (
	// VMNode is the virtual machine's name as a Node.
	VMNode = "n9"

	guestPort = ":7000"
	// vmPatience allows for software emulation on a busy machine.
	vmPatience = 6 * time.Minute
)

// VM is a node with a kernel of its own, and hardware that can be broken. Devices
// can be added to the buses scsi.0, slot1 to slot3 (each a PCIe root port), and
// shared1 and shared2 (the ports of one switch).
type VM struct{ Cluster }

// VM returns the handle on the machine that BootVM started.
func (c Cluster) VM() VM {
	c.patience = vmPatience
	return VM{c}
}

// BootVM boots a fresh copy of a Debian suite, and waits until it is a ready node.
func (c Cluster) BootVM(suite string) {
	c.Helper()
	guest, disk := c.Tools.Guest(suite), Dir()+"/vm.img"
	c.Run(exec.Command("cp", "--sparse=always", guest+"/root.img", disk))
	selinux, kernelArgs := strings.HasSuffix(suite, tools.WithSELinux), "root=/dev/vda console=ttyS0 quiet net.ifnames=0 mitigations=off"
	if c.installVM(disk, selinux); selinux {
		kernelArgs += " security=selinux"
	}
	c.Must(ip(c.Tools, "tuntap add vm mode tap", "link set vm master lab up",
		fmt.Sprintf("route replace %s via %s", podNetwork(VMNode), NodeAddress(VMNode))))

	args := append(c.accelerators(),
		"-machine", "q35", "-cpu", "Nehalem", "-smp", "1", "-m", "2G", "-nodefaults", "-display", "none",
		// The guest's kernel then runs the slots and their error reporting itself, as on a server.
		"-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off",
		"-kernel", guest+"/kernel", "-initrd", guest+"/initrd",
		"-append", kernelArgs,
		"-drive", "file="+disk+",format=raw,if=virtio,cache=unsafe",
		"-netdev", "tap,id=lab,ifname=vm,script=no,downscript=no", "-device", "virtio-net-pci,netdev=lab,romfile=",
		"-device", "virtio-rng-pci", "-device", "virtio-scsi-pci,id=scsi",
		"-serial", "file:"+consolePath(), "-qmp", "unix:"+monitorPath()+",server=on,wait=off",
	)
	for i := 1; i <= 4; i++ {
		args = append(args, "-device", fmt.Sprintf("pcie-root-port,id=slot%d,chassis=%[1]d,slot=%[1]d", i))
	}
	args = append(args, "-device", "x3130-upstream,id=switch,bus=slot4")
	for i := 1; i <= 2; i++ {
		args = append(args, "-device", fmt.Sprintf("xio3130-downstream,bus=switch,id=shared%d,chassis=5,slot=%[1]d", i))
	}
	c.qemu = c.spawn("qemu", c.Tools.Overlaid("qemu-system-x86_64", args...))
	c.VM().AwaitBoot("")
}

// accelerators lets QEMU try KVM first where the CPU supports it. Some hosts have a
// /dev/kvm without that support, which opens, and then cannot run an ordinary kernel.
func (c Cluster) accelerators() []string {
	flags := strings.Fields(c.Read("/proc/cpuinfo"))
	if slices.Contains(flags, "vmx") || slices.Contains(flags, "svm") {
		return []string{"-accel", "kvm", "-accel", "tcg"}
	}
	return []string{"-accel", "tcg"}
}

func consolePath() string { return Dir() + "/console.log" }

// Try runs a shell script in the guest, and returns whether it succeeded, and its output.
func (v VM) Try(script string) (bool, string) { return v.try(script, vmPatience) }

func (v VM) try(script string, limit time.Duration) (bool, string) {
	client := &http.Client{Timeout: limit, Transport: &http.Transport{DisableKeepAlives: true}}
	code, output := answer(client.Post("http://"+NodeAddress(VMNode)+guestPort, "text/plain", strings.NewReader(script)))
	return code == http.StatusOK, strings.TrimSpace(output)
}

// On is Try for a script that must succeed.
func (v VM) On(script string) string {
	v.Helper()
	succeeded, output := v.Try(script)
	if !succeeded {
		v.Fatalf("%s\n%s", script, output)
	}
	return output
}

// Put writes an executable file in the guest.
func (v VM) Put(path, content string) {
	v.Helper()
	request, err := http.NewRequest(http.MethodPut, "http://"+NodeAddress(VMNode)+guestPort+path, strings.NewReader(content))
	v.Must(err)
	if code, output := answer((&http.Client{Timeout: vmPatience}).Do(request)); code != http.StatusOK {
		v.Fatalf("cannot write %s: %s", path, output)
	}
}

// Until repeats a script until it succeeds, and returns its output.
func (v VM) Until(script string) (output string) {
	v.Helper()
	v.Eventually(script, func() string {
		var succeeded bool
		succeeded, output = v.Try(script)
		return Unless(succeeded, output)
	})
	return output
}

const readBootID = "cat /proc/sys/kernel/random/boot_id"

// BootID names the present boot.
func (v VM) BootID() string { return v.On(readBootID) }

// AwaitBoot waits until the node is ready in another boot than previous.
func (v VM) AwaitBoot(previous string) {
	v.Helper()
	var boot string
	v.Eventually("the virtual machine has booted", func() string {
		if v.qemu.Ended() {
			v.Fatalf("QEMU has ended:\n%s", v.qemu.Log())
		}
		var answered bool
		answered, boot = v.try(readBootID, 10*time.Second)
		return Unless(answered && boot != previous, boot+"\n"+v.console())
	})
	v.Eventually("the virtual machine is ready", func() string {
		if seen := v.answers("/api/v1/nodes/" + VMNode)(); seen != "" {
			return seen
		}
		return readyInBoot(v.Node(VMNode), boot)
	})
}

// console is the end of what the guest has printed.
func (v VM) console() string {
	content, _ := os.ReadFile(consolePath()) // QEMU may not have made it yet
	lines := slices.Collect(strings.Lines(string(content)))
	return strings.Join(lines[max(len(lines)-30, 0):], "")
}
