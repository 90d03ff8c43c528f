package cli

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/fleet"
	"github.com/taintd/taintd/internal/retry"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NODE...]",
		Short: "Show what each node is doing and why, pauses, requests, budgets, and agents that need a look",
		Long: "Show what each node is doing and why, pauses, requests, budgets, and agents that need a look.\n\n" +
			"Nodes that share a cause share a row. Name nodes, or add --all, for a row each.",
		Example: "  taintd status\n  taintd status -l rack=a --watch",
	}
	selection := nodeArgs(cmd, takesAll)
	isJSON := outputFlag(cmd)
	all := cmd.Flags().Bool("all", false, "list every rule of every node, also those that are ok")
	watches := cmd.Flags().BoolP("watch", "w", false, "show it again whenever it changes, until interrupted")
	return withCluster(cmd, func(c *cluster.Client, args []string) error {
		read := func(ctx context.Context) (fleet.Status, error) { return fleet.ReadStatus(ctx, c, *selection) }
		show := func(s fleet.Status) error {
			if isJSON() {
				return printJSON(cmd.OutOrStdout(), s)
			}
			return statusTable{Status: s, full: *all || len(args) > 0, bars: *watches, now: c.Now()}.print(cmd.OutOrStdout())
		}
		s, err := read(cmd.Context())
		switch {
		case err != nil:
			return err
		case *watches:
			return watchStatus(cmd, s, read, show, !isJSON())
		default:
			return show(s)
		}
	})
}

// watchStatus redraws a table on a terminal. Anything else gets each new status after the last.
func watchStatus(cmd *cobra.Command, s fleet.Status, read func(context.Context) (fleet.Status, error), show func(fleet.Status) error, isTable bool) error {
	const clearScreen = "\x1b[H\x1b[2J"
	redraws := isTable && isTerminal(cmd.OutOrStdout())
	ctx, pause := cmd.Context(), 2*time.Second
	for due := true; ; {
		if due {
			if redraws {
				fmt.Fprint(cmd.OutOrStdout(), clearScreen)
			}
			if isTable {
				say(cmd, "--- "+time.Now().Format(time.DateTime+" MST"))
			}
			if err := show(s); err != nil {
				return err
			}
		}
		if !retry.Sleep(ctx, pause) {
			return nil
		}
		began := time.Now()
		next, err := read(ctx)
		// A large cluster is read for at most a fifth of the time.
		pause = min(max(2*time.Second, 4*time.Since(began)), 30*time.Second)
		due = err == nil && (redraws || !reflect.DeepEqual(next, s))
		if err == nil {
			s = next
		} else if ctx.Err() == nil {
			warn(cmd, "what is shown may be out of date: "+err.Error())
		}
	}
}
