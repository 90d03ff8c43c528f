package cli

import (
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/fleet"
)

func maintenanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "maintenance", Short: "Take nodes into maintenance and back, with no access to the host",
		Example: "  taintd maintenance start worker-3 --reason 'new disk' --wait\n  taintd maintenance stop worker-3",
		Args:    cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(maintenanceStartCommand(), maintenanceStopCommand())
	return cmd
}

func maintenanceStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "start NODE... --reason TEXT", Short: "Make a rule fire on nodes, with its budget, gates and drain",
		Example: "  taintd maintenance start worker-3 --reason 'new disk' --wait\n" +
			"  taintd maintenance start -l rack=a --reason 'new kernel' --reboot --at '2027-01-05 09:00'",
	}
	var m fleet.Maintenance
	reason := reasonFlag(cmd)
	at := cmd.Flags().String("at", "", "begin then, such as '2027-01-05 09:00' on your clock, or +2h")
	cmd.Flags().BoolVar(&m.Reboot, "reboot", false, "reboot each node once it is drained, and then give it back")
	cmd.Flags().BoolVar(&m.Urgent, "urgent", false, "pass windows, blackouts and earlier waves, and take the next free slot; limits, gates and pauses still hold")
	cmd.Flags().BoolVar(&m.IgnoreGates, "ignore-gates", false, "pass protect and holdWhile, for a named node whose own fault keeps them closed")
	cmd.Flags().BoolVar(&m.Force, "force", false, "take several nodes under a rule with no budget, or replace somebody else's request on a node that you name")
	return withRequest(cmd, &m, "drained, or with --reboot is back", func() (w fleet.Wait, err error) {
		why, err := reason()
		if err != nil {
			return w, err
		}
		m.Note = fleet.NewNote(cmd.Context(), m.Client, why)
		if cmd.Flags().Changed("at") {
			from, err := parseAt(*at, m.Client.Now())
			if err != nil {
				return w, usage(err)
			}
			say(cmd, "--at means "+localTime(from.Local()))
			m.From = from.UTC()
		}
		if w.Goal = fleet.Drained; m.Reboot {
			w.Goal = fleet.Back
		}
		w.Requests, err = m.Start(cmd.Context())
		w.Nodes = slices.Sorted(maps.Keys(w.Requests))
		return w, err
	})
}

func maintenanceStopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "stop NODE...", Short: "End the request; a node comes back unless the rule's own probe fires",
		Long:    "End the request; a node comes back unless the rule's own probe fires. With -l or --all, it ends only your own requests.",
		Example: "  taintd maintenance stop worker-3",
	}
	var m fleet.Maintenance
	return withRequest(cmd, &m, "clear", func() (fleet.Wait, error) {
		m.Note = fleet.NewNote(cmd.Context(), m.Client, "")
		stopped, err := m.Stop(cmd.Context())
		return fleet.Wait{Nodes: stopped, Goal: fleet.Clear}, err
	})
}

// withRequest fills in what both commands have, calls change, and waits for what that returns if asked to.
func withRequest(cmd *cobra.Command, m *fleet.Maintenance, goal string, change func() (fleet.Wait, error)) *cobra.Command {
	selection := nodeArgs(cmd, needsAllFlag)
	cmd.Flags().StringVar(&m.Rule, "rule", fleet.DefaultRule, "the rule")
	waits, limit := cmd.Flags().Bool("wait", false, "block until each node is "+goal), timeoutFlag(cmd)
	return withCluster(cmd, func(c *cluster.Client, _ []string) (err error) {
		ctx, cancel := limit()
		defer cancel()
		m.Client, m.Progress, m.Wide = c, showProgress(cmd), selection.Wide()
		if m.IgnoreGates && m.Wide {
			return usage(errors.New("--ignore-gates takes only nodes that you name, and neither -l nor --all"))
		}
		if m.Nodes, err = selection.Read(cmd.Context(), c); err != nil {
			return err
		}
		w, err := change()
		switch {
		case err != nil || !*waits:
			return err
		case len(w.Nodes) == 0:
			return errors.New("every node was passed over, so there is nothing to wait for")
		}
		w.Client, w.Rule = c, m.Rule
		return await(ctx, cmd, w)
	})
}
