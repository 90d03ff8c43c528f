package agent

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/slot"
)

const (
	repairEvery = 10 * time.Minute
	// latestWrite is far beyond how late a request that timed out, or whose
	// sender died, can still land.
	latestWrite = 5 * time.Minute
)

// slotKeeper runs one slot.Request at a time.
type slotKeeper struct {
	view  slot.View
	busy  bool
	retry backoff
	// claimAt is when a pool that was full is tried again.
	claimAt time.Time
	// touched is when this node last had, or may have asked for, a slot.
	// Its Leases are listed every repairEvery until well after that.
	touched, listed time.Time
}

func (k *slotKeeper) touch() { k.touched = time.Now() }

func (k *slotKeeper) forget() { k.view, k.retry = slot.View{}, backoff{} }

func (a *Agent) keepSlots(ctx context.Context, p plan.Plan) {
	k, request := &a.slots, p.Slots
	if k.busy {
		return
	}
	if len(k.view.Slots) > 0 || len(request.Claims) > 0 || !k.view.Listed {
		k.touch()
	}
	// A refusal is forgotten when nobody waits, so the next fault asks afresh.
	maps.DeleteFunc(k.view.Full, func(pool slot.Pool, _ int) bool {
		return !slices.ContainsFunc(request.Claims, func(c slot.Claim) bool { return c.Budget.Pool(request.Node) == pool })
	})
	request.Claims = slices.DeleteFunc(request.Claims, func(c slot.Claim) bool {
		_, full := k.view.Full[c.Budget.Pool(request.Node)]
		return full && !c.Overflow && !a.reached(k.claimAt)
	})
	inDoubt := k.listed.Before(k.touched.Add(latestWrite)) && len(a.Config.Budgets)+len(k.view.Slots) > 0
	request.List = request.List || !k.view.Listed || inDoubt && a.reached(k.listed.Add(repairEvery))
	if request.Empty(k.view) || !a.reached(k.retry.until) {
		return
	}
	k.busy = true
	began, view := time.Now(), k.view
	syncer := slot.Syncer{Store: a.Cluster, IntN: rand.New(rand.NewPCG(a.random.Uint64(), 0)).IntN}
	a.workers.Go(func() {
		view, err := syncer.Sync(ctx, request, view)
		a.post(ctx, func() {
			k.busy = false
			if request.Node.UID != a.own.state.Node {
				return
			}
			k.view = view
			k.retry.record(err, a.random)
			a.note(topicSlots, err)
			if request.List && err == nil {
				k.listed = began
			}
			if len(request.Claims) > 0 && len(view.Full) > 0 {
				k.claimAt = time.Now().Add(jitter(slot.RetryAfter(slices.Min(slices.Collect(maps.Values(view.Full)))), a.random))
			}
		})
	})
}
