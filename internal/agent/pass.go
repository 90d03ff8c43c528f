package agent

import (
	"context"
	"maps"
	"time"

	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/podwatch"
	"github.com/taintd/taintd/internal/probe"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/pkg/health"
)

// nextPass is when one is due: now, at a time, or else only after a message.
type nextPass struct {
	now bool
	at  time.Time
}

// pass compares what is with what should be, and waits for at most one call.
func (a *Agent) pass(ctx context.Context) nextPass {
	if a.own.node == nil || a.pause == nil {
		a.steer(ctx, plan.Plan{})
		a.publish(plan.Plan{})
		return nextPass{}
	}
	now := time.Now()
	in := a.input(now)
	p := report.WithHistory(in, plan.Make(in))
	a.lives, a.outcomes, a.planned = p.Lives, p.Outcomes, now
	a.reporter.Announce(p)
	a.steer(ctx, p)
	a.publish(p)

	var next nextPass
	if !in.ReadOnly {
		next = a.carryOut(ctx, p, a.conditions.Due(in, p), now)
	}
	next.at = retry.Sooner(next.at, p.Wake, a.undone.wake(now))
	return next
}

func (a *Agent) input(now time.Time) plan.Input {
	return plan.Input{
		Config: a.Config, Node: a.own.node, State: a.own.stored.State, Boot: a.Boot,
		Lives: a.lives, View: a.slots.View(), Drains: a.drains.Progress(), Pods: a.watches.View(), Before: a.outcomes,
		Pause: *a.pause, Reboot: a.reboots.View(), ReadySince: a.own.readySince,
		SlotError:  a.troubles[report.KeepingSlots].Message,
		WriteError: a.troubles[report.Writing].Message, AskingGates: a.slots.Asking(),
		Fence:    a.writer.mayStillLand(a.own.node),
		Refusals: a.refusals(),
		ReadOnly: a.ReadOnly || a.own.stored.Unusable != nil,
		Now:      now,
	}
}

func (a *Agent) refusals() plan.Refusals {
	refusals := plan.Refusals{}
	a.undone.addTo(refusals)
	maps.Copy(refusals, a.checker.refusals)
	return refusals
}

// steer makes the probes and the drains follow a plan.
func (a *Agent) steer(ctx context.Context, p plan.Plan) {
	for name, life := range a.lives {
		a.probes[name].Follow(probe.Order{
			Epoch: life.Epoch, Enabled: life.Selected,
			Input: health.Input{
				Facts: life.Facts.Latest, Reset: life.Resetting, Active: life.Active(), Conditions: a.own.conditions, RetireCause: p.Outcomes[name].RetireCause,
			},
		})
	}
	for _, name := range p.Recheck {
		a.probes[name].Wake()
	}
	a.reboots.Follow(p.Reboot)
	a.drains.Follow(ctx, p.Drains, func(ctx context.Context, r drain.Report) { a.post(ctx, drainLooked{r}) })
	a.watches.Follow(ctx, p.Watches, func(ctx context.Context, r podwatch.Report) { a.post(ctx, podsSeen{r}) })
}

func (a *Agent) publish(p plan.Plan) {
	s := report.Snapshot{
		Node: a.own.node, Plan: p, Lives: a.lives, Stored: a.own.stored.State, Slots: a.slots.View().Slots,
		Troubles: a.troubles, DryRunPassed: a.checker.passed || a.ReadOnly,
	}
	a.reporter.Publish(s)
}

// carryOut writes the Node first. Slots and conditions follow once it is right.
func (a *Agent) carryOut(ctx context.Context, p plan.Plan, due report.Conditions, now time.Time) nextPass {
	check, checkAt := a.checker.start(a.own.node, a.own.stored.State, now)
	if check != nil {
		a.workers.Go(func() { a.post(ctx, check.run(ctx)) })
	}

	a.writer.consider(p, now)
	a.writer.retry.Eager = len(a.slots.View().Slots) > 0
	if p.Write {
		// These only say that a taint is late.
		checkAt = retry.Sooner(checkAt, a.startConditions(ctx, due, now))
	}
	if a.writer.stale || p.Write {
		if at := a.writeDue(p, now); now.Before(at) {
			return nextPass{at: retry.Sooner(at, checkAt)}
		}
		a.converge(ctx, p)
		return nextPass{now: true}
	}
	a.writer.rest()
	if a.endTroubles(p, due, now) {
		return nextPass{now: true}
	}

	for _, ask := range a.slots.AskGates(p.Slots, now) {
		a.workers.Go(func() { a.post(ctx, gatesAnswered{ask(ctx)}) })
	}
	slots, slotsAt := a.slots.Start(p.Slots, now)
	if slots != nil {
		a.workers.Go(func() { a.post(ctx, slotsSynced{slots.Run(ctx)}) })
	}
	return nextPass{at: retry.Sooner(checkAt, slotsAt, a.startConditions(ctx, due, now), a.startReboot(ctx, p, due, now))}
}

// writeDue is when the next call towards the plan may be made. Only a write that adds nothing but a preference stands back.
func (a *Agent) writeDue(p plan.Plan, now time.Time) time.Time {
	if plan.OnlySoftTaints(p.Changes) {
		return retry.Later(a.writer.due(now), a.slots.StandsBackUntil())
	}
	return a.writer.due(now)
}

func (a *Agent) startConditions(ctx context.Context, due report.Conditions, now time.Time) (wake time.Time) {
	job, wake := a.conditions.Start(a.own.node, due, now)
	if watches := a.own.watches; job != nil {
		a.workers.Go(func() { a.post(ctx, conditionsWritten{job.Run(ctx), watches}) })
	}
	return wake
}

// startReboot lets the Node say that it reboots first, unless that fails.
func (a *Agent) startReboot(ctx context.Context, p plan.Plan, due report.Conditions, now time.Time) (wake time.Time) {
	job, wake := a.reboots.Start(p.Reboot, !due.Empty() && !a.troubles.Failing(report.WritingConditions), now)
	if watches := a.own.watches; job != nil {
		a.workers.Go(func() { a.post(ctx, rebootStepped{job(ctx), watches}) })
	}
	return wake
}

// endTroubles is for a plan with nothing to write: a write that is no longer
// wanted no longer fails. It reports whether that is news.
func (a *Agent) endTroubles(p plan.Plan, due report.Conditions, now time.Time) bool {
	before := len(a.troubles)
	a.troubles.Note(report.Writing, nil)
	if p.Slots.Empty(a.slots.View()) {
		a.undone.rest(now)
		a.troubles.Note(report.Landing, a.undone.err())
	}
	if due.Empty() {
		a.troubles.Note(report.WritingConditions, nil)
	}
	return len(a.troubles) < before
}

// converge makes one call towards the plan.
func (a *Agent) converge(ctx context.Context, p plan.Plan) {
	if a.writer.stale {
		node, err := a.writer.reread(ctx, a.NodeName)
		if err == nil {
			a.accept(node)
		} else if ctx.Err() == nil {
			a.troubles.Note(report.Writing, err)
		}
		return
	}
	node, err := a.writer.patch(ctx, a.own.node, p)
	if ctx.Err() != nil && node == nil {
		return // an error that is only the shutdown is not worth a word
	}
	if node != nil || err != nil {
		a.troubles.Note(report.Writing, err)
		a.checker.doubt(err)
	}
	if node != nil {
		a.landed(p, node)
		a.accept(node)
	}
}
