package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/controlplane"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/slot"
)

func (e exam) limits(context.Context) (found []Finding, err error) {
	if err := cmp.Or(e.nodesErr, e.configErr); err != nil {
		return nil, err
	}
	for i := range e.Config.Budgets {
		b := &e.Config.Budgets[i]
		under := e.under(b)
		if len(under) == 0 {
			continue
		}
		for _, tier := range b.Tiers() {
			found = append(found, e.tier(b, tier, under)...)
		}
	}
	if e.Config.ControlPlane.MaxNodes == 0 && slices.ContainsFunc(e.withAgent(), controlplane.Has) {
		found = append(found, problem(Warning, "controlPlane.maxNodes is 0, so no control-plane node drains or reboots", "raise it, unless that is meant")...)
	}
	return found, nil
}

// delays finds a drain whose delay no window outlasts. A reboot needs an open one, so planned work would give its node back each time.
func (e exam) delays(context.Context) (found []Finding, err error) {
	if e.configErr != nil {
		return nil, e.configErr
	}
	for _, r := range e.rules() {
		if r.Budget == nil || r.Delay == 0 || r.Budget.Calendar.StaysOpen(r.Delay, e.Client.Now()) {
			continue
		}
		level, outcome := Warning, "it evicts only once that has closed"
		if r.Reboot != nil && !r.Probe.Fault {
			level, outcome = Error, "no node ever reboots"
		}
		found = append(found, problem(level, fmt.Sprintf("the delay of rule %s, %s, is longer than every window of budget %s, so %s", r.Name, r.Delay, r.Budget.Name, outcome),
			"shorten the delay, or widen a window")...)
	}
	return found, nil
}

// tier checks a budget's maxNodes or its maxTotal, in the groups that have a node under it.
func (e exam) tier(b *config.Budget, tier slot.Budget, under []*corev1.Node) (found []Finding) {
	switch {
	case tier.Count == 0 && tier.Percent == 0:
		return problem(Warning, fmt.Sprintf("budget %s has a limit of 0, so its rules take no node", b.Name), "raise it, unless that is meant")
	case tier.Limit(len(e.nodes), len(e.nodes)) == 0:
		return problem(Error, fmt.Sprintf("budget %s comes to no node, since a percentage is never the whole cluster", b.Name), "give it a count, such as 1")
	}
	groups, used := map[string][]*corev1.Node{}, map[string]bool{}
	for _, node := range e.nodes {
		groups[tier.Group(node)] = append(groups[tier.Group(node)], node)
	}
	for _, node := range under {
		used[tier.Group(node)] = true
	}
	for _, group := range slices.Sorted(maps.Keys(used)) {
		var out, lost []*corev1.Node
		for _, node := range groups[group] {
			if account := outage.AccountOf(node, new(e.states[node.Name])); b.IsOut(account) {
				out = append(out, node)
			} else if tier.CountUnavailable && account.Lost() != "" {
				lost = append(lost, node)
			}
		}
		where, limit := "budget "+b.Name, e.limit(b, tier, groups[group])
		if group != "" {
			where += " (" + group + ")"
		}
		if len(out) > limit {
			found = append(found, problem(Warning, fmt.Sprintf("%s allows %d, and %d nodes are out: %s", where, limit, len(out), someNodes(out)),
				"taintd status says why; no other node starts until they are back")...)
		} else if len(lost) >= limit {
			found = append(found, problem(Warning, fmt.Sprintf("%s allows %d, and is used up by nodes that are not Ready or cordoned: %s", where, limit, someNodes(lost)),
				"bring those back, delete their Nodes, or raise maxNodes")...)
		}
	}
	return found
}

// limit is a tier's in a group with these nodes. It takes the rules as they are written, also in a dry run.
func (e exam) limit(b *config.Budget, tier slot.Budget, group []*corev1.Node) int {
	return tier.Limit(len(e.selectedBy(b, slices.Clone(group))), len(e.nodes))
}
