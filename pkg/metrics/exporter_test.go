package metrics_test

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/taintd/taintd/pkg/metrics"
)

var update = flag.Bool("update", false, "rewrite the golden scrape")

func scrape(e *metrics.Exporter) string {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(e)
	recorder := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return recorder.Body.String()
}

// The golden file is a promise: names and labels may be added, never changed.
func TestScrape(t *testing.T) {
	e := metrics.NewExporter("1.2.3")
	disks := []metrics.Disk{{Path: `/odd "path"`, FreeBytes: 10, SizeBytes: 100, FreeInodes: 7}}
	e.Publish(metrics.Snapshot{
		Rules: []metrics.Rule{
			{Name: "a", Severity: "warning", State: "held", Measures: metrics.Measures{ProbeDuration: time.Millisecond, Disks: disks}, PodsRemaining: new(2), Paused: true, WaitsFor: "Paused",
				Kind: "work", Budget: "disk", Wave: "canary", HeldSince: time.Unix(1500, 0), Reboots: true, Steps: map[string]time.Time{"back": time.Unix(2000, 0)}},
			{Name: "b", Severity: "info", Kind: "fault", State: "ok", Unknown: true, Measures: metrics.Measures{Disks: disks, GPUs: &metrics.GPUs{Expected: 8, Usable: 7}}},
		},
		Taints:  []metrics.Taint{{Key: "maintenance", Effect: "NoExecute", Desired: true}},
		Budgets: []metrics.Budget{{Name: "disk", SlotHeld: true, Settling: true}},
		Reboots: metrics.Reboots{Rebooter: true, LastAttempt: time.Unix(1000, 0)},
	})
	e.TaintChanged("maintenance", "NoExecute", "add")
	e.Reacted(7 * time.Millisecond)
	e.GateChecked("disk", false)
	e.Requested("PATCH", "200")

	const golden = "testdata/scrape.txt"
	got := scrape(e)
	if *update {
		if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(golden); err != nil || got != string(want) {
		t.Errorf("the scrape differs from %s (%v):\n%s", golden, err, got)
	}
}

func ExampleExporter() {
	e := metrics.NewExporter("dev")
	e.Publish(metrics.Snapshot{Taints: []metrics.Taint{{Key: "maintenance", Effect: "NoExecute", Desired: true, Applied: true}}})
	for line := range strings.Lines(scrape(e)) {
		if strings.HasPrefix(line, "taintd_taint_applied") {
			fmt.Print(line)
		}
	}
	// Output: taintd_taint_applied{effect="NoExecute",key="maintenance"} 1
}
