package fleet

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/state"
)

// A node records that its rule fires before it has a slot, and before it writes the condition.
func TestAWaitQuotesNoConditionFromBeforeTheRuleFired(t *testing.T) {
	node := &corev1.Node{}
	node.UID = "uid"
	stored := state.State{Version: state.Version, Install: "taintd", Node: node.UID, Rules: map[string]state.Record{"maintenance": {Since: time.Unix(1e9, 0)}}}
	node.Annotations = map[string]string{state.Annotation: stored.Encode()}
	for status, want := range map[corev1.ConditionStatus]string{
		corev1.ConditionFalse:   "rule maintenance has fired, and has no taint yet",
		corev1.ConditionUnknown: "rule maintenance has fired, and has no taint yet",
		corev1.ConditionTrue:    "rule maintenance is firing: the message",
	} {
		node.Status.Conditions = []corev1.NodeCondition{{Type: state.ConditionType("maintenance"), Status: status, Message: "the message"}}
		f := follower{Wait: Wait{Goal: Drained, Rule: "maintenance"}}
		if _, left, err := f.ruleLeft(node, time.Now()); left != want || err != nil {
			t.Errorf("with a condition that is %s, it says %q and %v", status, left, err)
		}
	}
}
