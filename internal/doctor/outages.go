package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// takers are the rules that have the node.
func takers(s state.State) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Rules)), func(name string) bool { return s.Rules[name].Taint == "" })
}

// outages tells what rules that are not installed yet would do to the nodes that are out now.
func (e exam) outages(context.Context) (found []Finding, err error) {
	givenBack, stranded := map[string][]string{}, map[string][]string{}
	for _, node := range e.out {
		before := e.states[node.Name]
		next := plan.Foresee(e.Config, node, before, e.Client.Now())
		if len(takers(next.State)) == 0 {
			rules := strings.Join(takers(before), ", ")
			givenBack[rules] = append(givenBack[rules], node.Name)
		}
		for _, name := range takers(next.State) {
			if change := next.State.Rules[name].RuleChanged; change != "" && before.Rules[name].RuleChanged == "" {
				why := fmt.Sprintf("under rule %s, since %s", name, change)
				stranded[why] = append(stranded[why], node.Name)
			}
		}
	}
	for _, rules := range slices.Sorted(maps.Keys(givenBack)) {
		found = append(found, Finding{
			Level:   Warning,
			Message: fmt.Sprintf("these rules would give back %s, now out under rule %s: %s", text.Count(len(givenBack[rules]), "node"), rules, text.Some(givenBack[rules])),
			Fix:     "keep that rule until they are back, or first take them with taintd maintenance start",
		})
	}
	for _, why := range slices.Sorted(maps.Keys(stranded)) {
		found = append(found, Finding{
			Level:   Warning,
			Message: fmt.Sprintf("these rules would leave %s as %s %s: %s", text.Count(len(stranded[why]), "node"), outage.RuleChanged, why, text.Some(stranded[why])),
			Fix:     "keep that rule as it is until they are back; otherwise they stay out until taintd maintenance stop, or taintd reset",
		})
	}
	return found, e.nodesErr
}
