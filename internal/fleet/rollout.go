package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
)

// Rollout is a rule's planned work on several nodes, while some have yet to be done.
type Rollout struct {
	Rule  string `json:"rule"`
	Total int    `json:"total"`
	Done  int    `json:"done"`
	// Wave is the first that has a node which is not done, or "" under a budget without waves.
	Wave string `json:"wave,omitempty"`
	// Finishes is an estimate, to the minute. It is zero until a node is done, while only failed ones are left, and while a wave is stuck.
	Finishes time.Time `json:"finishes,omitzero"`
	WaitsFor []Holdup  `json:"waitsFor"`
}

// participant is one node's last outage under a rule.
type participant struct {
	NodeReport
	// node has only its name and labels.
	node   *corev1.Node
	kernel string
	rank   state.Rank
	// since is when its rule began to fire, while it does. began is when it took the node, and ended when it gave that back.
	since, began, ended time.Time
	// planned is true for work that is no fault, and urgent if a request for that passes the windows.
	planned, urgent bool
}

func (p participant) isOpen() bool { return p.Outcome == Waiting || p.Outcome == Active }

// work is all that the Nodes say of one rule.
type work struct {
	participants []participant
	// terms are those of its budget. They are nil unless a node waits for that, or uses it.
	terms *state.Terms
}

// addWork notes a Node under each of its rules.
func addWork(byRule map[string]*work, slim, node *corev1.Node, stored state.State, now time.Time) {
	requests := liveRequests(node, &stored, now)
	for _, name := range rulesOf(node, stored) {
		if byRule[name] == nil {
			byRule[name] = &work{}
		}
		w, last, record := byRule[name], stored.Outages[name], stored.Rules[name]
		request, requested := requests[name]
		p := participant{
			NodeReport: nodeReport(node, stored, name, requested, now), node: slim, kernel: node.Status.NodeInfo.KernelVersion,
			rank: stored.Can.Ranks[name], since: cmp.Or(record.Since, request.At), urgent: request.Urgent,
		}
		if p.Outcome == "" {
			continue
		}
		if p.Outcome != Waiting {
			p.began, p.ended = cmp.Or(last.Ended, now).Add(-last.Read(now)), last.Ended
		}
		if i := slices.IndexFunc(stored.Budgets, func(t state.Terms) bool { return slices.Contains(t.Rules, name) }); i >= 0 {
			w.terms = &stored.Budgets[i]
			p.planned = slot.BudgetOf(*w.terms).Plans(name, requested) && p.Outcome != Done
		}
		w.participants = append(w.participants, p)
	}
}

// began is when the node that has waited the longest for planned work began to, or zero if none waits or is at work.
func (w *work) began() (first time.Time) {
	for _, p := range w.participants {
		if p.planned {
			first = retry.Sooner(first, cmp.Or(p.since, p.began))
		}
	}
	return first
}

// since leaves out the outages that were over before a time.
func (w *work) since(first time.Time) *work {
	return &work{terms: w.terms, participants: slices.DeleteFunc(slices.Clone(w.participants), func(p participant) bool { return p.over && p.ended.Before(first) })}
}

func (w *work) done() (count int) {
	for _, p := range w.participants {
		if p.Outcome == Done {
			count++
		}
	}
	return count
}

// waves are in their order. It is empty for a rule whose budget has none.
func (w *work) waves() []WaveReport {
	byRank := map[state.Rank]WaveReport{}
	for _, p := range w.participants {
		wave := byRank[p.rank]
		if wave.Name, wave.Total = p.rank.Wave, wave.Total+1; p.Outcome == Done {
			wave.Done++
		}
		byRank[p.rank] = wave
	}
	waves := []WaveReport{}
	for _, rank := range slices.SortedFunc(maps.Keys(byRank), func(a, b state.Rank) int { return cmp.Or(a.Place-b.Place, cmp.Compare(a.Wave, b.Wave)) }) {
		if rank.Wave != "" {
			waves = append(waves, byRank[rank])
		}
	}
	return waves
}

// rollouts has one for each rule whose planned work is under way on more than one node, or is held up by a wave.
func (b *budgetSurvey) rollouts(now time.Time) []Rollout {
	all := []Rollout{}
	for _, name := range slices.Sorted(maps.Keys(b.work)) {
		began := b.work[name].began()
		if began.IsZero() {
			continue
		}
		w := b.work[name].since(began)
		r := Rollout{Rule: name, Total: len(w.participants), Done: w.done(), WaitsFor: b.holdups(w, now)}
		if finishes := b.estimate(w, now); !finishes.IsZero() && !slices.ContainsFunc(r.WaitsFor, func(h Holdup) bool { return h.Stuck }) {
			r.Finishes = finishes.Add(time.Minute - time.Second).Truncate(time.Minute)
		}
		waves := w.waves()
		if i := slices.IndexFunc(waves, func(wave WaveReport) bool { return wave.Done < wave.Total }); i >= 0 {
			r.Wave = waves[i].Name
		}
		if r.Total > 1 || slices.ContainsFunc(w.participants, func(p participant) bool { return p.Reason == outage.EarlierWave }) {
			all = append(all, r)
		}
	}
	return all
}
