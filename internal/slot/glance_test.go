package slot

import (
	"fmt"
	"slices"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// In each case n0 and n1 have the two slots, n2 holds the waiter Lease, and n3 asks for the second time.
func TestAWaiterListsOnlyWhenAGlanceShowsCause(t *testing.T) {
	budget := Budget{Name: "b", Percent: 20}
	drop := func(holder string) func(*fleet) {
		return func(f *fleet) {
			f.leases = slices.DeleteFunc(f.leases, func(l coordinationv1.Lease) bool { return *l.Spec.HolderIdentity == holder })
		}
	}
	grow := func(f *fleet) {
		for i := range 10 {
			f.add(fmt.Sprint("new", i), nil)
		}
	}
	type outcome struct{ lists, slots, waiterLeases int }
	for name, c := range map[string]struct {
		meanwhile func(*fleet)
		turn      Turn
		want      outcome
	}{
		"nothing has changed":           {meanwhile: func(*fleet) {}},
		"another budget has a new slot": {meanwhile: func(f *fleet) { f.claim("n4", Claim{Budget: Budget{Name: "other", Count: 1}}) }},
		"a slot is free":                {meanwhile: drop("n0"), want: outcome{lists: 1, slots: 1}},
		"the waiter Lease has gone":     {meanwhile: drop("n2"), want: outcome{lists: 1, waiterLeases: 1}},
		"it has become urgent":          {meanwhile: func(*fleet) {}, turn: Turn{Urgent: true}, want: outcome{lists: 1, waiterLeases: 1}},
		"a late claim of its own has replaced a slot": {
			meanwhile: func(f *fleet) { f.leases[0] = *budget.Lease(f.node("n3"), f.leases[0].Name, 2) },
			want:      outcome{lists: 1, slots: 1},
		},
		"the cluster has grown, and n2 has noticed": {
			meanwhile: func(f *fleet) { grow(f); f.claim("n2", Claim{Budget: budget}) },
			want:      outcome{lists: 1, slots: 1},
		},
		"the cluster has grown, and n2 is dead": {
			meanwhile: func(f *fleet) { grow(f); f.now = f.now.Add(sizeLasts) },
			want:      outcome{lists: 1, slots: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			for i := range 10 {
				f.add(fmt.Sprint("n", i), nil)
			}
			for i := range 4 {
				f.claim(fmt.Sprint("n", i), Claim{Budget: budget})
			}
			c.meanwhile(f)
			f.leaseLists = 0
			view := f.claim("n3", Claim{Budget: budget, Turn: c.turn})
			if got := (outcome{f.leaseLists, len(view.Slots), len(view.WaiterLeases)}); got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}
