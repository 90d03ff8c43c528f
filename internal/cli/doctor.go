package cli

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/doctor"
	"github.com/taintd/taintd/internal/text"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", Short: "Find what would keep the rules from working, before or after an install", Args: cobra.NoArgs,
		Long:    "Find what would keep the rules from working, before or after an install. It only reads.\n\nExit 1 if a finding is an error.",
		Example: "  taintd doctor --config taintd.yaml\n  taintd doctor -o json",
	}
	loadConfig, isJSON := configFlag(cmd), outputFlag(cmd)
	cmd.Flags().Lookup("config").Usage = "configuration file, or - for standard input (default: the installed rules, or else the built-in ones)"
	namespace := cmd.Flags().StringP("namespace", "n", "", `the agents' namespace (default: the install's, or else "taintd")`)
	return withCluster(cmd, func(c *cluster.Client, _ []string) (err error) {
		o := doctor.Options{Client: c, Namespace: *namespace, Progress: progressLine(cmd.ErrOrStderr())}
		if o.Namespace != "" && len(content.IsDNS1123Label(o.Namespace)) > 0 {
			return usage(fmt.Errorf("--namespace: %q is not a namespace's name", o.Namespace))
		}
		if cmd.Flags().Changed("config") {
			if o.Config, err = loadConfig(); err != nil {
				return err
			}
		}
		result, err := doctor.Run(cmd.Context(), o)
		if o.Progress(""); err != nil {
			return err
		}
		count := map[doctor.Level]int{}
		for _, f := range result.Findings {
			count[f.Level]++
		}
		if isJSON() {
			err = printJSON(cmd.OutOrStdout(), result)
		} else {
			printFindings(cmd, result, count)
		}
		if err == nil && count[doctor.Error] > 0 {
			return exitError{code: exitFailure}
		}
		return err
	})
}

func printFindings(cmd *cobra.Command, result doctor.Result, count map[doctor.Level]int) {
	for _, f := range result.Findings {
		say(cmd, fmt.Sprintf("%s: %s: %s", f.Level, f.Check, f.Message))
		fmt.Fprintf(cmd.OutOrStdout(), "  fix: %s\n\n", text.Printable(f.Fix))
	}
	for _, size := range result.Budgets {
		say(cmd, sizeLine(size))
	}
	say(cmd, fmt.Sprintf("checked %s: %s, %s, %d skipped",
		result.Rules, text.Count(count[doctor.Error], "error"), text.Count(count[doctor.Warning], "warning"), count[doctor.Skipped]))
}

func sizeLine(b doctor.BudgetSize) string {
	limits := slices.Sorted(maps.Values(b.MaxNodes))
	limit := strconv.Itoa(limits[0])
	if most := limits[len(limits)-1]; most > limits[0] {
		limit += " to " + strconv.Itoa(most)
	}
	line := fmt.Sprintf("budget %s: %s, %s at a time", b.Budget, text.Count(b.Nodes, "node"), limit)
	if len(limits) > 1 {
		line += fmt.Sprintf(" in each of %d groups", len(limits))
	}
	if b.MaxGroups > 0 {
		line += ", " + text.Count(b.MaxGroups, "group") + " at a time"
	}
	if b.MaxTotal > 0 {
		line += fmt.Sprintf(", %d in all", b.MaxTotal)
	}
	for _, wave := range b.Waves {
		line += fmt.Sprintf("; wave %s has %d", wave.Name, wave.Nodes)
	}
	return line
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// progressLine rewrites one line of a terminal, and writes nothing to anything else.
func progressLine(w io.Writer) func(what string) {
	const clearLine = "\r\x1b[K"
	if !isTerminal(w) {
		return func(string) {}
	}
	return func(what string) { fmt.Fprint(w, clearLine, what) }
}
