package health

import (
	"errors"
	"io/fs"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// Filesystems that a test cannot safely make; the real ones are in test/api.
func TestDiskVerdictsFromMountLines(t *testing.T) {
	roomy := diskStat{path: "/var", free: 50, usable: 100, size: 100, freeInodes: 50, inodes: 100}
	full := diskStat{path: "/var", usable: 100, size: 100, inodes: 100}
	for line, c := range map[string]struct {
		stat diskStat
		want string
	}{
		"ro,relatime - ext4 /dev/sda1 rw,errors=remount-ro":               {roomy, ""},
		"rw shared:1 - ext4 /dev/sda1 rw,errors=remount-ro,emergency_ro":  {roomy, "DiskReadOnly"},
		"rw - ext4 /dev/sda1 rw,shutdown":                                 {roomy, "DiskReadOnly"},
		"rw - xfs /dev/sda1 ro,attr2":                                     {roomy, "DiskReadOnly"},
		"ro - erofs /dev/loop0 ro,user_xattr":                             {full, ""},
		"ro - overlay composefs ro,lowerdir+=/a,datadir+=/b,metacopy=on":  {full, ""},
		"rw - overlay overlay rw,lowerdir=/a,upperdir=/b,workdir=/c":      {full, "DiskFull"},
		"rw - btrfs /dev/sda1 rw,subvol=/":                                {diskStat{free: 50, usable: 100, size: 100}, ""},
		"rw - proc proc rw":                                               {diskStat{}, ""},
		"rw - tmpfs  rw,lowerdir=" + strings.Repeat("/long/path", 20_000): {roomy, ""},
	} {
		table := "7 1 8:1 / /odd\\040name rw - broken\n42 1 8:1 / /var " + line + "\n"
		mounts, err := findMounts(strings.NewReader(table), map[string]bool{"42": true})
		p := diskProbe{DiskOptions: DiskOptions{MinFree: Space{Percent: 10}, MinFreeInodes: 5}}
		if r := p.judge(&watchedDisk{path: "/var"}, c.stat, mounts["42"], false); err != nil || r.Reason != c.want {
			t.Errorf("%.80s: got %q, %v; want %q", line, r.Reason, err, c.want)
		}
	}
}

// fakeDisks answers for each path with these figures, on the root's real mount.
func fakeDisks(t *testing.T, o DiskOptions, stat func(path string) (free uint64, err error)) Probe {
	t.Helper()
	actual, err := statDisk("/", "/proc")
	if err != nil {
		t.Fatal(err)
	}
	p := NewDisk("/", o).(*diskProbe)
	p.stat = func(_ host, path string) (diskStat, error) {
		free, err := stat(path)
		return diskStat{mountID: actual.mountID, free: free, usable: 100, size: 100}, err
	}
	return p
}

func TestDiskHysteresisIsForThePathThatWasShort(t *testing.T) {
	free := map[string]uint64{"/a": 50, "/b": 11}
	p := fakeDisks(t, DiskOptions{Paths: []string{"/a", "/b"}, MinFree: Space{Percent: 10}}, func(path string) (uint64, error) { return free[path], nil })
	for _, step := range []struct {
		a      uint64
		active bool
		want   string
	}{
		{50, false, "ok/DiskOK"}, {9, false, "firing/DiskFull"}, {11, false, "ok/DiskOK"},
		{9, false, "firing/DiskFull"}, {11, true, "firing/DiskFull"}, {12, true, "ok/DiskOK"}, {11, true, "ok/DiskOK"},
	} {
		free["/a"] = step.a
		expect(t, p, Input{Active: step.active}, step.want)
	}
}

func TestDiskErrors(t *testing.T) {
	for err, want := range map[error]string{
		syscall.EIO: "firing/DiskError", syscall.ESTALE: "firing/DiskError",
		fs.ErrPermission: "unknown/DiskUnreadable", fs.ErrNotExist: "unknown/PathNotFound",
	} {
		expect(t, fakeDisks(t, DiskOptions{Paths: []string{"/a"}}, func(string) (uint64, error) { return 0, err }), Input{}, want, "/a")
	}
	// A forgotten host mount is not a lost disk.
	expect(t, NewDisk(t.TempDir(), DiskOptions{Paths: []string{"/data"}, Mounted: true}), Input{}, "unknown/PathNotFound")
	expect(t, NewDisk(t.TempDir(), DiskOptions{}), Input{}, "unknown/PathNotFound", "none of /var,")
}

func TestAHungDiskHasOneCallOutstanding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		release := make(chan struct{})
		p := fakeDisks(t, DiskOptions{Paths: []string{"/good", "/hung"}}, func(path string) (uint64, error) {
			if path == "/hung" {
				calls.Add(1)
				<-release
			}
			return 50, nil
		})
		for range 5 {
			if r := expect(t, p, Input{}, "firing/DiskNotResponding", "/hung"); len(r.Disks) != 1 {
				t.Errorf("the other disk's figures are %v", r.Disks)
			}
		}
		if calls.Load() != 1 {
			t.Errorf("%d calls hang", calls.Load())
		}
		close(release)
		synctest.Wait()
		expect(t, p, Input{}, "ok/DiskOK")
	})
}

func TestADeadlineThatPassedUnseenIsNoFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The call stands still with the process, and returns just after the thaw.
		p := fakeDisks(t, DiskOptions{Paths: []string{"/a"}}, func(string) (uint64, error) {
			time.Sleep(time.Minute + time.Millisecond)
			return 50, nil
		})
		thaw := time.After(time.Minute)
		p.Check(t.Context(), Input{})
		<-thaw
		expect(t, p, Input{}, "ok/DiskOK")
	})
}

func FuzzMountTable(f *testing.F) {
	f.Add("42 1 8:1 / /host/var ro,relatime master:1 - ext4 /dev/sda1 rw,errors=remount-ro\n")
	f.Add("41 1 0:5 / /a\\040b rw - tmpfs  rw\n42 x\n")
	f.Fuzz(func(t *testing.T, table string) {
		found, err := findMounts(strings.NewReader(table), map[string]bool{"42": true})
		if _, ok := found["42"]; ok != (err == nil) || len(found) > 1 {
			t.Errorf("found %v with the error %v", found, err)
		}
		if !strings.Contains(table, "42") && !errors.Is(err, errNotInTable) {
			t.Errorf("a table without the mount gives %v", err)
		}
	})
}
