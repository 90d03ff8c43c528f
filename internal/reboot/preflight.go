package reboot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/controlplane"
	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/pods"
)

// preflight is the last check. It takes the rooms once nothing else is against the reboot, and gives them back if anything then is.
// givesBack is true if the node may have some from an earlier check, and does not have to keep them.
func (d *Driver) preflight(ctx context.Context, o Order, givesBack bool) Done {
	found, err := drain.CheckPods(ctx, d.serverDryRun, d.node, o.Drain)
	done := d.look(ctx, o, found, err)
	// A control-plane node has yet to announce itself after its first look.
	goes := done.preflight.Against == "" && (o.Guard == nil || !o.Intent.IsZero())
	if goes && len(found.Rooms) > 0 {
		found.Against, err = d.reserve(ctx, o, found.Rooms)
		done, givesBack = d.look(ctx, o, found, err), !o.GoingDown
		if done.rooms = new(d.now()); err != nil {
			// A request that has had no answer may still create a Lease.
			*done.rooms = done.rooms.Add(latestWrite)
		}
	}
	if givesBack && done.preflight.Against != "" && d.releaseRooms(ctx) == nil && err == nil {
		done.rooms = &time.Time{}
	}
	return done
}

// look asks the gates, and reads the Node, the pause and the control plane. They come last, since they are the likeliest to stop a reboot at the last moment.
// It takes what the pods have had to say, or why they could not be asked.
func (d *Driver) look(ctx context.Context, o Order, found drain.Objection, err error) (done Done) {
	check := &Preflight{Drain: o.Drain, Intent: o.Intent, Gated: o.Gated != nil, PassedOver: found.PassedOver}
	// The gates come before the time is taken, so that a slow one cannot make every check too old.
	if check.Gated && err == nil && found.Against == "" {
		if why := d.gates.BeforeReboot(ctx, o.Gated); why != "" {
			found.Against, check.GateClosed = "protect, before a reboot: "+why, true
		}
	}
	check.At, check.Against = d.now(), found.Against
	var object *corev1.ConfigMap
	if err == nil {
		var pauseErr, guardErr error
		var guard controlplane.Answer
		var beside sync.WaitGroup
		beside.Go(func() { object, pauseErr = d.store.GetConfigMap(ctx, pause.Name) })
		if o.Guard != nil {
			check.Statics = found.Statics
			beside.Go(func() { guard, guardErr = o.Guard.BusyForReboot(ctx, d.store, d.node, o.Intent) })
		}
		done.Node, err = d.store.GetNode(ctx, d.node)
		beside.Wait()
		if err = cmp.Or(err, pauseErr, guardErr); err == nil && guard.Busy != "" {
			check.Against, check.Guarded, check.GoesFirst = guard.Busy, true, guard.GoesFirst && found.Against == ""
		}
	}
	if err != nil {
		done.Node, check.GateClosed, check.Against = nil, false, fmt.Sprint("cannot make sure that it is safe: ", err)
	}
	check.Pause, done.preflight = pause.Of(object), check
	return done
}

// reserve takes the rooms, and returns what then stands against the reboot, or "".
//
// A drain heeds the rooms, but it may have looked for them a moment ago. Its admission is on its Node from before that. So
// a node that has its rooms looks for drains that would evict a pod of those budgets, and then reads the budgets again.
// No drain evicts the pods of a DaemonSet, so a budget that only needs room for those is spared that.
func (d *Driver) reserve(ctx context.Context, o Order, rooms []pods.Room) (against string, err error) {
	against, err = d.takeRooms(ctx, o.Node, rooms)
	contested := slices.DeleteFunc(slices.Clone(rooms), func(room pods.Room) bool { return !room.Evictable })
	if against != "" || err != nil || len(contested) == 0 {
		return against, err
	}
	if against, err = drain.Rival(ctx, d.store, d.serverDryRun, d.node, contested); against != "" || err != nil {
		return against, err
	}
	found, err := drain.CheckPods(ctx, d.serverDryRun, d.node, o.Drain)
	if found.Against != "" || err != nil {
		return found.Against, err
	}
	return d.takeRooms(ctx, o.Node, found.Rooms)
}
