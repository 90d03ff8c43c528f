package reboot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
)

// Driver turns Orders into Jobs, one at a time. Its methods are for one goroutine.
type Driver struct {
	store        Store
	serverDryRun drain.Store
	rebooter     Rebooter
	node         string
	now          func() time.Time

	view View
	busy bool
	// ledger is nil until it has been read, and after a call with an uncertain outcome.
	ledger      *storedLedger
	ledgerRetry retry.Backoff
	// rooms is from when to look for Leases of rooms to release, or zero if the node has none.
	rooms time.Time
}

// NewDriver does no I/O. The writes of serverDryRun must be dry runs.
func NewDriver(store Store, serverDryRun drain.Store, rebooter Rebooter, node string, now func() time.Time) *Driver {
	return &Driver{store: store, serverDryRun: serverDryRun, rebooter: rebooter, node: node, now: now, ledgerRetry: retry.Backoff{Last: again, Now: now}}
}

// View is what is known now.
func (d *Driver) View() View { return d.view }

// Attended takes the news that the rebooter is there, or why it is not.
func (d *Driver) Attended(count state.RebooterCount, err error) {
	d.view.Known, d.view.Missing, d.view.Rebooter = true, "", count
	if err != nil {
		d.view.Missing = err.Error()
	} else if d.rooms.IsZero() {
		d.rooms = d.now() // an earlier process may have left some
	}
}

// Follow is for every plan, also one that has yet to be written. So the agent knows its own attempt when it reads that back.
func (d *Driver) Follow(o Order) {
	if o.Step == Ask && !o.Attempt.Same(d.view.For) {
		d.view.Asks = Asks{For: o.Attempt, Asked: d.view.Asked}
	}
}

// Job runs in a goroutine of its own.
type Job func(context.Context) Done

// Done is a Job that has run.
type Done struct {
	// Node is the one that a Preflight read, or nil.
	Node      *corev1.Node
	preflight *Preflight
	ledger    *storedLedger
	// rooms replaces the Driver's, unless it is nil.
	rooms *time.Time
	err   error
}

// Start returns the Job that is due, or else when to call it again. Each request needs a
// Preflight of its own. While announcing is true, a request waits for a part of that Preflight's time.
func (d *Driver) Start(o Order, announcing bool, now time.Time) (job Job, wake time.Time) {
	last := d.view.Preflight
	unused := d.view.Asked.Before(last.At)
	lapsed := unused && last.Against == "" && last.Drain == o.Drain && !now.Before(last.At.Add(Fresh))
	switch {
	case d.busy:
	case o.Ledger != nil && (d.ledger == nil || !d.ledger.same(*o.Ledger)):
		job, wake = d.keepLedger(*o.Ledger, now)
	case o.Step == Rest:
		d.view.Lapses, d.view.LedgerError = 0, ""
		if !o.KeepsRooms {
			job, wake = d.giveRoomsBack(now)
		}
	case o.Step == Ask && unused && announcing && now.Before(last.At.Add(Fresh/2)):
		wake = last.At.Add(Fresh / 2)
	case o.Step == Ask && unused:
		d.view.Asked, d.view.Open, d.view.Lapses, d.view.LedgerError = now, true, 0, ""
		job = func(ctx context.Context) Done { return d.ask(ctx, last) }
	case now.Before(last.At.Add(again)) && !lapsed:
		wake = last.At.Add(again)
	default:
		if lapsed {
			d.view.Lapses++
		}
		hasRooms := !d.rooms.IsZero() && !now.Before(d.rooms)
		job = func(ctx context.Context) Done { return d.preflight(ctx, o, hasRooms) }
	}
	d.busy = d.busy || job != nil
	return job, wake
}

// keepLedger reads the stored one first, since a plan may have to take over its attempts.
func (d *Driver) keepLedger(wanted Ledger, now time.Time) (job Job, wake time.Time) {
	if now.Before(d.ledgerRetry.Until()) {
		return nil, d.ledgerRetry.Until()
	}
	old := d.ledger
	return func(ctx context.Context) Done {
		done := Done{ledger: &storedLedger{}}
		if old == nil {
			*done.ledger, done.err = d.readLedger(ctx)
		} else {
			*done.ledger, done.err = d.replaceLedger(ctx, *old, wanted)
		}
		return done
	}, time.Time{}
}

func (d *Driver) giveRoomsBack(now time.Time) (job Job, wake time.Time) {
	if d.rooms.IsZero() || now.Before(d.rooms) {
		return nil, d.rooms
	}
	return func(ctx context.Context) Done {
		if d.releaseRooms(ctx) != nil {
			return Done{rooms: new(d.now().Add(again))}
		}
		return Done{rooms: &time.Time{}}
	}, time.Time{}
}

// ask has a deadline, since a process that was frozen just now must not ask on old grounds.
func (d *Driver) ask(ctx context.Context, grounds Preflight) Done {
	ctx, cancel := context.WithDeadline(ctx, grounds.At.Add(Fresh))
	defer cancel()
	return Done{err: d.rebooter.Reboot(ctx)}
}

// preflight reads the Node, the pause and the control plane last, since those are the likeliest to stop this at the last moment.
func (d *Driver) preflight(ctx context.Context, o Order, hasRooms bool) (done Done) {
	found, err := drain.CheckPods(ctx, d.serverDryRun, d.node, o.Drain)
	switch {
	case err != nil:
	case found.Against != "" && hasRooms && d.releaseRooms(ctx) == nil:
		done.rooms = &time.Time{}
	case found.Against == "" && len(found.Rooms) > 0:
		done.rooms = new(d.now())
		if found.Against, err = d.takeRooms(ctx, o.Node, found.Rooms); err != nil {
			*done.rooms = d.now().Add(latestWrite)
		}
	}
	done.preflight = &Preflight{Drain: o.Drain, At: d.now(), Against: found.Against, PassedOver: found.PassedOver}
	var object *corev1.ConfigMap
	if err == nil {
		var pauseErr, guardErr error
		var busy string
		var beside sync.WaitGroup
		beside.Go(func() { object, pauseErr = d.store.GetConfigMap(ctx, pause.Name) })
		if o.Guard != nil {
			done.preflight.Statics = found.Statics
			beside.Go(func() { busy, guardErr = o.Guard.BusyForReboot(ctx, d.store, d.node) })
		}
		done.Node, err = d.store.GetNode(ctx, d.node)
		beside.Wait()
		if err = cmp.Or(err, pauseErr, guardErr); err == nil && busy != "" {
			done.preflight.Against, done.preflight.Guarded = busy, true
		}
	}
	if err != nil {
		done.Node, done.preflight.Against = nil, fmt.Sprint("cannot make sure that it is safe: ", err)
	}
	done.preflight.Pause = pause.Of(object)
	return done
}

// Finish takes a Job's result.
func (d *Driver) Finish(done Done) {
	d.busy = false
	if done.rooms != nil && (done.rooms.IsZero() || done.rooms.After(d.rooms)) {
		d.rooms = *done.rooms
	}
	switch {
	case done.preflight != nil:
		d.view.Preflight = *done.preflight
	case done.rooms != nil:
	case done.ledger != nil && done.err != nil:
		d.ledger, d.view.LedgerError = nil, done.err.Error()
		d.ledgerRetry.Postpone(d.ledgerRetry.Next())
	case done.ledger != nil:
		if d.ledger != nil || !d.view.Recalled {
			d.view.LedgerError = ""
			d.ledgerRetry.Reset()
		}
		d.ledger, d.view.Ledger, d.view.Recalled = done.ledger, done.ledger.Ledger, true
	case done.err != nil:
		_, d.view.Denied = errors.AsType[Refusal](done.err)
		d.view.Refusal, d.view.Open = done.err.Error(), false
	default:
		d.view.Refusal, d.view.Denied, d.view.Open, d.view.Accepted = "", false, false, d.now()
		d.view.Rebooter.Accepted++
	}
}
