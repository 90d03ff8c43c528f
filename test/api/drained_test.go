package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// It changes every agent's rights, so it runs alone.
func TestAPodThatLandsOnADrainedNodeIsNoticed(t *testing.T) {
	h := soleHost(t)
	useManifests(h.Cluster, tools.Path)
	p := h.proxy()
	h.put("/fault", "")
	h.start(with(faultRule, "drain: true"))
	h.wantCondition("fault", "True/Drained")
	h.Eventually("it watches the node's pods", func() string {
		watches := slices.ContainsFunc(p.requests(), func(r string) bool {
			return strings.HasPrefix(r, "GET /api/v1/pods?") && strings.Contains(r, "watch=")
		})
		return lab.Unless(watches, fmt.Sprint(p.requests()))
	})

	h.addPod("late", ownedBy("ReplicaSet"), "")
	h.wantCondition("fault", "True/FileExists")
	h.wantEvicted("late")
	h.WaitMetric(h.address, "taintd_drain_pods_remaining", 1)
	h.finishPod("late")
	h.wantCondition("fault", "True/Drained")
	h.waitRoute("/readyz", http.StatusOK, "")
}

func TestADrainThatCannotReadHasNoCount(t *testing.T) {
	h := parallelHost(t)
	h.addPod("unseen", ownedBy("ReplicaSet"), "")
	h.put("/fault", "")
	h.launch(with(faultRule, "drain: true"))
	h.wantCondition("fault", "True/DrainBlocked", "cannot list the node's pods")
	_, scrape := h.metric("")
	if count, found := lab.Metric(scrape, "taintd_drain_pods_remaining"); found {
		t.Errorf("it reports %v pods remaining", count)
	}
}
