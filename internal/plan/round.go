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
)

// A round is one time that a label stands which brings a pod of the user's. Only the pods that come after the label count.

// earlierPodsGo is how long a round waits for the last round's pod to be deleted. If the label came
// back at once, the DaemonSet's controller might not notice, and make no new pod.
const earlierPodsGo = 5 * time.Second

// roundStep is how far a round has come. Its zero value follows no pods.
type roundStep struct {
	// Round is zero until it has begun.
	state.Round
	// words say what it waits for. undecided is true while they depend on an answer that is due in a moment.
	words     string
	undecided bool
	// failure has the words for one. failedPod is zero if that was a timeout.
	failure   string
	failedPod pods.Verifier
	// passedAt is the time of the list that shows every pod to have passed, or zero.
	passedAt time.Time
	// lacksPod is true while the label stands, and no pod has come.
	lacksPod bool
	// watch picks the pods to follow. Another watchNumber brings a new list of them.
	watch       pods.Match
	watchNumber int
	wake        time.Time
}

func (s roundStep) waits(words string) roundStep {
	s.words = words
	return s
}

// followRound begins the round if that is zero.
func (p *pass) followRound(pod *config.UserPod, round state.Round) roundStep {
	if round.Begun() {
		return p.continueRound(round, pod.Timeout)
	}
	s, seen := p.readPods(roundStep{watch: pod.Pods})
	if seen == nil {
		return s
	}
	if s.Round, s.wake = p.beginRound(pod, seen); !s.Begun() {
		return s.waits("it begins once an earlier pod has gone")
	}
	return p.judgeRound(s, pod.Timeout, seen)
}

// continueRound needs no rule, so that a round can outlast an edit.
func (p *pass) continueRound(round state.Round, timeout time.Duration) roundStep {
	round.Came = p.notAfterNow(round.Came)
	s := roundStep{Round: round, watch: round.Match}
	if !round.Came.IsZero() {
		// A pod has timed out only if a list made after its deadline still shows it running.
		if s.wake = round.Came.Add(timeout + time.Second); !p.Now.Before(s.wake) {
			s.watchNumber++
		}
	}
	s, seen := p.readPods(s)
	if seen == nil {
		return s
	}
	return p.judgeRound(s, timeout, seen)
}

// readPods returns nil unless the watch has a list.
func (p *pass) readPods(s roundStep) (roundStep, *podwatch.Sight) {
	seen := p.Pods.Verifiers[s.watch]
	switch {
	case seen == nil:
		s.undecided = true
		return s.waits("it reads the node's pods"), nil
	case seen.ListError != "":
		return s.waits(seen.ListError), nil
	default:
		return s, seen
	}
}

// beginRound notes the pods that are there, for the write that sets the label. It joins the round of a rule that
// has set the label already. While an earlier pod stays, it returns no round, but when to look again.
func (p *pass) beginRound(pod *config.UserPod, seen *podwatch.Sight) (state.Round, time.Time) {
	round := state.Round{Label: pod.Label.String(), Match: pod.Pods}
	for i := range p.Config.Rules {
		if other := p.State.Rules[p.Config.Rules[i].Name].Verify.Round; other.Label == round.Label && other.Match == round.Match {
			return other, time.Time{}
		}
	}
	staying := slices.ContainsFunc(seen.Verifiers, func(earlier pods.Verifier) bool { return !earlier.Leaving })
	if end := seen.At.Add(earlierPodsGo); staying && p.Now.Before(end) {
		return state.Round{}, end
	}
	for _, earlier := range seen.Verifiers {
		round = round.Without(earlier.UID)
	}
	return round, time.Time{}
}

// judgeRound passes a node once every new pod has passed, and fails it once one has failed.
func (p *pass) judgeRound(s roundStep, timeout time.Duration, seen *podwatch.Sight) roundStep {
	counted := slices.DeleteFunc(slices.Clone(seen.Verifiers), func(pod pods.Verifier) bool { return pod.Leaving || !s.Counts(pod.UID) })
	if i := slices.IndexFunc(counted, func(pod pods.Verifier) bool { return pod.Failure != "" }); i >= 0 {
		return roundStep{failure: fmt.Sprintf("pod %s: %s", counted[i].Pod, counted[i].Failure), failedPod: counted[i]}
	}
	if len(counted) > 0 {
		s.Came = cmp.Or(s.Came, p.stamp())
	}
	open := slices.IndexFunc(counted, func(pod pods.Verifier) bool { return !pod.Passed })
	var words string
	switch {
	case s.Came.IsZero():
		s.lacksPod = true
		return s.waits(p.noPod(s.Round))
	case len(counted) == 0:
		words = "its pod has gone, and no other has come"
	case open < 0:
		s.passedAt = seen.At
		return s
	case counted[open].Untested:
		words = "pod " + counted[open].Pod + " is Ready before it has tested anything; give it an init container or a readiness probe"
	default:
		words = strings.TrimSuffix("pod "+counted[open].Pod+" has not passed: "+counted[open].Stuck, ": ")
	}
	if s.wake = s.Came.Add(timeout + time.Second); !seen.At.Before(s.wake) {
		return roundStep{failure: fmt.Sprintf("after %s, %s", timeout, words)}
	}
	return s.waits(words + "; it has until " + s.wake.Format(time.RFC3339))
}

func (p *pass) noPod(round state.Round) string {
	words := fmt.Sprintf("no pod has come that matches %s; its DaemonSet must select the label %s, and tolerate the node's taints", round.Match, round.Label)
	key, value, _ := strings.Cut(round.Label, "=")
	if _, there := p.Node.Labels[key]; there && p.State.Labels[key] != value {
		words += ". Somebody else has set that label: remove it"
	}
	return words
}
