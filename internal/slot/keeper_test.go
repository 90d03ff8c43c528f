package slot

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// claimant is the Keeper of the node b. The budget has one slot.
type claimant struct {
	*fleet
	*Keeper
	work Work
}

func newClaimant(t *testing.T) claimant {
	f := newFleet(t)
	f.add("a", nil)
	f.add("b", nil)
	keeper := NewKeeper(f, nil, true, rand.New(rand.NewPCG(1, 1)), func() time.Time { return f.now })
	c := claimant{f, keeper, Work{Node: f.node("b")}}
	if _, err := c.next(); err != nil {
		t.Fatal(err)
	}
	c.work.Claims = []Claim{{Budget: Budget{Name: "one", Count: 1}}}
	return c
}

// next runs the next Job, and returns how long that had to wait.
func (c claimant) next() (waited time.Duration, err error) {
	began := c.fleet.now
	job, wake := c.Start(c.work, began)
	if job == nil {
		c.fleet.now = wake
		job, _ = c.Start(c.work, wake)
	}
	return c.fleet.now.Sub(began), c.Finish(job.Run(c.t.Context()))
}

var errBusy = apierrors.NewTooManyRequests("busy", 2)

func TestABusyServerIsNoFailureAtFirst(t *testing.T) {
	c := newClaimant(t)
	c.refusal = errBusy
	began := c.fleet.now
	for {
		_, err := c.next()
		if lasted := c.fleet.now.Sub(began); (err != nil) != (lasted >= busyPatience) {
			t.Fatalf("after %s it says %v", lasted, err)
		}
		if !c.View().Listed {
			t.Fatal("it doubts its own Leases, though no call was let in")
		}
		if err != nil {
			return
		}
	}
}

func TestABusyServerHidesNoOtherFailure(t *testing.T) {
	c := newClaimant(t)
	for _, c.refusal = range []error{errors.New("forbidden"), errBusy} {
		if _, err := c.next(); err == nil {
			t.Errorf("it keeps quiet about %v", c.refusal)
		}
	}
}

func TestOnlyANodeWithASlotPassesOverRetryAfter(t *testing.T) {
	for _, hasSlot := range []bool{false, true} {
		c := newClaimant(t)
		if hasSlot {
			_, _ = c.next() // the check below fails if this has
		}
		c.refusal = errBusy
		_, _ = c.next()
		if waited, _ := c.next(); waited < time.Second != hasSlot {
			t.Errorf("with a slot: %t, it waits %s", hasSlot, waited)
		}
	}
}

func TestARefusedNodeStandsBackForAsLongAsItsClaimTook(t *testing.T) {
	for latency, want := range map[time.Duration]time.Duration{10 * time.Millisecond: 10 * time.Millisecond, 2 * time.Second: 2 * time.Second, time.Minute: busyPatience} {
		c := newClaimant(t)
		c.claim("a", c.work.Claims[0])
		c.latency = latency
		if _, err := c.next(); err != nil {
			t.Fatal(err)
		}
		if got := c.StandsBackUntil().Sub(c.fleet.now); (got - want).Abs() > want/4 {
			t.Errorf("after a claim of %s it stands back for %s", latency, got)
		}
	}
}

func TestABusyServerOfAnEarlierFaultIsForgotten(t *testing.T) {
	c := newClaimant(t)
	c.refusal = errBusy
	_, _ = c.next()
	c.Start(Work{Node: c.work.Node}, c.fleet.now)
	c.fleet.now = c.fleet.now.Add(time.Minute)
	if _, err := c.next(); err != nil {
		t.Errorf("the first refusal of a new claim says %v", err)
	}
}
