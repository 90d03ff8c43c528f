package api

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// It changes every agent's rights, so it runs alone.
func TestAPodThatLandsOnADrainedNodeIsNoticed(t *testing.T) {
	for name, manifests := range map[string]func(string) string{"by a watch": tools.Path, "with no right to watch": tools.Releases[0].Path} {
		t.Run(name, func(t *testing.T) {
			h := soleHost(t)
			useManifests(h.Cluster, manifests)
			p := h.proxy()
			h.put("/fault", "")
			h.start(with(faultRule, "drain: true"))
			h.wantCondition("fault", "True/Drained")
			settle()
			sent := len(p.requests())
			time.Sleep(7 * time.Second)
			looks := p.requests()[sent:]
			if polls := len(looks) >= 2; polls == (name == "by a watch") {
				t.Errorf("in 7 s it sent %q", looks)
			}
			watches := slices.ContainsFunc(p.requests(), func(r string) bool { return strings.Contains(r, "/pods?") && strings.Contains(r, "watch=true") })
			if !watches {
				t.Error("it has not tried to watch the pods")
			}

			h.addPod("late", ownedBy("ReplicaSet"), "")
			h.wantCondition("fault", "True/FileExists")
			h.wantEvicted("late")
			h.WaitMetric(h.address, "taintd_drain_pods_remaining", 1)
			h.finishPod("late")
			h.wantCondition("fault", "True/Drained")
			h.waitRoute("/readyz", http.StatusOK, "")
		})
	}
}

func TestADrainThatCannotReadHasNoCount(t *testing.T) {
	h := parallelHost(t)
	h.addPod("unseen", ownedBy("ReplicaSet"), "")
	h.put("/fault", "")
	h.launch(with(faultRule, "drain: true"))
	wantText(t, h.wantCondition("fault", "True/DrainBlocked"), "cannot list the node's pods")
	_, scrape := h.metric("")
	if count, found := lab.Metric(scrape, "taintd_drain_pods_remaining"); found {
		t.Errorf("it reports %v pods remaining", count)
	}
}
