// Package model is a small cluster for tests. It has hosts, pods and an API server, and on each
// node it drives the real planner with the real steps of slot and reboot. It reads no clock, and a
// World can be copied. So a test can try every event from one state, and then go on from each result.
//
// A World checks the four laws of docs/internals.md as it runs. No part of the product imports it.
package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/retry"
)

// Setup describes a cluster in which nothing has happened yet.
type Setup struct {
	// Example names a file of examples/, without its extension. Rules takes its place: a configuration without its header.
	Example, Rules string
	// Nodes is how many have an agent. They are named n1, n2 and so on.
	Nodes int
	// ControlPlane is the guard's maxNodes, if the nodes are of the control plane. Those stand in a rack each, and workers share one.
	ControlPlane int
	// Room gives each node a pod that tolerates the taint key x, under one disruption budget that may lose so many.
	Room int
	// Places has a word for each node, such as "canary/a": its pool and its rack. Without one, n1 is a canary, and the others are general.
	Places string
}

// Saturday is when every World begins: the window of each example has just opened.
var Saturday = time.Date(2027, 1, 9, 21, 0, 0, 0, time.UTC)

// World is the cluster at one moment. It shares a family with its copies, so they are all for one goroutine.
type World struct {
	Setup Setup
	Now   time.Time
	// Broken is the first law that was, in words, or "".
	Broken string

	family *family
	nodes  []*node
	rules  *rules
	// A change replaces leases and pause, so copies can share them.
	leases []coordinationv1.Lease
	pause  pause.Set
	closed gates
	// serial numbers the versions, UIDs and boots.
	serial int
	turn   turn
}

// family leads the workers of every copy to the World that runs now.
type family struct {
	running *World
	random  *rand.Rand
}

func (f *family) now() time.Time { return f.running.Now }

// steady is a random source that always gives the same, so that a state has one future.
type steady struct{}

func (steady) Uint64() uint64 { return 0x9e3779b97f4a7c15 }

// New starts the agent of n1. Each other agent starts with the first event on its node.
func New(s Setup) *World {
	w := &World{Setup: s, Now: Saturday, rules: rulesOf(s), family: &family{random: rand.New(steady{})}}
	w.family.running = w
	for i := range max(s.Nodes, 1) {
		w.nodes = append(w.nodes, w.newNode(i))
	}
	w.nodes[0].startAgent()
	w.rest()
	return w
}

// Clone returns a World that goes its own way from here.
func (w *World) Clone() *World {
	clone := *w
	clone.nodes = make([]*node, len(w.nodes))
	for i, n := range w.nodes {
		clone.nodes[i] = n.clone(&clone)
	}
	return &clone
}

// Nodes are as the API server has them. The caller must not change them.
func (w *World) Nodes() (all []*corev1.Node) {
	for _, n := range w.nodes {
		all = append(all, n.object)
	}
	return all
}

// Leases are as the API server has them.
func (w *World) Leases() []coordinationv1.Lease { return slices.Clone(w.leases) }

// Pause is what people have paused.
func (w *World) Pause() pause.Set { return w.pause }

func (w *World) next() string {
	w.serial++
	return strconv.Itoa(w.serial)
}

func (w *World) fail(why string) {
	if w.Broken == "" {
		w.Broken = why
	}
}

// rest lets the agents work until none has anything to do, or the turn is over.
func (w *World) rest() {
	const mostPasses = 200
	for busy := true; busy; {
		busy = false
		for _, n := range w.nodes {
			for passes := 0; !w.turn.over() && n.pass(); passes++ {
				if busy = true; passes == mostPasses {
					w.fail("an agent does not come to rest")
					return
				}
			}
		}
	}
	if !w.turn.over() {
		w.checkAtRest()
	}
}

// wait lets time pass. The agents wake when they ask to, but ever later while nothing changes,
// so a week of polling costs a few dozen passes.
func (w *World) wait(d time.Duration) {
	w.rest()
	picture, since := w.Picture(), w.Now
	for end := w.Now.Add(d); w.Now.Before(end) && w.Broken == "" && !w.turn.over(); {
		var plans, polls time.Time
		for _, n := range w.nodes {
			if n.agent != nil {
				plans, polls = retry.Sooner(plans, n.agent.wake), retry.Sooner(polls, n.agent.poll)
			}
		}
		soonest := w.Now.Add(max(2*w.Now.Sub(since), time.Second))
		if !polls.IsZero() {
			polls = retry.Later(polls, soonest)
		}
		if !plans.IsZero() && w.Now.Sub(since) > 5*time.Minute {
			plans = retry.Later(plans, soonest)
		}
		w.Now = retry.Sooner(end, plans, polls)
		w.rest()
		if now := w.Picture(); now != picture {
			picture, since = now, w.Now
		}
	}
}

func (w *World) node(name string) *node {
	i := slices.IndexFunc(w.nodes, func(n *node) bool { return n.name == name })
	if i < 0 {
		panic(fmt.Sprintf("the model has no node %q", name))
	}
	return w.nodes[i]
}
