package report

import (
	"maps"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// outages returns each rule's last one after a plan, and an entry for each that has newly failed.
func outages(in plan.Input, p plan.Plan) (next map[string]state.Outage, failures []state.Entry) {
	next = map[string]state.Outage{}
	maps.Copy(next, p.State.Outages)
	for i := range in.Config.Rules {
		r := &in.Config.Rules[i]
		last, known := next[r.Name]
		switch hasNode := p.State.Rules[r.Name].Taint != ""; {
		case !hasNode && (wouldTake(r, p) || last.DryRun):
			next[r.Name] = advanceDryRun(last, wouldTake(r, p), in.Now.UTC().Truncate(time.Second))
			continue
		case hasNode && (last.DryRun || in.State.Rules[r.Name].OutageBegan.IsZero()):
			last = state.Outage{}
		case hasNode:
			last.Ended, last.Cut = time.Time{}, "" // it goes on, if it was cut short
		case !known:
			continue
		}
		last = withGivingUp(in, p, r.Name, advance(in, p, r, last))
		if wait := p.Outcomes[r.Name].Wait; outage.Reasons[wait.Reason].Failed && last.Failed != string(wait.Reason) {
			last.Failed = string(wait.Reason)
			failures = append(failures, state.Entry{Rule: r.Name, Step: state.StepFailed, What: last.Failed, Why: wait.Message})
		}
		next[r.Name] = last
	}
	if len(next) == 0 {
		next = nil
	}
	return next, failures
}

// wouldTake reports whether only a dry run keeps a rule from taking the node.
func wouldTake(r *config.Rule, p plan.Plan) bool {
	return r.DryRun != nil && r.DryRun.Taint != nil && p.State.Rules[r.Name].Active()
}

func advanceDryRun(last state.Outage, fires bool, now time.Time) state.Outage {
	switch goesOn := last.DryRun && last.Ended.IsZero(); {
	case fires && !goesOn:
		return state.Outage{Clock: state.Clock{Running: now}, DryRun: true}
	case !fires && goesOn:
		return state.Outage{Clock: state.Clock{Spent: last.Read(now)}, Ended: now, DryRun: true}
	default:
		return last
	}
}

func advance(in plan.Input, p plan.Plan, r *config.Rule, last state.Outage) state.Outage {
	if !last.Ended.IsZero() {
		return last
	}
	now, o, record := in.Now.UTC().Truncate(time.Second), p.Outcomes[r.Name], p.State.Rules[r.Name]
	if record.Taint == "" {
		last.Clock = state.Clock{Spent: last.Read(now)}
	} else if last.Running.IsZero() {
		last.Running = now
	}
	switch {
	case beginsReboot(in, p) && r.Drain && record.Taint != "":
		last.Reboots++
	case callsOffReboot(in, p, r):
		last.Reboots = max(last.Reboots-1, 0)
	}
	if last.ToEnd = bootToEnd(in, p, r.Name, last); o.Release != outage.NotReleased {
		last.Ended, last.Cut, last.ToEnd = now, cutShort(o, last), ""
	}
	return last
}

// bootToEnd outlasts a request that is stopped, and not one that is served or replaced.
func bootToEnd(in plan.Input, p plan.Plan, rule string, last state.Outage) string {
	switch request := p.Outcomes[rule].Request; {
	case request != nil && request.Reboot != nil:
		return in.Boot
	case request != nil, last.ToEnd != in.Boot, slices.Contains(p.State.Served, in.State.Rules[rule].Request):
		return ""
	default:
		return last.ToEnd
	}
}

// withGivingUp remembers the pods that a drain leaves as it gives up, until the rule has the node again.
func withGivingUp(in plan.Input, p plan.Plan, rule string, last state.Outage) state.Outage {
	was, record := in.State.Rules[rule], p.State.Rules[rule]
	switch {
	case was.Retry.IsZero() && !record.Retry.IsZero():
		progress := in.Drains[rule]
		last.Blockers = text.Cut(pods.Some(slices.Concat(progress.Blocked, progress.Awaited)), state.LongestWhy)
	case record.Taint != "" && record.Retry.IsZero() && last.Failed == string(outage.DrainGaveUp):
		last.Failed, last.Blockers = "", ""
	}
	return last
}

// cutShort is why a rule has let go of the node before its work was done, or "".
func cutShort(o plan.Outcome, last state.Outage) string {
	switch {
	case o.Release == outage.ByRetirement:
		return "rule " + o.RetiredBy + " has retired the node"
	case o.Release == outage.RuleDoesNotApply:
		return "it was given back, since the rule is ignored or does not select the node"
	case o.Release == outage.RuleHasNoTaint:
		return "it was given back, since the rule has lost its taint or is in a dry run"
	case last.ToEnd != "" && last.Reboots == 0:
		return "it was given back before its reboot, since the request was stopped"
	default:
		return ""
	}
}

func beginsReboot(in plan.Input, p plan.Plan) bool {
	before, next := in.State.Reboot, p.State.Reboot
	return next.Boot != "" && !next.Over(in.Boot) && (before.Boot == "" || before.Over(in.Boot))
}

// callsOffReboot reports whether a reboot that has not come ends with this plan, or the rule lets go of the node before it.
func callsOffReboot(in plan.Input, p plan.Plan, r *config.Rule) bool {
	before := in.State.Reboot
	counted := r.Drain && in.State.Rules[r.Name].Taint != ""
	awaited := before.Boot != "" && !before.Over(in.Boot)
	return counted && awaited && (p.State.Reboot.Boot == "" || p.State.Rules[r.Name].Taint == "")
}
