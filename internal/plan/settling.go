package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
)

// settling is for a rule that has given the node back, under a budget that keeps its slot. The rule itself wants no more than in service.
// The slot, the annotations, the soft taint and the wait depend on all the budget's rules, so the rest of this file decides them.
func (p *pass) settling(d decision) decision { return p.inService(d) }

// recovery is where one budget that settles has the node, as a pass begins.
type recovery struct {
	budget *config.Budget
	// settle is zero if the node has not started under the budget.
	settle state.Settle
	wellness
}

// findRecoveries has one for each budget that settles.
func (p *pass) findRecoveries() (all []recovery) {
	for i := range p.Config.Budgets {
		b := &p.Config.Budgets[i]
		if b.Settle == 0 {
			continue
		}
		r := recovery{budget: b}
		if i := slices.IndexFunc(p.State.Settles, b.Owns); i >= 0 {
			r.settle = p.afterReboot(b, p.State.Settles[i])
			r.wellness = p.wellness(r.settle)
		}
		if r.well() && p.reboot.host == outage.Up {
			r.settle.Rebooted = nil
		}
		all = append(all, r)
	}
	return all
}

// afterReboot notes the rules of a budget that have had the node for a drain through a reboot, whoever asked for that. A rule
// that still waited for its drain is not among them. It has no cordon, so its taint could keep out a daemon that the node waits for.
func (p *pass) afterReboot(b *config.Budget, s state.Settle) state.Settle {
	if !p.hasBooted() {
		return s
	}
	s.Rebooted = slices.DeleteFunc(slices.Clone(b.Rules), func(name string) bool {
		return !p.Config.Rule(name).Drain || p.State.Rules[name].Taint == "" || !p.State.Rules[name].WasToDrain()
	})
	s.Owed = s.Owed || len(s.Rebooted) > 0
	// Under the same boot ID, nothing says that the containers have restarted.
	if p.State.Reboot.Ended && len(s.Daemons) > 0 {
		s.Daemons = maps.Clone(s.Daemons)
		for set := range s.Daemons {
			s.Daemons[set] = ""
		}
	}
	return s
}

// speaksFor reports whether a rule tells of a recovery: the rule that started it, or else a rule with the same taint.
func (p *pass) speaksFor(r *config.Rule, of recovery) bool {
	if r.Budget != of.budget {
		return false
	}
	return r.Name == of.settle.Rule || r.TaintString() == of.settle.Taint && p.Config.Rule(of.settle.Rule) == nil
}

// anyOf reports whether a rule of the budget has such a decision.
func anyOf(b *config.Budget, rules []decision, matches func(*decision) bool) bool {
	for i := range rules {
		if rules[i].Budget == b && matches(&rules[i]) {
			return true
		}
	}
	return false
}

// hasNodeForADrain goes by the record, which a rule that only keeps the node has too.
func hasNodeForADrain(d *decision) bool {
	return d.hasNode && d.record.WasToDrain()
}

func hasYielded(d *decision) bool { return d.stage == outage.Yielded }

// softTaintOfTheSick is for a node that is back in service and not well, so that it draws few new pods.
func (p *pass) softTaintOfTheSick(d *decision, rules []decision) []wish {
	for _, r := range p.recoveries {
		switch {
		case r.well() || !p.speaksFor(d.Rule, r):
		case d.SoftTaint() == nil || !d.applies():
		case d.deferral.begins && !r.settle.Owed: // the settle ends with this plan
		case anyOf(r.budget, rules, func(other *decision) bool { return other.hasNode || hasYielded(other) }):
		default:
			add := len(r.sick) > 0 && !d.paused && p.Pause.Failure == ""
			return []wish{{*d.SoftTaint(), add}}
		}
	}
	return nil
}

// settles is where the budgets that settle have the node next.
type settles struct {
	kept  []state.Settle
	soaks []state.Soak
	// waits are by rule.
	waits map[string]settleWait
	// watchesDaemons is true while the critical DaemonSets' pods decide whether the node is well.
	watchesDaemons bool
	wake           time.Time
}

// settle keeps each budget's slot until the node has been well for long enough.
func (p *pass) settle(rules []decision, next outage.Account) settles {
	all := settles{waits: map[string]settleWait{}}
	for _, r := range p.recoveries {
		r.settle.Worked = r.settle.Worked || r.settle.Rule != "" && anyOf(r.budget, rules, p.hasWorked)
		s, end := p.nextSettle(r, rules, next)
		if s.Rule == "" {
			all = p.withSoak(all, r.budget, r.settle)
			continue
		}
		all = p.withSoak(all, r.budget, state.Settle{})
		all.kept, all.wake = append(all.kept, s), p.upcoming(all.wake, end)
		if len(s.Rebooted) > 0 {
			all.wake = p.upcoming(all.wake, p.ReadySince.Add(daemonsStart))
		}
		if p.watchesDaemons(s) && s.IsJudged() {
			all.watchesDaemons = true
		}
		for i := range rules {
			d := &rules[i]
			tells := p.speaksFor(d.Rule, r) && !s.Since.IsZero() || slices.Contains(s.Rebooted, d.Name)
			if tells && !d.life.Active() {
				all.waits[d.Name] = r.wait(r.budget, s)
			}
		}
	}
	return all
}

// nextSettle returns a zero Settle if the budget has none, and else when it may end.
func (p *pass) nextSettle(r recovery, rules []decision, next outage.Account) (s state.Settle, end time.Time) {
	s, b := r.settle, r.budget
	s.Owed = s.Owed || !s.Since.IsZero()
	switch {
	case b.Stands(next):
		if s.Rule == "" {
			s = beginSettle(b, rules)
		}
		s.Since = time.Time{}
		s.Drained = s.Drained || anyOf(b, rules, hasNodeForADrain)
		return withDaemons(s, b, rules), time.Time{}
	case s.Rule == "" || anyOf(b, rules, hasYielded):
		return state.Settle{}, time.Time{}
	case !s.Owed && anyOf(b, rules, func(d *decision) bool { return d.deferral.begins }):
		return state.Settle{}, time.Time{} // nothing was done to the node
	}
	s.Owed, s.Rebooted = true, nil
	s.Since = retry.Sooner(s.Since, p.stamp().Add(time.Second)) // a second more, so that it is never short
	if !r.well() {
		return s, time.Time{}
	}
	if end = p.Now.Add(b.Settle - min(r.lasted, p.Now.Sub(s.Since))); p.Now.Before(end) {
		return s, end
	}
	return state.Settle{}, time.Time{}
}

// beginSettle notes what is well as the node starts.
func beginSettle(b *config.Budget, rules []decision) (s state.Settle) {
	for i := range rules {
		d := &rules[i]
		if d.Budget == b && d.ownTaint.placed && s.Rule == "" {
			s.Rule, s.Taint = d.Name, d.TaintString()
		}
		if d.Severity == config.Warning && isWell(d.life) {
			s.Well = append(s.Well, d.Name)
		}
	}
	return s
}

// withDaemons notes the critical pods that are Ready, from the first list of a drain.
func withDaemons(s state.Settle, b *config.Budget, rules []decision) state.Settle {
	if s.Listed || s.Owed {
		return s
	}
	for i := range rules {
		progress := rules[i].drain.progress
		if rules[i].Budget != b || progress == nil || progress.ListError != "" {
			continue
		}
		s.Listed, s.Daemons = true, map[string]string{}
		for daemon := range progress.Daemons {
			if daemon.Ready && daemon.Critical {
				s.Daemons[daemon.Set] = max(s.Daemons[daemon.Set], daemon.Containers)
			}
		}
		break
	}
	return s
}
