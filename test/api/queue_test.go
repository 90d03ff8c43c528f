package api

import (
	"net/http"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/taintd/taintd/test/lab"
)

func TestAWaiterGoesBeforeAFaultThatComesAndGoes(t *testing.T) {
	flapper := parallelHost(t)
	waiter, rules := soleHost(t), ownRule("turns", "turns", "maxNodes: 1")
	flapper.put("/fault", "")
	flapper.start(rules)
	flapper.wantTaints(ownTaint("turns"))
	waiter.put("/fault", "")
	waiter.start(rules)
	waiter.wantCondition("turns", "True/BudgetExhausted")

	flaps := 0
	flapper.Eventually("the waiter has its turn", func() string {
		flapper.drop("/fault")
		flapper.wantTaints()
		flapper.put("/fault", "")
		flapper.Eventually("the flapper has an answer", func() string { return lab.Unless(lab.Taints(flapper.Node(flapper.name)) != "", "none") })
		flaps++
		if lab.Taints(flapper.Node(flapper.name)) == ownTaint("turns") {
			t.Fatalf("at flap %d it took the slot again", flaps)
		}
		return lab.Unless(lab.Taints(waiter.Node(waiter.name)) == ownTaint("turns"), "it waiting")
	})

	// With no rival left, it is never held.
	for _, h := range []*host{flapper, waiter} {
		h.drop("/fault")
		h.wantTaints()
	}
	flapper.wantNoLeases()
	waiter.wantNoLeases()
	history := flapper.RecordNode(flapper.name)
	for range 5 {
		flapper.put("/fault", "")
		flapper.wantTaints(ownTaint("turns"))
		flapper.drop("/fault")
		flapper.wantTaints()
	}
	if all := strings.Join(flapper.TaintHistory(history, flapper.name), ", "); strings.Contains(all, "PreferNoSchedule") {
		t.Errorf("with no rival it went through %s", all)
	}
}

func TestADeadWaiterBlocksNobody(t *testing.T) {
	h := parallelHost(t)
	dead, rules := soleHost(t), ownRule("dead", "dead", "maxNodes: 1")
	h.put("/fault", "")
	h.start(rules)
	h.wantTaints(ownTaint("dead"))
	dead.put("/fault", "")
	dead.start(rules)
	dead.wantCondition("dead", "True/BudgetExhausted")
	dead.agent.Kill()

	h.drop("/fault")
	h.WaitSlots("dead", 0)
	h.put("/fault", "")
	h.wantTaints(ownTaint("dead"))
}

func (h *host) wantNoLeases() {
	h.t.Helper()
	h.Eventually(h.name+" has no Lease", func() string {
		var list coordinationv1.LeaseList
		h.Call(http.MethodGet, lab.LeasesPath+"?labelSelector=taintd.io/node-uid="+string(h.Node(h.name).UID), "", &list)
		return lab.Unless(len(list.Items) == 0, list.String())
	})
}

// It sweeps the whole cluster, so it runs alone.
func TestCleanupRemovesAWaitersLease(t *testing.T) {
	f := startFleet(t, 2, "signs", "maxNodes: 1")
	f.fire()
	f.want(1)
	for _, h := range f {
		h.agent.Kill()
	}
	wantText(t, f[0].Run(f[0].Taintd("cleanup")), "wait for budget signs", "label taintd.io/budgeted")
	for _, h := range f {
		h.wantNoLeases()
	}
}
