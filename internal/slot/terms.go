package slot

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/state"
)

// Terms is the budget as a Node records it.
func (b Budget) Terms() state.Terms {
	t := state.Terms{Name: b.Name, Rules: b.Rules, Limit: state.Limit{Count: b.Count, Percent: b.Percent}, Per: b.Per}
	t.MaxGroups, t.Faults, t.Trials = b.MaxGroups, b.Faults, b.Trials
	for _, w := range b.Waves {
		t.Waves = append(t.Waves, state.Wave{Name: w.Name, Selector: w.Selector.String(), MaxNodes: w.MaxNodes, Soak: w.Soak})
	}
	for _, selector := range b.Selectors {
		t.Selectors = append(t.Selectors, selector.String())
	}
	if b.Total != nil {
		t.Total = &state.Limit{Count: b.Total.Count, Percent: b.Total.Percent}
	}
	return t
}

// BudgetOf returns as much of a budget as tells its pools, their limits and its order.
func BudgetOf(t state.Terms) Budget {
	b := Budget{Name: t.Name, Rules: t.Rules, Count: t.Count, Percent: t.Percent, Per: t.Per}
	b.MaxGroups, b.Faults, b.Trials = t.MaxGroups, t.Faults, t.Trials
	for _, w := range t.Waves {
		b.Waves = append(b.Waves, Wave{Name: w.Name, Selector: parseSelector(w.Selector), MaxNodes: w.MaxNodes, Soak: w.Soak})
	}
	for _, selector := range t.Selectors {
		b.Selectors = append(b.Selectors, parseSelector(selector))
	}
	if t.Total != nil {
		b.Total = &Budget{Name: t.Name, Count: t.Total.Count, Percent: t.Total.Percent, Overall: true, Selectors: b.Selectors}
	}
	return b
}

// parseSelector selects nothing if somebody has damaged the text.
func parseSelector(text string) labels.Selector {
	selector, err := labels.Parse(text)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}
