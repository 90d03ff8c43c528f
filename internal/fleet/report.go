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
	Nodes []NodeReport `json:"nodes"`
}

// Outcome is where an outage has come to.
type Outcome string

// The outcomes.
const (
	Done    Outcome = "done"
	Active  Outcome = "active"
	Waiting Outcome = "waiting"
	Failed  Outcome = "failed"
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
}

// ReadReport leaves out the outages that ended before since. rule is "" for all.
func ReadReport(ctx context.Context, c *cluster.Client, nodes Selection, rule string, since time.Time) (Report, error) {
	r, byRule, known, now := Report{Rules: []RuleReport{}}, map[string][]NodeReport{}, map[string]bool{}, time.Now()
	err := nodes.Each(ctx, c, func(node *corev1.Node) {
		stored, err := state.Of(node)
		if err != nil && !errors.Is(err, state.ErrAbsent) {
			r.Problems = append(r.Problems, Problem{Node: node.Name, Message: err.Error()})
		}
		for _, name := range rulesOf(node, stored) {
			known[name] = true
			if one := nodeReport(node, stored, name, since, now); one.Outcome != "" && (rule == "" || rule == name) {
				byRule[name] = append(byRule[name], one)
			}
		}
	})
	if err == nil && rule != "" && !known[rule] {
		err = fmt.Errorf("%w rule %q: the nodes have %s", ErrUnknown, rule, cmp.Or(strings.Join(slices.Sorted(maps.Keys(known)), ", "), "none"))
	}
	for _, name := range slices.Sorted(maps.Keys(byRule)) {
		r.Rules = append(r.Rules, RuleReport{name, byRule[name]})
	}
	return r, err
}

// nodeReport has no Outcome where there is nothing to tell.
func nodeReport(node *corev1.Node, stored state.State, name string, since, now time.Time) NodeReport {
	// rebootTakes is when the alert TaintdRebootStuck gives a node up too.
	const rebootTakes = 30 * time.Minute
	status, last := ruleStatus(node, name, stored, state.Conditions(node)[name]), stored.Outages[name]
	r := NodeReport{Node: node.Name, Why: status.Why(), Reason: status.Reason}
	_, requested := liveRequests(node, &stored, now)[name]
	switch {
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
	case last.Ended.IsZero() || last.Ended.Before(since):
		return NodeReport{}
	case last.Cut != "":
		r.Outcome, r.Why = Failed, last.Cut
	default:
		r.Outcome, r.Why = Done, ""
	}
	if at, down := downSince(node); down && r.Outcome != Done {
		r.Why += "; it is not Ready since " + stamp(at)
	}
	// A node that waits has yet to begin its outage, unless it has given one up.
	if r.Outcome != Waiting || last.Ended.IsZero() {
		r.OutSeconds, r.Reboots = int64(last.Read(now).Seconds()), last.Reboots
	}
	return r
}
