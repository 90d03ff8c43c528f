package slot

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyATotalWhoseQueueMovesIsAskedOften(t *testing.T) {
	for _, c := range []struct {
		overall      bool
		limit        int
		waited, want time.Duration
	}{
		{true, 20, 0, time.Second}, {true, 20, 12 * time.Second, 3 * time.Second}, {true, 20, time.Hour, 10 * time.Second},
		{true, 200, 0, 10 * time.Second}, {false, 20, 0, 10 * time.Second},
		// This node's clock is behind the server's.
		{true, 20, -time.Hour, 10 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			waiter := coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(time.Now().Add(-c.waited))}}
			found := poolLeases{waiters: []coordinationv1.Lease{waiter}}
			if got := found.retryAfter(Budget{Overall: c.overall}, c.limit, time.Now()); got != c.want {
				t.Errorf("%+v: it asks again after %s", c, got)
			}
		})
	}
}

func TestLeasesOutOfRangeNarrowTheChoice(t *testing.T) {
	pool := Pool{"b", "g"}
	var leases []coordinationv1.Lease
	for _, suffix := range []string{"1", "9", "over-x"} {
		leases = append(leases, coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: pool.name(suffix)}})
	}
	var got []string
	for i := range 5 {
		got = append(got, Syncer{IntN: func(n int) int { return i % n }}.pick(pool, leases, 5))
	}
	if slices.Sort(got); !slices.Equal(slices.Compact(got), []string{"b.g.0", "b.g.2"}) {
		t.Errorf("it picks among %v", got)
	}
}

// Agents of different releases share a budget only if they agree on these.
func TestTheStoredFormatOfASlot(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: "u", Labels: map[string]string{"rack": "r1"}}}
	for per, want := range map[string]string{"": "b.e3b0c44298fc1c14.0", "zone": "b.e3b0c44298fc1c14.0", "rack": "b.63ef25259f149c93.0"} {
		b := Budget{Name: "b", Count: 1, Per: per}
		lease := b.Lease(node, b.Pool(node).name("0"), 1)
		labelled := lease.Labels["taintd.io/budget"] + "." + lease.Labels["taintd.io/group"] + ".0"
		if lease.Name != want || labelled != want || lease.Labels["taintd.io/node-uid"] != "u" || *lease.Spec.HolderIdentity != "n" {
			t.Errorf("per %q: %+v", per, lease)
		}
	}
}
