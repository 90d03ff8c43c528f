package tools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Releases are the commits that users may run, oldest first. internal/model/testdata has what each has stored.
var Releases = []Release{"22ab1a3", "f216b5e", "3e3fec7"}

// LastRelease is the one from which the tests upgrade. The earlier ones are only unpacked.
func LastRelease() Release { return Releases[len(Releases)-1] }

// Release is a commit of this project.
type Release string

// Path is a path in the release's own tree.
func (r Release) Path(name string) string {
	return filepath.Join(Root(), "dist", "releases", string(r), name)
}

// Binary is the release's taintd.
func (r Release) Binary() string { return r.Path("dist/taintd") }

// unpack takes the release's tree from git history.
func (r Release) unpack() error {
	dir := r.Path("")
	return once(dir, func() error {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		archive := r.Path("source.tar")
		if err := Run(exec.Command("git", "-C", Root(), "archive", "-o", archive, string(r))); err != nil {
			return fmt.Errorf("release %s is not in this clone; run git fetch --unshallow: %w", r, err)
		}
		return Run(exec.Command("tar", "-xf", archive, "-C", dir))
	})
}

func (r Release) build() error {
	if err := r.unpack(); err != nil {
		return err
	}
	return once(r.Path("dist"), func() error { return Run(exec.Command("make", "-C", r.Path(""), "build", "VERSION="+string(r))) })
}
