// Package exports holds the API of pkg/ against every release. It needs no root.
package exports

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/tools"
)

// breaks returns what apidiff finds incompatible between two trees. It leaves
// out internal packages, and commands export nothing.
func breaks(t *testing.T, older, newer string) string {
	t.Helper()
	program, err := tools.Program("apidiff")
	if err != nil {
		t.Fatal(err)
	}
	apidiff := func(dir string, args ...string) string {
		var errors strings.Builder
		cmd := exec.Command(program, append([]string{"-m"}, args...)...)
		cmd.Dir, cmd.Stderr = dir, &errors
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v: %v\n%s", cmd.Args, err, &errors)
		}
		return string(output)
	}
	const module = "github.com/taintd/taintd"
	exported := filepath.Join(t.TempDir(), "api")
	apidiff(older, "-w", exported, module)
	return apidiff(newer, "-incompatible", exported, module)
}

func TestProgramsWrittenAgainstAReleaseStillCompile(t *testing.T) {
	for _, release := range tools.Releases {
		if found := breaks(t, release.Path(""), tools.Root()); found != "" {
			t.Errorf("since %s:\n%s", release, found)
		}
	}
}

func TestARemovedExportIsFound(t *testing.T) {
	release, tree := tools.Releases[0], t.TempDir()
	if err := os.CopyFS(tree, os.DirFS(release.Path(""))); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(tree+"/pkg/taint/extra.go", []byte("package taint\n\nfunc Extra() {}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if found := breaks(t, tree, release.Path("")); !strings.Contains(found, "Extra: removed") {
		t.Errorf("apidiff says %q", found)
	}
}
