package health

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// fixture is a folder that stands for a host's root.
type fixture struct {
	testing.TB
	root string
}

func newFixture(t testing.TB) fixture {
	f := fixture{t, t.TempDir()}
	f.put("/proc/sys/kernel/random/boot_id", "first\n")
	return f
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) put(path, content string) {
	f.Helper()
	f.must(os.MkdirAll(filepath.Dir(f.root+path), 0o755))
	f.must(os.WriteFile(f.root+path, []byte(content), 0o644))
}

func (f fixture) link(path, target string) {
	f.Helper()
	f.must(os.MkdirAll(filepath.Dir(f.root+path), 0o755))
	f.must(os.Symlink(target, f.root+path))
}

func (f fixture) drop(path string) { f.must(os.RemoveAll(f.root + path)) }

// expect runs a check. want is "verdict/Reason", and parts are in the message.
func expect(t *testing.T, p Probe, in Input, want string, parts ...string) Result {
	t.Helper()
	if closer, ok := p.(io.Closer); ok {
		t.Cleanup(func() { _ = closer.Close() })
	}
	r := p.Check(t.Context(), in)
	if got := string(r.Verdict) + "/" + r.Reason; got != want {
		t.Errorf("got %s (%s), want %s", got, r.Message, want)
	}
	for _, part := range parts {
		if !strings.Contains(r.Message, part) {
			t.Errorf("%q is missing from %q", part, r.Message)
		}
	}
	return r
}
