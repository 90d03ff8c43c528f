package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
)

// BudgetUse is one group of one budget in which a node has a slot, or waits.
type BudgetUse struct {
	Budget string `json:"budget"`
	Group  string `json:"group"`
	// MaxNodes is the present limit. Where no Node records the budget's terms,
	// it is as the latest claim found it.
	MaxNodes int      `json:"maxNodes"`
	Holders  []string `json:"holders"`
	// Waiting are the nodes that are held, and use no slot here.
	Waiting []string `json:"waiting"`
}

// budgetSurvey gathers what the whole fleet's Nodes say of their budgets.
type budgetSurvey struct {
	// nodes have only their names and labels.
	nodes []*corev1.Node
	users []budgetUser
	// inWaves have all that a wave is judged by.
	inWaves []*corev1.Node
	work    map[string]*work
	// sizes counts the Nodes that a percentage is of, once for each way to select and group them.
	sizes map[string]map[string]int
}

func newBudgetSurvey() *budgetSurvey {
	return &budgetSurvey{work: map[string]*work{}, sizes: map[string]map[string]int{}}
}

type budgetUser struct {
	node   *corev1.Node
	budget slot.Budget
	// waits is true if one of its rules does, and uses if one has the node, or it settles. works is true if that is not only for a fault.
	waits, uses, works bool
}

func (b *budgetSurvey) add(node *corev1.Node, stored state.State, now time.Time) {
	slim := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}}
	b.nodes = append(b.nodes, slim)
	addWork(b.work, slim, node, stored, now)
	if len(stored.Can.Ranks) > 0 || stored.Version == 0 {
		meta := metav1.ObjectMeta{Name: node.Name, UID: node.UID, CreationTimestamp: node.CreationTimestamp, Labels: node.Labels, Annotations: node.Annotations}
		b.inWaves = append(b.inWaves, &corev1.Node{ObjectMeta: meta, Spec: node.Spec, Status: corev1.NodeStatus{Conditions: node.Status.Conditions}})
	}
	for _, terms := range stored.Budgets {
		waits := slices.ContainsFunc(terms.Rules, func(name string) bool {
			return ruleStatus(node, name, stored, state.Conditions(node)[name]).State == rule.Waiting
		})
		budget := slot.BudgetOf(terms)
		account := outage.AccountOf(node, &stored)
		b.users = append(b.users, budgetUser{slim, budget, waits, budget.IsOut(account) || budget.HasAllowed(account), budget.IsOutForWork(account)})
	}
}

// use takes the slots' Leases.
func (b *budgetSurvey) use(leases []coordinationv1.Lease) []BudgetUse {
	pools := map[slot.Pool]*BudgetUse{}
	poolOf := func(pool slot.Pool, group string) *BudgetUse {
		if pools[pool] == nil {
			pools[pool] = &BudgetUse{Budget: pool.Budget, Group: group, Holders: []string{}, Waiting: []string{}}
		}
		return pools[pool]
	}
	slices.SortStableFunc(leases, func(a, b coordinationv1.Lease) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	// A waiter takes a Lease while it asks the gates.
	waiters := map[[2]string]bool{}
	for _, u := range b.users {
		waiters[[2]string{u.node.Name, u.budget.Name}] = u.waits && !u.uses
	}
	for _, lease := range leases {
		use := poolOf(slot.PoolOf(&lease), lease.Annotations[slot.GroupAnnotation])
		use.MaxNodes, _ = strconv.Atoi(lease.Annotations[slot.LimitAnnotation])
		if holder := *cmp.Or(lease.Spec.HolderIdentity, &lease.Name); !waiters[[2]string{holder, use.Budget}] {
			use.Holders = append(use.Holders, holder)
		}
	}

	// In the middle of a rollout the agents differ, and the loosest may still act.
	limits := map[*BudgetUse]int{}
	for _, u := range b.users {
		waits := u.waits
		for _, tier := range u.budget.Tiers() {
			pool := tier.Pool(u.node)
			if pools[pool] == nil && !waits {
				continue
			}
			use := poolOf(pool, tier.Group(u.node))
			limits[use] = max(limits[use], b.limit(tier, u.node))
			use.MaxNodes = limits[use]
			// It asks for a slot of the total only once it has its group's.
			if waits && !slices.Contains(use.Holders, u.node.Name) {
				use.Waiting, waits = append(use.Waiting, u.node.Name), false
			}
		}
	}

	all := []BudgetUse{}
	for _, use := range pools {
		all = append(all, *use)
	}
	slices.SortFunc(all, func(a, b BudgetUse) int {
		return cmp.Or(cmp.Compare(a.Budget, b.Budget), cmp.Compare(a.Group, b.Group))
	})
	return all
}

// limit is that of a tier, in a Node's group.
func (b *budgetSurvey) limit(tier slot.Budget, node *corev1.Node) int {
	terms := fmt.Sprint(tier.Overall, tier.Per, tier.Selectors)
	if b.sizes[terms] == nil {
		b.sizes[terms] = map[string]int{}
		for _, other := range b.nodes {
			if tier.Selects(other) {
				b.sizes[terms][tier.Group(other)]++
			}
		}
	}
	return tier.Limit(b.sizes[terms][tier.Group(node)], len(b.nodes))
}

// surveyFleet reads every Node.
func surveyFleet(ctx context.Context, c *cluster.Client) (*budgetSurvey, error) {
	survey := newBudgetSurvey()
	return survey, c.EachNode(ctx, "", func(node *corev1.Node) {
		stored, _ := state.Of(node) // one without a state only counts
		survey.add(node, stored, c.Now())
	})
}
