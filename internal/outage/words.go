package outage

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/pkg/health"
)

// Situation is all that the words for a rule depend on.
type Situation struct {
	Wait    Wait
	HasNode bool
	// Phase is the rule's in the cluster. Life has the probe's own.
	Phase  rule.Phase
	Life   rule.Life
	Policy rule.Policy
	// IgnoredBy says who has had the rule ignored, and LeftBehind what a drained node still has.
	IgnoredBy, LeftBehind string
	// Drained is true if the rule's drain has reported that.
	Drained bool
}

// Words are what a rule says. They become its condition, and the commands quote that.
type Words struct {
	Status  corev1.ConditionStatus
	Reason  Reason
	Message string
}

// Tell is the one source of a rule's words. What the node waits for comes first, unless the probe has more to say.
func Tell(s Situation) Words {
	const yes, no = corev1.ConditionTrue, corev1.ConditionFalse
	probe := Words{yes, Reason(s.Life.Last.Reason), s.Life.Last.Message}
	rank := Reasons[s.Wait.Reason].Rank
	switch {
	case s.Wait.Reason == RuleChanged && !s.HasNode && s.Phase != rule.Waiting:
		return s.waits(no) // a request has yet to take the node, and will not
	case rank == OverAll:
		return s.waits(yes)
	case s.Phase == rule.Ignored:
		return Words{no, Ignored, s.IgnoredBy}
	case s.Phase == rule.Pending:
		return Words{no, Pending, fmt.Sprintf("fires if this lasts %s: %s", s.Policy.For, probe.Message)}
	case !s.Life.Active():
		return s.atRest(probe)
	case s.Wait.Reason == DryRun:
		return s.waits(no) // so that no other controller acts on it
	case rank == OverVerdict:
		return s.waits(yes)
	case s.Life.Verdict == health.Unknown:
		return Words{yes, ProbeUnknown, "nothing changes while the probe cannot tell: " + probe.Message}
	case s.Life.Phase == rule.Recovering:
		return Words{yes, Recovering, fmt.Sprintf("clears if this lasts %s: %s", s.Policy.ClearAfter, probe.Message)}
	case s.Wait.Reason != "":
		return s.waits(yes)
	case s.Drained:
		return Words{yes, Drained, probe.Message + s.LeftBehind}
	default:
		return probe
	}
}

// atRest is for a rule whose probe does not fire.
func (s Situation) atRest(probe Words) Words {
	switch {
	case s.Life.Verdict == health.Unknown:
		probe.Status = corev1.ConditionUnknown
	case s.Wait.Reason != "":
		return s.waits(corev1.ConditionFalse)
	default:
		probe.Status = corev1.ConditionFalse
	}
	return probe
}

func (s Situation) waits(status corev1.ConditionStatus) Words {
	w := Words{status, s.Wait.Reason, s.Wait.Message}
	switch probe, quotes := s.Life.Last.Message, Reasons[w.Reason].Quotes; {
	case probe == "":
	case quotes == ProbeAfter:
		w.Message += "; " + probe
	case quotes == ProbeBefore:
		w.Message = probe + "; " + w.Message
	}
	return w
}

// Doing is what a rule in a stage, with that reason, is doing to its node. It is a few words for a table, or "".
func Doing(stage Stage, reason Reason) string {
	switch {
	case stage == Waiting || stage == Tainted || Reasons[reason].Halts:
		return Reasons[reason].Waiting
	case stage == InService || stage == Starting:
		return ""
	default:
		return string(stage)
	}
}
