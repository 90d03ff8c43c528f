package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
)

// quartet is four faulty nodes of one rack under a budget of 2. Its rule, its
// key and its budget all have its name.
type quartet struct {
	lab.Cluster
	t                *testing.T
	name             string
	holders, waiters fleet
	history          *lab.History[corev1.Node]
}

func ownRule(name, budget, fields string) string {
	return fmt.Sprintf("\n- {name: %[1]s, file: {path: /fault}, interval: 1h, taint: taintd.io/%[1]s:NoSchedule, budget: %s}\nbudgets: {%[2]s: {%s}}", name, budget, fields)
}

func ownTaint(name string) string     { return "taintd.io/" + name + ":NoSchedule" }
func ownSoftTaint(name string) string { return "taintd.io/" + name + ":PreferNoSchedule" }

func startQuartet(t *testing.T, name string) *quartet {
	t.Helper()
	q := &quartet{Cluster: suite.Use(t), t: t, name: name}
	q.history = lab.Record[corev1.Node](q.Cluster, "/api/v1/nodes?labelSelector=fleet="+name)
	for i := range 4 {
		h := newHost(t, fmt.Sprintf(`{"fleet": %q, "rack": "r"}`, name), "{}")
		h.witnessed = true
		h.put("/fault", "")
		h.start(ownRule(name, name, "maxNodes: 2"))
		if i < 2 {
			h.wantTaints(ownTaint(name))
			q.holders = append(q.holders, h)
		} else {
			h.wantTaints(ownSoftTaint(name))
			q.waiters = append(q.waiters, h)
		}
	}
	return q
}

func (f fleet) restart(rules string) {
	for _, h := range f {
		h.restart(rules)
	}
}

func (q *quartet) deleteLeases() {
	for _, h := range slices.Concat(q.holders, q.waiters) {
		q.Call(http.MethodDelete, lab.LeasesPath+"?labelSelector=taintd.io/node-uid="+string(q.Node(h.name).UID), "", nil)
	}
}

func (q *quartet) reinstall() {
	for _, h := range slices.Concat(q.holders, q.waiters) {
		h.agent.Kill()
	}
	q.deleteLeases()
	q.waiters.restart(ownRule(q.name, q.name, "maxNodes: 2"))
}

// wantWaitersStopped waits until each has a Lease, and has counted the Nodes.
func (q *quartet) wantWaitersStopped(budget string) {
	q.t.Helper()
	for _, h := range q.waiters {
		q.Eventually(h.name+" has claimed a slot", func() string {
			for _, lease := range q.Slots(budget) {
				if *lease.Spec.HolderIdentity == h.name {
					return ""
				}
			}
			return "none"
		})
	}
	q.waiters.awaitRetry()
	q.wantAtMostTwo()
	for _, h := range q.waiters {
		h.wantCondition(q.name, "True/BudgetExhausted")
	}
}

// wantAFreedSlotTaken starts the holders again, and repairs one.
func (q *quartet) wantAFreedSlotTaken(rules string) {
	q.t.Helper()
	q.holders.restart(rules)
	q.holders[0].drop("/fault")
	q.holders[0].wantTaints()
	var left fleet
	q.Eventually("a waiter is tainted", func() string {
		left = slices.DeleteFunc(slices.Clone(q.waiters), func(h *host) bool { return lab.Taints(q.Node(h.name)) == ownTaint(q.name) })
		return lab.Unless(len(left) < len(q.waiters), "none")
	})
	left.awaitRetry()
	q.wantAtMostTwo()
}

func (q *quartet) wantAtMostTwo() {
	q.t.Helper()
	tainted := map[string]bool{}
	for _, v := range q.history.Versions() {
		delete(tainted, v.Object.Name)
		if lab.Taints(v.Object) == ownTaint(q.name) {
			tainted[v.Object.Name] = true
		}
		if len(tainted) > 2 {
			q.t.Fatalf("%v are tainted under a budget of 2", tainted)
		}
	}
}

func TestABudgetOutlivesItsLeases(t *testing.T) {
	t.Parallel()
	q := startQuartet(t, "deleted")
	q.deleteLeases()
	q.wantWaitersStopped("deleted")

	// Nodes that hold a Lease and wait are as quiet as others.
	q.waiters[:1].awaitAsking()
	versions := len(q.history.Versions())
	q.waiters[:1].awaitAsking()
	q.waiters[:1].awaitAsking()
	if later := q.history.Versions()[versions:]; len(later) > 0 {
		t.Errorf("while nothing changed, %s was written", later[0].Object.Name)
	}
	q.wantAFreedSlotTaken(ownRule("deleted", "deleted", "maxNodes: 2"))
}

func TestABudgetOutlivesItsNameAndItsGrouping(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]struct{ budget, fields string }{
		"renamed":   {"another", "maxNodes: 2"},
		"regrouped": {"regrouped", "maxNodes: 2, per: rack"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q, rules := startQuartet(t, name), ownRule(name, next.budget, next.fields)
			q.waiters.restart(rules)
			q.wantWaitersStopped(next.budget)
			q.wantAFreedSlotTaken(rules)
		})
	}
}

func TestABudgetOutlivesAReinstall(t *testing.T) {
	t.Parallel()
	const name = "reinstalled"
	q := startQuartet(t, name)
	q.reinstall()
	q.wantWaitersStopped(name)
	q.wantAFreedSlotTaken(ownRule(name, name, "maxNodes: 2"))
}

// It fills the cluster, so it runs alone.
func TestALargeClusterIsCountedByItsMarks(t *testing.T) {
	addManyNodes(suite.Use(t), 510, "{}")
	q := startQuartet(t, "marked")
	p := q.waiters[0].proxy()
	q.reinstall()
	q.wantWaitersStopped("marked")
	if slices.ContainsFunc(p.requests(), func(r string) bool { return strings.Contains(r, "continue=") }) {
		t.Error("it pages through all Nodes")
	}
	q.wantAFreedSlotTaken(ownRule("marked", "marked", "maxNodes: 2"))
}
