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

// verifiers finds each pod of the user's that no DaemonSet can answer. Rules that share one get one finding.
func (e exam) verifiers(context.Context) (found []Finding, err error) {
	if err := cmp.Or(e.nodesErr, e.setsErr, e.configErr); err != nil {
		return nil, err
	}
	reported := map[config.UserPod]bool{}
	for _, r := range e.rules() {
		for _, pod := range r.AllPods() {
			if why, fix := e.unanswered(r, pod); why != "" && !reported[*pod] {
				reported[*pod] = true
				found = append(found, problem(Error, fmt.Sprintf("the %s of rule %s would never end, since %s", pod.Field, r.Name, why), fix)...)
			}
		}
	}
	return found, nil
}

func answers(set *cluster.DaemonSet, pod *config.UserPod) bool {
	selector, err := labels.Parse(pod.Pods.Selector)
	return err == nil && set.Namespace == pod.Pods.Namespace && selector.Matches(labels.Set(set.Spec.Template.Labels))
}

// unanswered is why no new pod would come to a node of the rule when that gets the label, or "".
func (e exam) unanswered(r *config.Rule, pod *config.UserPod) (why, fix string) {
	var names []string
	var selectors []func(*corev1.Node) bool
	for i := range e.sets {
		if set := &e.sets[i]; answers(set, pod) {
			names, selectors = append(names, set.Namespace+"/"+set.Name), append(selectors, set.Selects())
		}
	}
	if len(names) == 0 {
		return "no DaemonSet has pods that match " + pod.Pods.String(), "apply that DaemonSet, or correct the " + pod.Field + "'s namespace and selector"
	}
	lacking := slices.DeleteFunc(e.selected(r), func(node *corev1.Node) bool {
		without, with := labelled(node, pod.Label, false), labelled(node, pod.Label, true)
		return slices.ContainsFunc(selectors, func(selects func(*corev1.Node) bool) bool { return selects(with) && !selects(without) })
	})
	// A rule often selects more nodes than have its hardware.
	if len(lacking) == 0 || len(lacking) < len(e.selected(r)) {
		return "", ""
	}
	return fmt.Sprintf("the label %s brings no pod of DaemonSet %s to %s", pod.Label, text.Some(names), someNodes(lacking)),
		fmt.Sprintf("give it the nodeSelector {%s: %q}, and no other that those nodes lack", pod.Label.Key, pod.Label.Value)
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
