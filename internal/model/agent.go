package model

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/podwatch"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/report"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// agent is one process: what it knows, and its workers. A change replaces each map, so copies can share them.
type agent struct {
	rules *rules
	// seen is the Node as it last read it.
	seen       *corev1.Node
	stored     state.Copy
	readySince time.Time
	lives      plan.Lives
	outcomes   map[string]plan.Outcome
	// checked is what each probe's last check went by.
	checked map[string]grounds
	recheck []string
	written map[string]outage.Wait
	drains  map[string]drainRun
	// triedStorage is when a drain last went for the pod of Setup.Room.
	triedStorage time.Time
	watches      podwatch.Orders
	pods         podwatch.View

	slots   *slot.Keeper
	reboots reboot.Driver
	jobs    []job

	// wake is when its plan wants another pass, and poll when a worker does.
	wake, poll time.Time
	// restedOn is all that it had seen when it last found nothing to do.
	restedOn surroundings
}

// grounds are what brings a probe's check when it changes.
type grounds struct {
	epoch       int
	at          time.Time
	truth       health.Verdict
	retireCause string
}

// surroundings are what an agent notices without asking, apart from the host and the pods.
type surroundings struct {
	node *corev1.Node
	now  time.Time
}

func (a *agent) clone() *agent {
	clone := *a
	clone.slots, clone.jobs = a.slots.Clone(), slices.Clone(a.jobs)
	return &clone
}

func (n *node) startAgent() {
	f, c := n.w.family, n.w.rules.config
	server := api{f, n.index}
	n.agent = &agent{
		rules: n.w.rules, lives: plan.NewLives(c),
		slots:   slot.NewKeeper(server, server, len(c.Budgets) > 0, f.random, f.now),
		reboots: *reboot.NewDriver(server, server, server, server, n.name, f.now),
	}
	if n.w.rules.hasRebooter {
		n.agent.reboots.Attended(n.rebooter, nil)
	} else {
		n.agent.reboots.Attended(state.RebooterCount{}, errors.New("none is configured"))
	}
	n.watch()
}

// wakeAgent is for a change that the agent notices by itself.
func (n *node) wakeAgent() {
	if n.agent != nil {
		n.agent.restedOn = surroundings{}
	}
}

// watch gives the agent the present version of its Node.
func (n *node) watch() {
	a, node := n.agent, n.object
	if a.seen == node {
		return
	}
	a.seen = node
	stored, news := a.stored.Read(node, "taintd")
	if news.Recreated {
		a.slots.Forget()
	}
	if news.Adopted {
		a.lives, stored.State = a.lives.Adopt(a.rules.config, node, stored.State, a.stored.State)
		a.slots.Doubt()
	}
	a.stored = stored
	a.lives = a.lives.Reset(node, stored.State, n.boot).Select(a.rules.config, node).Ask(node, stored.State, n.boot, n.w.Now)
	if !state.Ready(node) {
		a.readySince = time.Time{}
	} else if a.readySince.IsZero() {
		a.readySince = n.w.Now
	}
}

// pass is one turn of the agent's loop. It reports whether there was anything to do.
func (n *node) pass() (busy bool) {
	a := n.agent
	if a == nil || a.restedOn == (surroundings{n.object, n.w.Now}) {
		return false
	}
	if len(a.jobs) > 0 {
		n.runJobs()
		return true
	}
	n.watch()
	n.followNode()
	n.runProbes()
	in := n.input()
	p := report.WithHistory(in, plan.Make(in))
	a.lives, a.outcomes, a.recheck, a.wake = p.Lives, p.Outcomes, p.Recheck, p.Wake
	a.reboots.Follow(p.Reboot)
	n.checkPlan(p)
	busy = n.runDrains(p.Drains)
	busy = n.runWatches(p.Watches) || busy
	if p.Write {
		n.write(p)
		return true
	}
	due := report.DueConditions(in, p, a.written)
	n.startJobs(p, due)
	if busy = n.writeConditions(due) || busy; busy || len(a.jobs) > 0 || n.probesAreDue() {
		return true
	}
	a.restedOn = surroundings{n.object, n.w.Now}
	return false
}

func (n *node) input() plan.Input {
	a, progress := n.agent, map[string]drain.Progress{}
	for name, run := range a.drains {
		progress[name] = run.progress
	}
	return plan.Input{
		Config: a.rules.config, Node: a.seen, State: a.stored.State, Boot: n.boot, Lives: a.lives, View: a.slots.View(), Drains: progress, Pods: a.pods,
		Pause: pause.Reading{Set: n.w.pause}, Reboot: a.reboots.View(), ReadySince: a.readySince, Before: a.outcomes, Now: n.w.Now,
	}
}

func (n *node) groundsOf(name string) grounds {
	return grounds{n.agent.lives[name].Epoch, n.w.Now, n.says(idOf(name)), n.agent.outcomes[name].RetireCause}
}

func (n *node) probeIsDue(name string) bool {
	a := n.agent
	return a.lives[name].Selected && (a.checked[name] != n.groundsOf(name) || slices.Contains(a.recheck, name))
}

func (n *node) probesAreDue() bool {
	for name := range n.agent.lives {
		if n.probeIsDue(name) {
			return true
		}
	}
	return false
}

// runProbes checks every probe whenever time has passed.
func (n *node) runProbes() {
	a := n.agent
	if !n.probesAreDue() {
		return
	}
	lives, checked := maps.Clone(a.lives), map[string]grounds{}
	for i := range a.rules.config.Rules {
		r := &a.rules.config.Rules[i]
		if life := lives[r.Name]; n.probeIsDue(r.Name) {
			result := n.probe(r, health.Input{Facts: life.Facts.Latest, Reset: life.Resetting, RetireCause: a.outcomes[r.Name].RetireCause})
			lives[r.Name] = life.Observe(rule.Check{Result: result, Epoch: life.Epoch, At: n.w.Now}, r.Policy)
		}
		checked[r.Name] = n.groundsOf(r.Name)
	}
	a.lives, a.checked = lives, checked
}

func (n *node) write(p plan.Plan) {
	if !n.w.turn.take(write) {
		return
	}
	before, hadTask := n.agent.stored.State, n.hasTaskLabel()
	n.store(p.Node)
	n.agent.stored = state.Written(p.Annotation(), p.State)
	n.checkWrite(before)
	n.checkTask(hadTask)
}

func (n *node) writeConditions(due report.Conditions) (wrote bool) {
	if due.Empty() {
		return false
	}
	next := *n.object
	next.Status.Conditions = slices.Concat(slices.DeleteFunc(slices.Clone(next.Status.Conditions), func(old corev1.NodeCondition) bool {
		return slices.Contains(due.Remove, old.Type) || slices.ContainsFunc(due.Set, func(set corev1.NodeCondition) bool { return set.Type == old.Type })
	}), due.Set)
	n.store(&next)
	written := map[string]outage.Wait{}
	maps.Copy(written, n.agent.written)
	maps.Copy(written, due.Waits)
	n.agent.written = written
	return true
}

// startJobs hands a plan to the real workers. The gates answer at once.
func (n *node) startJobs(p plan.Plan, due report.Conditions) {
	a, ctx := n.agent, context.Background()
	for _, ask := range a.slots.AskGates(p.Slots, n.w.Now) {
		a.slots.Answered(ask(ctx))
	}
	slots, slotsAt := a.slots.Start(p.Slots, n.w.Now)
	if slots != nil {
		a.jobs = append(a.jobs, job{run: func() func(*agent) {
			done := slots.Run(ctx)
			return func(a *agent) { _ = a.slots.Finish(done) } // no call of the model fails
		}})
	}
	step, stepAt := a.reboots.Start(p.Reboot, !due.Empty(), n.w.Now)
	if step != nil {
		a.jobs = append(a.jobs, job{run: func() func(*agent) {
			done := step(ctx)
			return func(a *agent) { a.reboots.Finish(done) }
		}})
	}
	a.poll = retry.Sooner(slotsAt, stepAt, due.Wake)
}
