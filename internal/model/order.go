package model

import (
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

const poolLabel, rackLabel = "example.com/pool", "example.com/rack"

// place is the pool and the rack of the node with that index.
func (s Setup) place(index int) (pool, rack string) {
	if places := strings.Fields(s.Places); index < len(places) {
		pool, rack, _ = strings.Cut(places[index], "/")
		return pool, rack
	}
	if index == 0 {
		return "canary", "a"
	}
	return "general", "a"
}

// OrderedRules has waves, a wave's cap and maxGroups, in one budget with a fault.
const OrderedRules = `budgets:
  patch:
    maxNodes: 2
    per: example.com/rack
    maxGroups: 1
    settle: 5m
    waves:
    - {name: canary, nodeSelector: example.com/pool=canary, soak: 1h}
    - {name: general, nodeSelector: example.com/pool=general}
    - {name: storage, nodeSelector: example.com/pool=storage, maxNodes: 1}
rules:
- {name: patch, file: {path: /p}, severity: info, taint: p=y:NoSchedule, drain: {giveUpAfter: 1h}, reboot: true, budget: patch}
- {name: disk, disk: {}, taint: d=y:NoSchedule, budget: patch}
- {name: parked, manual: {}, taint: m=y:NoSchedule, drain: true}`

// proof is what the laws know of a node's last planned reboot under waves.
type proof struct {
	// owed lasts from that reboot until the node has settled. soakEnds is set then.
	owed     bool
	soakEnds time.Time
	settled  time.Time
}

func (n *node) isPlanned(r *config.Rule) bool { return !r.Probe.Fault || n.isRequested(idOf(r.Name)) }

// keepsOrder is false once the laws could no longer tell what order is owed.
func (w *World) keepsOrder() bool {
	edited := slices.ContainsFunc(w.rules.edits, func(e edit) bool { return e.kind != "rename" })
	return !edited && !slices.ContainsFunc(w.nodes, func(n *node) bool { return n.laws.newNode || n.laws.edited })
}

func (n *node) noteProof(r *config.Rule) {
	id, record := idOf(r.Name), n.stored().Rules[r.Name]
	switch {
	case len(r.Budget.Waves) == 0 || r.Probe.Fault:
	case record.Rebooted:
		n.laws.proof.owed = true
	case n.laws.proof.owed && !n.hasTaintOf(id) && !n.settles(id):
		n.laws.proof = proof{soakEnds: n.w.Now.Add(r.Budget.WaveOf(n.object).Soak), settled: n.w.Now}
	}
}

// holdsLaterWaves leaves out the nodes that hold them only until another has settled.
func (n *node) holdsLaterWaves(r *config.Rule) bool {
	id := idOf(r.Name)
	if n.agent == nil || !n.selected(id) {
		return false
	}
	if n.laws.proof.owed || n.w.Now.Before(n.laws.proof.soakEnds) {
		return true
	}
	record := n.stored().Rules[r.Name]
	wants := record.Active() && n.says(id) == health.Firing && !r.Probe.Fault
	absent := n.isSetAside() || n.ignores(id) || !record.Retry.IsZero() || n.isDown()
	hasAProvenMate := n.peers(func(peer *node) bool {
		return r.Budget.Rank(peer.object) == r.Budget.Rank(n.object) && !peer.laws.proof.settled.IsZero()
	}) > 0
	return wants && (!absent || !hasAProvenMate)
}

// checkOrder is for each write. A node may go if an earlier wave has come to hold it only after it announced its start.
func (n *node) checkOrder(r *config.Rule, before state.State) {
	if r.Budget == nil || !n.w.keepsOrder() {
		return
	}
	n.noteProof(r)
	id, b := idOf(r.Name), r.Budget
	was, is := recordOf(&before, id), n.stored().Rules[r.Name]
	held := n.peers(func(peer *node) bool { return b.Rank(peer.object) < b.Rank(n.object) && peer.holdsLaterWaves(r) }) > 0
	if is.Starting != "" && before.StartID != n.stored().StartID {
		set(&n.laws.announcedHeld, id, held)
	}
	if was.Taint != "" || is.Taint == "" || !n.isPlanned(r) {
		return
	}
	if held && n.laws.announcedHeld[id] && !n.laws.requests[id].urgent {
		n.w.fail("law 3: it starts before an earlier wave is through")
	}
	delete(n.laws.announcedHeld, id)
	n.checkCaps(r)
}

func (n *node) checkCaps(r *config.Rule) {
	b, racks := r.Budget, map[string]bool{}
	inWave := n.peers(func(peer *node) bool {
		isOut := peer.hasTaintOf(idOf(r.Name)) && peer.isPlanned(r) || peer.laws.proof.owed
		if isOut && b.Group(peer.object) != b.Group(n.object) {
			racks[b.Group(peer.object)] = true
		}
		return isOut && b.Rank(peer.object) == b.Rank(n.object)
	})
	if b.MaxGroups > 0 && len(racks) >= b.MaxGroups {
		n.w.fail("law 3: it starts in one group too many")
	}
	if most := b.WaveOf(n.object).MaxNodes; most > 0 && inWave >= most {
		n.w.fail("law 3: it starts beyond the maxNodes of its wave")
	}
}

// passWaves is the way out for nodes that wait for a wave which only a person can end. It reports whether there was one.
func (w *World) passWaves() (taken bool) {
	for _, n := range w.nodes {
		for _, id := range w.Draining() {
			if n.condition(id).Reason == string(outage.EarlierWave) && n.waitsForAPersonsWave(id) {
				start(hurried, w.rules.rule(id).Reboot != nil, 0)(n, id)
				taken = true
			}
		}
	}
	w.wakeAgents()
	w.rest()
	return taken
}

// waitsForAPersonsWave is true if the canaries do not all take part: one has no agent, is deselected or ignores the rule.
func (n *node) waitsForAPersonsWave(id string) bool {
	b := n.w.rules.rule(id).Budget
	takesPart := func(peer *node) bool { return peer.agent != nil && peer.selected(id) && !peer.ignores(id) }
	earlier := n.peers(func(peer *node) bool { return b.Rank(peer.object) < b.Rank(n.object) })
	return earlier == 0 || n.peers(func(peer *node) bool { return b.Rank(peer.object) < b.Rank(n.object) && takesPart(peer) }) < earlier
}
