package slot

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/state"
)

// Terms is the budget as a Node records it.
func (b Budget) Terms() state.Terms {
	t := state.Terms{Name: b.Name, Rules: b.Rules, Limit: state.Limit{Count: b.Count, Percent: b.Percent}, Per: b.Per}
	for _, selector := range b.Selectors {
		t.Selectors = append(t.Selectors, selector.String())
	}
	if b.Total != nil {
		t.Total = &state.Limit{Count: b.Total.Count, Percent: b.Total.Percent}
	}
	return t
}

// BudgetOf returns as much of a budget as tells its pools and their limits.
func BudgetOf(t state.Terms) Budget {
	b := Budget{Name: t.Name, Rules: t.Rules, Count: t.Count, Percent: t.Percent, Per: t.Per}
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
