package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// Status is the fleet at a glance. Its JSON is a public format.
type Status struct {
	Nodes   int          `json:"nodes"`
	Rules   []RuleStatus `json:"rules"`
	Budgets []BudgetUse  `json:"budgets"`
	// NoAgent are the nodes with no running agent pod; what they show may be old.
	NoAgent []string `json:"noAgent"`
	// Problems are the nodes whose state cannot be read.
	Problems []Problem `json:"problems"`
}

// RuleStatus is one rule on one node.
type RuleStatus struct {
	Node  string     `json:"node"`
	Rule  string     `json:"rule"`
	State rule.Phase `json:"state"`
	// Unknown is true while the probe cannot tell.
	Unknown bool      `json:"unknown"`
	Taints  []string  `json:"taints"`
	Since   time.Time `json:"since,omitzero"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
}

// BudgetUse is one group of one budget that has a slot taken.
type BudgetUse struct {
	Budget string `json:"budget"`
	Group  string `json:"group"`
	// MaxNodes is the limit as the latest claim found it.
	MaxNodes int      `json:"maxNodes"`
	Holders  []string `json:"holders"`
}

// Problem is a node that needs a look.
type Problem struct {
	Node    string `json:"node"`
	Message string `json:"message"`
}

// ReadStatus covers one node, or all if the name is empty.
func ReadStatus(ctx context.Context, c *cluster.Client, name string) (Status, error) {
	s := Status{Rules: []RuleStatus{}, NoAgent: []string{}, Problems: []Problem{}}
	var names []string
	add := func(node *corev1.Node) {
		names = append(names, node.Name)
		s.add(node)
	}
	if name == "" {
		if err := c.EachNode(ctx, "", add); err != nil {
			return s, err
		}
	} else {
		node, err := Node(ctx, c, name)
		if err != nil {
			return s, err
		}
		add(node)
	}
	covered := map[string]bool{}
	if err := c.EachAgentPod(ctx, func(pod *corev1.Pod) {
		running := slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil })
		covered[pod.Spec.NodeName] = covered[pod.Spec.NodeName] || running
	}); err != nil {
		return s, err
	}
	s.Nodes = len(names)
	s.NoAgent = append(s.NoAgent, slices.DeleteFunc(names, func(name string) bool { return covered[name] })...)
	leases, err := c.ListLeases(ctx, slot.BudgetLabel)
	s.Budgets = budgetUse(leases)
	return s, err
}

func (s *Status) add(node *corev1.Node) {
	stored, err := state.Of(node)
	if err != nil && !errors.Is(err, state.ErrAbsent) {
		s.Problems = append(s.Problems, Problem{node.Name, err.Error()})
	}
	conditions := state.Conditions(node)
	for _, name := range rulesOf(node, stored) {
		s.Rules = append(s.Rules, ruleStatus(node, name, stored, conditions[name]))
	}
}

func ruleStatus(node *corev1.Node, name string, stored state.State, c corev1.NodeCondition) RuleStatus {
	record := stored.Rules[name]
	r := RuleStatus{
		Node: node.Name, Rule: name, State: rule.OK, Taints: []string{}, Reason: c.Reason, Message: c.Message,
		Unknown: c.Status == corev1.ConditionUnknown || c.Reason == state.ReasonUnknown,
		Since:   cmp.Or(record.Since, c.LastTransitionTime.UTC()),
	}
	for _, t := range stored.TaintsOf(name) {
		if taint.Contains(node.Spec.Taints, t) {
			r.Taints = append(r.Taints, t.ToString())
		}
	}
	if t, stands := standing(node, record); stands && !slices.Contains(r.Taints, t.ToString()) {
		r.Taints = append(r.Taints, t.ToString())
	}
	switch {
	case c.Reason == state.ReasonIgnored:
		r.State = rule.Ignored
	case c.Reason == state.ReasonPending:
		r.State = rule.Pending
	case !record.Active() && c.Status != corev1.ConditionTrue:
	case c.Reason == state.ReasonRecovering:
		r.State = rule.Recovering
	case record.Taint == "" && (len(r.Taints) > 0 || c.Reason == state.ReasonHeld || c.Reason == state.ReasonClaimFailed):
		r.State = rule.Held
	default:
		r.State = rule.Firing
	}
	return r
}

// standing returns a rule's real taint, and whether the Node has it.
func standing(node *corev1.Node, record state.Record) (corev1.Taint, bool) {
	t, err := taint.Parse(record.Taint)
	return t, err == nil && taint.Contains(node.Spec.Taints, t)
}

func budgetUse(leases []coordinationv1.Lease) []BudgetUse {
	slices.SortStableFunc(leases, func(a, b coordinationv1.Lease) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	all := []BudgetUse{}
	index := map[slot.Pool]int{}
	for i := range leases {
		lease := &leases[i]
		pool := slot.PoolOf(lease)
		if _, found := index[pool]; !found {
			index[pool], all = len(all), append(all, BudgetUse{Budget: pool.Budget, Group: lease.Annotations[slot.GroupAnnotation]})
		}
		use := &all[index[pool]]
		use.MaxNodes, _ = strconv.Atoi(lease.Annotations[slot.LimitAnnotation])
		use.Holders = append(use.Holders, *cmp.Or(lease.Spec.HolderIdentity, &lease.Name))
	}
	slices.SortFunc(all, func(a, b BudgetUse) int {
		return cmp.Or(cmp.Compare(a.Budget, b.Budget), cmp.Compare(a.Group, b.Group))
	})
	return all
}
