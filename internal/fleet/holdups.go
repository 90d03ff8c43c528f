package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/slot"
)

// Holdup is a node that others wait for, since its wave or its group goes first.
type Holdup struct {
	// Node is "" for a first wave that has no node which reports.
	Node string `json:"node"`
	// One of Wave and Group is set.
	Wave  string `json:"wave,omitempty"`
	Group string `json:"group,omitempty"`
	// Why reads on from the node's name. Others is how many more nodes there hold the waiters too.
	Why    string `json:"why"`
	Others int    `json:"others"`
	WayOut string `json:"wayOut"`
	// Stuck is true if it may not end without a person.
	Stuck bool `json:"stuck"`
}

const passWaves = "or pass the waves with taintd maintenance start --urgent"

var waysOut = map[slot.Place]string{
	slot.Through: "label a node for it, or correct its nodeSelector",
	slot.Wanting: "its own row says what it waits for",
	slot.Soaking: "wait",
	slot.Out:     "its own row says how far it is",
	slot.Begun:   "its own row says how far it is",
	slot.Absent:  "end that, or let another node of the wave go first",
	slot.Sick:    "repair it, or relabel it out of the wave",
}

// holdups are those of the waiters that are the first in line.
func (b *budgetSurvey) holdups(w *work, now time.Time) []Holdup {
	budget, all := slot.BudgetOf(*w.terms), []Holdup{}
	waiters := func(reason outage.Reason) []participant {
		return slices.DeleteFunc(slices.Clone(w.participants), func(p participant) bool { return p.Outcome != Waiting || p.Reason != reason })
	}
	if behind := waiters(outage.EarlierWave); len(behind) > 0 {
		first := slices.MinFunc(behind, func(a, b participant) int { return cmp.Or(a.rank.Place-b.rank.Place, b.since.Compare(a.since)) })
		all = append(all, b.earlierWave(budget, w, first, now)...)
	}
	if queued := waiters(outage.BudgetExhausted); len(queued) > 0 {
		all = slices.Concat(all, b.fullGroups(budget, w, queued), b.fullWaves(budget, w, queued))
	}
	return all
}

// earlierWave names the node that needs a person the most, in the first wave that holds a waiter.
func (b *budgetSurvey) earlierWave(budget slot.Budget, w *work, waiter participant, now time.Time) []Holdup {
	for rank := range budget.Rank(waiter.node) {
		var wave []slot.Standing
		for _, node := range b.inWaves {
			if budget.Rank(node) == rank {
				wave = append(wave, budget.StandingOf(node, now))
			}
		}
		blockers := slices.DeleteFunc(budget.Blockers(rank, wave), func(blocker slot.Blocker) bool { return !blocker.Holds(cmp.Or(waiter.since, now)) })
		if len(blockers) == 0 {
			continue
		}
		worst := blockers[len(blockers)-1]
		if blockers[0].Node == "" && worst.Node != "" {
			blockers = blockers[1:]
		}
		why := cmp.Or(worst.Why, "it has no node that is Ready and reports")
		holdup := Holdup{Node: worst.Node, Wave: worst.Wave, Why: why, Others: len(blockers) - 1, WayOut: waysOut[worst.Place] + "; " + passWaves}
		failed := slices.ContainsFunc(w.participants, func(p participant) bool { return p.Node == worst.Node && p.Outcome == Failed })
		holdup.Stuck = failed || worst.Node == "" || worst.Place == slot.Absent || worst.Place == slot.Sick
		return []Holdup{holdup}
	}
	return nil
}

// outBy has the nodes that are out under a budget, by a key that is not "". A failed node comes first, and then the one that began first.
func (b *budgetSurvey) outBy(budget slot.Budget, w *work, key func(budgetUser) string) map[string][]participant {
	byName, out := map[string]participant{}, map[string][]participant{}
	for _, p := range w.participants {
		byName[p.Node] = p
	}
	for _, u := range b.users {
		if u.budget.Name != budget.Name || !u.uses || key(u) == "" {
			continue
		}
		p, takesPart := byName[u.node.Name]
		if !takesPart || p.Outcome == Done || p.Outcome == Waiting {
			p = participant{NodeReport: NodeReport{Node: u.node.Name}}
		}
		out[key(u)] = append(out[key(u)], p)
	}
	for _, nodes := range out {
		slices.SortStableFunc(nodes, func(a, b participant) int {
			return cmp.Or(-cmp.Compare(a.Outcome, b.Outcome), a.began.Compare(b.began))
		})
	}
	return out
}

func holdupOf(out []participant, limit string) Holdup {
	why := "is out"
	if out[0].Outcome == Failed {
		why = "has failed"
	}
	return Holdup{Node: out[0].Node, Why: why, Others: len(out) - 1, WayOut: "its own row says how far it is; or raise " + limit}
}

func (b *budgetSurvey) fullGroups(budget slot.Budget, w *work, waiters []participant) (all []Holdup) {
	out := b.outBy(budget, w, func(u budgetUser) string {
		if !u.works {
			return ""
		}
		return groupName(budget, u.node)
	})
	elsewhere := slices.ContainsFunc(waiters, func(p participant) bool { return out[groupName(budget, p.node)] == nil })
	if budget.MaxGroups == 0 || len(out) < budget.MaxGroups || !elsewhere {
		return nil
	}
	for _, group := range slices.Sorted(maps.Keys(out)) {
		holdup := holdupOf(out[group], "maxGroups")
		holdup.Group = group
		all = append(all, holdup)
	}
	return all
}

func (b *budgetSurvey) fullWaves(budget slot.Budget, w *work, waiters []participant) (all []Holdup) {
	out := b.outBy(budget, w, func(u budgetUser) string { return budget.WaveOf(u.node).Name })
	for _, wave := range budget.Waves {
		isFull := wave.MaxNodes > 0 && len(out[wave.Name]) >= wave.MaxNodes
		if isFull && slices.ContainsFunc(waiters, func(p participant) bool { return p.rank.Wave == wave.Name }) {
			holdup := holdupOf(out[wave.Name], "the wave's maxNodes")
			holdup.Wave = wave.Name
			all = append(all, holdup)
		}
	}
	return all
}

// groupName also has words for the nodes that lack the label.
func groupName(budget slot.Budget, node *corev1.Node) string {
	return cmp.Or(budget.Group(node), "!"+budget.Per)
}
