package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/taintd/taintd/test/lab"
)

// slowed makes each of the agent's calls take that long. It comes before the agent starts.
func (h *host) slowed(d time.Duration) {
	p := h.proxy()
	forward := p.forward
	p.forward = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(d)
		forward.ServeHTTP(w, r)
	})
}

func TestAGateThatHangsHoldsUpNoOtherBudgetAndIsNamed(t *testing.T) {
	h := parallelHost(t)
	asked := make(chan struct{}, 1)
	gate := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case asked <- struct{}{}:
		default:
		}
		<-r.Context().Done()
	}))
	t.Cleanup(gate.Close)
	h.start(fmt.Sprintf(`
- {name: hung, file: {path: /hung}, taint: taintd.io/hung:NoSchedule, budget: hung}
- {name: beside, file: {path: /fault}, taint: taintd.io/beside:NoSchedule, budget: beside}
budgets: {hung: {maxNodes: 1, holdWhile: [{http: {url: %q, timeout: 1m}}]}, beside: {maxNodes: 1}}`, gate.URL))
	h.put("/hung", "")
	<-asked
	h.put("/fault", "")
	h.wantTaints(ownTaint("beside"))
	h.wantCondition("hung", "True/TaintDelayed", "gates")
}

func TestATaintThatCannotLandOnABusyNodeSaysSo(t *testing.T) {
	t.Parallel()
	for name, rules := range map[string]string{"busy": ownRule("busy", "busy", "maxNodes: 1"), "fault": faultRule} {
		t.Run(name, func(t *testing.T) {
			h := parallelHost(t)
			h.slowed(500 * time.Millisecond)
			h.start(rules)
			h.wantCondition(name, "False/FileMissing")
			done := make(chan struct{})
			var writing sync.WaitGroup
			writing.Go(func() {
				for i := 0; ; i++ {
					h.Request(lab.AdminToken, http.MethodPatch, "/api/v1/nodes/"+h.name, fmt.Sprintf(`{"metadata": {"annotations": {"count": "%d"}}}`, i))
					select {
					case <-done:
						return
					case <-time.After(100 * time.Millisecond):
					}
				}
			})
			stop := sync.OnceFunc(func() {
				close(done)
				writing.Wait()
			})
			defer stop()
			h.put("/fault", "")
			h.wantCondition(name, "True/TaintDelayed", "another client")
			h.WaitMetric(h.address, `taintd_rule_waiting{reason="TaintDelayed"`, 1)
			stop()
			h.wantCondition(name, "True/FileExists")
		})
	}
}

func testASlowAPIServer(t *testing.T) {
	m := newMachine(t, with(faultRule, "drain: true, reboot: true"))
	m.slowed(2600 * time.Millisecond)
	m.startRebooter()
	m.put("/fault", "")
	m.launch()
	m.wantTaints(fault)
	m.waitLog("node is drained")
	m.awaitRequest()
}
