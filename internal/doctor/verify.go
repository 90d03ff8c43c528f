package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/text"
)

// verifiers finds each verify that no DaemonSet can answer. Rules that share one get one finding.
func (e exam) verifiers(context.Context) (found []Finding, err error) {
	if err := cmp.Or(e.nodesErr, e.setsErr, e.configErr); err != nil {
		return nil, err
	}
	reported := map[config.Verify]bool{}
	for _, r := range e.rules() {
		if r.Verify == nil || reported[*r.Verify] {
			continue
		}
		if why, fix := e.unanswered(r); why != "" {
			reported[*r.Verify] = true
			found = append(found, problem(Error, fmt.Sprintf("the verify of rule %s would never end, since %s", r.Name, why), fix)...)
		}
	}
	return found, nil
}

func verifies(v *config.Verify, set *cluster.DaemonSet) bool {
	selector, err := labels.Parse(v.Pods.Selector)
	return err == nil && set.Namespace == v.Pods.Namespace && selector.Matches(labels.Set(set.Spec.Template.Labels))
}

// unanswered is why no new pod would come to a node of the rule when that gets the label, or "".
func (e exam) unanswered(r *config.Rule) (why, fix string) {
	var names []string
	var selectors []func(*corev1.Node) bool
	for i := range e.sets {
		if set := &e.sets[i]; verifies(r.Verify, set) {
			names, selectors = append(names, set.Namespace+"/"+set.Name), append(selectors, set.Selects())
		}
	}
	if len(names) == 0 {
		return "no DaemonSet has pods that match " + r.Verify.Pods.String(), "apply that DaemonSet, or correct the verify's namespace and selector"
	}
	lacking := slices.DeleteFunc(e.selected(r), func(node *corev1.Node) bool {
		without, with := labelled(node, r.Verify.Label, false), labelled(node, r.Verify.Label, true)
		return slices.ContainsFunc(selectors, func(selects func(*corev1.Node) bool) bool { return selects(with) && !selects(without) })
	})
	// A rule often selects more nodes than have its hardware.
	if len(lacking) == 0 || len(lacking) < len(e.selected(r)) {
		return "", ""
	}
	return fmt.Sprintf("the label %s brings no pod of DaemonSet %s to %s", r.Verify.Label, text.Some(names), someNodes(lacking)),
		fmt.Sprintf("give it the nodeSelector {%s: %q}, and no other that those nodes lack", r.Verify.Label.Key, r.Verify.Label.Value)
}

// labelled returns a copy of a Node that has a label, or lacks it.
func labelled(node *corev1.Node, label config.Label, has bool) *corev1.Node {
	next := *node
	next.Labels = map[string]string{}
	maps.Copy(next.Labels, node.Labels)
	if delete(next.Labels, label.Key); has {
		next.Labels[label.Key] = label.Value
	}
	return &next
}
