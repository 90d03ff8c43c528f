package state

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/pkg/health"
)

// Ready reports whether a Node's own Ready condition is true.
func Ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// CordonedByHand reports whether a Node with this state has a cordon that is not taintd's.
func (s *State) CordonedByHand(node *corev1.Node) bool { return node.Spec.Unschedulable && !s.Cordon }

// ConditionType is the type of a rule's condition.
func ConditionType(rule string) corev1.NodeConditionType {
	return corev1.NodeConditionType(Prefix + rule)
}

// Conditions returns taintd's conditions on a Node, by rule.
func Conditions(node *corev1.Node) map[string]corev1.NodeCondition {
	all := map[string]corev1.NodeCondition{}
	for _, c := range node.Status.Conditions {
		if rule, ours := strings.CutPrefix(string(c.Type), Prefix); ours {
			all[rule] = c
		}
	}
	return all
}

// ForeignConditions returns all other conditions, by type, as probes take them.
func ForeignConditions(node *corev1.Node) map[string]health.Condition {
	all := map[string]health.Condition{}
	for _, c := range node.Status.Conditions {
		if !strings.HasPrefix(string(c.Type), Prefix) {
			all[string(c.Type)] = health.Condition{Status: string(c.Status), Reason: c.Reason, Message: c.Message}
		}
	}
	return all
}
