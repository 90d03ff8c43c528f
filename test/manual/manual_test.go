// Package manual types the commands of docs/patch-night.md, on a cluster that has nothing of taintd,
// and expects the output that the page shows.
package manual

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

var (
	suite lab.Suite
	names = []string{"n1", "n2", "n3"}
)

func TestMain(m *testing.M) {
	os.Exit(suite.Main(m, func() lab.Cluster {
		c := lab.Start(lab.Console{}, lab.Options{})
		c.AddNodes(names...)
		return c
	}))
}

// reader is a person at a terminal, in a clone.
type reader struct {
	lab.Cluster
	t   *testing.T
	dir string
	env []string
	// reboots has a node for each.
	reboots []string
}

func TestAReaderGetsToAnArmedPatchNight(t *testing.T) {
	r := newReader(t)
	// The reader puts in a registry, and a day. That one is far enough from today for the window to be closed.
	day := strings.ToLower(time.Now().AddDate(0, 0, 3).Weekday().String()[:3])
	page := strings.NewReplacer("registry.example.com", r.startRegistry(), "[sat]", "["+day+"]").Replace(r.Read(tools.Path("docs/patch-night.md")))
	if words := len(strings.Fields(r.Read(tools.Path("README.md")) + page)); words >= 3000 {
		t.Errorf("the README and the page have %d words", words)
	}
	for _, name := range names {
		r.On(name, "touch /run/reboot-required")
	}
	for _, block := range regexp.MustCompile("(?s)```(yaml|console)(\n.*?)```").FindAllStringSubmatch(page, -1) {
		if block[1] == "yaml" {
			r.Write(r.dir+"/taintd.yaml", block[2])
			continue
		}
		for _, step := range strings.Split(block[2], "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			r.follow(command, shown)
		}
	}
	if fmt.Sprint(r.reboots) != "[n1]" {
		t.Errorf("the reboots were %v, and not the canary's rehearsal", r.reboots)
	}
	for _, name := range names[1:] {
		r.WaitCondition(name, "patch", "True/OutsideWindow")
	}
}

// newReader has a copy of the files that git knows. The lab has no network, so modules come from this machine's cache.
func newReader(t *testing.T) *reader {
	t.Helper()
	r := &reader{Cluster: suite.Use(t), t: t}
	home := r.TempDir()
	r.dir = r.TempDir()
	r.Run(r.Command("sh", "-ec", `git -c safe.directory='*' ls-files -z | xargs -0 cp --parents -t "$0"`, r.dir))
	path := []string{home + "/go/bin", r.Tools.GoRoot + "/bin", r.Tools.Kubernetes, filepath.Dir(r.Tools.Helm), "/usr/bin", "/bin"}
	r.env = []string{
		"HOME=" + home, "PATH=" + strings.Join(path, ":"), "KUBECONFIG=" + r.Kubeconfig, "TMPDIR=" + r.TempDir(),
		"GOCACHE=" + r.Tools.GoCache, "GOMODCACHE=" + r.Tools.GoModCache, "GOPROXY=off", "GOFLAGS=-trimpath", "CGO_ENABLED=0",
	}
	return r
}

// startRegistry returns its name. The reader reaches it on loopback with TLS, and the nodes by a second address.
func (r *reader) startRegistry() string {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	secure, plain := httptest.NewTLSServer(store), &httptest.Server{Listener: r.Listen(), Config: &http.Server{Handler: store}}
	plain.Start()
	r.Cleanup(secure.Close)
	r.Cleanup(plain.Close)
	trusted := r.Write(r.TempDir()+"/registry.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	r.env = append(r.env, "SSL_CERT_FILE="+trusted)
	address := secure.Listener.Addr().String()
	for _, name := range names {
		r.On(name, fmt.Sprintf(`echo 'registry.mirrors.%q.endpoint = [%q]' >>/etc/containerd/config.toml; systemctl restart containerd`, address, plain.URL))
	}
	return address
}

// follow types a command. If that only looks, the reader types it again until the cluster has caught up.
func (r *reader) follow(command, shown string) {
	r.t.Helper()
	var output string
	r.Eventually(command+" prints what the page shows", func() string {
		output = r.typeIn(command)
		missing := missingLine(shown, output)
		if missing != "" && command != "taintd status" && command != "taintd report" {
			r.t.Fatalf("%s does not print %q:\n%s", command, missing, output)
		}
		return lab.Unless(missing == "", fmt.Sprintf("no %q in:\n%s", missing, output))
	})
	r.t.Logf("$ %s\n%s", command, output)
}

// typeIn is also the nodes' power supply while the command runs.
func (r *reader) typeIn(command string) string {
	r.t.Helper()
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir, cmd.Env = r.dir, r.env
	running := r.Spawn(cmd)
	r.WithPatience(15*time.Minute).Eventually(command+" has ended", func() string {
		for _, name := range names {
			if r.Halted(name) {
				r.reboots = append(r.reboots, name)
				r.Boot(name)
			}
		}
		return lab.Unless(running.Ended(), running.Log())
	})
	if code := running.Wait(); code != 0 {
		r.t.Fatalf("%s: exit %d\n%s", command, code, running.Log())
	}
	return running.Log()
}

// varying is what differs from run to run: times, durations, weekdays and the widths of columns.
var varying = regexp.MustCompile(`\b(\d+[hms])+\b|\d{4}-\d\d-\d\d[T ][\d:]+Z?|\b\d\d:\d\d\b|\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b|\s+`)

// missingLine returns the first line of a sample that the output lacks. "..." stands for any text.
func missingLine(shown, output string) string {
	output = varying.ReplaceAllString(output, "")
	for line := range strings.Lines(shown) {
		for part := range strings.SplitSeq(line, "...") {
			if !strings.Contains(output, varying.ReplaceAllString(part, "")) {
				return line
			}
		}
	}
	return ""
}
