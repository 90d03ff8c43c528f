//go:build full

package deploy

import (
	"encoding/json"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/version"
	"github.com/taintd/taintd/test/tools"
)

// These read what make dist has written.

func released(name string) string { return tools.Path("dist/release/" + name) }

func archiveName(system, arch string) string {
	return "taintd_" + version.Number + "_" + system + "_" + arch
}

func (k kit) program(name string) string {
	k.Helper()
	path, err := tools.Program(name)
	k.must(err)
	return path
}

func TestEachBinaryHasItsBillOfMaterials(t *testing.T) {
	k := newKit(t)
	type spdxPackage struct{ Name, VersionInfo string }
	for _, system := range []string{"linux", "darwin"} {
		for _, arch := range []string{"amd64", "arm64"} {
			content := k.read(released(archiveName(system, arch) + ".spdx.json"))
			var bill struct{ Packages []spdxPackage }
			k.must(json.Unmarshal([]byte(content), &bill))
			for _, module := range []string{"k8s.io/client-go", "github.com/prometheus/client_golang"} {
				required := strings.TrimSpace(k.run(exec.Command("go", "list", "-m", "-f", "{{.Version}}", module)))
				if !slices.Contains(bill.Packages, spdxPackage{module, required}) {
					t.Errorf("the bill for %s on %s lacks %s %s", system, arch, module, required)
				}
			}
			if strings.Contains(content, tools.Root()) {
				t.Errorf("the bill for %s on %s names the folder of the build", system, arch)
			}
		}
	}
}

// krew checks the archive against the manifest's checksum.
func TestKrewInstallsThePlugin(t *testing.T) {
	k, home := newKit(t), t.TempDir()
	k.run(exec.Command("git", "init", "--quiet", home+"/index/default")) // krew wants an index, even for a local manifest
	install := exec.Command(k.program("krew"), "install", "--manifest", released("taintd.yaml"), "--archive", released("kubectl-"+archiveName("linux", runtime.GOARCH)+".tar.gz"))
	install.Env = append(os.Environ(), "KREW_ROOT="+home, "KREW_NO_UPGRADE_CHECK=1")
	k.run(install)
	kubectl := exec.Command(k.Kubernetes+"/kubectl", "taintd", "version")
	kubectl.Env = []string{"PATH=" + home + "/bin"}
	if said := k.run(kubectl); said != "taintd "+version.Number+"\n" {
		t.Errorf("kubectl taintd says %s", said)
	}
}
