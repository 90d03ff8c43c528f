package api

import (
	"fmt"
	"slices"
	"strings"

	"github.com/taintd/taintd/test/lab"
)

// To show that something does not happen, a test first waits for a sign that the agent has had its turn.

// witnessRule does nothing but report. launch adds it for a host that is witnessed.
const witnessRule = "\n- {name: witness, file: {path: /witness}, interval: 1h, severity: info}"

// catchUp returns once the agent has acted on all that it could know. It writes a condition only
// when the Node is as planned, and the answer to the first write brings it the newest Node.
func (h *host) catchUp() {
	h.t.Helper()
	h.put("/witness", "")
	h.wantCondition("witness", "True/FileExists")
	h.drop("/witness")
	h.wantCondition("witness", "False/FileMissing")
}

// awaitRetry returns once each waiting node has asked for its budget again, and acted on the answer.
func (f fleet) awaitRetry() {
	f.awaitAsking()
	for _, h := range f {
		h.catchUp()
	}
}

func hostsOf(machines []*machine) (f fleet) {
	for _, m := range machines {
		f = append(f, m.host)
	}
	return f
}

// awaitAsking returns once each has made another read.
func (f fleet) awaitAsking() {
	const reads = `taintd_api_requests_total{code="200",verb="GET"}`
	before := map[*host]float64{}
	for _, h := range f {
		before[h], _ = h.metric(reads)
	}
	for _, h := range f {
		h.Eventually(h.name+" has asked again", func() string {
			now, scrape := h.metric(reads)
			return lab.Unless(now > before[h], scrape)
		})
	}
}

// looks counts the lists of the node's pods.
func (p *proxy) looks() int {
	return len(slices.DeleteFunc(p.requests(), func(r string) bool {
		return !strings.HasPrefix(r, "GET /api/v1/pods?") || strings.Contains(r, "watch=")
	}))
}

// awaitRound returns once a drain has gone through a whole round: from one list of the pods to the next.
func (h *host) awaitRound(p *proxy) {
	h.t.Helper()
	before := p.looks()
	h.Eventually("the drain has looked twice more", func() string {
		return lab.Unless(p.looks() >= before+2, fmt.Sprint(p.requests()))
	})
}
