package agent

import (
	"context"
	"log/slog"
	"maps"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// ruleRun is one rule in the loop.
type ruleRun struct {
	*config.Rule
	prober   *prober
	selected bool
	epoch    int
	known    plan.Rule
	last     probed
	// shown is the state that was last logged.
	shown rule.Phase
	// woken is the last deadline for which the probe was woken.
	woken      time.Time
	resetAsked string
	resetting  bool
	// drain is nil unless one is running.
	drain *drainRun
}

func newRuleRun(r *config.Rule, hostRoot string) *ruleRun {
	return &ruleRun{Rule: r, prober: newProber(r, hostRoot), known: plan.Rule{State: rule.State{Phase: rule.OK}}, shown: rule.OK}
}

func (a *Agent) rule(name string) *ruleRun {
	for _, r := range a.rules {
		if r.Name == name {
			return r
		}
	}
	return nil
}

// restart discards any check under way, and asks for one on today's terms.
func (r *ruleRun) restart() {
	r.epoch++
	r.prober.update(func(in *proberInput) {
		in.epoch, in.enabled = r.epoch, r.selected
		in.Facts, in.Reset, in.Active = r.known.Facts, r.resetting, r.known.Active()
	})
	r.prober.wake()
}

func (r *ruleRun) setSelected(selected bool) {
	if !selected {
		r.known, r.last = plan.Rule{State: rule.State{Phase: rule.OK}, Facts: r.known.Facts}, probed{}
		if r.resetting {
			r.known.Facts, r.resetting = nil, false
		}
	}
	if selected != r.selected {
		r.selected = selected
		r.restart()
	}
}

// resume makes a recorded rule fire, with fresh timers and no verdict yet.
func (r *ruleRun) resume(record state.Record) {
	revive := record.Active() && !r.known.Active()
	if !revive && maps.Equal(record.Facts, r.known.Facts) {
		return
	}
	if r.known.Facts = record.Facts; revive {
		r.known.State = rule.State{Phase: rule.Firing}
		r.known.Reason, r.known.Message = "Resumed", "the Node records the rule as firing"
	}
	r.restart()
}

func (r *ruleRun) reset(token string) {
	r.resetAsked, r.resetting = token, true
	r.restart()
}

func (a *Agent) takeResult(r *ruleRun, p probed) {
	if p.in.epoch != r.epoch {
		return
	}
	a.Log.Debug("probed", "rule", r.Name, "verdict", p.Verdict, "reason", p.Reason, "message", p.Message, "took", p.took)
	before := r.known
	r.last, r.resetting = p, r.resetting && p.late
	r.known.State = r.known.Next(p.Verdict, r.Policy, p.at)
	r.known.Reason, r.known.Message, r.known.Facts = p.Reason, p.Message, p.Facts
	if before.Phase != r.known.Phase || before.Verdict != p.Verdict {
		r.prober.update(func(in *proberInput) { in.Active = r.known.Active() })
		a.write.repairs.news, a.notes.repairs.news = true, true
		// A new decision does not wait out an old failure, though one
		// attempt is all that it gets.
		a.write.retry.until = time.Time{}
	}
	if unknown := p.Verdict == health.Unknown; unknown && before.Verdict != health.Unknown {
		a.Log.Warn("probe cannot tell", "rule", r.Name, "reason", p.Reason, "message", p.Message)
	} else if !unknown && before.Verdict == health.Unknown {
		a.Log.Info("probe can tell again", "rule", r.Name)
	}
}

// steer makes timers and drains follow a plan. It reports whether that changed
// what the plan was made from.
func (a *Agent) steer(ctx context.Context, p plan.Plan) (changed bool) {
	for _, r := range a.rules {
		out, planned := p.Rules[r.Name]
		if planned && out.Phase != r.shown {
			level := slog.LevelInfo
			if out.Phase == rule.Held || out.Phase == rule.Firing && r.Severity == config.Warning {
				level = slog.LevelWarn
			}
			a.Log.Log(ctx, level, "rule changed state", "rule", r.Name, "state", out.Phase, "reason", r.known.Reason, "message", r.known.Message)
			r.shown = out.Phase
		}
		if !out.Standing {
			r.known.Standing = time.Time{}
		} else if r.known.Standing.IsZero() {
			r.known.Standing, changed = time.Now(), true
		}
		for _, due := range []time.Time{r.known.Due(r.Policy), out.Due} {
			if !due.IsZero() && !due.Equal(r.woken) && a.reached(due) {
				r.woken = due
				r.prober.wake()
			}
		}
		a.steerDrain(ctx, r, r.Drain && out.Standing && r.known.Confirmed() && a.own.blocked == nil && !a.DryRun)
	}
	return changed
}
