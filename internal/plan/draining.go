package plan

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// draining is for a rule that may evict, on a node that has pods or volumes left.
func (p *pass) draining(d decision) decision {
	d = p.followDrain(d)
	if d.reboots && p.isOutOfAttempts(&d, p.reboot) {
		d = p.outOfAttempts(d)
	}
	d.wait = cmp.Or(d.wait, d.reboot.wait, p.drainingWait(&d))
	return d
}

// drainingWait names what holds up the drain, and after that an admission that the rule needs for more than the drain.
func (p *pass) drainingWait(d *decision) outage.Wait {
	if !d.admission.allows(state.ActDrain) {
		return p.taintedWait(d)
	}
	if wait := drainWait(d); wait.Reason != "" || !d.awaitsAdmission() {
		return wait
	}
	return p.admissionWait(d, d.entry.permit)
}

// drainStep is a rule's drain.
type drainStep struct {
	record state.Drain
	// order is nil unless the drain runs, and progress until it has reported.
	order    *drain.Order
	progress *drain.Progress
	// volumes are those that it waits for. done is true if its report shows that they and the pods have gone.
	volumes []string
	done    bool
	wake    time.Time
}

// followDrain keeps the drain running, and its clocks. The drain evicts only if the rule may do something new.
func (p *pass) followDrain(d decision) decision {
	runs := d.ownTaint.standing && d.permit.allows(mayKeep) && !p.ReadOnly
	step := p.readDrain(d.ruleView, d.admission, runs)
	policy, protectedUntil := p.drainPolicy(d.ruleView, d.admission)
	step.record.Policy = policy
	if d.Reboot != nil && d.permit.allows(mayKeep) && !d.admission.incomplete() {
		step.record.Began = cmp.Or(step.record.Began, p.stamp())
	}
	if runs {
		// An admission counts once it is stored.
		admitted := d.admission.allows(state.ActDrain) && !d.entry.granted
		step.order = &drain.Order{Taint: *d.Taint, Policy: policy, Evict: admitted && d.permit.allows(mayStart) && !step.record.Delayed}
	}
	step.wake = p.upcoming(step.wake, d.admission.delayEnds(d.Rule), protectedUntil)
	if d.reboots {
		step.wake = p.upcoming(step.wake, p.window(d.Budget).until)
	}
	if d.GiveUpAfter > 0 {
		step.record.Clock = p.nextGiveUpClock(&d, step)
		step.wake = p.upcoming(step.wake, giveUpAt(d.Rule, step.record.Clock))
	}
	d.drain, d.record.Drain = step, step.record
	return d
}

// observeDrain is readDrain for the derivation of a stage.
func (p *pass) observeDrain(r *ruleView) drainStep {
	return p.readDrain(r, r.admission, r.permit.allows(mayKeep) && !p.ReadOnly)
}

// readDrain says whether the node is drained. Without a report from a drain that runs, the stored word stands.
func (p *pass) readDrain(r *ruleView, a admission, runs bool) drainStep {
	stored := r.stored.Drain
	step := drainStep{record: state.Drain{
		Began: p.notAfterNow(stored.Began), Emptied: p.notAfterNow(stored.Emptied), Empty: stored.Empty, Done: stored.Done, Blockers: stored.Blockers,
	}}
	if step.record.Delayed = r.Delay > 0 && (!a.allows(state.ActDrain) || p.Now.Before(a.delayEnds(r.Rule))); step.record.Delayed {
		step.record.Empty = false
	}
	progress, reported := p.Drains[r.Name]
	if !runs || !reported {
		return step
	}
	step.progress, step.record.Blockers = &progress, blockers(stored.Blockers, progress.Blocked)
	if step.record.Delayed {
		return step
	}
	if progress.Empty() {
		step.volumes = pods.VolumesLeft(p.Node, progress.MayHold)
	}
	if len(step.volumes) == 0 {
		step.record.Emptied, step.done = time.Time{}, progress.Empty()
	} else {
		step.record.Emptied = cmp.Or(step.record.Emptied, p.stamp())
		step.wake = step.record.Emptied.Add(pods.VolumeWait)
		step.done = !p.Now.Before(step.wake)
	}
	if step.record.Empty = step.done; step.done {
		step.record.Done = cmp.Or(step.record.Done, p.stamp())
	}
	return step
}

// blockers keeps the stored ones while the pods are the same, since a reason's wording may vary.
func blockers(stored map[string]string, blocked []pods.Ref) map[string]string {
	if len(blocked) == 0 {
		return nil
	}
	next := map[string]string{}
	for _, pod := range blocked[:min(len(blocked), text.Shown)] {
		next[pod.String()] = text.Cut(pod.Why, state.LongestWhy)
	}
	if maps.EqualFunc(next, stored, func(_, _ string) bool { return true }) {
		return stored
	}
	return next
}

func drainWait(d *decision) outage.Wait {
	switch progress := d.drain.progress; {
	case d.permit.level == mayKeep:
		return d.permit.wait
	case progress == nil:
		return outage.Wait{}
	case progress.ListError != "":
		return outage.DrainBlocked.Because(progress.ListError)
	case len(progress.Blocked) > 0:
		return outage.DrainBlocked.Because(pods.Some(progress.Blocked))
	case d.drain.done:
		return outage.Wait{}
	case d.permit.obstacle == frozen:
		return outage.DrainFrozen.Because(fmt.Sprintf("budget %q is 0, so no pod is evicted", d.Budget.Name))
	case d.drain.record.Delayed:
		ends := d.admission.delayEnds(d.Rule).Format(time.RFC3339)
		return outage.DrainWaiting.Because(fmt.Sprintf("waiting for the drain's delay of %s, until %s", d.Delay, ends))
	case len(progress.Awaited) > 0:
		return outage.DrainWaiting.Because("waiting for the end of " + pods.Some(progress.Awaited))
	case len(d.drain.volumes) > 0:
		return outage.DrainWaiting.Because(fmt.Sprintf("waiting up to %s for the volumes %s", pods.VolumeWait, text.Some(d.drain.volumes)))
	default:
		return outage.Wait{}
	}
}
