package slot

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
)

// This file says when a wave is through, for the agents and for status alike. It is pure.

// Place is how far a node has come in its wave. The later a Place, the sooner it needs a person.
type Place int

// The places.
const (
	// Through holds no later wave.
	Through Place = iota
	// Wanting is for a node that wants its turn, also in a dry run.
	Wanting
	Soaking
	// Out lasts from the start, and Begun from the task or the reboot until the node has settled.
	Out
	Begun
	// Absent is for a node that wants its turn, and cannot take it.
	Absent
	// Sick is for a node that is down after it has begun, or not well in its soak.
	Sick
)

// Standing is what one Node means for the later waves.
type Standing struct {
	Node  string
	Place Place
	// Why reads on from the node's name.
	Why string
	// Joined is when the Node was created, and Settled when it last came through its planned work, or zero.
	Joined, Settled time.Time
	// Reports is true for a Ready Node on which a probe of the budget's has spoken.
	Reports bool
}

// StandingOf reads a Node's.
func (b Budget) StandingOf(node *corev1.Node, now time.Time) Standing {
	s, err := state.Of(node)
	st := Standing{Node: node.Name, Joined: node.CreationTimestamp.Time, Reports: err == nil && state.Ready(node) && b.hasReported(node, &s)}
	if err != nil && !errors.Is(err, state.ErrAbsent) {
		return st.at(Sick, "has a state that is unreadable")
	}
	account, soak := outage.AccountOf(node, &s), b.SoakOf(s.Soaks)
	begun := b.has(account, func(u outage.Use) bool { return u.HasBegun || u.Kind == outage.Allowed && account.Rebooting })
	wish := b.wishOf(node, &s, now)
	switch {
	case begun && account.Down:
		return st.at(Sick, "has begun, and is not Ready")
	case begun:
		return st.at(Begun, "has begun, and has not settled")
	case soak.Lasts && account.Down:
		return st.at(Sick, "is not Ready in its soak")
	case soak.Lasts && soak.Sick != "":
		return st.at(Sick, "is not well in its soak, since "+soak.Sick)
	case soak.Lasts:
		st.Settled = soak.Since
		return st.at(Soaking, "soaks until "+soak.Since.Add(b.WaveOf(node).Soak).Format(time.RFC3339))
	case wish.obstacle != "":
		return st.at(Absent, "wants its turn, but "+wish.obstacle)
	case b.isOutOrStarts(account):
		return st.at(Out, "is out")
	case wish.wants:
		return st.at(Wanting, "wants its turn")
	default:
		st.Settled = soak.Since
		return st
	}
}

func (st Standing) at(place Place, why string) Standing {
	st.Place, st.Why = place, why
	return st
}

// SoakOf returns the budget's among those of a Node, or zero.
func (b Budget) SoakOf(soaks []state.Soak) state.Soak {
	if i := slices.IndexFunc(soaks, func(s state.Soak) bool { return b.Owns(s.Settle) }); i >= 0 {
		return soaks[i]
	}
	return state.Soak{}
}

// isItsRule is also true for one in a dry run, and for one that the Node's agent knows by another name.
func (b Budget) isItsRule(s *state.State, rule string) bool {
	return slices.Contains(b.Rules, rule) || slices.Contains(b.Trials, rule) ||
		slices.ContainsFunc(b.Taints, func(t corev1.Taint) bool { return t.ToString() == s.Names[rule].Taint })
}

func (b Budget) hasReported(node *corev1.Node, s *state.State) bool {
	for rule, c := range state.Conditions(node) {
		if b.isItsRule(s, rule) && b.Plans(rule, false) && c.Status != corev1.ConditionUnknown {
			return true
		}
	}
	// A budget of fault rules has planned work only by requests, and those need no probe.
	return s.Version != 0 && !slices.ContainsFunc(b.Rules, func(rule string) bool { return b.Plans(rule, false) })
}

// wish is whether a node wants a turn for planned work. obstacle is what keeps such a node from taking it, or "".
type wish struct {
	wants    bool
	obstacle string
}

// wishOf also reads the requests that the node's agent has yet to take up.
func (b Budget) wishOf(node *corev1.Node, s *state.State, now time.Time) (w wish) {
	requests, _ := s.LiveRequests(node, s.Boot, now) // unreadable ones ask for nothing
	ignores, conditions := state.IgnoresOf(node).At(now), state.Conditions(node)
	for _, rule := range slices.Concat(slices.Sorted(maps.Keys(s.Rules)), slices.Sorted(maps.Keys(conditions))) {
		record := s.Rules[rule]
		_, requested := requests[rule]
		fires := record.Active() || record.FiresIgnored || conditions[rule].Reason == string(outage.Pending)
		if wants := requested || fires && b.Plans(rule, record.Requested); !wants || !b.isItsRule(s, rule) {
			continue
		}
		switch w.wants = true; {
		case ignores.Cover(s.NamesOf(rule)):
			w.obstacle = "ignores rule " + rule
		case !record.Retry.IsZero():
			w.obstacle = "has given up its drain"
		}
	}
	if !w.wants {
		return w
	}
	for _, hold := range outage.HoldsOf(node, s, outage.People{Requests: requests, AtTheHost: outage.StoredVerdicts(s)}) {
		if hold.SetsAside() && !b.isItsRule(s, hold.Rule) {
			w.obstacle = hold.String()
		}
	}
	if !state.Ready(node) {
		w.obstacle = "is not Ready"
	}
	return w
}

// Blocker keeps a wave from being through. Its Standing is zero if that is a first wave with no node that reports.
type Blocker struct {
	Wave string
	Standing
	// From is the earliest time at which a node can have begun to wait, and be held by this.
	From time.Time
}

// Holds reports whether a node that began to wait at that time has to go on doing so.
func (b Blocker) Holds(since time.Time) bool { return b.Wave != "" && !since.Before(b.From) }

// Blockers takes the Standings of all Nodes in the wave of that rank. It returns them in the order of their Places.
func (b Budget) Blockers(rank int, wave []Standing) (blockers []Blocker) {
	name := b.Wave(rank).Name
	var lastSettled time.Time
	for _, st := range wave {
		lastSettled = retry.Later(lastSettled, st.Settled)
	}
	for _, st := range wave {
		if st.Place != Through {
			blockers = append(blockers, Blocker{name, st, st.holdsFrom(lastSettled)})
		}
	}
	if rank == 0 && !slices.ContainsFunc(wave, func(st Standing) bool { return st.Reports }) {
		blockers = append(blockers, Blocker{Wave: name})
	}
	slices.SortStableFunc(blockers, func(a, b Blocker) int {
		return cmp.Or(cmp.Compare(a.Place, b.Place), a.From.Compare(b.From), b.Settled.Compare(a.Settled))
	})
	return blockers
}

// holdsFrom is Blocker.From. lastSettled is when a node of its wave last has.
func (st Standing) holdsFrom(lastSettled time.Time) time.Time {
	switch st.Place {
	case Wanting, Out:
		return st.Joined
	case Absent:
		return retry.Later(st.Joined, lastSettled.Add(time.Second))
	default:
		return time.Time{}
	}
}
