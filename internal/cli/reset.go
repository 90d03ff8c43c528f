package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/fleet"
	"github.com/taintd/taintd/internal/text"
)

func resetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reset NODE...", Short: "After a repair, make nodes forget their faults, their GPU count and their reboots",
		Example: "  taintd reset gpu-7 --rule xid --reason 'new riser'",
	}
	selection := nodeArgs(cmd, needsAllFlag)
	rule := cmd.Flags().String("rule", "", "reset only this rule")
	force := cmd.Flags().Bool("force", false, "with -l or --all, also reset nodes that are retired or have failed their verify")
	reason, dryRun := optionalReasonFlag(cmd), cmd.Flags().Bool("dry-run", false, "only show what would be forgotten")
	return withCluster(cmd, func(c *cluster.Client, _ []string) error {
		why, err := reason()
		if err != nil {
			return err
		}
		nodes, err := selection.Read(cmd.Context(), c)
		if err != nil {
			return err
		}
		progress := func(done, total int, node, forgotten string) {
			for line := range strings.Lines(forgotten) {
				if total > 1 || selection.Wide() {
					showProgress(cmd)(done, total, node, line)
				} else {
					say(cmd, line)
				}
			}
		}
		reset, err := fleet.Reset{
			Client: c, Nodes: nodes, Rule: *rule, Wide: selection.Wide(), Force: *force, DryRun: *dryRun,
			Note: fleet.NewNote(cmd.Context(), c, why), Progress: progress,
		}.Run(cmd.Context())
		if err != nil || reset == 0 {
			return err
		}
		if *dryRun {
			say(cmd, "dry run; nothing was changed")
			return nil
		}
		whom := "the agents on " + text.Count(reset, "node")
		if len(nodes) == 1 {
			whom = "the agent on " + nodes[0].Name
		}
		say(cmd, "asked "+whom+" to start afresh; a taint leaves once its rule has passed for clearAfter")
		return nil
	})
}
