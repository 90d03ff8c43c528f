package doctor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
)

// BudgetSize is what a budget comes to in this cluster, in nodes.
type BudgetSize struct {
	Budget string `json:"budget"`
	// Nodes are those that its rules select.
	Nodes int `json:"nodes"`
	// MaxNodes has the limit of each group. Without per, the one group is "".
	MaxNodes map[string]int `json:"maxNodes"`
	// MaxTotal and MaxGroups are zero where the budget has none.
	MaxTotal  int        `json:"maxTotal,omitempty"`
	MaxGroups int        `json:"maxGroups,omitempty"`
	Waves     []WaveSize `json:"waves,omitempty"`
}

// WaveSize is how many of a budget's nodes are in one wave.
type WaveSize struct {
	Name  string `json:"name"`
	Nodes int    `json:"nodes"`
}

// sizes leaves out the budgets that have no node.
func (e exam) sizes() []BudgetSize {
	all := []BudgetSize{}
	if e.nodesErr != nil || e.configErr != nil {
		return all
	}
	for i := range e.Config.Budgets {
		b := &e.Config.Budgets[i]
		under := e.under(b)
		if len(under) == 0 {
			continue
		}
		size := BudgetSize{Budget: b.Name, Nodes: len(under), MaxNodes: map[string]int{}, MaxGroups: b.MaxGroups, Waves: waveSizes(b, under)}
		groups := map[string][]*corev1.Node{}
		for _, node := range e.nodes {
			groups[b.Group(node)] = append(groups[b.Group(node)], node)
		}
		for _, node := range under {
			if _, known := size.MaxNodes[b.Group(node)]; !known {
				size.MaxNodes[b.Group(node)] = e.limit(b, b.Budget, groups[b.Group(node)])
			}
		}
		if b.Total != nil {
			size.MaxTotal = e.limit(b, *b.Total, e.nodes)
		}
		all = append(all, size)
	}
	return all
}

// waveSizes has the last wave only if a node is in it.
func waveSizes(b *config.Budget, nodes []*corev1.Node) (waves []WaveSize) {
	if len(b.Waves) == 0 {
		return nil
	}
	for rank := range len(b.Waves) + 1 {
		waves = append(waves, WaveSize{Name: b.Wave(rank).Name})
	}
	for _, node := range nodes {
		waves[b.Rank(node)].Nodes++
	}
	if last := len(waves) - 1; waves[last].Nodes == 0 {
		return waves[:last]
	}
	return waves
}

// emptyWaves is an error only for the first, which then is never through.
func (e exam) emptyWaves(b *config.Budget) (found []Finding) {
	under := e.under(b)
	for rank, wave := range b.Waves {
		if len(under) == 0 || slices.ContainsFunc(under, func(node *corev1.Node) bool { return b.Rank(node) == rank }) {
			continue
		}
		level, words := Warning, fmt.Sprintf("wave %s of budget %s selects no node, with the nodeSelector %q", wave.Name, b.Name, wave.Selector)
		if rank == 0 {
			level, words = Error, words+"; it is the first, so no planned work can start"
		}
		found = append(found, problem(level, words, "label a node for it, or compare it with kubectl get nodes --show-labels")...)
	}
	return found
}
