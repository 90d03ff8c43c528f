package model

import (
	"maps"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// memory is what the laws need to know of a node's past. It comes from the events and from what
// the agent has done, so a planner that loses track of something does not take the laws with it.
// Its maps are by a rule's id.
type memory struct {
	requests map[string]request
	// waits has the rules under which the node waits for a person.
	waits map[string]wait
	// newFaults are the causes that have begun, and that no rule that retires has counted.
	newFaults map[string]bool
	// rebooted are the rules whose present outage has had a reboot.
	rebooted map[string]bool
	// returned are those too that have taken the node only while it came back from one.
	returned map[string]bool
	// attempts are the reboots since the last reset that nobody requested.
	attempts []attempt
	// drained are the rules that have been allowed to evict, until the node is back and has settled.
	drained map[string]bool
	// named is true once a request for a reboot has named the node.
	named bool
	// newNode is true once the Node has been registered anew, and edited once a rollout has done more than rename a rule.
	newNode, edited bool
	proof           proof
	task            taskMemory
	// taskWaived is true once a person has named the node to ignore or reset the rule that has the task.
	taskWaived bool
	// announcedHeld are the rules that an earlier wave held when they announced their start.
	announcedHeld map[string]bool
}

type request struct {
	by                           string
	reboot, ignoresGates, urgent bool
	from                         time.Time
}

// wait is why a node waits for a person, and what it had then besides its taint.
type wait struct {
	requested, failed, retired bool
	had                        *config.Rule
	// cordoned is true once the rule has cordoned the node.
	cordoned bool
}

type attempt struct {
	state.Attempt
	forFault bool
}

func (m memory) clone() memory {
	m.requests, m.waits, m.attempts = maps.Clone(m.requests), maps.Clone(m.waits), slices.Clip(m.attempts)
	m.newFaults, m.rebooted, m.returned, m.drained = maps.Clone(m.newFaults), maps.Clone(m.rebooted), maps.Clone(m.returned), maps.Clone(m.drained)
	m.announcedHeld = maps.Clone(m.announcedHeld)
	return m
}

func set[V bool | request | wait](m *map[string]V, id string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[id] = value
}

func (n *node) noteVerdict(id string, verdict health.Verdict) {
	if verdict == health.Firing && n.says(id) != health.Firing {
		set(&n.laws.newFaults, id, true)
	}
}

// noteRollout lets a rule that has been removed begin afresh.
func (n *node) noteRollout() {
	hasOrder := slices.ContainsFunc(n.w.rules.written.Budgets, func(b config.Budget) bool { return len(b.Waves) > 0 || b.MaxGroups > 0 })
	n.laws.edited = hasOrder && !n.w.keepsOrder()
	for id, verdict := range n.truth {
		if verdict == health.Firing && n.w.rules.has("remove", id) {
			set(&n.laws.newFaults, id, true)
		}
	}
}

// noteNewNode keeps only the attempts, which is all that is promised to outlast a Node.
func (n *node) noteNewNode() {
	n.laws = memory{attempts: n.laws.attempts, rebooted: n.laws.rebooted, newNode: true}
	for id := range n.truth {
		set(&n.laws.newFaults, id, true)
	}
}

// noteBoot is for any reboot of the host, and for the agent's decision to ask for one.
func (n *node) noteBoot() {
	for _, id := range n.w.rules.ids {
		if n.hasTaintOf(id) {
			set(&n.laws.rebooted, id, true)
		}
		if r := n.laws.requests[id]; r.reboot {
			n.endWait(id, wait{requested: true})
			delete(n.laws.requests, id)
		}
	}
}

func (n *node) noteRequest(id string, c caller, r state.Request) {
	// A new request accepts the rule as it is now.
	n.endWait(id, wait{requested: true})
	n.laws.named = n.laws.named || r.Reboot != nil && !c.wide
	if r.Reboot != nil && n.goingDown {
		delete(n.laws.requests, id) // the reboot that is under way serves it
		return
	}
	set(&n.laws.requests, id, request{by: c.name, reboot: r.Reboot != nil, ignoresGates: r.IgnoreGates, urgent: r.Urgent, from: r.From})
}

func (n *node) noteStop(id string, c caller) {
	if c.meansIt() || n.laws.requests[id].by == c.name {
		n.endWait(id, wait{requested: true})
		delete(n.laws.requests, id)
	}
}

func (n *node) noteIgnore(id string, c caller) {
	if c.meansIt() {
		n.endWait(id, wait{requested: true, failed: true, retired: true})
	}
	n.waiveTask(id, c.meansIt() || !n.laws.task.failed)
}

func (n *node) noteReset(id string, c caller, done bool) {
	if c.meansIt() {
		n.endWait(id, wait{failed: true, retired: true})
	}
	n.waiveTask(id, done)
	if r := n.w.rules.written.Rule(id); done && (r == nil || r.Reboot != nil) {
		n.laws.attempts = nil
	}
}

// endWait takes some causes away from one rule's wait, or with no id from every rule's.
func (n *node) endWait(id string, ended wait) {
	for other, w := range n.laws.waits {
		if id != "" && other != id {
			continue
		}
		w.requested, w.failed, w.retired = w.requested && !ended.requested, w.failed && !ended.failed, w.retired && !ended.retired
		if n.laws.waits[other] = w; w == (wait{had: w.had, cordoned: w.cordoned}) {
			delete(n.laws.waits, other)
		}
	}
}

// isRequested reports whether a request has begun, and nobody has set it aside.
func (n *node) isRequested(id string) bool {
	r, made := n.laws.requests[id]
	return made && !n.w.Now.Before(r.from) && !n.ignores(id)
}
