package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
)

// Report is how each rule's last outages went. Its JSON is a public format.
type Report struct {
	Rules    []RuleReport `json:"rules"`
	Problems []Problem    `json:"problems,omitempty"`
}

// RuleReport has the nodes that a rule has taken, or waits to take.
type RuleReport struct {
	Rule  string       `json:"rule"`
	Total int          `json:"total"`
	Done  int          `json:"done"`
	Waves []WaveReport `json:"waves"`
	// Kernels counts those nodes by the version that their kubelets report.
	Kernels map[string]int `json:"kernels"`
	// Finishes is an estimate for the whole fleet, or when the last node was done. It is zero until one is.
	Finishes time.Time    `json:"finishes,omitzero"`
	Nodes    []NodeReport `json:"nodes"`
}

// WaveReport is how far one wave is.
type WaveReport struct {
	Name  string `json:"name"`
	Total int    `json:"total"`
	Done  int    `json:"done"`
}

// Outcome is where an outage has come to.
type Outcome string

// The outcomes.
const (
	Done    Outcome = "done"
	Active  Outcome = "active"
	Waiting Outcome = "waiting"
	Failed  Outcome = "failed"
	// DryRun is for a node that the rule would have taken.
	DryRun Outcome = "dryRun"
)

// NodeReport is one rule's last outage on one node.
type NodeReport struct {
	Node    string  `json:"node"`
	Outcome Outcome `json:"outcome"`
	// OutSeconds leaves out the time in the queue.
	OutSeconds int64  `json:"outSeconds"`
	Reboots    int    `json:"reboots"`
	Why        string `json:"why"`
	// Reason is the same for the nodes that share a cause.
	Reason outage.Reason `json:"-"`
	// over is true if the rule neither has the node, nor waits for it.
	over bool
}

// Period is the outages that a report covers.
type Period struct {
	// Since leaves out those that ended before it.
	Since func() time.Time
	// WholeRollouts keeps those all the same that have ended while a node has been waiting for planned work, as it still does.
	WholeRollouts bool
}

// ReadReport takes a rule, or "" for all.
func ReadReport(ctx context.Context, c *cluster.Client, nodes Selection, rule string, period Period) (Report, error) {
	r, survey := Report{Rules: []RuleReport{}}, newBudgetSurvey()
	if err := nodes.Each(ctx, c, func(node *corev1.Node) {
		stored, err := state.Of(node)
		if err != nil && !errors.Is(err, state.ErrAbsent) {
			r.Problems = append(r.Problems, Problem{Node: node.Name, Message: err.Error()})
		}
		survey.add(node, stored, c.Now())
	}); err != nil {
		return r, err
	}
	names := slices.Sorted(maps.Keys(survey.work))
	if rule != "" && survey.work[rule] == nil {
		return r, fmt.Errorf("%w rule %q: the nodes have %s", ErrUnknown, rule, cmp.Or(strings.Join(names, ", "), "none"))
	}
	fleet := survey
	if nodes.isPartial() && len(survey.users) > 0 {
		var err error
		if fleet, err = surveyFleet(ctx, c); err != nil {
			fleet, r.Problems = newBudgetSurvey(), append(r.Problems, Problem{Message: "cannot estimate without the other Nodes: " + err.Error()})
		}
	}
	for _, name := range names {
		w := period.of(survey.work[name])
		if len(w.participants) == 0 || rule != "" && rule != name {
			continue
		}
		one := w.report(name)
		if whole := fleet.work[name]; whole != nil && slices.ContainsFunc(w.participants, participant.isOpen) {
			one.Finishes = fleet.estimate(period.of(whole), c.Now())
		}
		r.Rules = append(r.Rules, one)
	}
	return r, nil
}

func (p Period) of(w *work) *work {
	if p.WholeRollouts {
		return w.since(retry.Sooner(p.Since(), w.began()))
	}
	return w.since(p.Since())
}

// report has no estimate.
func (w *work) report(rule string) RuleReport {
	r := RuleReport{Rule: rule, Total: len(w.participants), Done: w.done(), Waves: w.waves(), Kernels: map[string]int{}}
	for _, p := range w.participants {
		if r.Nodes = append(r.Nodes, p.NodeReport); p.kernel != "" {
			r.Kernels[p.kernel]++
		}
		if r.Done == r.Total {
			r.Finishes = retry.Later(r.Finishes, p.ended)
		}
	}
	return r
}

// nodeReport has no Outcome where there is nothing to tell.
func nodeReport(node *corev1.Node, stored state.State, name string, requested bool, now time.Time) NodeReport {
	// rebootTakes is when the alert TaintdRebootStuck gives a node up too.
	const rebootTakes = 30 * time.Minute
	status, last := ruleStatus(node, name, stored, state.Conditions(node)[name]), stored.Outages[name]
	r := NodeReport{Node: node.Name, Why: status.Why(), Reason: status.Reason}
	switch gaveUp := last.Failed == string(outage.DrainGaveUp) && last.Ended.IsZero(); {
	case gaveUp && status.Stage == outage.Waiting:
		r.Outcome, r.Why = Failed, strings.TrimSuffix("its last drain gave up, blocked by "+last.Blockers, ", blocked by ")+"; "+r.Why
	case outage.Reasons[status.Reason].Failed || status.Retired:
		r.Outcome = Failed
	case status.Stage == outage.Waiting:
		r.Outcome = Waiting
	case status.Stage != outage.InService && stored.Reboot.Boot != "" && now.Sub(stored.Reboot.At) > rebootTakes:
		r.Outcome, r.Why = Failed, "it is not back from its reboot of "+stamp(stored.Reboot.At)+"; "+r.Why
	case status.Stage != outage.InService:
		r.Outcome = Active
	case requested && !status.record.Active():
		r.Outcome, r.Why = Waiting, notTakenUp
	case last.DryRun && last.Ended.IsZero():
		r.Outcome = DryRun
	case last.DryRun:
		r.Outcome, r.Why, r.Reason, r.over = DryRun, "it would have been out until "+stamp(last.Ended), "", true
	case last.Ended.IsZero():
		return NodeReport{}
	case last.Cut != "":
		r.Outcome, r.Why, r.over = Failed, last.Cut, true
	default:
		r.Outcome, r.Why, r.over = Done, "", true
	}
	if at, down := downSince(node); down && r.Outcome != Done {
		r.Why += "; it is not Ready since " + stamp(at)
	}
	// A node that waits has yet to begin its outage, unless it has given one up.
	if r.Outcome != Waiting || last.Ended.IsZero() && !last.DryRun {
		r.OutSeconds, r.Reboots = int64(last.Read(now).Seconds()), last.Reboots
	}
	return r
}
