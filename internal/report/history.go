package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
	"github.com/taintd/taintd/pkg/taint"
)

// WithHistory returns a plan whose state tells what its write changes. Each entry comes
// from a difference between the two states, so that the next pass finds none.
func WithHistory(in plan.Input, p plan.Plan) plan.Plan {
	next := p.State
	var failures []state.Entry
	if next.Outages, failures = outages(in, p); !p.Write && len(failures) == 0 {
		return p
	}
	p.Write = true
	entries, byRule := resets(in, p), changesByRule(in.State, p.Changes)
	for _, r := range in.Config.Rules {
		entries = append(entries, ruleEntries(in, p, &r, byRule[r.Name])...)
		delete(byRule, r.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(byRule)) {
		e := state.Entry{Rule: name, Step: state.StepChanged, What: describe(byRule[name])}
		switch {
		case name != "":
			e.Why = "the rule no longer exists"
		case in.Config.StartupTaint != nil && removes(byRule[name], *in.Config.StartupTaint):
			e.Why = "every rule has reported"
		}
		entries = append(entries, e)
	}
	for _, e := range append(entries, failures...) {
		e.At = in.Now.UTC().Truncate(time.Second)
		next.History = next.History.With(e)
	}
	return p.WithState(next)
}

// changesByRule gives each change to the first rule that wants or wanted it.
func changesByRule(was state.State, changes []plan.Change) map[string][]plan.Change {
	byRule := map[string][]plan.Change{}
	// Taints come first, since they say the most. A label or cordon that leaves names no rule.
	last := ""
	for _, taints := range []bool{true, false} {
		for _, c := range announced(changes) {
			if (c.Kind == plan.TaintKind) != taints {
				continue
			}
			name := cmp.Or(c.Rules...)
			if !taints {
				name = cmp.Or(name, labelledBy(was, c), last)
			}
			byRule[name], last = append(byRule[name], c), cmp.Or(name, last)
		}
	}
	return byRule
}

func labelledBy(s state.State, c plan.Change) string {
	for _, name := range slices.Sorted(maps.Keys(s.Rules)) {
		if c.Kind == plan.LabelKind && (s.Rules[name].Label == c.What() || slices.Contains(s.Rules[name].PodLabels(), c.What())) {
			return name
		}
	}
	return ""
}

func ruleEntries(in plan.Input, p plan.Plan, r *config.Rule, changes []plan.Change) (entries []state.Entry) {
	o, was, record := p.Outcomes[r.Name], in.State.Rules[r.Name], p.State.Rules[r.Name]
	enter := func(step state.Step, what string, note state.Note) {
		entries = append(entries, state.Entry{Rule: r.Name, Step: step, What: what, Why: note.Reason, By: note.By})
	}
	why := cause(in, p, r.Name)
	if i := slices.IndexFunc(changes, func(c plan.Change) bool { return c.ForDaemons }); i >= 0 {
		why = state.Note{Reason: whyForDaemons(changes[i])}
	}
	if record.Request != was.Request && o.Request != nil && o.Request.Flags() != "" {
		enter(state.StepChanged, "requested with "+o.Request.Flags(), o.Request.Note)
	}
	if step, unchanged := stepOf(in, p, r, changes); step != "" {
		enter(step, cmp.Or(describe(changes), unchanged), why)
	}
	if was.Request != "" && record.Request == "" && (record.Active() || !was.Requested) {
		if by := state.StoppedBy(in.Node, was.Request); by != "" {
			enter(state.StepChanged, "the request has ended", state.Note{By: by, Reason: "the rule's own probe keeps the node"})
		}
	}
	switch note, _ := in.Pause.Set.At(in.Now).Covers(r.Name, p.State.Names); {
	case record.Paused && !was.Paused:
		enter(state.StepPaused, "paused", note)
	case was.Paused && !record.Paused && o.OutOfService:
		enter(state.StepResumed, "resumed", state.Note{})
	}
	if was.Drain.Done.IsZero() && !record.Drain.Done.IsZero() {
		enter(state.StepDrained, "drained", why)
	}
	switch {
	case o.Attempt != "" && beginsReboot(in, p):
		enter(state.StepRebooting, o.Attempt, why)
	case callsOffReboot(in, p, r):
		enter(state.StepChanged, "the reboot was called off", why)
	}
	return entries
}

// stepOf is "" if nothing has happened. unchanged says what has, where no Change does.
func stepOf(in plan.Input, p plan.Plan, r *config.Rule, changes []plan.Change) (step state.Step, unchanged string) {
	was, record := in.State.Rules[r.Name], p.State.Rules[r.Name]
	added := func(t corev1.Taint) bool {
		return taint.Contains(p.State.TaintsOn(p.Node), t) && (was.Taint == "" || !taint.Contains(in.State.TaintsOn(in.Node), t))
	}
	switch begins := !was.Active() && record.Active(); {
	case p.Outcomes[r.Name].RetiredBy != "" && was.Active():
		return state.StepChanged, "gives way"
	case record.Verify.Round.Begun() && !was.Verify.Round.Begun():
		return state.StepVerifying, "verifies"
	case slices.ContainsFunc(record.Granted(), added):
		return state.StepTainted, "fires, and " + record.Taint + " stands already"
	case record.Taint == "" && slices.ContainsFunc(was.Granted(), func(t corev1.Taint) bool { return removes(changes, t) }):
		return state.StepBack, ""
	case was.Active() && !record.Active():
		return state.StepCleared, "cleared"
	case record.Active() && r.DryRun != nil && (begins || !slices.Contains(in.State.Can.DryRun, r.Name)):
		return state.StepFires, "dry run: " + plan.Would(r.DryRun)
	case begins && r.Taint == nil:
		return state.StepFires, "fires"
	case p.Outcomes[r.Name].Shown == outage.Waiting && (begins || len(changes) > 0):
		return state.StepWaits, "waits"
	case len(changes) > 0:
		return state.StepChanged, ""
	default:
		return "", ""
	}
}

// cause is a person's word where there is one, and else the probe's.
func cause(in plan.Input, p plan.Plan, name string) state.Note {
	o, life, was, record := p.Outcomes[name], p.Lives[name], in.State.Rules[name], p.State.Rules[name]
	switch {
	case !o.Selected:
		return state.Note{Reason: "the rule no longer selects this node"}
	case o.Phase == rule.Ignored:
		note := state.IgnoreNote(in.Node, in.State.NamesOf(name), in.Now)
		return state.Note{Reason: cmp.Or(note.Reason, "the rule is ignored"), By: note.By}
	case o.Wait.Reason == outage.DryRun && was.Taint != "":
		return state.Note{Reason: "the rule is in a dry run"}
	case o.RetiredBy != "":
		return state.Note{Reason: "rule " + o.RetiredBy + " has retired the node"}
	case o.Verified:
		return state.Note{Reason: "the node has passed its verify", By: state.StoppedBy(in.Node, was.Request)}
	case record.Verify.Failed != "" && record.Verify.Owed():
		return state.Note{Reason: "the node has failed its verify"}
	case record.Verify.Owed():
		return state.Note{Reason: "a pod is to verify the node"}
	case record.Retry.After(was.Retry):
		return state.Note{Reason: o.Wait.Message}
	case o.Request != nil && record.Active() && (life.Own != health.Firing || o.Request.Reboot != nil):
		return o.Request.Note
	case was.Requested && !record.Active():
		return state.Note{Reason: "the request has ended", By: state.StoppedBy(in.Node, was.Request)}
	case o.Shown == outage.Waiting && o.Wait.Message != "":
		return state.Note{Reason: life.Last.Message + "; " + o.Wait.Message}
	default:
		return state.Note{Reason: life.Last.Message}
	}
}

func removes(changes []plan.Change, t corev1.Taint) bool {
	return slices.ContainsFunc(changes, func(c plan.Change) bool { return c.Kind == plan.TaintKind && !c.Added && c.Taint.MatchTaint(&t) })
}

// describe puts what was added before what was removed. It is for a table's
// cell, so it leaves out a soft taint that has only made way for the real one.
func describe(changes []plan.Change) string {
	added := slices.DeleteFunc(slices.Clone(changes), func(c plan.Change) bool { return !c.Added })
	removed := slices.DeleteFunc(slices.Clone(changes), func(c plan.Change) bool {
		return c.Added || c.Taint.Effect == corev1.TaintEffectPreferNoSchedule &&
			slices.ContainsFunc(added, func(a plan.Change) bool { return a.Taint.Key == c.Taint.Key })
	})
	var sentences []string
	if len(added) > 0 {
		sentences = append(sentences, "added "+things(added))
	}
	if len(removed) > 0 {
		sentences = append(sentences, "removed "+things(removed))
	}
	return strings.Join(sentences, "; ")
}

// things names a label only where no taint says whose it is.
func things(changes []plan.Change) string {
	var names []string
	for _, c := range changes {
		switch {
		case c.Kind == plan.CordonKind:
			names = append(names, "the cordon")
		case c.Kind == plan.LabelKind && plan.AnyTaint(changes):
			names = append(names, "its label")
		case c.Kind == plan.LabelKind:
			names = append(names, "label "+c.What())
		case c.Kind == plan.AnnotationKind:
			names = append(names, "its annotations")
		default:
			names = append(names, c.What())
		}
	}
	return strings.Join(slices.Compact(names), ", ")
}

func resets(in plan.Input, p plan.Plan) (entries []state.Entry) {
	before, next := state.ParseResets(in.State.Reset), state.ParseResets(p.State.Reset)
	for _, r := range in.Config.Rules {
		if token := next.Since(before, p.State.NamesOf(r.Name)); token != "" {
			note := state.ResetNote(in.Node, token)
			entries = append(entries, state.Entry{Rule: r.Name, Step: state.StepReset, What: "reset", Why: note.Reason, By: note.By})
		}
	}
	if len(entries) == len(in.Config.Rules) && len(entries) > 1 {
		for i := range entries {
			entries[i].Rule = ""
		}
		return slices.Compact(entries)
	}
	return entries
}
