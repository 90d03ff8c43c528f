package api

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/test/lab"
)

type fleet []*host

// startFleet labels node i with fleet=budget and rack=r(i mod 2).
func startFleet(t *testing.T, size int, budget, fields string) (f fleet) {
	t.Helper()
	for i := range size {
		h := newHost(t, fmt.Sprintf(`{"fleet": %q, "rack": "r%d"}`, budget, i%2), "{}")
		h.launch(with(faultRule, "budget: "+budget) + fmt.Sprintf("\nbudgets: {%s: {%s}}", budget, fields))
		f = append(f, h)
	}
	for _, h := range f {
		h.waitRoute("/readyz", http.StatusOK, "")
	}
	return f
}

func (f fleet) fire() {
	for _, h := range f {
		h.put("/fault", "")
	}
}

// want waits for that many tainted nodes with all others held, and returns the tainted.
func (f fleet) want(count int) (tainted fleet) {
	f[0].t.Helper()
	f[0].Eventually(fmt.Sprintf("%d of %d are tainted and the rest held", count, len(f)), func() string {
		tainted = nil
		held := 0
		for _, h := range f {
			switch lab.Taints(h.Node(h.name)) {
			case fault:
				tainted = append(tainted, h)
			case softFault:
				held++
			}
		}
		return lab.Unless(len(tainted) == count && held == len(f)-count, fmt.Sprint(len(tainted), " and ", held))
	})
	return tainted
}

func TestFiftyAgentsNeverExceedABudgetOfFive(t *testing.T) {
	f := startFleet(t, 50, "fifty", "maxNodes: 5")
	c := f[0].Cluster
	history := lab.Record[corev1.Node](c, "/api/v1/nodes?labelSelector=fleet=fifty")
	f.fire()
	holder := f.want(5)[0]
	c.WaitSlots("fifty", 5)
	held := f[slices.IndexFunc(f, func(h *host) bool { return lab.Taints(h.Node(h.name)) == softFault })]
	held.wantCondition("fault", "True/BudgetExhausted")
	held.WaitMetric(held.address, `taintd_rule_state{rule="fault",severity="warning",state="held"}`, 1)
	holder.WaitMetric(holder.address, "taintd_budget_slot_held", 1)
	code, output := c.Try(c.Taintd("wait", held.name, "--rule", "fault", "--for", "tainted", "--timeout", "5s"))
	if code != 1 || !strings.Contains(output, "rule fault is held") {
		t.Errorf("wait for a held node: exit %d, %s", code, output)
	}
	wantText(t, c.Run(c.Taintd("status")), "fifty", "5/5", "held", softFault)

	holder.agent.Kill()
	c.Call(http.MethodDelete, "/api/v1/nodes/"+holder.name, "", nil)
	f = slices.DeleteFunc(f, func(h *host) bool { return h == holder })
	f.want(5)

	for _, h := range f {
		h.drop("/fault")
	}
	for _, h := range f {
		h.wantTaints()
	}
	c.WaitSlots("fifty", 0)

	tainted, most := map[string]bool{}, 0
	for _, v := range history.Versions() {
		if delete(tainted, v.Object.Name); !v.Deleted && lab.Taints(v.Object) == fault {
			tainted[v.Object.Name] = true
		}
		most = max(most, len(tainted))
	}
	if most != 5 {
		t.Errorf("at most %d nodes were tainted at once, want 5", most)
	}
	t.Logf("checked %d versions of the fleet", len(history.Versions()))
}

// It counts the cluster's Nodes, so it runs alone.
func TestAPercentageIsOfTheWholeCluster(t *testing.T) {
	f := startFleet(t, 4, "share", "maxNodes: 30%")
	for range 6 {
		soleHost(t)
	}
	f.fire()
	f.want(3)
}

func TestABudgetPerRack(t *testing.T) {
	f := startFleet(t, 6, "racks", "maxNodes: 1, per: rack")
	f.fire()
	tainted := f.want(2)
	if a, b := tainted[0], tainted[1]; a.Node(a.name).Labels["rack"] == b.Node(b.name).Labels["rack"] {
		t.Error("both tainted nodes are in one rack")
	}
}

func TestZeroFreezesAndRemovesNothing(t *testing.T) {
	f := startFleet(t, 2, "frozen", "maxNodes: 2")
	f[0].put("/fault", "")
	f[0].wantTaints(fault)
	for _, h := range f {
		h.agent.Kill()
		h.witnessed = true
		h.start(with(faultRule, "budget: frozen, evictAfter: 0s") + "\nbudgets: {frozen: {maxNodes: 0}}")
	}
	f.fire()
	f[1].wantTaints(softFault)
	f[0].catchUp()
	f[0].wantTaints(fault)
	f[0].drop("/fault")
	f[0].wantTaints()
	f[0].WaitSlots("frozen", 0)
}

func TestAStandingTaintWithoutASlotStillCounts(t *testing.T) {
	f := startFleet(t, 2, "overflow", "maxNodes: 1")
	first := f[0]
	first.put("/fault", "")
	first.wantTaints(fault)
	first.agent.Kill()
	first.Call(http.MethodDelete, lab.LeasesPath+"/"+first.Slots("overflow")[0].Name, "", nil)
	first.start(with(faultRule, "budget: overflow") + "\nbudgets: {overflow: {maxNodes: 1}}")
	first.WaitSlots("overflow", 1)
	f.fire()
	f[1].wantTaints(softFault)
	first.wantTaints(fault)
}

// A glance that found nothing would go unnoticed in the other tests, since the waiter would then list.
func TestAGlanceShowsEachLeasesHolder(t *testing.T) {
	h := parallelHost(t)
	h.put("/fault", "")
	h.start(ownRule("glance", "glance", "maxNodes: 1"))
	h.WaitSlots("glance", 1)
	client, err := cluster.New(cluster.Options{Kubeconfig: h.kubeconfig, Namespace: "taintd"})
	h.Must(err)
	defer client.Close()
	holders, err := client.LeaseHolders(t.Context(), "taintd.io/budget=glance")
	if h.Must(err); !maps.Equal(holders, map[string]string{h.Slots("glance")[0].Name: h.name}) {
		t.Errorf("it shows %v", holders)
	}
}
