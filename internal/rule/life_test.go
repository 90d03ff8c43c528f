package rule

import (
	"testing"
	"time"

	"github.com/taintd/taintd/pkg/health"
)

func TestAStallCountsTowardsNoTimer(t *testing.T) {
	p := Policy{For: 30 * time.Second}
	fire := func(l Life, epoch, at int) Life {
		return l.Observe(Check{Result: health.Result{Verdict: health.Firing}, Epoch: epoch, At: time.Unix(int64(at), 0)}, p)
	}
	for missed, due := range map[int]int64{2: 32, 60: 100} {
		l := New().Select(true)
		before := l.Epoch
		l = fire(l, before, 0).Stall(time.Duration(missed) * time.Second)
		if l = fire(l, before, 1000); l.Verdict != "" || l.Phase != Pending {
			t.Errorf("a check from before a stall of %ds gives %+v", missed, l.State)
		}
		if l = fire(l, l.Epoch, 10+missed); l.Phase != Pending || l.Due(p).Unix() != due {
			t.Errorf("after a stall of %ds it is %s until %d, want pending until %d", missed, l.Phase, l.Due(p).Unix(), due)
		}
	}
}
