package health

import (
	"os"
	"testing"
	"time"
)

func TestFileWakesThroughNewFoldersAndLinks(t *testing.T) {
	f := newFixture(t)
	f.link("/var/run", "/run")
	woken := make(chan struct{}, 1)
	in := Input{Wake: func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	}}
	p := NewFile(f.root, FileOptions{Path: "/var/run/taintd/deep/maintenance"})
	// Like the agent, it checks only when woken.
	await := func(want Verdict) {
		t.Helper()
		for got := Verdict(""); got != want; got = p.Check(t.Context(), in).Verdict {
			select {
			case <-woken:
			case <-time.After(time.Minute):
				t.Fatalf("the probe was not woken to become %s", want)
			}
		}
	}
	expect(t, p, in, "ok/FileMissing")
	for range 50 {
		f.put("/run/taintd/deep/maintenance", "")
		await(Firing)
		f.must(os.Rename(f.root+"/run/taintd/deep/maintenance", f.root+"/run/taintd/deep/done"))
		await(OK)
		f.put("/run/taintd/deep/maintenance", "")
		await(Firing)
		f.drop("/run")
		await(OK)
	}
}

func TestFileVerdicts(t *testing.T) {
	f := newFixture(t)
	f.link("/escape", "/etc/passwd") // the machine's has one; this host's does not
	f.link("/loop", "/loop")
	expect(t, NewFile(f.root, FileOptions{Path: "/escape"}), Input{}, "ok/FileMissing")
	expect(t, NewFile(f.root, FileOptions{Path: "/escape", Missing: true}), Input{}, "firing/FileMissing")
	expect(t, NewFile(f.root, FileOptions{Path: "/proc", Missing: true}), Input{}, "ok/FileExists")
	expect(t, NewFile(f.root, FileOptions{Path: "/loop"}), Input{}, "unknown/FileUnreadable")
	expect(t, NewFile(t.TempDir(), FileOptions{Path: "/a", Missing: true}), Input{}, "unknown/FileUnreadable", "is empty")
}
