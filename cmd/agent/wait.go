package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/fleet"
)

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait NODE",
		Short: "Block until a node is tainted, drained or clear",
		Long: "Block until a node is tainted, drained or clear. A node that waits for its budget is none of these.\n" +
			"The kubelet's credentials are enough.\n\nExit 1 on timeout, naming what is left; 2 for an unknown node or rule.",
		Args: nodeArg,
	}
	goal := choiceFlag(cmd, "for", "", "what to wait for", string(fleet.Drained), string(fleet.Tainted), string(fleet.Clear))
	rule := cmd.Flags().String("rule", "maintenance", "the rule to follow")
	timeout := cmd.Flags().Duration("timeout", 0, "give up after this long, such as 30m (default: never)")
	return withCluster(cmd, func(c *cluster.Client, args []string) error {
		ctx := cmd.Context()
		if *timeout < 0 {
			return usage(errors.New("--timeout is negative"))
		}
		if *timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, *timeout, fmt.Errorf("timed out after %s", *timeout))
			defer cancel()
		}
		err := fleet.Wait(ctx, c, args[0], *rule, fleet.Goal(*goal), func(left string) { say(cmd, "waiting: "+left) })
		if err == nil {
			say(cmd, args[0]+" is "+*goal)
		}
		return err
	})
}
