package reboot

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
)

// Driver turns Orders into Jobs, one at a time. Its methods are for one goroutine.
type Driver struct {
	store        Store
	serverDryRun drain.Store
	rebooter     Rebooter
	gates        Gates
	node         string
	now          func() time.Time

	view View
	busy bool
	// ledger is nil until it has been read, and after a call with an uncertain outcome.
	ledger      *storedLedger
	ledgerRetry retry.Backoff
	// rooms is from when to look for Leases of rooms to release, or zero if the node has none.
	rooms time.Time
	// suspectsRooms is true once rooms allows for those of an earlier process.
	suspectsRooms bool
}

// NewDriver does no I/O. The writes of serverDryRun must be dry runs.
func NewDriver(store Store, serverDryRun drain.Store, rebooter Rebooter, gates Gates, node string, now func() time.Time) *Driver {
	return &Driver{store: store, serverDryRun: serverDryRun, rebooter: rebooter, gates: gates, node: node, now: now, ledgerRetry: retry.Backoff{Last: again, Now: now}}
}

// View is what is known now.
func (d *Driver) View() View { return d.view }

// Attended takes the news that the rebooter is there, or why it is not.
func (d *Driver) Attended(count state.RebooterCount, err error) {
	d.view.Known, d.view.Missing, d.view.Rebooter = true, "", count
	if err != nil {
		d.view.Missing = err.Error()
	}
}

// Follow is for every plan, also one that has yet to be written. So the agent knows its own attempt when it reads that back.
func (d *Driver) Follow(o Order) {
	if o.Step == Ask && !o.Attempt.Same(d.view.For) {
		d.view.Asks = Asks{For: o.Attempt, Asked: d.view.Asked}
	}
	if o.MayHaveRooms && !d.suspectsRooms {
		d.suspectsRooms, d.rooms = true, retry.Later(d.rooms, d.now()) // an earlier process may have left some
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
	// asked is true for a request to the rebooter.
	asked bool
	err   error
}

// Start returns the Job that is due, or else when to call it again. Each request needs a
// Preflight of its own. While announcing is true, a request waits for a part of that Preflight's time.
func (d *Driver) Start(o Order, announcing bool, now time.Time) (job Job, wake time.Time) {
	last := d.view.Preflight
	unused := d.view.Asked.Before(last.At)
	lapsed := unused && last.Against == "" && last.Drain == o.Drain && !now.Before(last.At.Add(Fresh))
	givesBack := !d.rooms.IsZero() && !now.Before(d.rooms) && !o.GoingDown
	// The first look has found room, and the Node now has the intent.
	announced := last.Against == "" && !o.Intent.IsZero() && !last.Intent.Equal(o.Intent)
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
		job = func(ctx context.Context) Done { return d.ask(ctx, last, givesBack) }
	case now.Before(last.At.Add(again)) && !lapsed && !announced:
		wake = last.At.Add(again)
	default:
		if lapsed {
			d.view.Lapses++
		}
		job = func(ctx context.Context) Done { return d.preflight(ctx, o, givesBack) }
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
// With givesBack, the rooms go back at once if the host says no.
func (d *Driver) ask(ctx context.Context, grounds Preflight, givesBack bool) Done {
	fresh, cancel := context.WithDeadline(ctx, grounds.At.Add(Fresh))
	defer cancel()
	done := Done{asked: true, err: d.rebooter.Reboot(fresh)}
	if _, refused := errors.AsType[Refusal](done.err); refused && givesBack && d.releaseRooms(ctx) == nil {
		done.rooms = &time.Time{}
	}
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
	case done.rooms != nil && !done.asked:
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
