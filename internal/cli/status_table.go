package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/taintd/taintd/internal/fleet"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/text"
)

// mostListed is how many nodes with one cause still get a row each.
const mostListed = 3

// statusTable prints a Status for people.
type statusTable struct {
	fleet.Status
	// full lists the rules that are ok too, and groups nothing.
	full bool
	// bars gives each rollout one.
	bars bool
	now  time.Time
}

func (t statusTable) print(w io.Writer) error {
	for _, p := range t.Pauses {
		fmt.Fprintln(w, text.Printable(pauseLine(p.Rule, p.String())))
	}
	if len(t.Pauses) > 0 {
		fmt.Fprintln(w)
	}
	for _, table := range [][][]string{t.ruleRows(), t.requestRows(), t.scheduledRows(), t.budgetRows()} {
		if len(table) > 1 {
			if err := printTable(w, table); err != nil {
				return err
			}
			fmt.Fprintln(w)
		}
	}
	for _, line := range append(rolloutLines(t.Rollouts, t.bars, t.now), t.summary()...) {
		fmt.Fprintln(w, text.Printable(line))
	}
	return nil
}

// grouped keeps the order of the items. Those with one key go together if they are more than most.
func grouped[T fleet.RuleStatus | fleet.Request | fleet.BudgetUse | fleet.Problem | fleet.NodeReport](items []T, most int, key func(T) string) (groups [][]T) {
	keys, byKey := make([]string, len(items)), map[string][]T{}
	for i, item := range items {
		keys[i] = key(item)
		byKey[keys[i]] = append(byKey[keys[i]], item)
	}
	for i, item := range items {
		switch group := byKey[keys[i]]; {
		case group == nil:
		case len(group) > most:
			groups, byKey[keys[i]] = append(groups, group), nil
		default:
			groups = append(groups, []T{item})
		}
	}
	return groups
}

func (t statusTable) most() int {
	if t.full {
		return t.Nodes*2 + len(t.Budgets)
	}
	return mostListed
}

// several names the first node, and counts the others.
func several(first string, count int) string {
	if count == 1 {
		return first
	}
	return fmt.Sprintf("%s +%d", first, count-1)
}

func (t statusTable) ruleRows() [][]string {
	shown := slices.DeleteFunc(slices.Clone(t.Rules), func(r fleet.RuleStatus) bool { return r.Unremarkable() && !t.full })
	rows := [][]string{{"NODE", "RULE", "STATE", "TAINT", "SINCE", "WHY"}}
	for _, group := range grouped(shown, t.most(), func(r fleet.RuleStatus) string {
		return fmt.Sprint(r.Rule, " ", r.State, r.Unknown, r.DryRun, r.Taints, r.Reason, " ", r.Stage)
	}) {
		// The one that has been so the longest speaks for the others.
		r := slices.MinFunc(group, func(a, b fleet.RuleStatus) int { return a.Since.Compare(b.Since) })
		phase, why := string(r.State), t.why(r)
		if r.Unknown {
			phase += " (unknown)"
		}
		if r.DryRun {
			phase += " (dry run)"
		}
		if slices.ContainsFunc(group, func(other fleet.RuleStatus) bool { return other.Message != r.Message || other.Doing != r.Doing }) {
			why = "on " + r.Node + ": " + why
		}
		rows = append(rows, []string{several(r.Node, len(group)), r.Rule, phase, strings.Join(r.Taints, ","), t.age(r.Since), why})
	}
	return rows
}

func (t statusTable) why(r fleet.RuleStatus) string {
	why := r.Why()
	// Figures may be old: those of a rule that is ok, and those that have changed since it fired.
	figures := r.Doing == "" && r.State != rule.Waiting && (r.State == rule.OK || r.MessageAt.After(r.Since))
	if figures && !r.MessageAt.IsZero() && t.now.Sub(r.MessageAt) >= time.Minute {
		asOf := " (as of " + t.age(r.MessageAt) + " ago)"
		why = text.Cut(why, text.MaxBytes-len(asOf)) + asOf
	}
	return why
}

func (t statusTable) age(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(t.now.Sub(at), 0))
}

func (t statusTable) requestRows() [][]string {
	rows := [][]string{{"NODE", "REQUESTED", "BY", "SINCE", "REASON"}}
	return append(rows, t.rowsOf(t.Requests, func(r fleet.Request) string { return t.age(retry.Later(r.At, r.From)) })...)
}

func (t statusTable) scheduledRows() [][]string {
	rows := [][]string{{"NODE", "SCHEDULED", "BY", "FOR", "REASON"}}
	return append(rows, t.rowsOf(t.Scheduled, func(r fleet.Request) string { return r.From.Local().Format(time.DateTime + " MST") })...)
}

func (t statusTable) rowsOf(requests []fleet.Request, when func(fleet.Request) string) (rows [][]string) {
	for _, group := range grouped(requests, t.most(), func(r fleet.Request) string {
		return fmt.Sprintf("%q", []string{r.Rule, r.By, r.Reason, fmt.Sprint(r.Reboot, r.From)})
	}) {
		r := slices.MinFunc(group, func(a, b fleet.Request) int { return a.At.Compare(b.At) })
		if r.Reboot {
			r.Rule += ", reboot"
		}
		rows = append(rows, []string{several(r.Node, len(group)), r.Rule, r.By, when(r), r.Reason})
	}
	return rows
}

func (t statusTable) budgetRows() [][]string {
	rows := [][]string{{"BUDGET", "GROUP", "USED", "HOLDERS", "WAITING"}}
	for _, groups := range grouped(t.Budgets, t.most(), func(b fleet.BudgetUse) string { return fmt.Sprint(b.Budget, b.Group == slot.OverallGroup) }) {
		sum := fleet.BudgetUse{Group: groups[0].Group}
		if len(groups) > 1 {
			sum.Group = text.Count(len(groups), "group")
		}
		for _, b := range groups {
			sum.MaxNodes += b.MaxNodes
			sum.Holders, sum.Waiting = append(sum.Holders, b.Holders...), append(sum.Waiting, b.Waiting...)
		}
		used := fmt.Sprintf("%d/%d", len(sum.Holders), sum.MaxNodes)
		rows = append(rows, []string{groups[0].Budget, sum.Group, used, text.Some(sum.Holders), text.Some(sum.Waiting)})
	}
	return rows
}

func (t statusTable) summary() []string {
	lines := []string{text.Count(t.Nodes, "node")}
	unlisted := 0
	for _, r := range t.Rules {
		if r.Unremarkable() && !t.full {
			unlisted++
		}
	}
	if unlisted > 0 {
		lines[0] += fmt.Sprintf("; %s ok and not listed (see --all)", text.Count(unlisted, "rule"))
	}
	if names := t.inDryRun(); len(names) > 0 {
		lines = append(lines, "in a dry run: "+text.Some(names))
	}
	var down []string
	for _, d := range t.Down {
		down = append(down, fmt.Sprintf("%s since %s (%s)", d.Node, d.Since.Format(time.RFC3339), t.age(d.Since)))
	}
	if len(down) > 0 {
		lines = append(lines, "not Ready: "+text.Some(down))
	}
	unready := slices.DeleteFunc(slices.Clone(t.NotReady), func(p fleet.Problem) bool { return p.Message == fleet.DownMessage })
	if len(t.NoAgent) > 0 {
		lines = append(lines, "no agent runs on "+text.Some(t.NoAgent))
	}
	return slices.Concat(lines,
		problemLines("the agent is not running on %s: %s", t.Stopped),
		problemLines("the agent is not ready on %s: %s", unready),
		problemLines("%s: %s", t.Problems))
}

func (t statusTable) inDryRun() []string {
	names := map[string]bool{}
	for _, r := range t.Rules {
		if r.DryRun {
			names[r.Rule] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// problemLines has a line for each message, with its nodes.
func problemLines(format string, problems []fleet.Problem) (lines []string) {
	for _, group := range grouped(problems, 0, func(p fleet.Problem) string {
		return cmp.Or(p.Like, strings.ReplaceAll(p.Message, `"`+p.Node+`"`, ""))
	}) {
		var nodes []string
		for _, p := range group {
			nodes = append(nodes, p.Node)
		}
		lines = append(lines, strings.TrimPrefix(fmt.Sprintf(format, text.Some(nodes), group[0].Message), ": "))
	}
	return lines
}
