// Package gates tries the examples' gates on a real Prometheus.
package gates

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/gate"
	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// startPrometheus runs one on an empty folder, which has no alert. It scrapes itself, or else the target. It returns its URL.
func startPrometheus(t *testing.T, target ...string) string {
	t.Helper()
	set, err := tools.Load()
	if err != nil {
		t.Fatal(err)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address, dir := free.Addr().String(), t.TempDir()
	scrape := fmt.Sprintf("{global: {scrape_interval: 200ms}, scrape_configs: [{job_name: self, static_configs: [{targets: [%q]}]}]}", append(target, address)[0])
	server := exec.Command(set.Prometheus, "--config.file", dir+"/config.yaml", "--storage.tsdb.path", dir+"/data", "--web.listen-address", address)
	if err := errors.Join(free.Close(), os.WriteFile(dir+"/config.yaml", []byte(scrape), 0o600), server.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _ = server.Process.Kill(), server.Wait() // it ends with an error, since it is killed
	})
	return "http://" + address
}

// gatesOf reads an example, with that Prometheus in place of its own, and with some more replacements.
func gatesOf(t *testing.T, example, url string, replacements ...string) gate.Gates {
	t.Helper()
	source, err := os.ReadFile(tools.Path(example))
	if err != nil {
		t.Fatal(err)
	}
	edits := strings.NewReplacer(append(replacements, "http://prometheus.monitoring:9090", url)...)
	c, err := config.Parse(example, []byte(edits.Replace(string(source))))
	if err != nil {
		t.Fatal(err)
	}
	gates := gate.New(c, config.Host{})
	t.Cleanup(gates.Close)
	return gates
}

func await(t *testing.T, what string, check func() (seen string)) {
	t.Helper()
	for end := time.Now().Add(2 * time.Minute); check() != ""; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s: %s", what, check())
		}
	}
}

func awaitSeries(t *testing.T, url, query string) {
	t.Helper()
	await(t, "Prometheus has "+query, func() string {
		_, answer := lab.Fetch(url + "/api/v1/query?query=" + query)
		return lab.Unless(strings.Contains(answer, `"value"`), answer)
	})
}

func TestTheExamplesGatesStayClosedWhilePrometheusIsYoung(t *testing.T) {
	t.Parallel()
	url := startPrometheus(t)
	for _, example := range []string{"examples/patch-night.yaml", "examples/fleet.yaml"} {
		ofAge := gatesOf(t, example, url, "offset 1h", "offset 2s")
		await(t, example+" lets a server come of age", func() string { return ofAge.HoldWhile(t.Context(), "patch", &corev1.Node{}) })
		if why := gatesOf(t, example, url).HoldWhile(t.Context(), "patch", &corev1.Node{}); !strings.Contains(why, "PrometheusIsYoung") {
			t.Errorf("%s: the gate of a young server says %q", example, why)
		}
	}
}
