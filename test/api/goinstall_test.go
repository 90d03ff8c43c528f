//go:build full

package api

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/tools"
)

// The project's URL leads to this clone's last commit, and all other modules come from this machine's cache.
func TestGoInstallGivesAWorkingCommand(t *testing.T) {
	h := parallelHost(t)
	home := h.TempDir()
	install := exec.Command(h.Tools.GoRoot+"/bin/go", "install", "github.com/taintd/taintd/cmd/taintd@HEAD")
	install.Dir, install.Env = home, append(os.Environ(),
		"GOBIN="+home, "GOCACHE="+h.Tools.GoCache, "GOMODCACHE="+home+"/modules", "GOFLAGS=-trimpath -modcacherw", "CGO_ENABLED=0", "GOTOOLCHAIN=local",
		"GOPROXY=file://"+h.Tools.GoModCache+"/cache/download", "GONOPROXY=github.com/taintd", "GOSUMDB=off",
		"GIT_CONFIG_GLOBAL="+h.Write(home+"/gitconfig", strings.ReplaceAll(`[url "file://ROOT"]
insteadOf = https://github.com/taintd/taintd
[safe]
directory = *
`, "ROOT", tools.Root())))
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	h.binary = home + "/taintd"
	h.start(maintenanceRule)
	h.cycle()
}
