package slot

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/retry"
)

const (
	repairEvery = 10 * time.Minute
	// latestWrite is far beyond how late a request that timed out, or whose
	// sender died, can still land.
	latestWrite = 5 * time.Minute
	// busyPatience is how long a server may turn a node away before that counts as a failure.
	busyPatience = 5 * time.Second
)

// Keeper holds a node's View, and turns Work into Jobs: one at a time, and
// no more often than is useful. Its methods are for one goroutine.
type Keeper struct {
	store  Store
	gates  Gates
	random *rand.Rand
	now    func() time.Time
	// budgeted is false if the configuration has no budget.
	budgeted bool

	view View
	// epoch rises when a Job that is under way becomes out of date.
	epoch int
	busy  bool
	retry retry.Backoff
	// turnedAway is since when a busy server has refused every Job, or zero. failed is true if the Job before those had an error.
	turnedAway time.Time
	failed     bool
	// standBack is what StandsBackUntil returns.
	standBack time.Time
	// askAt is when each pool that said no is asked again.
	askAt map[Pool]time.Time
	// urgent is true if the last Work had such a claim.
	urgent bool
	// asking are the questions that the gates have yet to answer, and answers those that no census has used.
	asking  []question
	answers map[question]GateAnswer
	// touched is when this node last had, or may have asked for, a slot.
	// Its Leases are listed every repairEvery until well after that.
	touched, listed time.Time
}

// NewKeeper does no I/O.
func NewKeeper(store Store, gates Gates, budgeted bool, random *rand.Rand, now func() time.Time) *Keeper {
	return &Keeper{
		store: store, gates: gates, random: random, now: now, budgeted: budgeted,
		retry: retry.Backoff{Now: now}, askAt: map[Pool]time.Time{}, answers: map[question]GateAnswer{},
	}
}

// Clone returns a Keeper that knows the same, and goes its own way from here.
func (k *Keeper) Clone() *Keeper {
	clone := *k
	clone.askAt, clone.answers = maps.Clone(k.askAt), maps.Clone(k.answers)
	clone.view.Full, clone.view.Turns, clone.view.Counts = maps.Clone(k.view.Full), maps.Clone(k.view.Turns), maps.Clone(k.view.Counts)
	return &clone
}

// View is what is known now.
func (k *Keeper) View() View { return k.view }

// StandsBackUntil is when a node that has just been refused should say so. It waits for as long again as its claim took, which
// is milliseconds on a calm server. Where a whole fleet has claimed at once, the few that got a slot can then set their taints first.
func (k *Keeper) StandsBackUntil() time.Time { return k.standBack }

// Doubt is for when another process may have asked for a slot.
func (k *Keeper) Doubt() { k.touched = k.now() }

// Forget drops the View, and what a Job that is under way will find.
func (k *Keeper) Forget() {
	k.view = View{}
	k.epoch++
	k.retry.Reset()
}

// Relist is for when the Leases may have changed behind this node's back.
func (k *Keeper) Relist() {
	k.view.Listed, k.view.Gone, k.view.Counts = false, nil, nil
	k.epoch++
}

// Job is one Work, ready to run in a goroutine of its own.
type Job struct {
	syncer  Syncer
	request Work
	view    View
	epoch   int
	began   time.Time
}

// Done is a Job that has run.
type Done struct {
	job  Job
	view View
	err  error
}

// Run makes the Job's calls.
func (j Job) Run(ctx context.Context) Done {
	view, err := j.syncer.Sync(ctx, j.request, j.view)
	return Done{job: j, view: view, err: err}
}

// Start returns the Job that is due, or else when to call it again.
func (k *Keeper) Start(r Work, now time.Time) (job *Job, wake time.Time) {
	if k.busy {
		return nil, time.Time{}
	}
	if len(k.view.Slots)+len(k.view.WaiterLeases) > 0 || len(r.Claims) > 0 || !k.view.Listed {
		k.touched = now
	}
	k.forgetRefusals(r)
	// A waiter that has just become urgent says so at once.
	if len(r.Urgent) > 0 && !k.urgent {
		clear(k.askAt)
	}
	k.urgent = len(r.Urgent) > 0
	r, askAt := k.withoutEarlyRetries(r, now)
	r, repairAt := k.withRepair(k.withAnswers(r), now)
	wake = retry.Sooner(askAt, repairAt)
	switch {
	case r.Empty(k.view):
		k.turnedAway = time.Time{}
		return nil, wake
	case now.Before(k.retry.Until()):
		return nil, k.retry.Until()
	}
	k.busy = true
	for _, c := range r.Censuses {
		delete(k.answers, c.answer.question)
	}
	syncer := Syncer{Store: k.store, Now: k.now, IntN: rand.New(rand.NewPCG(k.random.Uint64(), 0)).IntN}
	return &Job{syncer: syncer, request: r, view: k.view, epoch: k.epoch, began: now}, time.Time{}
}

// forgetRefusals drops the refusals of pools for which the node no longer waits, so that the next fault
// asks afresh.
func (k *Keeper) forgetRefusals(r Work) {
	maps.DeleteFunc(k.view.Full, func(pool Pool, _ int) bool {
		return !slices.ContainsFunc(r.Claims, func(c Claim) bool { return c.Budget.Pool(r.Node) == pool })
	})
	maps.DeleteFunc(k.view.Turns, func(pool Pool, n NotYet) bool {
		claims := slices.ContainsFunc(r.Claims, func(c Claim) bool { return c.Budget.Pool(r.Node) == pool && n.Answers(c.Turn) })
		return !claims && !slices.ContainsFunc(r.Censuses, func(c Census) bool { return c.Budget.Pool(r.Node) == pool && n.Answers(c.Turn) })
	})
	maps.DeleteFunc(k.view.Counts, func(pool Pool, count Count) bool {
		if count.Free {
			return len(without(k.view.Slots, pool)) == len(k.view.Slots) // it was for a slot that has gone
		}
		return !slices.ContainsFunc(r.Censuses, func(c Census) bool { return c.Budget.Pool(r.Node) == pool })
	})
}

// withoutEarlyRetries leaves out what a pool refused a moment ago.
func (k *Keeper) withoutEarlyRetries(r Work, now time.Time) (_ Work, wake time.Time) {
	early := func(pool Pool) bool {
		if now.Before(k.askAt[pool]) {
			wake = retry.Sooner(wake, k.askAt[pool])
			return true
		}
		return false
	}
	r.Claims = slices.DeleteFunc(slices.Clone(r.Claims), func(c Claim) bool {
		pool := c.Budget.Pool(r.Node)
		_, full := k.view.Full[pool]
		_, postponed := k.view.Turns[pool]
		return (full || postponed) && !c.Overflow && early(pool)
	})
	r.Censuses = slices.DeleteFunc(slices.Clone(r.Censuses), func(c Census) bool {
		pool := c.Budget.Pool(r.Node)
		count, known := k.view.Counts[pool]
		return known && !count.Free && early(pool)
	})
	return r, wake
}

// withRepair adds the list that finds a Lease which a late claim left behind.
func (k *Keeper) withRepair(r Work, now time.Time) (_ Work, wake time.Time) {
	inDoubt := k.listed.Before(k.touched.Add(latestWrite)) && (k.budgeted || len(k.view.Slots) > 0)
	repairAt := k.listed.Add(repairEvery)
	switch {
	case !k.view.Listed, inDoubt && !now.Before(repairAt):
		r.List = true
	case inDoubt:
		wake = repairAt
	}
	return r, wake
}

// Finish takes what a Job found, and returns its error.
func (k *Keeper) Finish(d Done) error {
	k.busy = false
	if d.job.epoch != k.epoch {
		return nil
	}
	if len(d.view.Full) > len(k.view.Full) {
		took := k.now().Sub(retry.Sooner(k.turnedAway, d.job.began))
		k.standBack = k.now().Add(retry.Jitter(min(took, busyPatience), k.random))
	}
	k.view = d.view
	k.retry.Eager = len(k.view.Slots) > 0
	k.retry.Record(d.err, k.random)
	if d.job.request.List && d.err == nil {
		k.listed = d.job.began
	}
	for pool, wait := range d.view.waits {
		k.askAt[pool] = k.now().Add(retry.Jitter(wait, k.random))
	}
	return k.worthTelling(d)
}

// worthTelling keeps quiet about a busy server for a while. To say that a claim has failed takes three writes, which
// would make it busier just when many nodes claim at once.
func (k *Keeper) worthTelling(d Done) error {
	if !apierrors.IsTooManyRequests(d.err) {
		k.turnedAway, k.failed = time.Time{}, d.err != nil
		return d.err
	}
	k.turnedAway = retry.Sooner(k.turnedAway, d.job.began)
	if !k.failed && k.now().Sub(k.turnedAway) < busyPatience {
		return nil
	}
	return d.err
}
