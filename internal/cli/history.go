package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/fleet"
)

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "history [NODE...]", Short: "Show each node's last ten changes: when, what, why and who",
		Example: "  taintd history worker-3\n  taintd history --since 12h",
	}
	selection, isJSON := nodeArgs(cmd, takesAll), outputFlag(cmd)
	sinceText := cmd.Flags().String("since", "", "leave out what is older than this, such as 12h, 2d or '2026-03-07 22:00'")
	return withCluster(cmd, func(c *cluster.Client, _ []string) error {
		since, err := sinceOn(c, *sinceText)
		if err != nil {
			return err
		}
		h, err := fleet.ReadHistory(cmd.Context(), c, *selection, since)
		if err != nil {
			return err
		}
		if isJSON() {
			return printJSON(cmd.OutOrStdout(), h)
		}
		return printHistory(cmd, h)
	})
}

func printHistory(cmd *cobra.Command, h fleet.History) error {
	for _, p := range h.Problems {
		warn(cmd, p.Node+": "+p.Message)
	}
	if len(h.Changes) == 0 {
		say(cmd, "no change is recorded")
		return nil
	}
	rows := [][]string{{"WHEN", "NODE", "RULE", "WHO", "WHAT", "WHY"}}
	for _, c := range h.Changes {
		rows = append(rows, []string{c.At.Local().Format(time.DateTime + " MST"), c.Node, c.Rule, c.By, c.What, c.Why})
	}
	return printTable(cmd.OutOrStdout(), rows)
}
