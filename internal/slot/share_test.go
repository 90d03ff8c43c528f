package slot

import (
	"fmt"
	"testing"
)

func TestLimit(t *testing.T) {
	for _, c := range []struct {
		budget                  Budget
		selected, cluster, want int
	}{
		{Budget{Count: 3}, 1, 1, 3}, {Budget{}, 100, 100, 0},
		{Budget{Percent: 10}, 1, 1, 0}, {Budget{Percent: 10}, 2, 2, 1}, {Budget{Percent: 10}, 29, 29, 2},
		{Budget{Percent: 100}, 5, 5, 4}, {Budget{Percent: 0.7}, 1000, 1000, 7}, {Budget{Percent: 10}, 0, 0, 0},
		{Budget{Percent: 10}, 3, 100, 1}, {Budget{Percent: 100}, 3, 100, 3},
		{Budget{Percent: 10, Per: "rack"}, 1, 2, 1}, {Budget{Percent: 10, Per: "rack"}, 29, 100, 2}, {Budget{Percent: 100, Per: "rack"}, 5, 6, 5},
	} {
		if got := c.budget.Limit(c.selected, c.cluster); got != c.want {
			t.Errorf("%+v of %d nodes in %d is %d, want %d", c.budget, c.selected, c.cluster, got, c.want)
		}
	}
}

func TestAPercentageIsOfTheNodesThatAnyRuleSelects(t *testing.T) {
	f := newFleet(t)
	for i := range 100 {
		// Twenty have a GPU and twenty a fast link. Ten have both.
		f.add(fmt.Sprint("n", i), map[string]string{"gpu": fmt.Sprint(i < 20), "link": fmt.Sprint(i >= 10 && i < 30)})
	}
	b := Budget{Name: "b", Percent: 10}
	b.Selectors = append(b.Selectors, parseSelector("gpu=true"), parseSelector("link=true"))
	slots := 0
	for i := range 30 {
		slots += len(f.claim(fmt.Sprint("n", i), Claim{Budget: b}).Slots)
	}
	// Those that get a slot count, and the first that waits.
	if counts := f.nodeLists / len(b.Selectors); slots != 3 || counts != 4 {
		t.Errorf("%d nodes have a slot, and %d have counted", slots, counts)
	}
}
