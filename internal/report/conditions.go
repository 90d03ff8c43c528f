package report

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

const (
	// briskRewrite is for what holds up a drain or a gate. Only a few nodes have one at a time.
	briskRewrite = 5 * time.Second
	// A probe's message may change with each check, on every node at once. It is rewritten
	// half as often each time, from the first of these to the last.
	firstRewrite = 15 * time.Second
	lastRewrite  = 5 * time.Minute
)

// Conditions are those to write and to remove.
type Conditions struct {
	Set    []corev1.NodeCondition
	Remove []corev1.NodeConditionType
	// Waits are what those of Set say, by rule.
	Waits map[string]outage.Wait
	// Events are announced once the write has landed. They cover what no change of the Node reports.
	Events []Event
	// Wake is when a message that has to wait is due, or zero.
	Wake time.Time
}

// Empty reports whether there is nothing to write.
func (c Conditions) Empty() bool { return len(c.Set)+len(c.Remove) == 0 }

// DueConditions wait while the Node itself has to be written, unless they say that this is late.
// written has the Waits of earlier writes.
func DueConditions(in plan.Input, p plan.Plan, written map[string]outage.Wait) Conditions {
	existing, due := state.Conditions(in.Node), Conditions{Waits: map[string]outage.Wait{}}
	for _, name := range slices.Sorted(maps.Keys(existing)) {
		if !speaks(p.Outcomes[name]) && !p.Write {
			due.Remove = append(due.Remove, existing[name].Type)
		}
	}
	for _, name := range ruleNames(in, p) {
		old, o := existing[name], p.Outcomes[name]
		if !speaks(o) || answerIsNear(p, name, old) || p.Write && o.Wait.Reason != outage.TaintDelayed {
			continue
		}
		r := in.Config.Rule(name)
		c := condition(in, name, r, o, p.Lives[name])
		if c.Status != old.Status || c.Reason != old.Reason {
			due.Events = append(due.Events, conditionEvents(name, r, old, c)...)
		} else if at, wanted := rewriteAt(c, old, c.Reason == string(o.Wait.Reason) && o.Wait != written[name], in.Now); !wanted || in.Now.Before(at) {
			due.Wake = retry.Sooner(due.Wake, at)
			continue
		}
		c.LastHeartbeatTime, c.LastTransitionTime = metav1.NewTime(in.Now), metav1.NewTime(in.Now)
		if c.Status == old.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
		due.Set, due.Waits[name] = append(due.Set, c), o.Wait
	}
	return due
}

// speaks reports whether a rule has a condition. One that no longer applies has, while it keeps the node or is requested.
func speaks(o plan.Outcome) bool { return o.Selected || o.Wait.Reason != "" }

// ruleNames are those of the configuration, and then the removed ones that still matter.
func ruleNames(in plan.Input, p plan.Plan) (names []string) {
	for i := range in.Config.Rules {
		names = append(names, in.Config.Rules[i].Name)
	}
	return append(names, removedRules(p)...)
}

func removedRules(p plan.Plan) (names []string) {
	for name, o := range p.Outcomes {
		if o.Removed {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// answerIsNear reports whether a rule's condition waits for something that is due in a moment.
func answerIsNear(p plan.Plan, name string, old corev1.NodeCondition) bool {
	o := p.Outcomes[name]
	if !o.Selected {
		return false // no probe runs
	}
	_, drains := p.Drains[name]
	return p.Lives[name].Verdict == "" || o.Undecided ||
		old.Type != "" && o.Phase == rule.Pending ||
		drains && o.Progress == nil && old.Status == corev1.ConditionTrue
}

// rewriteAt is when a condition gets its new message, where its status and reason are as
// they were. That of a rule that is ok stays, since its figures change for ever.
func rewriteAt(c, old corev1.NodeCondition, waitsForOther bool, now time.Time) (due time.Time, wanted bool) {
	written, pace := old.LastHeartbeatTime.Time, outage.Reasons[outage.Reason(c.Reason)].Pace
	if written.After(now) {
		written = time.Time{} // by a clock that has been put back since
	}
	switch {
	case c.Message == old.Message:
		return time.Time{}, false
	case waitsForOther && pace == outage.AtOnce:
		return time.Time{}, true
	case waitsForOther && pace == outage.Brisk:
		return written.Add(briskRewrite), true
	case c.Status == corev1.ConditionFalse:
		return time.Time{}, false
	default:
		return written.Add(min(max(written.Sub(old.LastTransitionTime.Time), firstRewrite), lastRewrite)), true
	}
}

// condition takes no rule for one that has been removed.
func condition(in plan.Input, name string, r *config.Rule, o plan.Outcome, life rule.Life) corev1.NodeCondition {
	s := outage.Situation{Wait: o.Wait, HasNode: o.OutOfService && o.Stage != outage.InService, Phase: o.Phase, Life: life, Drained: o.Drained}
	if r != nil {
		s.Policy = r.Policy
	}
	if o.Phase == rule.Ignored {
		s.IgnoredBy = ignoredBy(state.IgnoreNote(in.Node, in.State.NamesOf(name), in.Now))
	}
	if o.Drained {
		s.LeftBehind = leftBehind(o)
	}
	words := outage.Tell(s)
	return corev1.NodeCondition{Type: state.ConditionType(name), Status: words.Status, Reason: string(words.Reason), Message: text.Clean(words.Message)}
}

func ignoredBy(note state.Note) string {
	if note.By == "" {
		return "the annotation " + state.IgnoreAnnotation + " names this rule"
	}
	return "ignored " + note.String()
}

// leftBehind names what a drained node still has.
func leftBehind(o plan.Outcome) (words string) {
	if len(o.Volumes) > 0 {
		words = "; still attached: " + text.Some(o.Volumes)
	}
	if len(o.Progress.Staying) > 0 {
		words += "; staying: " + pods.Some(o.Progress.Staying)
	}
	return words
}

func conditionEvents(name string, r *config.Rule, old, c corev1.NodeCondition) []Event {
	was, is := old.Status == corev1.ConditionTrue, c.Status == corev1.ConditionTrue
	message := fmt.Sprintf("rule %s: %s", name, c.Message)
	retires := r != nil && r.Probe.Retire != nil && r.Taint != nil
	switch meaning := outage.Reasons[outage.Reason(c.Reason)]; {
	case retires && is && !was:
		return []Event{{Warning: true, Reason: string(outage.Retired), Message: message}}
	case meaning.Trouble || meaning.Progress:
		return []Event{{Warning: meaning.Trouble, Reason: c.Reason, Message: message}}
	case r == nil || r.Taint != nil || was == is:
		return nil
	case is:
		return []Event{{Warning: r.Severity == config.Warning, Reason: "RuleFiring", Message: message}}
	default:
		return []Event{{Reason: "RuleCleared", Message: message}}
	}
}
