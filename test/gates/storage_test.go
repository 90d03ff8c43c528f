package gates

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// condition is what the storage exports, and which gates that is to close.
type condition struct {
	name, series  string
	drain, reboot bool
}

const managers = `longhorn_node_count_total 2
longhorn_node_status{node="a",condition="ready"} 1
longhorn_node_status{node="a",condition="schedulable"} 1
longhorn_node_status{node="b",condition="ready"} 1
`

// robustness has a sound volume and one in that state, as Longhorn 1.11 exports them.
func robustness(state string) (series string) {
	for volume, present := range map[string]string{"sound": "healthy", "other": state} {
		for _, each := range []string{"unknown", "healthy", "degraded", "faulted"} {
			series += fmt.Sprintf("longhorn_volume_robustness{volume=%q,state=%q} %d\n", volume, each, map[bool]int{true: 1}[each == present])
		}
	}
	return series
}

func oldRobustness(value int) string {
	return fmt.Sprintf("longhorn_volume_robustness{volume=\"sound\"} 1\nlonghorn_volume_robustness{volume=\"other\"} %d\n", value)
}

func ceph(health, clean int) string {
	return fmt.Sprintf("ceph_health_status %d\nceph_pg_total{pool_id=\"1\"} 1\nceph_pg_total{pool_id=\"2\"} 32\nceph_pg_clean{pool_id=\"1\"} 1\nceph_pg_clean{pool_id=\"2\"} %d\n", health, clean)
}

var conditions = map[string][]condition{
	"examples/rook.yaml": {
		{"no series", "", true, true},
		{"clean", ceph(0, 32), false, false},
		{"a warning", ceph(1, 32), false, false},
		{"a drained node", ceph(1, 20), true, false},
		{"an error", ceph(2, 32), true, true},
		{"no count of clean groups", "ceph_health_status 0\nceph_pg_total 32\n", true, false},
		{"a manager that has gone", "", true, true},
	},
	"examples/longhorn.yaml": {
		{"no series", "", true, true},
		{"healthy, up to 1.10", managers + oldRobustness(1), false, false},
		{"detached, up to 1.10", managers + oldRobustness(0), false, false},
		{"degraded, up to 1.10", managers + oldRobustness(2), true, false},
		{"faulted, up to 1.10", managers + oldRobustness(3), true, true},
		{"healthy", managers + robustness("healthy"), false, false},
		{"detached", managers + robustness("unknown"), false, false},
		{"degraded", managers + robustness("degraded"), true, false},
		{"faulted", managers + robustness("faulted"), true, true},
		{"a manager that is down", strings.ReplaceAll(managers, `node="b",condition="ready"`, `node="a",condition="other"`) + robustness("healthy"), true, true},
		{"no volumes", managers, true, true},
	},
}

func TestTheStorageExamplesGates(t *testing.T) {
	storage := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"example.com/storage": "true"}}}
	for example, all := range conditions {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			var page atomic.Pointer[string]
			page.Store(new(""))
			exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, *page.Load()) }))
			defer exporter.Close()
			url := startPrometheus(t, exporter.Listener.Addr().String())
			gates := gatesOf(t, example, url)
			for i, c := range all {
				page.Store(new(fmt.Sprintf("%sstep %d\n", c.series, i)))
				awaitSeries(t, url, fmt.Sprint("step==", i))
				drain, reboot := gates.BeforeDrain(t.Context(), storage), gates.BeforeReboot(t.Context(), storage)
				if strings.Contains(drain, "gate fires") != c.drain || strings.Contains(reboot, "gate fires") != c.reboot || strings.Contains(drain+reboot, "cannot tell") {
					t.Errorf("with %s, the gates say %q before a drain, and %q before a reboot", c.name, drain, reboot)
				}
			}
		})
	}
}

func TestRooksGatesCoverOnlyItsNodes(t *testing.T) {
	gates := gatesOf(t, "examples/rook.yaml", startPrometheus(t))
	if closed := gates.BeforeDrain(t.Context(), &corev1.Node{}) + gates.BeforeReboot(t.Context(), &corev1.Node{}); closed != "" {
		t.Errorf("a node with no storage waits, since %s", closed)
	}
}
