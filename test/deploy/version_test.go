package deploy

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/version"
	"github.com/taintd/taintd/test/tools"
)

const versionLabel = "org.opencontainers.image.version"

// charts has the digest of each version's chart. Flux upgrades a chart only when its version changes.
var charts = map[string]string{
	"0.3.0": "c023d57c4881d1b7",
	"0.4.0": "ae6d308d07156475",
}

func TestEverythingHasOneVersion(t *testing.T) {
	k := newKit(t)
	for file, lines := range map[string][]string{
		"deploy/chart/Chart.yaml": {"version: ", "appVersion: "},
		"Dockerfile":              {"LABEL " + versionLabel + "="},
		"CHANGELOG.md":            {"## "},
	} {
		for _, line := range lines {
			if !strings.Contains(k.read(tools.Path(file)), "\n"+line+version.Number+"\n") {
				t.Errorf("%s lacks %s%s", file, line, version.Number)
			}
		}
	}
	if said := k.run(exec.Command("dist/taintd", "version")); said != "taintd "+version.Number+"\n" {
		t.Errorf("the binary says %s", said)
	}
}

func (k kit) chartDigest(dir string) string {
	chart, sum := os.DirFS(dir), sha256.New()
	k.must(fs.WalkDir(chart, ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			fmt.Fprintf(sum, "%q %q\n", file, k.read(dir+"/"+file))
		}
		return err
	}))
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

func TestAChangedChartHasANewVersion(t *testing.T) {
	k := newKit(t)
	digest := k.chartDigest(tools.Path("deploy/chart"))
	if charts[version.Number] != digest {
		t.Errorf("the chart has changed; raise the version, and record %s for it in this file", digest)
	}
	for _, release := range tools.Releases {
		same := strings.Contains(k.read(release.Path("deploy/chart/Chart.yaml")), "\nversion: "+version.Number+"\n")
		if same && k.chartDigest(release.Path("deploy/chart")) != digest {
			t.Errorf("%s has released another chart as %s; raise the version", release, version.Number)
		}
	}
}
