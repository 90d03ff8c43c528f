// Package doctor finds what in a cluster would keep a configuration from working, before or after an install. It only reads.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/fleet"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// Level is how much a finding matters.
type Level string

// The levels. Skipped is for what the user has no right to read.
const (
	Error   Level = "error"
	Warning Level = "warning"
	Skipped Level = "skipped"
)

// Finding says what is wrong and where, and how to mend it.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// Result is a public format, as JSON.
type Result struct {
	Findings []Finding    `json:"findings"`
	Budgets  []BudgetSize `json:"budgets"`
	// Rules says which were checked.
	Rules string `json:"-"`
}

// Options says what to check.
type Options struct {
	Client *cluster.Client
	// Config is nil for the installed rules, or else the built-in ones.
	Config *config.Config
	// Namespace is "" for the install's, or else "taintd".
	Namespace string
	// Progress is told what is being read.
	Progress func(what string)
}

// exam is what several checks read. Each error is why the field before it is not known.
type exam struct {
	Options
	configErr error
	// nodes have only what the checks need, and states those of them that have one.
	nodes  []*corev1.Node
	states map[string]state.State
	// out are those that a rule has, whole. They are read only for rules from a file.
	out      []*corev1.Node
	nodesErr error
	sets     []cluster.DaemonSet
	setsErr  error
	// agents is nil before an install.
	agents *cluster.DaemonSet
}

// step is one part of a check. With an error, what it has found so far still counts.
type step func(exam, context.Context) ([]Finding, error)

var checks = []struct {
	name  string
	steps []step
}{
	{"cluster", []step{exam.version, exam.namespace, exam.quotas, exam.policies}},
	{"agents", []step{exam.agentPods, exam.leftLeases}},
	{"selectors", []step{exam.selectors}},
	{"budgets", []step{exam.limits, exam.delays, exam.members, exam.gates}},
	{"drains", []step{exam.drains, exam.verifiers}},
	{"tolerations", []step{exam.tolerations}},
	{"outages", []step{exam.outages}},
}

// Run fails for any error other than a missing right.
func Run(ctx context.Context, o Options) (Result, error) {
	e := exam{Options: o, states: map[string]state.State{}}
	e.readFleet(ctx)
	result := Result{Findings: []Finding{}, Rules: e.chooseRules(ctx)}
	for _, err := range []error{e.nodesErr, e.setsErr, e.configErr} {
		if err != nil && !apierrors.IsForbidden(err) {
			return result, err
		}
	}
	result.Budgets = e.sizes()
	for _, check := range checks {
		o.Progress("checking " + check.name)
		for _, step := range check.steps {
			found, err := step(e, ctx)
			if apierrors.IsForbidden(err) {
				found = append(found, Finding{Level: Skipped, Message: err.Error(), Fix: "run it with that right"})
			} else if err != nil {
				return result, fmt.Errorf("checking %s: %w", check.name, err)
			}
			for _, f := range found {
				f.Check, f.Message = check.name, text.Printable(f.Message)
				if f.Level != Skipped || !slices.Contains(result.Findings, f) {
					result.Findings = append(result.Findings, f)
				}
			}
		}
	}
	return result, nil
}

func (e *exam) readFleet(ctx context.Context) {
	install := ""
	e.nodesErr = e.Client.EachNode(ctx, "", func(node *corev1.Node) {
		e.nodes = append(e.nodes, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Spec: node.Spec, Status: corev1.NodeStatus{Conditions: node.Status.Conditions},
		})
		if s, err := state.Of(node); err == nil {
			s.History = nil
			e.states[node.Name], install = s, s.Install
			if e.Config != nil && len(takers(s)) > 0 {
				e.out = append(e.out, node.DeepCopy())
			}
		}
		e.counted(len(e.nodes), "Nodes")
	})
	e.sets, e.setsErr = e.Client.DaemonSets(ctx, "")
	for i, set := range e.sets {
		if set.Labels["app.kubernetes.io/name"] == "taintd" && (e.Namespace == "" || e.Namespace == set.Namespace) {
			e.agents, install = &e.sets[i], set.Namespace
		}
	}
	e.Namespace = cmp.Or(e.Namespace, install, "taintd")
}

func (e exam) counted(n int, what string) {
	const every = 500
	if n%every == 0 {
		e.Progress(fmt.Sprintf("reading %s: %d", what, n))
	}
}

// chooseRules returns their name for people.
func (e *exam) chooseRules(ctx context.Context) string {
	if e.Config != nil {
		return "your rules"
	}
	if e.Config, e.configErr = fleet.ConfigIn(ctx, e.Client, e.Namespace); !errors.Is(e.configErr, fleet.ErrNoConfig) {
		return "the installed rules"
	}
	e.Config, e.configErr = config.Load("")
	return "the built-in rules"
}

// rules are as they are written, in a dry run too.
func (e exam) rules() (all []*config.Rule) {
	for i := range e.Config.Rules {
		all = append(all, e.Config.Rules[i].Written())
	}
	return all
}

// withAgent are the nodes that the DaemonSet selects. Before an install, those are all but Windows'.
func (e exam) withAgent() []*corev1.Node {
	selects := func(node *corev1.Node) bool { return node.Labels[corev1.LabelOSStable] != "windows" }
	if e.agents != nil {
		selects = e.agents.Selects()
	}
	return slices.DeleteFunc(slices.Clone(e.nodes), func(node *corev1.Node) bool { return !selects(node) })
}

// selected are the nodes on which a rule runs. If it selects by another rule's label, it is those on which it runs now.
func (e exam) selected(r *config.Rule) []*corev1.Node {
	return slices.DeleteFunc(e.withAgent(), func(node *corev1.Node) bool { return !plan.Selects(r, node) })
}

func someNodes(nodes []*corev1.Node) string {
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return text.Some(names)
}
