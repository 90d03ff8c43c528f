package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/fleet"
)

func resetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reset NODE", Short: "After a repair, make a node forget its faults and its GPU count", Args: nodeArg}
	rule := cmd.Flags().String("rule", "", "reset only this rule")
	return withCluster(cmd, func(c *cluster.Client, args []string) error {
		forgotten, err := fleet.Reset(cmd.Context(), c, args[0], *rule)
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(forgotten)) {
			for _, key := range slices.Sorted(maps.Keys(forgotten[name])) {
				say(cmd, fmt.Sprintf("rule %s forgets %s: %s", name, key, forgotten[name][key]))
			}
		}
		if len(forgotten) == 0 {
			say(cmd, "nothing was remembered")
		}
		say(cmd, "asked the agent on "+args[0]+" to start afresh; a taint leaves once its rule has passed for clearAfter")
		return nil
	})
}
