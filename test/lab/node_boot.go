package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taintd/taintd/test/tools"
)

// bootSpec is what a node's first process is told.
type bootSpec struct {
	Name        string
	Tools       *tools.Set
	Hierarchies []hierarchy
	Cgroups     []string
}

// steps stops at its first error, so that a half-built root is never entered.
type steps struct{ err error }

func (s *steps) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *steps) mount(source, target, kind string, flags uintptr, data string) {
	s.do(func() error {
		if _, err := os.Stat(target); err != nil {
			_ = os.MkdirAll(target, 0o755) // if it fails, so does the mount
		}
		if err := unix.Mount(source, target, kind, flags, data); err != nil {
			return fmt.Errorf("mounting %s: %w", target, err)
		}
		return nil
	})
}

func (s *steps) bindReadOnly(source, target string) {
	s.mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
	s.mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
}

// becomeNode runs as PID 1 of a node's namespaces, and ends as systemd. The
// node shares only a read-only /usr with the machine, and can write neither the
// machine's sysctls nor its kernel log.
func becomeNode() error {
	var spec bootSpec
	if err := json.NewDecoder(os.Stdin).Decode(&spec); err != nil {
		return err
	}
	if os.Getpid() != 1 {
		return errors.New("a node must be PID 1 of its own namespace")
	}
	runtime.LockOSThread() // the cgroup namespace is this thread's, and exec keeps it
	var s steps
	for _, group := range spec.Cgroups {
		s.do(func() error { return os.WriteFile(group+"/cgroup.procs", []byte("0"), 0) })
	}
	s.do(func() error { return unix.Unshare(unix.CLONE_NEWCGROUP) })
	s.do(func() error { return unix.Sethostname([]byte(spec.Name)) })
	s.do(func() error {
		return ip(spec.Tools, "link set lo up", "addr add "+NodeAddress(spec.Name)+"/24 dev eth0", "link set eth0 up", "route add default via "+gateway)
	})
	s.do(func() error { return os.Chdir(NodeRoot(spec.Name)) })

	if _, err := os.Stat(spec.Tools.Debian + "/usr"); err == nil {
		s.mount("overlay", "usr", "overlay", unix.MS_RDONLY, "lowerdir="+spec.Tools.Debian+"/usr:/usr")
	} else {
		s.bindReadOnly("/usr", "usr")
	}
	s.mount("local", "usr/local", "", unix.MS_BIND, "")
	s.bindReadOnly(spec.Tools.Kubernetes, "opt/kubernetes")
	s.mount("tmpfs", "run", "tmpfs", 0, "mode=755")
	s.proc()
	s.sys(spec.Hierarchies)
	s.dev()

	s.do(func() error { return unix.PivotRoot(".", "tmp") })
	s.do(func() error { return unix.Unmount("/tmp", unix.MNT_DETACH) })
	s.mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
	s.do(func() error {
		const systemd = "/usr/lib/systemd/systemd"
		return unix.Exec(systemd, []string{systemd}, []string{
			"container=lab", "SYSTEMD_UNIT_PATH=/etc/systemd/system:/run/systemd/system:/run/systemd/transient",
			"SYSTEMD_GENERATOR_PATH=/none",
		})
	})
	return s.err
}

func (s *steps) proc() {
	s.mount("proc", "proc", "proc", 0, "")
	// The network's sysctls are the node's own, and stay writable.
	s.mount("proc/sys/net", "proc/sys/net", "", unix.MS_BIND, "")
	s.bindReadOnly("proc/sys", "proc/sys")
	// Plain files give the kubelet the values that it would otherwise set, and
	// each boot an ID of its own.
	id, err := os.ReadFile("/proc/sys/kernel/random/uuid")
	s.do(func() error { return err })
	for name, value := range map[string]string{
		"vm/overcommit_memory": "1\n", "kernel/panic": "10\n", "kernel/panic_on_oops": "1\n", "kernel/random/boot_id": string(id),
	} {
		stand := "run/.sysctl-" + filepath.Base(name)
		s.do(func() error { return os.WriteFile(stand, []byte(value), 0o644) })
		s.mount(stand, "proc/sys/"+name, "", unix.MS_BIND, "")
	}
}

func (s *steps) sys(all []hierarchy) {
	const root = "sys/fs/cgroup"
	s.mount("sysfs", "sys", "sysfs", unix.MS_RDONLY, "")
	if all[0].Dir != "" {
		s.mount("tmpfs", root, "tmpfs", 0, "mode=755")
	}
	for _, h := range all {
		switch dir := filepath.Join(root, h.Dir); {
		case h.Controllers == "":
			s.mount("none", dir, "cgroup2", 0, "")
		case strings.HasPrefix(h.Controllers, "name="):
			s.mount("none", dir, "cgroup", 0, "none,"+h.Controllers)
		default:
			s.mount("none", dir, "cgroup", 0, h.Controllers)
		}
	}
}

func (s *steps) dev() {
	s.mount("tmpfs", "dev", "tmpfs", 0, "mode=755")
	s.mount("devpts", "dev/pts", "devpts", 0, "newinstance,ptmxmode=666")
	s.do(func() error { return os.Symlink("pts/ptmx", "dev/ptmx") })
	null := unix.Mkdev(1, 3)
	for name, device := range map[string]uint64{
		"null": null, "kmsg": null, "zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7),
		"random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9), "tty": unix.Mkdev(5, 0),
	} {
		s.do(func() error {
			return errors.Join(unix.Mknod("dev/"+name, unix.S_IFCHR, int(device)), os.Chmod("dev/"+name, 0o666))
		})
	}
}
