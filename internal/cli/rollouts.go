package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/internal/fleet"
	"github.com/taintd/taintd/internal/text"
)

// rolloutLines has one for each rollout, and below it one for each node that the others wait for.
func rolloutLines(rollouts []fleet.Rollout, withBar bool, now time.Time) (lines []string) {
	for _, r := range rollouts {
		line := r.Rule + ": "
		if withBar {
			line += bar(r.Done, r.Total) + " "
		}
		if line += fmt.Sprintf("%d of %d", r.Done, r.Total); r.Wave != "" {
			line += ", wave " + r.Wave
		}
		lines = append(lines, line+doneBy(r.Finishes, now))
		for _, h := range r.WaitsFor[:min(len(r.WaitsFor), text.Shown)] {
			lines = append(lines, r.Rule+": "+holdupLine(h))
		}
		if more := len(r.WaitsFor) - text.Shown; more > 0 {
			lines = append(lines, fmt.Sprintf("%s: and for %d more; see -o json", r.Rule, more))
		}
	}
	return lines
}

func bar(done, total int) string {
	const width = 20
	full := width * done / max(total, 1)
	return "[" + strings.Repeat("#", full) + strings.Repeat("-", width-full) + "]"
}

// doneBy is on the reader's clock. It has the date where the weekday would not tell.
func doneBy(finishes, now time.Time) string {
	switch {
	case finishes.IsZero():
		return ""
	case finishes.Sub(now) < 6*24*time.Hour:
		return finishes.Local().Format(", done by Mon 15:04")
	default:
		return finishes.Local().Format(", done by Mon 2006-01-02 15:04")
	}
}

func holdupLine(h fleet.Holdup) string {
	where := "wave " + h.Wave
	if h.Group != "" {
		where = "group " + h.Group
	}
	if h.Node == "" {
		return fmt.Sprintf("the others wait for %s, since %s: %s", where, h.Why, h.WayOut)
	}
	line := fmt.Sprintf("the others wait for %s of %s, which %s", h.Node, where, h.Why)
	if h.Others > 0 {
		line += fmt.Sprintf(", and for %d more there", h.Others)
	}
	return line + ": " + h.WayOut
}

// progressLines has what a report's table lacks, for one rule. It has none for a rule that has taken a single node, or is in a dry run.
func progressLines(r fleet.RuleReport, now time.Time) (lines []string) {
	if r.Total == 1 || !slices.ContainsFunc(r.Nodes, func(n fleet.NodeReport) bool { return n.Outcome != fleet.DryRun }) {
		return nil
	}
	lines = []string{fmt.Sprintf("%s: %d of %d", r.Rule, r.Done, r.Total)}
	if r.Done < r.Total {
		lines[0] += doneBy(r.Finishes, now)
	}
	for _, wave := range r.Waves {
		lines = append(lines, fmt.Sprintf("%s, wave %s: %d of %d", r.Rule, wave.Name, wave.Done, wave.Total))
	}
	for _, version := range slices.Sorted(maps.Keys(r.Kernels)) {
		lines = append(lines, fmt.Sprintf("%s, kernel %s: %s", r.Rule, version, text.Count(r.Kernels[version], "node")))
	}
	return lines
}
