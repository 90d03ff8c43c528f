package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/plan"
)

func (e exam) selectors(context.Context) (found []Finding, err error) {
	if err := cmp.Or(e.nodesErr, e.configErr); err != nil {
		return nil, err
	}
	for _, r := range e.rules() {
		if len(e.selected(r)) == 0 && !e.selectsByARulesLabel(r) {
			found = append(found, problem(Warning, fmt.Sprintf("rule %s selects no node that gets an agent, with the nodeSelector %q", r.Name, r.Selector),
				"compare it with kubectl get nodes --show-labels")...)
		}
	}
	for i, p := range e.Config.Protect {
		if !slices.ContainsFunc(e.withAgent(), p.Covers) {
			found = append(found, problem(Warning, fmt.Sprintf("protect %d covers no node that gets an agent, with the nodeSelector %q", i+1, p.Selector),
				"compare it with kubectl get nodes --show-labels")...)
		}
	}
	for i := range e.Config.Budgets {
		b := &e.Config.Budgets[i]
		found = append(found, e.emptyWaves(b)...)
		lacking := slices.DeleteFunc(e.under(b), func(node *corev1.Node) bool { return b.Per == "" || b.Group(node) != "" })
		if len(lacking) > 0 {
			found = append(found, problem(Warning, fmt.Sprintf("budget %s is per %s, and these nodes lack that label, so they share one group: %s", b.Name, b.Per, someNodes(lacking)),
				"label them, or correct per")...)
		}
	}
	return found, nil
}

func (e exam) selectsByARulesLabel(r *config.Rule) bool {
	requirements, _ := r.Selector.Requirements()
	return slices.ContainsFunc(e.rules(), func(setter *config.Rule) bool {
		return slices.ContainsFunc(setter.Labels(), func(l config.Label) bool {
			return slices.ContainsFunc(requirements, func(q labels.Requirement) bool { return q.Key() == l.Key })
		})
	})
}

// under are the nodes with an agent that a rule of the budget selects.
func (e exam) under(b *config.Budget) []*corev1.Node { return e.selectedBy(b, e.withAgent()) }

// selectedBy deletes the nodes that no rule of the budget selects.
func (e exam) selectedBy(b *config.Budget, nodes []*corev1.Node) []*corev1.Node {
	rules := e.rulesOf(b)
	return slices.DeleteFunc(nodes, func(node *corev1.Node) bool {
		return !slices.ContainsFunc(rules, func(r *config.Rule) bool { return plan.Selects(r, node) })
	})
}

func (e exam) rulesOf(b *config.Budget) []*config.Rule {
	return slices.DeleteFunc(e.rules(), func(r *config.Rule) bool { return r.Budget != b })
}
