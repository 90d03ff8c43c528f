package lab

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// hierarchy is one cgroup tree. A machine has either just the unified one, or
// one for each set of version 1 controllers beside it.
type hierarchy struct {
	// Dir is where it is mounted, relative to cgroupRoot.
	Dir string
	// Controllers is empty for version 2.
	Controllers string
	// own is the caller's cgroup.
	own string
}

func unified() bool {
	var stat unix.Statfs_t
	return unix.Statfs(cgroupRoot, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC
}

func hierarchies() ([]hierarchy, error) {
	// Under version 2 a cgroup with processes cannot hand controllers down, so
	// the lab's goes beside the caller's, at the root.
	if unified() {
		return []hierarchy{{}}, nil
	}
	table, err := os.ReadFile("/proc/self/cgroup")
	var all []hierarchy
	for line := range strings.Lines(string(table)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		h := hierarchy{Dir: strings.TrimPrefix(fields[1], "name="), Controllers: fields[1], own: fields[2]}
		if h.Controllers == "" {
			h.Dir = "unified"
		}
		if _, err := os.Stat(filepath.Join(cgroupRoot, h.Dir, "cgroup.procs")); err == nil {
			all = append(all, h)
		}
	}
	return all, err
}

// group is the cgroup of the lab whose folder is dir.
func (h hierarchy) group(dir string) string {
	return filepath.Join(cgroupRoot, h.Dir, h.own, filepath.Base(dir))
}

func makeCgroups(dir string) error {
	all, err := hierarchies()
	for _, h := range all {
		err = errors.Join(err, h.make(h.group(dir)))
	}
	return err
}

func (h hierarchy) make(group string) error {
	if err := os.Mkdir(group, 0o755); err != nil {
		return err
	}
	parent := filepath.Dir(group)
	if h.Dir == "" {
		// The kubelet insists on these. Enabling one changes no limit.
		return os.WriteFile(parent+"/cgroup.subtree_control", []byte("+cpu +cpuset +memory +pids"), 0)
	}
	if !slices.Contains(strings.Split(h.Controllers, ","), "cpuset") {
		return nil
	}
	for _, name := range []string{"/cpuset.cpus", "/cpuset.mems"} {
		value, err := os.ReadFile(parent + name)
		if err := errors.Join(err, os.WriteFile(group+name, value, 0)); err != nil {
			return err
		}
	}
	return nil
}

func removeCgroups(dir string) error {
	all, err := hierarchies()
	for _, h := range all {
		var groups []string
		_ = filepath.WalkDir(h.group(dir), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				groups = append(groups, path)
			}
			return nil
		})
		for _, group := range slices.Backward(groups) {
			failed := unix.Rmdir(group)
			for tries := 0; errors.Is(failed, unix.EBUSY) && tries < 100; tries++ {
				time.Sleep(50 * time.Millisecond)
				failed = unix.Rmdir(group)
			}
			err = errors.Join(err, failed)
		}
	}
	return err
}
