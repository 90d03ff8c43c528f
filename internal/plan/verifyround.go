package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/podwatch"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// A round is one time that a verify's label stands. Only the pods that come after the label count.

// earlierPodsGo is how long a round waits for the last round's pod to be deleted. If the label came
// back at once, the DaemonSet's controller might not notice, and make no new pod.
const earlierPodsGo = 5 * time.Second

func (p *pass) followRound(r *ruleView, v verifyStep) verifyStep {
	v.watches = true
	if came := v.record.Round.Came; !came.IsZero() {
		// A pod has timed out only if a list made after its deadline still shows it running.
		if v.wake = came.Add(r.Verify.Timeout + time.Second); !p.Now.Before(v.wake) {
			v.watchNumber++
		}
	}
	switch seen := p.Pods.Verifiers[r.Verify.Pods]; {
	case seen == nil:
		return v.waitsAMoment("it reads the node's pods")
	case seen.ListError != "":
		return v.waits(seen.ListError)
	case !v.record.Round.Begun():
		return p.beginRound(r, v, seen)
	default:
		return p.judgeRound(r, v, seen)
	}
}

// beginRound notes the pods that are there, in the write that sets the label. It joins the round of a rule that has set the label already.
func (p *pass) beginRound(r *ruleView, v verifyStep, seen *podwatch.Sight) verifyStep {
	round := state.Round{Label: r.Verify.Label.String(), Match: r.Verify.Pods}
	for _, pod := range seen.Verifiers {
		round = round.Without(pod.UID)
	}
	staying := slices.ContainsFunc(seen.Verifiers, func(pod pods.Verifier) bool { return !pod.Leaving })
	for i := range p.Config.Rules {
		if other := p.State.Rules[p.Config.Rules[i].Name].Verify.Round; other.Label == round.Label && other.Match == round.Match {
			round, staying = other, false
		}
	}
	if v.wake = seen.At.Add(earlierPodsGo); staying && p.Now.Before(v.wake) {
		return v.waits("it begins once an earlier pod has gone")
	}
	v.record.Round = round
	return p.judgeRound(r, v, seen)
}

// judgeRound passes a node once every new pod has passed, and fails it once one has failed.
func (p *pass) judgeRound(r *ruleView, v verifyStep, seen *podwatch.Sight) verifyStep {
	round := &v.record.Round
	counted := slices.DeleteFunc(slices.Clone(seen.Verifiers), func(pod pods.Verifier) bool { return pod.Leaving || !round.Counts(pod.UID) })
	if i := slices.IndexFunc(counted, func(pod pods.Verifier) bool { return pod.Failure != "" }); i >= 0 {
		return v.failed(fmt.Sprintf("pod %s: %s", counted[i].Pod, counted[i].Failure))
	}
	if len(counted) > 0 {
		round.Came = cmp.Or(round.Came, p.stamp())
	}
	open := slices.IndexFunc(counted, func(pod pods.Verifier) bool { return !pod.Passed })
	var words string
	switch {
	case round.Came.IsZero():
		v.lacksPod = true
		return v.waits(p.noPod(r.Verify))
	case len(counted) == 0:
		words = "its pod has gone, and no other has come"
	case open < 0:
		return judgeProbe(r, v, seen.At)
	case counted[open].Untested:
		words = "pod " + counted[open].Pod + " is Ready before it has tested anything; give it an init container or a readiness probe"
	default:
		words = strings.TrimSuffix("pod "+counted[open].Pod+" has not passed: "+counted[open].Stuck, ": ")
	}
	end := round.Came.Add(r.Verify.Timeout + time.Second)
	if !seen.At.Before(end) {
		return v.failed(fmt.Sprintf("after %s, %s", r.Verify.Timeout, words))
	}
	v.wake = end
	return v.waits(words + "; it has until " + end.Format(time.RFC3339))
}

func (p *pass) noPod(v *config.Verify) string {
	words := fmt.Sprintf("no pod has come that matches %s; its DaemonSet must select the label %s, and tolerate the node's taints", v.Pods, v.Label)
	if _, there := p.Node.Labels[v.Label.Key]; there && p.State.Labels[v.Label.Key] != v.Label.Value {
		words += ". Somebody else has set that label: remove it"
	}
	return words
}

// judgeProbe asks the rule's probe once more, since the pod may have brought the fault back.
// After a request, a probe that cannot tell will do.
func judgeProbe(r *ruleView, v verifyStep, passedAt time.Time) verifyStep {
	v.recheck = passedAt
	switch sound := isWell(r.life) || r.stored.Requested && r.life.Verdict == health.Unknown; {
	case r.life.Verdict == "" || r.life.To.Before(passedAt):
		return v.waitsAMoment("the pod has passed")
	case !sound:
		return v.waits("the pod has passed, and the probe has not: " + r.life.Last.Message)
	default:
		v.passed = true
		return v
	}
}
