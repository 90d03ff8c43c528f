package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/fleet"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/pkg/taint"
)

type explanation struct {
	Pods []pods.Explanation `json:"pods"`
}

// taintValue is a flag that holds a taint.
type taintValue struct{ corev1.Taint }

func (v *taintValue) String() string { return v.ToString() }
func (v *taintValue) Type() string   { return "key[=value]:Effect" }

func (v *taintValue) Set(s string) (err error) {
	v.Taint, err = taint.Parse(s)
	return err
}

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "explain NODE", Short: "Show which pods a taint would evict now, later or never", Args: nodeArg}
	t := taintValue{corev1.Taint{Key: "maintenance", Value: "true", Effect: corev1.TaintEffectNoExecute}}
	cmd.Flags().Var(&t, "taint", "the taint to try")
	isJSON := outputFlag(cmd)
	return withCluster(cmd, func(c *cluster.Client, args []string) error {
		node, err := fleet.Node(cmd.Context(), c, args[0])
		if err != nil {
			return err
		}
		all, err := c.Pods(cmd.Context(), node.Name)
		if err != nil {
			return err
		}
		budgets, err := c.DisruptionBudgets(cmd.Context())
		if apierrors.IsForbidden(err) {
			fmt.Fprintln(cmd.ErrOrStderr(), "taintd: warning: you may not list PodDisruptionBudgets, so none is shown as bypassed")
		} else if err != nil {
			return err
		}
		e := explanation{pods.Explain(node, t.Taint, all, budgets)}
		if isJSON() {
			return printJSON(cmd.OutOrStdout(), e)
		}
		return printExplanation(cmd, e, t.Taint)
	})
}

func printExplanation(cmd *cobra.Command, e explanation, t corev1.Taint) error {
	rows := [][]string{{"NAMESPACE", "POD", "EVICTED", "WHY", "WARNINGS"}}
	count := map[taint.Fate]int{}
	for _, pod := range e.Pods {
		fate := string(pod.Fate)
		if pod.Fate == taint.Later {
			fate += fmt.Sprintf(" (%ds)", pod.Seconds)
		}
		count[pod.Fate]++
		rows = append(rows, []string{pod.Namespace, pod.Name, fate, pod.Why, strings.Join(pod.Warnings, "; ")})
	}
	if err := printTable(cmd.OutOrStdout(), rows); err != nil {
		return err
	}
	say(cmd, "")
	if t.Effect != corev1.TaintEffectNoExecute {
		say(cmd, fmt.Sprintf("A %s taint evicts nothing by itself.", t.Effect))
	}
	say(cmd, fmt.Sprintf("With %s: %d evicted now, %d later, %d never.", t.ToString(), count[taint.Now], count[taint.Later], count[taint.Never]))
	return nil
}
