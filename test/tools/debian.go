package tools

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// system lists the programs that come from the machine, or else from Debian.
var system = []struct {
	name, debian string
	// forImage marks what building the image takes.
	forImage bool
}{
	{"buildah", "buildah", true},
	{"busybox", "busybox-static", true},
	{"containerd", "containerd", false},
	{"containerd-shim-runc-v2", "containerd", false},
	{"ctr", "containerd", false},
	{"runc", "runc", false},
	{"ptp", "containernetworking-plugins", false},
	{"host-local", "containernetworking-plugins", false},
	{"loopback", "containernetworking-plugins", false},
	{"systemctl", "systemd", false},
	{"dbus-daemon", "dbus", false},
	{"ip", "iproute2", false},
	{"mount", "mount", false},
	{"nsenter", "util-linux", false},
	{"mkfs.ext4", "e2fsprogs", false},
	{"mksquashfs", "squashfs-tools", false},
	{"promtool", "prometheus", false},
	{"prometheus-node-exporter", "prometheus-node-exporter", false},
	{"prometheus-alertmanager", "prometheus-alertmanager", false},
	{"mmdebstrap", "mmdebstrap", false},
	{"qemu-system-x86_64", "qemu-system-x86", false},
	{"qemu-aarch64", "qemu-user", false},
}

func (s *Set) find(name string) string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, root := range []string{"/", s.Debian} {
		for _, dir := range []string{"usr/bin", "usr/sbin", "usr/lib/cni", "usr/libexec/cni", "opt/cni/bin"} {
			dirs = append(dirs, filepath.Join(root, dir))
		}
	}
	for _, dir := range dirs {
		// busybox goes into images that have no libraries.
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && (name != "busybox" || static(path)) {
			return path
		}
	}
	return ""
}

func static(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.Section(".interp") == nil
}

func (s *Set) missing(lab bool) (packages []string) {
	s.Programs = map[string]string{}
	for _, p := range system {
		if s.Programs[p.name] = s.find(p.name); s.Programs[p.name] == "" && (lab || p.forImage) {
			packages = append(packages, p.debian)
		}
	}
	return slices.Compact(packages)
}

func (s *Set) fetchSystem(lab bool) error {
	packages := s.missing(lab)
	if len(packages) == 0 {
		return nil
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return fmt.Errorf("there is no apt-get here; install your distribution's equivalents of %v", packages)
	}
	fmt.Fprintln(os.Stderr, "unpacking", packages, "into", s.Debian)
	if err := s.unpack(packages); err != nil {
		return err
	}
	if still := s.missing(lab); len(still) > 0 {
		return fmt.Errorf("a program is missing even with the packages %v", still)
	}
	return nil
}

// unpack gives apt folders of its own, so it needs no root and changes nothing
// on the machine. It still reads what is installed, and fetches only the rest.
func (s *Set) unpack(packages []string) error {
	work, err := os.MkdirTemp(s.Cache, "apt")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	for _, dir := range []string{work + "/lists/partial", work + "/archives/partial", work + "/root/usr", s.Debian} {
		err = errors.Join(err, os.MkdirAll(dir, 0o755))
	}
	if err != nil {
		return err
	}
	// An empty folder of hooks would not do: apt's proxy settings are there too.
	hooks := "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n#clear DPkg::Post-Invoke;\n"
	if err := os.WriteFile(work+"/apt.conf", []byte(hooks), 0o644); err != nil {
		return err
	}
	apt := func(args ...string) error {
		return Run(exec.Command("apt-get", append([]string{
			"-qq", "-y", "-c", work + "/apt.conf", "-o", "Dir::State::Lists=" + work + "/lists", "-o", "Dir::Cache=" + work,
			"-o", "Debug::NoLocking=true", "-o", "APT::Sandbox::User=root",
		}, args...)...))
	}
	if err := apt("update"); err != nil {
		return err
	}
	if err := apt(append([]string{"install", "--download-only", "--no-install-recommends"}, packages...)...); err != nil {
		return err
	}
	debs, _ := filepath.Glob(work + "/archives/*.deb")
	for _, deb := range debs {
		if err := Run(exec.Command("dpkg-deb", "--extract", deb, work+"/root")); err != nil {
			return err
		}
	}
	// Older packages still use /bin and /lib, which a node has as links into /usr.
	for _, dir := range []string{"usr", "bin", "sbin", "lib"} {
		from, to := filepath.Join(work, "root", dir), filepath.Join(s.Debian, "usr", dir)
		if dir == "usr" {
			to = filepath.Dir(to)
		}
		if _, err := os.Stat(from); err == nil {
			if err := Run(exec.Command("cp", "-aT", from, to)); err != nil {
				return err
			}
		}
	}
	return nil
}
