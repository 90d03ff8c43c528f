package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// Reset asks some Nodes' agents to forget what a rule remembers. The state stays the agent's to write.
type Reset struct {
	Client *cluster.Client
	Nodes  []*corev1.Node
	// Rule is "" for all rules.
	Rule string
	// Wide is true if the Nodes were not named. Unless Force is, it then passes over those that are retired or where a pod of the user's has failed.
	Wide, Force bool
	// DryRun only says what it would do.
	DryRun bool
	Note   state.Note
	// Progress gets what is forgotten in words, a line for each.
	Progress Progress
}

// Run changes no Node unless all know the rule. It returns how many it has reset.
func (r Reset) Run(ctx context.Context) (reset int, err error) {
	if err := checkAll(r.Nodes, func(node *corev1.Node) error {
		stored, err := agentState(node)
		if err == nil && r.Rule != "" {
			err = checkRule(node, stored, r.Rule)
		}
		return err
	}); err != nil {
		return 0, err
	}
	changed := map[string]bool{}
	err = editAll(ctx, r.Client, r.Nodes, r.Progress, func(node *corev1.Node) (what string, done bool, err error) {
		if what, done, err = r.RunOn(node, r.Client.Now()); done {
			changed[node.Name] = true
		} else {
			delete(changed, node.Name)
		}
		return what, done && !r.DryRun, err
	})
	return len(changed), err
}

// RunOn is Run for one Node in memory. It says what it did.
func (r Reset) RunOn(node *corev1.Node, now time.Time) (what string, changed bool, err error) {
	stored, err := agentState(node)
	if why := awaitedRepair(stored, r.Rule); why != "" && r.Wide && !r.Force {
		return "passed over, since " + why + nameOrForce, false, err
	}
	err = errors.Join(err, state.AskForReset(node, r.Rule, now.UTC().Format(time.RFC3339Nano), r.Note))
	return remembered(stored, r.Rule), true, err
}

func remembered(s state.State, rule string) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(s.Rules)) {
		for _, key := range slices.Sorted(maps.Keys(s.Rules[name].Facts)) {
			if rule == "" || rule == name {
				lines = append(lines, text.Printable(fmt.Sprintf("rule %s forgets %s: %s", name, key, s.Rules[name].Facts[key])))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Names)) {
		if faults := len(s.Faults[name]); faults > 0 && (rule == "" || rule == name) {
			lines = append(lines, fmt.Sprintf("rule %s forgets %s", name, text.Count(faults, "fault")))
		}
		record := s.Rules[name]
		if runsAgain := record.Failed() != "" && !record.RuleChanged.SkipsVerify(); runsAgain && (rule == "" || rule == name) {
			lines = append(lines, "rule "+name+" runs its "+record.Failed()+" again")
		}
	}
	if len(s.Attempts) > 0 && (rule == "" || !s.Rules[rule].Drain.Began.IsZero()) {
		lines = append(lines, "the node forgets "+text.Count(len(s.Attempts), "reboot"))
	}
	if words := untested(s, rule, state.Record.AwaitsRepair); words != "" {
		lines = append(lines, words)
	}
	if len(lines) == 0 {
		return "nothing was remembered"
	}
	return strings.Join(lines, "\n")
}
