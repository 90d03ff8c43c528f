package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
)

// A task is the first half of a reboot. It begins through the reboot's last check. While its pod runs, the host
// counts as one that goes down, since the pod may reboot it. Until the host has booted, the task is a cause of its own for the rule.

// working is for a rule whose task runs, or has failed. It keeps the node empty meanwhile.
func (p *pass) working(d decision) decision {
	if !d.hasNode {
		return p.queued(d)
	}
	d = p.followDrain(d)
	if task := p.task(d.Name); task.HasFailed() {
		d.wait = outage.TaskFailed.Because(task.Failed)
	}
	return d
}

// taskStep is a rule's task as it stands now.
type taskStep struct {
	state.Task
	round roundStep
}

// task needs no rule, since no edit may end a pod that is in the middle of an upgrade.
func (p *pass) task(name string) taskStep {
	stored := p.State.Rules[name].Task
	if stored.IsZero() {
		return taskStep{}
	}
	t, c := p.advanceTask(stored), p.Config.Rule(name)
	canRun := c != nil && c.Task != nil && Selects(c, p.Node)
	switch reset := p.wasReset(name); {
	case t.Runs() && !t.round.lacksPod:
		return t
	case p.ignored(name) && t.Passed.IsZero():
		return taskStep{}
	case !canRun && (reset || p.State.Rules[name].Taint == ""):
		return taskStep{}
	case reset && t.HasFailed():
		return taskStep{Task: state.Task{Again: true}}
	case reset && !t.IsOpen():
		return taskStep{} // new attempts begin with the task
	default:
		return t
	}
}

// advanceTask takes the news from the host and the pod.
func (p *pass) advanceTask(t state.Task) taskStep {
	switch {
	case p.hasLeftTheBootOf(t):
		return taskStep{Task: state.Task{Passed: t.Passed}}
	case !t.Killed.IsZero():
		t.Killed = p.notAfterNow(t.Killed)
		end := t.Killed.Add(shutdownBegins)
		if p.Now.Before(end) || !state.Ready(p.Node) {
			return taskStep{t, roundStep{words: "it waits to see whether the host reboots, since its pod was killed: " + t.Failed, wake: end}}
		}
		return taskStep{Task: state.Task{Failed: t.Failed}}
	case !t.Round.Begun():
		return taskStep{Task: t}
	}
	switch round := p.continueRound(t.Round, t.Timeout); {
	case round.failedPod.Killed:
		return p.advanceTask(state.Task{Boot: t.Boot, Failed: round.failure, Killed: p.stamp()})
	case round.failure != "":
		return taskStep{Task: state.Task{Failed: round.failure}}
	case !round.passedAt.IsZero():
		return taskStep{Task: state.Task{Boot: t.Boot, Passed: p.Now.UTC()}}
	default:
		t.Round = round.Round
		return taskStep{t, round}
	}
}

// hasLeftTheBootOf reports whether the host has booted since a task began. Only a reboot that taintd has asked for can end with the same boot ID.
func (p *pass) hasLeftTheBootOf(t state.Task) bool {
	return t.Boot != "" && p.Boot != "" && (t.Boot != p.Boot || p.State.Reboot.Over(p.Boot))
}

// withTask keeps a rule's task through any stage but a retirement, and until its outage has ended.
func (p *pass) withTask(w wants) wants {
	if w.record.Task.Runs() && !p.State.Rules[w.rule].Task.Runs() {
		return w // it begins with this plan
	}
	t := p.task(w.rule)
	if w.stage == outage.Yielded || !t.IsOpen() && w.record.OutageBegan.IsZero() {
		t = taskStep{}
	}
	if w.record.Task = t.Task; t.Runs() {
		w.round, w.wait = t.round, outage.TaskRunning.Because(t.round.words)
	}
	return w
}

// goForReboot is for a rule that has nothing against one. Where its task is due, that takes the place of the request.
func (p *pass) goForReboot(d decision, sofar nodeReboot) decision {
	task := p.task(d.Name)
	due, under := p.taskIsDue(d.Rule), p.reboot.under
	mayGoDown := p.reboot.host != outage.Up || under.Boot != "" && !under.Refused // for another rule
	if hold := p.tasksHold(); hold.Reason != "" || due && mayGoDown {
		d.reboot.wait = hold
		return d
	}
	if until := p.lastAttemptMayLand(); due && p.Now.Before(until) {
		d.drain.wake = p.upcoming(d.drain.wake, until)
		return d
	}
	d.reboot = p.approachReboot(&d, sofar)
	if due && d.reboot.order.Step != reboot.Rest {
		d.round = p.followRound(d.Task, state.Round{})
	}
	if checkIsOld := p.Reboot.Preflight.At.Before(p.notAfterNow(task.Passed)); d.reboot.order.Step != reboot.Ask || !due && !checkIsOld {
		return d
	}
	d.reboot.order.Step, d.reboot.attempt, d.reboot.wait = reboot.RunPreflight, "", outage.Wait{}
	switch {
	case d.round.Begun():
		d.record.Task = state.Task{Boot: p.Boot, Round: d.round.Round, Timeout: d.Task.Timeout}
		d.reboot.wait = outage.TaskRunning.Because(d.round.words)
	case due && !d.round.undecided:
		d.reboot.wait = outage.RebootBlocked.Because("no task yet: " + d.round.words)
	}
	return d
}

// lastAttemptMayLand is until when an attempt in this boot may still take the host down, or zero. A Node that
// has been registered anew has the attempts, and no longer says that one is under way.
func (p *pass) lastAttemptMayLand() (until time.Time) {
	for _, attempt := range p.reboot.attempts {
		if attempt.Boot == p.Boot {
			until = retry.Later(until, attempt.At.Add(shutdownBegins))
		}
	}
	return until
}

// taskIsDue reports whether a rule has one that has not passed in this outage.
func (p *pass) taskIsDue(r *config.Rule) bool { return r.Task != nil && p.task(r.Name).Passed.IsZero() }

// tasksHold keeps every rule from rebooting a host that is in the middle of a task, or that one has left broken.
func (p *pass) tasksHold() outage.Wait {
	for _, name := range slices.Sorted(maps.Keys(p.State.Rules)) {
		switch t := p.task(name); {
		case t.Runs():
			return outage.RebootBlocked.Because("no reboot while the task of rule " + name + " runs")
		case t.HasFailed():
			return outage.RebootBlocked.Because("no reboot, since the task of rule " + name + " has failed")
		}
	}
	return outage.Wait{}
}

// anyTaskRuns also counts one whose pod has yet to come.
func (p *pass) anyTaskRuns() bool {
	for name := range p.State.Rules {
		if p.task(name).Runs() {
			return true
		}
	}
	return false
}

// withTasksReboot takes a boot in the middle of a task for the rule's reboot. So a pod that reboots the node uses up attempts too.
func (p *pass) withTasksReboot(r nodeReboot) nodeReboot {
	for name, record := range p.State.Rules {
		if !record.Task.Runs() || !p.hasLeftTheBootOf(record.Task) || r.under.Boot != "" {
			continue
		}
		r.under.Attempt = state.Attempt{Boot: record.Task.Boot, At: p.stamp()}
		if c := p.Config.Rule(name); c != nil && record.Request == "" {
			attempt := r.under.Attempt
			attempt.For = purposeOf(c)
			r.attempts = append(p.withoutOldest(r.attempts, attempt.For), attempt)
		}
	}
	return r
}
