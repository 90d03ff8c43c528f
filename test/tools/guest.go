package tools

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// GuestServer is the program through which tests run commands in a virtual machine.
const GuestServer = "dist/lab/guest"

// guestRecipe is mmdebstrap's options. Emulation unpacks slowly, so the initramfs
// holds only what finds the root disk.
var guestRecipe = []string{
	"--quiet", "--variant=minbase",
	"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
	`--setup-hook=mkdir -p "$1/etc/initramfs-tools/conf.d" "$1/usr/share/initramfs-tools/modules.d"`,
	`--setup-hook=echo MODULES=list >"$1/etc/initramfs-tools/conf.d/lab"`,
	`--setup-hook=printf '%s\n' virtio_pci virtio_blk ext4 >"$1/usr/share/initramfs-tools/modules.d/lab"`,
	"--include=" + strings.Join([]string{
		"linux-image-amd64", "initramfs-tools", "systemd-sysv", "udev", "dbus", "apparmor",
		"containerd", "runc", "containernetworking-plugins", "iproute2", "iptables",
		"e2fsprogs", "xfsprogs", "btrfs-progs", "dmsetup", "mdadm", "fdisk", "pciutils", "procps", "rpm",
	}, ","),
}

// WithSELinux is a suffix for a suite's name, and adds Debian's SELinux policy.
const WithSELinux = "-selinux"

func recipeOf(suite string) []string {
	if strings.HasSuffix(suite, WithSELinux) {
		return append(slices.Clone(guestRecipe), "--include=selinux-policy-default,policycoreutils,selinux-utils")
	}
	return guestRecipe
}

// Guest is the folder with the kernel, the initrd and the root.img of a Debian suite.
// Its name changes with the recipe.
func (s *Set) Guest(suite string) string {
	recipe := sha256.Sum256([]byte(strings.Join(recipeOf(suite), "\n")))
	return filepath.Join(s.Cache, fmt.Sprintf("guest-%s-%x", suite, recipe[:4]))
}

// BuildGuest fills Guest, unless that is done. It needs root.
func (s *Set) BuildGuest(suite string) error {
	if runtime.GOARCH != "amd64" {
		return errors.New("the virtual machine borrows this machine's kubelet, and so needs amd64")
	}
	dir := s.Guest(suite)
	err := once(dir, func() error {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		// In namespaces of its own, no mount and no daemon of a package outlives the build.
		bootstrap := s.Overlaid("mmdebstrap", append(recipeOf(suite), strings.TrimSuffix(suite, WithSELinux), dir+"/root")...)
		bootstrap = exec.Command("unshare", append([]string{"--mount", "--pid", "--kill-child", "--mount-proc"}, bootstrap.Args...)...)
		for _, step := range []*exec.Cmd{
			bootstrap,
			exec.Command("cp", "--dereference", dir+"/root/vmlinuz", dir+"/kernel"),
			exec.Command("cp", "--dereference", dir+"/root/initrd.img", dir+"/initrd"),
			s.Command("mkfs.ext4", "-q", "-E", "lazy_itable_init=0", "-d", dir+"/root", dir+"/root.img", "6G"),
		} {
			if err := Run(step); err != nil {
				return err
			}
		}
		return os.RemoveAll(dir + "/root")
	})
	if err != nil {
		return err
	}
	return errors.Join(GiveBack(dir), GiveBack(dir+".done"))
}
