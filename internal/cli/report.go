package cli

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/fleet"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report [NODE...]", Short: "Show how each rule's outages went: who is done, who is not, and why",
		Example: "  taintd report\n  taintd report --rule patch --since 2d -l rack=a",
	}
	selection, isJSON := nodeArgs(cmd, takesAll), outputFlag(cmd)
	sinceText := cmd.Flags().String("since", "24h", "leave out the outages that ended before this age or time; by default a rollout that goes on is shown whole")
	rule := cmd.Flags().String("rule", "", "only this rule")
	return withCluster(cmd, func(c *cluster.Client, args []string) error {
		since, err := sinceOn(c, *sinceText)
		if err != nil {
			return err
		}
		r, err := fleet.ReadReport(cmd.Context(), c, *selection, *rule, fleet.Period{Since: since, WholeRollouts: !cmd.Flags().Changed("since")})
		if err != nil {
			return err
		}
		if isJSON() {
			return printJSON(cmd.OutOrStdout(), r)
		}
		return printReport(cmd, r, max(len(args), mostListed), c.Now())
	})
}

// printReport gives a row each to up to most nodes that wait for the same.
func printReport(cmd *cobra.Command, r fleet.Report, most int, now time.Time) error {
	for _, p := range r.Problems {
		warn(cmd, strings.TrimPrefix(p.Node+": "+p.Message, ": "))
	}
	if len(r.Rules) == 0 {
		say(cmd, "no rule has taken a node in that time, and none waits to")
		return nil
	}
	sums := [][]string{{"RULE", "DONE", "ACTIVE", "WAITING", "FAILED", "MEDIAN OUT", "LONGEST OUT", "REBOOTS"}}
	open := [][]string{{"NODE", "RULE", "OUTCOME", "OUT", "REBOOTS", "WHY"}}
	for _, rule := range r.Rules {
		sums = append(sums, sumRow(rule))
		for _, outcome := range []fleet.Outcome{fleet.Failed, fleet.Active, fleet.Waiting, fleet.DryRun} {
			nodes := slices.DeleteFunc(slices.Clone(rule.Nodes), func(n fleet.NodeReport) bool { return n.Outcome != outcome })
			for _, group := range grouped(nodes, most, func(n fleet.NodeReport) string {
				if outcome == fleet.Waiting || outcome == fleet.DryRun {
					return string(n.Reason)
				}
				return n.Node
			}) {
				n := group[0]
				open = append(open, []string{several(n.Node, len(group)), rule.Rule, string(outcome), seconds(n.OutSeconds), strconv.Itoa(n.Reboots), n.Why})
			}
		}
	}
	if err := printTable(cmd.OutOrStdout(), sums); err != nil {
		return err
	}
	for _, rule := range r.Rules {
		for i, line := range progressLines(rule, now) {
			if i == 0 {
				say(cmd, "")
			}
			say(cmd, line)
		}
	}
	if len(open) == 1 {
		return nil
	}
	say(cmd, "")
	return printTable(cmd.OutOrStdout(), open)
}

func sumRow(r fleet.RuleReport) []string {
	count, reboots := map[fleet.Outcome]int{}, 0
	var out []int64
	for _, n := range r.Nodes {
		count[n.Outcome]++
		if reboots += n.Reboots; n.Outcome != fleet.Waiting && n.Outcome != fleet.DryRun {
			out = append(out, n.OutSeconds)
		}
	}
	row := []string{r.Rule}
	for _, outcome := range []fleet.Outcome{fleet.Done, fleet.Active, fleet.Waiting, fleet.Failed} {
		row = append(row, strconv.Itoa(count[outcome]))
	}
	median, longest := "", ""
	if slices.Sort(out); len(out) > 0 {
		median, longest = seconds((out[(len(out)-1)/2]+out[len(out)/2])/2), seconds(out[len(out)-1])
	}
	return append(row, median, longest, strconv.Itoa(reboots))
}

func seconds(n int64) string { return duration.HumanDuration(time.Duration(n) * time.Second) }
