package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// Status is the fleet at a glance. Its JSON is a public format.
type Status struct {
	Nodes    int          `json:"nodes"`
	Rules    []RuleStatus `json:"rules"`
	Budgets  []BudgetUse  `json:"budgets"`
	Rollouts []Rollout    `json:"rollouts"`
	// NoAgent are the nodes with no running agent pod; what they show may be old.
	NoAgent []string `json:"noAgent"`
	// Stopped are those of them whose pod says why. NotReady are the agents that run and are not ready.
	Stopped  []Problem `json:"stopped"`
	NotReady []Problem `json:"notReady"`
	// Down are the nodes whose Node is not Ready.
	Down []Down `json:"down"`
	// Problems are what cannot be read, and what taintd has left and does not own.
	Problems []Problem `json:"problems"`
	Pauses   []Pause   `json:"pauses"`
	Requests []Request `json:"requests"`
	// Scheduled are the requests that have yet to begin.
	Scheduled []Request `json:"scheduled"`
}

// Down is a node that is not Ready.
type Down struct {
	Node  string    `json:"node"`
	Since time.Time `json:"since,omitzero"`
}

// Pause is one entry of the pause. Its Rule may be pause.All.
type Pause struct {
	Rule string `json:"rule"`
	state.Note
}

// Request is a request for maintenance that is not spent.
type Request struct {
	Node string `json:"node"`
	Rule string `json:"rule"`
	state.Note
	Reboot bool      `json:"reboot"`
	From   time.Time `json:"from,omitzero"`
}

// RuleStatus is one rule on one node.
type RuleStatus struct {
	Node  string     `json:"node"`
	Rule  string     `json:"rule"`
	State rule.Phase `json:"state"`
	// Unknown is true while the probe cannot tell.
	Unknown bool `json:"unknown"`
	DryRun  bool `json:"dryRun,omitempty"`
	// Retired is true while a rule that retires nodes has this one.
	Retired bool          `json:"retired,omitempty"`
	Taints  []string      `json:"taints"`
	Since   time.Time     `json:"since,omitzero"`
	Reason  outage.Reason `json:"reason"`
	Message string        `json:"message"`
	// MessageAt is when the agent wrote Message.
	MessageAt time.Time `json:"messageAt,omitzero"`
	// Doing is for people, such as "draining, 3 pods left", or "".
	Doing string `json:"doing"`
	// PodsLeft is nil unless the rule drains, and they were counted.
	PodsLeft *int         `json:"podsLeft,omitempty"`
	Stage    outage.Stage `json:"stage"`

	record state.Record
}

// Unremarkable reports whether the rule is ok, and keeps no slot.
func (r RuleStatus) Unremarkable() bool {
	return r.State == rule.OK && !r.Unknown && r.Stage != outage.IsSettling && r.Reason != outage.RuleChanged
}

// Problem is a node that needs a look, or with no Node the cluster.
type Problem struct {
	Node    string `json:"node"`
	Message string `json:"message"`
	// Like is the same for those that share a cause, where their messages name their pods.
	Like string `json:"-"`
}

// ReadStatus covers some nodes, and the budgets and pauses of the whole fleet. It fails only if it cannot read the Nodes.
func ReadStatus(ctx context.Context, c *cluster.Client, nodes Selection) (Status, error) {
	s := Status{
		Rules: []RuleStatus{}, Budgets: []BudgetUse{}, NoAgent: []string{}, Stopped: []Problem{}, NotReady: []Problem{}, Down: []Down{},
		Problems: []Problem{}, Pauses: []Pause{}, Requests: []Request{}, Scheduled: []Request{}, Rollouts: []Rollout{},
	}
	var agents map[string]agentPod
	var agentsErr error
	var beside sync.WaitGroup
	beside.Go(func() { agents, agentsErr = readAgents(ctx, c) })

	budgets := newBudgetSurvey()
	installs, active := map[string]bool{}, map[string]bool{}
	err := nodes.Each(ctx, c, func(node *corev1.Node) {
		stored := s.add(node, c.Now())
		installs[stored.Install], active[node.Name] = true, len(stored.Taints) > 0
		budgets.add(node, stored, c.Now())
	})
	if beside.Wait(); err != nil {
		return s, err
	}
	s.Nodes = len(budgets.nodes)
	if agentsErr == nil {
		expected := s.expectAgents(ctx, c, budgets.nodes, agents, active)
		beside.Go(func() { s.addAgents(ctx, c, expected, agents) })
	} else {
		s.cannot("tell which agents run", agentsErr)
	}
	beside.Go(func() { s.countPods(ctx, c) })
	delete(installs, "")
	for _, install := range slices.Sorted(maps.Keys(installs)) {
		s.addPauses(ctx, c.In(install))
	}
	s.addBudgets(ctx, c, nodes, budgets)
	beside.Wait()
	return s, ctx.Err()
}

func (s *Status) cannot(what string, err error) {
	s.Problems = append(s.Problems, Problem{Message: "cannot " + what + ": " + err.Error()})
}

// addBudgets reads the other Nodes too if it must: a budget's limit, its queue and a rollout are the whole fleet's.
func (s *Status) addBudgets(ctx context.Context, c *cluster.Client, nodes Selection, survey *budgetSurvey) {
	leases, err := c.ListLeases(ctx, slot.BudgetLabel)
	if err == nil && nodes.isPartial() && len(leases)+len(survey.users) > 0 {
		survey, err = surveyFleet(ctx, c)
	}
	if err != nil {
		s.cannot("show the budgets", err)
		return
	}
	s.Budgets, s.Rollouts = survey.use(leases), survey.rollouts(c.Now())
}

func (s *Status) addPauses(ctx context.Context, c *cluster.Client) {
	object, err := c.GetConfigMap(ctx, pause.Name)
	if err != nil {
		s.cannot("tell whether a rule is paused", err)
	}
	set := pause.Of(object).At(c.Now())
	for _, key := range slices.Sorted(maps.Keys(set)) {
		s.Pauses = append(s.Pauses, Pause{key, state.Note{By: set[key].By, At: set[key].At, Until: set[key].Until, Reason: set[key].Reason}})
	}
}

// add returns the Node's state, which is empty if it has none.
func (s *Status) add(node *corev1.Node, now time.Time) state.State {
	stored, err := state.Of(node)
	if err != nil && !errors.Is(err, state.ErrAbsent) {
		s.Problems = append(s.Problems, Problem{Node: node.Name, Message: err.Error()})
	}
	conditions := state.Conditions(node)
	for _, name := range rulesOf(node, stored) {
		s.Rules = append(s.Rules, ruleStatus(node, name, stored, conditions[name]))
	}
	if _, err := state.RequestsOf(node); err != nil {
		s.Problems = append(s.Problems, Problem{Node: node.Name, Message: err.Error()})
	}
	requests := openRequests(node, now)
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		r, list := requests[name], &s.Scheduled
		if stored.Begun(name, r, now) {
			list = &s.Requests
		}
		r.Scope = "" // it is no part of this format
		*list = append(*list, Request{Node: node.Name, Rule: name, Note: r.Note, Reboot: r.Reboot != nil, From: r.From})
	}
	if since, down := downSince(node); down {
		s.Down = append(s.Down, Down{node.Name, since})
	}
	if left := leftovers(node, stored); left != "" {
		s.Problems = append(s.Problems, Problem{Node: node.Name, Message: left})
	}
	return stored
}

func ruleStatus(node *corev1.Node, name string, stored state.State, c corev1.NodeCondition) RuleStatus {
	record := stored.Rules[name]
	r := RuleStatus{
		Node: node.Name, Rule: name, State: rule.OK, Taints: []string{}, Reason: outage.Reason(c.Reason), Message: c.Message,
		Unknown: c.Status == corev1.ConditionUnknown || c.Reason == string(outage.ProbeUnknown),
		Since:   cmp.Or(record.Since, c.LastTransitionTime.UTC()), MessageAt: c.LastHeartbeatTime.UTC(), record: record,
		DryRun: slices.Contains(stored.Can.DryRun, name),
	}
	for _, t := range stored.TaintsOf(name) {
		if taint.Contains(node.Spec.Taints, t) {
			r.Taints = append(r.Taints, t.ToString())
		}
	}
	if t, stands := standing(node, &stored, record); stands && !slices.Contains(r.Taints, t.ToString()) {
		r.Taints = append(r.Taints, t.ToString())
	}
	r.Stage = outage.FactsOf(node, &stored, name).Shown()
	r.Retired = record.Retired && record.Taint != ""
	switch {
	case r.Reason == outage.Ignored:
		// The condition may have been False for long before.
		r.State, r.Since = rule.Ignored, r.MessageAt
	case r.Reason == outage.Pending:
		r.State = rule.Pending
	case !record.Active() && c.Status != corev1.ConditionTrue && r.Reason != outage.NotSettled:
	case r.Reason == outage.Recovering || r.Stage == outage.IsVerifying || r.Stage == outage.IsSettling:
		r.State = rule.Recovering
	case r.Stage == outage.Waiting || r.Reason == outage.Retired:
		r.State = rule.Waiting
	default:
		r.State = rule.Firing
	}
	r.Doing = doing(r)
	return r
}

// standing returns a rule's own taint, and whether the Node counts as having it.
func standing(node *corev1.Node, s *state.State, record state.Record) (corev1.Taint, bool) {
	t, err := taint.Parse(record.Taint)
	return t, err == nil && taint.Contains(s.TaintsOn(node), t)
}
