package cli

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/fleet"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/state"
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
	cmd := &cobra.Command{
		Use: "explain NODE...", Short: "Show what a taint or a rule would do to each pod",
		Example: "  taintd explain worker-3 --rule maintenance",
	}
	selection, isJSON, chooseAction := nodeArgs(cmd, fails), outputFlag(cmd), actionFlags(cmd)
	return withCluster(cmd, func(c *cluster.Client, _ []string) error {
		nodes, err := selection.Read(cmd.Context(), c)
		if err != nil {
			return err
		}
		action, subject, err := chooseAction(c, nodes)
		if err != nil {
			return err
		}
		budgets, err := c.DisruptionBudgets(cmd.Context(), "")
		if apierrors.IsForbidden(err) {
			warn(cmd, "you may not list PodDisruptionBudgets, so none is shown as bypassed or in the way")
		} else if err != nil {
			return err
		}
		placement := sync.OnceValues(func() (*pods.Placement, error) { return fleet.ReadPlacement(cmd.Context(), c) })
		action.Elsewhere = func(pod *corev1.Pod) bool {
			found, err := placement()
			return err != nil || found.Elsewhere(pod) // without the other Nodes, it claims nothing of them
		}
		e := explanation{Pods: []pods.Explanation{}}
		for _, node := range nodes {
			all, err := c.Pods(cmd.Context(), node.Name)
			if err != nil {
				return err
			}
			explained, err := pods.Explain(node, action, all, budgets, c.Now())
			if err != nil {
				return err
			}
			e.Pods = append(e.Pods, explained...)
		}
		if isJSON() {
			return printJSON(cmd.OutOrStdout(), e)
		}
		return printExplanation(cmd, e, action, subject, len(nodes) > 1)
	})
}

// actionFlags choose what to explain. subject is its name for people.
func actionFlags(cmd *cobra.Command) func(*cluster.Client, []*corev1.Node) (a pods.Action, subject string, err error) {
	t := taintValue{corev1.Taint{Key: "maintenance", Value: "true", Effect: corev1.TaintEffectNoExecute}}
	cmd.Flags().Var(&t, "taint", "try this taint, in place of the installed rule maintenance")
	name, loadConfig := cmd.Flags().String("rule", "", "try this rule, with its drain, in place of a taint"), configFlag(cmd)
	cmd.Flags().Lookup("config").Usage = "configuration file for --rule (default: the installed rules)"
	return func(c *cluster.Client, nodes []*corev1.Node) (a pods.Action, subject string, err error) {
		var rules *config.Config
		switch given := cmd.Flags().Changed; {
		case given("rule") && given("taint") || given("config") && !given("rule"):
			err = usage(errors.New("give either --taint, or --rule with or without --config"))
		case given("taint"):
			return pods.Action{Taint: t.Taint}, t.ToString(), nil
		case given("config"):
			rules, err = loadConfig()
		case given("rule"):
			rules, err = fleet.InstalledConfig(cmd.Context(), c, nodes[0])
		default:
			if rules = withMaintenance(cmd, c, nodes[0]); rules == nil {
				return pods.Action{Taint: t.Taint}, t.ToString(), nil
			}
			*name = fleet.DefaultRule
		}
		if err == nil {
			a, err = actionOf(cmd, rules, *name, nodes)
		}
		return a, "rule " + *name, err
	}
}

// withMaintenance returns the installed rules if their maintenance rule has a taint, or else nil.
func withMaintenance(cmd *cobra.Command, c *cluster.Client, node *corev1.Node) *config.Config {
	rules, err := fleet.InstalledConfig(cmd.Context(), c, node)
	if err != nil {
		if _, hasAgent := node.Annotations[state.Annotation]; hasAgent {
			warn(cmd, "this is the built-in taint, and the installed rule may differ: "+err.Error())
		}
		return nil
	}
	if r := rules.Rule(fleet.DefaultRule); r == nil || r.Written().Taint == nil {
		warn(cmd, "this is the built-in taint, since no installed rule "+fleet.DefaultRule+" has one; see --rule")
		return nil
	}
	return rules
}

func actionOf(cmd *cobra.Command, rules *config.Config, name string, nodes []*corev1.Node) (a pods.Action, err error) {
	r := rules.Rule(name)
	if r == nil {
		var names []string
		for _, other := range rules.Rules {
			names = append(names, other.Name)
		}
		return a, fmt.Errorf("%w rule %q: the configuration has %s", fleet.ErrUnknown, name, strings.Join(names, ", "))
	}
	if r = r.Written(); r.Taint == nil {
		return a, usage(fmt.Errorf("rule %s only reports, and does nothing to pods", name))
	}
	for _, node := range nodes {
		if !plan.Selects(r, node) {
			warn(cmd, fmt.Sprintf("rule %s does not select %s now", name, node.Name))
		}
	}
	a = pods.Action{Taint: *r.Taint, EvictAfter: r.EvictAfter, Reboot: r.Reboot != nil, Cordon: r.Cordon}
	if r.Drain {
		a.Drain = &r.DrainPolicy
	}
	return a, nil
}

func printExplanation(cmd *cobra.Command, e explanation, a pods.Action, subject string, withNode bool) error {
	rows := [][]string{{"NODE", "NAMESPACE", "POD", "EVICTED", "WHY", "WARNINGS"}}
	count := map[taint.Fate]int{}
	for _, pod := range e.Pods {
		fate := string(pod.Fate)
		if pod.Fate == taint.Later {
			fate += fmt.Sprintf(" (%ds)", pod.Seconds)
		}
		count[pod.Fate]++
		rows = append(rows, []string{pod.Node, pod.Namespace, pod.Name, fate, pod.Why, strings.Join(pod.Warnings, "; ")})
	}
	if !withNode {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	if err := printTable(cmd.OutOrStdout(), rows); err != nil {
		return err
	}
	say(cmd, "")
	drain := ""
	if a.Drain != nil {
		drain = fmt.Sprintf(" %d blocked, %d waited for,", count[pods.Blocked], count[pods.Waited])
	} else if a.Taint.Effect != corev1.TaintEffectNoExecute {
		say(cmd, fmt.Sprintf("A %s taint evicts nothing by itself.", a.Taint.Effect))
	}
	say(cmd, fmt.Sprintf("With %s: %d evicted now,%s %d later, %d never.", subject, count[taint.Now], drain, count[taint.Later], count[taint.Never]))
	return nil
}
