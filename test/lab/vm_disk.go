package lab

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/test/tools"
)

// vmUnits are added to Debian's own, which stay as they are.
var vmUnits = map[string]string{
	// It starts again until the network is up, and outlasts rescue mode.
	"guest.service": `[Unit]
DefaultDependencies=no
IgnoreOnIsolate=yes
After=systemd-networkd.service
StartLimitIntervalSec=0
[Service]
ExecStart=/usr/local/bin/guest ` + NodeAddress(VMNode) + guestPort + `
Restart=always
RestartSec=1
`,
	"images.service": `[Unit]
After=containerd.service
ConditionDirectoryNotEmpty=/var/lib/images
[Service]
Type=oneshot
ExecStart=sh -ec 'for image in /var/lib/images/*.tar; do ctr -n k8s.io images import $$image; rm $$image; done'
`,
	"kubelet.service": `[Unit]
After=containerd.service images.service
[Service]
ExecStart=/usr/local/bin/kubelet --config /etc/kubelet.yaml --kubeconfig /etc/kubernetes/kubelet.conf --node-ip ` + NodeAddress(VMNode) + `
Restart=always
RestartSec=1
`,
}

const vmContainerdConfig = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
enable_selinux = %t
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc = {runtime_type = "io.containerd.runc.v2", options = {SystemdCgroup = true}}
`

// installVM makes a node of the Debian in a disk image.
func (c Cluster) installVM(disk string, selinux bool) {
	c.Helper()
	root := c.TempDir()
	c.Run(c.Tools.Command("mount", "-o", "loop", disk, root))
	write := func(path, content string) { c.Write(filepath.Join(root, path), content) }

	write("etc/hostname", VMNode+"\n")
	write("etc/hosts", "127.0.0.1 localhost "+VMNode+"\n")
	write("etc/resolv.conf", "")
	write("etc/machine-id", fmt.Sprintf("%x\n", rand.Text()[:16]))
	write("etc/fstab", "/dev/vda / ext4 errors=remount-ro 0 0\n")
	write("etc/systemd/network/lab.network", fmt.Sprintf("[Match]\nName=eth0\n[Network]\nAddress=%s/24\nGateway=%s\n", NodeAddress(VMNode), gateway))
	write("etc/systemd/system.conf", "[Manager]\nDefaultTimeoutStopSec=20s\n")
	write("etc/containerd/config.toml", fmt.Sprintf(vmContainerdConfig, tools.PauseImage, selinux))
	write("etc/kubelet.yaml", fmt.Sprintf(kubeletConfig, "systemd"))
	c.installCommon(root, VMNode)

	for name, source := range map[string]string{
		"kubelet": filepath.Join(c.Tools.Kubernetes, "kubelet"), "busybox": c.Tools.Programs["busybox"],
		"taintd": Binary(), "guest": tools.Path(tools.GuestServer),
	} {
		c.Must(os.WriteFile(filepath.Join(root, "usr/local/bin", name), []byte(c.Read(source)), 0o755))
	}
	wanted := "[Unit]\nWants=systemd-networkd.service"
	for unit, content := range vmUnits {
		write(unitFolder+unit, content)
		wanted += " " + unit
	}
	write(unitFolder+"multi-user.target.d/lab.conf", wanted+"\n")
	// Chores that would only take the emulated CPU's time.
	for _, unit := range []string{"apt-daily.timer", "apt-daily-upgrade.timer", "fstrim.timer", "e2scrub_reap.service", "getty.target"} {
		c.Must(os.Symlink(os.DevNull, filepath.Join(root, unitFolder, unit)))
	}
	// So would a hundred AppArmor profiles for programs that are not installed.
	profiles, err := os.ReadDir(root + "/etc/apparmor.d")
	c.Must(err)
	for _, profile := range profiles {
		if !profile.IsDir() && profile.Name() != "runc" {
			c.Must(os.Remove(root + "/etc/apparmor.d/" + profile.Name()))
		}
	}
	if selinux {
		c.Run(exec.Command("chroot", root, "/usr/sbin/setfiles", "-F", "/etc/selinux/default/contexts/files/file_contexts", "/"))
	}
	c.Must(unix.Unmount(root, 0))
}
