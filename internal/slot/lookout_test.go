package slot

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
)

func (f *fleet) GetNode(_ context.Context, name string) (*corev1.Node, error) {
	return f.node(name), nil
}

// wants gives a Node the state and the condition of an agent whose rule fires, or does not.
func (f *fleet) wants(name string, does bool) {
	node := f.node(name)
	s := state.State{Version: state.Version, Install: "taintd", Node: node.UID}
	if does {
		s.Rules = map[string]state.Record{"patch": {Since: f.now}}
	}
	node.Annotations = map[string]string{state.Annotation: s.Encode()}
	node.Status.Conditions = append(node.Status.Conditions[:1], corev1.NodeCondition{Type: state.ConditionType("patch"), Status: corev1.ConditionFalse})
}

// behindACanary has fifty waiters. round lets each ask once, and counts those that wait for the wave.
func behindACanary(t *testing.T) (f *fleet, round func(from int) (held int)) {
	f = newFleet(t)
	f.add("canary", map[string]string{"pool": "canary"})
	f.wants("canary", true)
	for i := range 50 {
		f.add(fmt.Sprint("n", i), nil)
	}
	b := Budget{Name: "b", Count: 1, Rules: []string{"patch"}, Waves: []Wave{{Name: "canary", Selector: parseSelector("pool=canary")}}}
	claim := Claim{Budget: b, Turn: Turn{Planned: true, Since: f.now}}
	return f, func(from int) (held int) {
		f.now = f.now.Add(RetryAfter(0))
		for i := from; i < 50; i++ {
			name := fmt.Sprint("n", i)
			if f.claim(name, claim).Turns[b.Pool(f.node(name))].Reason == outage.EarlierWave {
				held++
			}
		}
		return held
	}
}

func TestOneWaiterLooksForAll(t *testing.T) {
	f, round := behindACanary(t)
	for range 30 {
		if held := round(0); held != 50 || f.nodeLists != 1 || len(f.leases) != 1 {
			t.Fatalf("%d wait, after %d lists of Nodes and with %d Leases", held, f.nodeLists, len(f.leases))
		}
	}
	f.wants("canary", false)
	if held := round(0); held != 0 || f.nodeLists != 2 {
		t.Errorf("once the canary is through %d wait, after %d lists of Nodes", held, f.nodeLists)
	}
}

func TestAnotherWaiterTakesOverFromADeadLookout(t *testing.T) {
	f, round := behindACanary(t)
	round(0)
	f.wants("canary", false)
	died := f.now
	for round(1) > 0 {
		if f.now.Sub(died) > 3*time.Minute {
			t.Fatal("the dead lookout's post still holds the others")
		}
	}
	if f.nodeLists != 2 {
		t.Errorf("there were %d lists of Nodes", f.nodeLists)
	}
}
