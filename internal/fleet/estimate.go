package fleet

import (
	"math"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/window"
)

// An estimate counts in rounds. One round is as many nodes of a wave as its limits let go at once. The
// time that the rounds so far have taken gives the pace, so it has all that holds a node up in practice.

// handover is the longest break between two nodes that is part of the pace. A longer one is a window, a soak or a pause.
const handover = 30 * time.Second

// waveWork is how far one wave is, in rounds.
type waveWork struct {
	wave       slot.Wave
	done, left float64
	// waits is true while a node needs a window, and an earlier wave's soak.
	waits bool
	// lastSettled is when the last node that is done has.
	lastSettled time.Time
}

// estimate returns when the last node that has not failed will be done. It is zero until one is, and once none is left.
func (b *budgetSurvey) estimate(w *work, now time.Time) time.Time {
	if w.terms == nil || w.done() == 0 || !slices.ContainsFunc(w.participants, participant.isOpen) {
		return time.Time{}
	}
	calendar, err := w.terms.Calendar.Calendar()
	if err != nil {
		return time.Time{}
	}
	usual := w.usualTime()
	waves, done := b.progress(w, usual, now), 0.0
	for _, wave := range waves {
		done += wave.done
	}
	return finish(waves, time.Duration(float64(w.busyTime(usual, now))/done), calendar, now).UTC().Truncate(time.Second)
}

// usualTime is the median from a node's start until it has settled.
func (w *work) usualTime() time.Duration {
	var times []time.Duration
	for _, p := range w.participants {
		if p.Outcome == Done {
			times = append(times, p.ended.Sub(p.began))
		}
	}
	slices.Sort(times)
	return max(times[len(times)/2]+w.terms.Settle, time.Second)
}

// busyTime is for how long some node has been at work. One that is stuck counts only for a while.
func (w *work) busyTime(usual time.Duration, now time.Time) (busy time.Duration) {
	working := slices.DeleteFunc(slices.Clone(w.participants), func(p participant) bool { return p.Outcome != Done && p.Outcome != Active })
	slices.SortFunc(working, func(a, b participant) int { return a.began.Compare(b.began) })
	var until time.Time
	for _, p := range working {
		from, end := p.began, retry.Sooner(now, p.began.Add(3*usual))
		if p.Outcome == Done {
			end = retry.Sooner(now, p.ended.Add(w.terms.Settle))
		}
		if from.Sub(until) <= handover {
			from = until
		}
		if end.After(from) {
			busy, until = busy+end.Sub(from), end
		}
	}
	return busy
}

// progress has each wave in its order. A node that is at work counts for the part of the usual time that it has had.
func (b *budgetSurvey) progress(w *work, usual time.Duration, now time.Time) (waves []waveWork) {
	const mostCredit = 0.9
	budget := slot.BudgetOf(*w.terms)
	for rank := range len(budget.Waves) + 1 {
		nodes := slices.DeleteFunc(slices.Clone(w.participants), func(p participant) bool { return p.Outcome == Failed || budget.Rank(p.node) != rank })
		if len(nodes) == 0 {
			continue
		}
		wave, credit := waveWork{wave: budget.Wave(rank)}, 0.0
		for _, p := range nodes {
			switch p.Outcome {
			case Done:
				credit, wave.lastSettled = credit+1, retry.Later(wave.lastSettled, p.ended.Add(w.terms.Settle))
			case Active:
				credit += min(max(float64(now.Sub(p.began))/float64(usual), 0), mostCredit)
			default:
				wave.waits = wave.waits || !p.urgent
			}
		}
		rounds, share := b.rounds(budget, wave.wave, nodes), credit/float64(len(nodes))
		wave.done, wave.left = rounds*share, rounds*(1-share)
		waves = append(waves, wave)
	}
	return waves
}

// rounds is how many some nodes of one wave need, by the tightest of their limits.
func (b *budgetSurvey) rounds(budget slot.Budget, wave slot.Wave, nodes []participant) float64 {
	under := func(count, limit int) float64 { return math.Ceil(float64(count) / float64(max(limit, 1))) }
	groups := map[string][]participant{}
	for _, p := range nodes {
		groups[budget.Group(p.node)] = append(groups[budget.Group(p.node)], p)
	}
	var most, sum float64
	for _, group := range groups {
		rounds := under(len(group), b.limit(budget, group[0].node))
		most, sum = max(most, rounds), sum+rounds
	}
	if budget.MaxGroups > 0 {
		most = max(most, under(int(sum), budget.MaxGroups))
	}
	if budget.Total != nil {
		most = max(most, under(len(nodes), b.limit(*budget.Total, nodes[0].node)))
	}
	if wave.MaxNodes > 0 {
		most = max(most, under(len(nodes), wave.MaxNodes))
	}
	return most
}

// finish walks the rounds that are left through the soaks and the calendar.
func finish(waves []waveWork, perRound time.Duration, calendar window.Calendar, now time.Time) time.Time {
	at := now
	var soaked time.Time
	for _, wave := range waves {
		left := time.Duration(wave.left * float64(perRound))
		switch {
		case wave.left == 0:
			soaked = retry.Later(soaked, wave.lastSettled.Add(wave.wave.Soak))
			continue
		case wave.waits:
			at = calendar.Spend(retry.Later(at, soaked), left)
		default:
			at = retry.Later(at, now.Add(left))
		}
		soaked = retry.Later(soaked, at.Add(wave.wave.Soak))
	}
	return at
}
