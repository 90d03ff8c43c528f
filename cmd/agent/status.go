package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/fleet"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/text"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NODE]",
		Short: "Show what is tainted and why, the budgets in use, and nodes with no agent",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return nodeArg(cmd, args)
		},
	}
	isJSON := outputFlag(cmd)
	all := cmd.Flags().Bool("all", false, "also list the fleet's rules that are ok")
	return withCluster(cmd, func(c *cluster.Client, args []string) error {
		name := strings.Join(args, "")
		s, err := fleet.ReadStatus(cmd.Context(), c, name)
		if err != nil {
			return err
		}
		if isJSON() {
			return printJSON(cmd.OutOrStdout(), s)
		}
		return printStatus(cmd, s, *all || name != "")
	})
}

func printStatus(cmd *cobra.Command, s fleet.Status, all bool) error {
	rules := [][]string{{"NODE", "RULE", "STATE", "TAINT", "SINCE", "WHY"}}
	unlisted := 0
	for _, r := range s.Rules {
		if r.State == rule.OK && !r.Unknown && !all {
			unlisted++
			continue
		}
		state, since := string(r.State), ""
		if r.Unknown {
			state += " (unknown)"
		}
		if !r.Since.IsZero() {
			since = duration.HumanDuration(max(time.Since(r.Since), 0))
		}
		rules = append(rules, []string{r.Node, r.Rule, state, strings.Join(r.Taints, ","), since, r.Message})
	}
	budgets := [][]string{{"BUDGET", "GROUP", "USED", "HOLDERS"}}
	for _, b := range s.Budgets {
		budgets = append(budgets, []string{b.Budget, b.Group, fmt.Sprintf("%d/%d", len(b.Holders), b.MaxNodes), text.Some(b.Holders)})
	}
	for _, table := range [][][]string{rules, budgets} {
		if len(table) > 1 {
			if err := printTable(cmd.OutOrStdout(), table); err != nil {
				return err
			}
			say(cmd, "")
		}
	}
	summary := text.Count(s.Nodes, "node")
	if unlisted > 0 {
		summary += fmt.Sprintf("; %s ok and not listed (see --all)", text.Count(unlisted, "rule"))
	}
	say(cmd, summary)
	if len(s.NoAgent) > 0 {
		say(cmd, "no agent runs on "+text.Some(s.NoAgent))
	}
	for _, p := range s.Problems {
		say(cmd, p.Node+": "+p.Message)
	}
	return nil
}
