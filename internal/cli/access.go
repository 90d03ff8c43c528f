package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/version"
)

// shownFlags are those of kubectl's that the help lists.
var shownFlags = []string{"context", "as", "request-timeout"}

// accessFlags adds kubectl's flags for reaching a cluster. A flag that the command has already keeps its meaning.
func accessFlags(cmd *cobra.Command, o *cluster.Options) {
	o.Version = version.Number
	cmd.Flags().StringVar(&o.Kubeconfig, "kubeconfig", "", "kubeconfig file (default: as kubectl finds it); kubectl's other flags for a cluster and a login work too")
	names, kubectl := clientcmd.RecommendedConfigOverrideFlags(""), pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(&o.Overrides, kubectl, names)
	kubectl.VisitAll(func(f *pflag.Flag) { f.Hidden = !slices.Contains(shownFlags, f.Name) })
	cmd.Flags().AddFlagSet(kubectl)
}

// withCluster gives a command the cluster flags, and a client when it runs.
func withCluster(cmd *cobra.Command, run func(c *cluster.Client, args []string) error) *cobra.Command {
	o := &cluster.Options{Command: true}
	accessFlags(cmd, o)
	if strings.Contains(cmd.Use, "NODE") {
		cmd.ValidArgsFunction = completeNodes(o)
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		c, err := cluster.New(*o)
		if err != nil {
			return usage(err)
		}
		defer c.Close()
		return run(c, args)
	}
	return cmd
}

func completeNodes(o *cluster.Options) cobra.CompletionFunc {
	return func(cmd *cobra.Command, named []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		c, err := cluster.New(*o)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		defer c.Close()
		if err := c.EachNode(cmd.Context(), "", func(node *corev1.Node) {
			if strings.HasPrefix(node.Name, typed) && !slices.Contains(named, node.Name) {
				names = append(names, node.Name)
			}
		}); err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
