// Package taint holds the pure logic of Node taints: how one is written, how
// a list changes without disturbing other owners, and which pods a taint
// evicts and when. It does no I/O.
package taint

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// Parse reads key[=value]:Effect, as kubectl takes it. The effect may be in
// any letter case, and spaces round each part are dropped.
func Parse(s string) (corev1.Taint, error) {
	pair, effect, found := strings.Cut(s, ":")
	if !found {
		return corev1.Taint{}, fmt.Errorf("%q has no effect; write key[=value]:Effect, such as maintenance=true:NoExecute", s)
	}
	key, value, _ := strings.Cut(pair, "=")
	return New(key, value, effect)
}

// New checks the three parts of a taint as the API server would.
func New(key, value, effect string) (corev1.Taint, error) {
	key, value, effect = strings.TrimSpace(key), strings.TrimSpace(value), strings.TrimSpace(effect)
	if key == "" {
		return corev1.Taint{}, errors.New("the key is empty; write key[=value]:Effect")
	}
	if faults := content.IsLabelKey(key); len(faults) > 0 {
		return corev1.Taint{}, fmt.Errorf("key %q: %s", key, faults[0])
	}
	if faults := content.IsLabelValue(value); len(faults) > 0 {
		return corev1.Taint{}, fmt.Errorf("value %q: %s", value, faults[0])
	}
	for _, known := range []corev1.TaintEffect{
		corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
	} {
		if strings.EqualFold(effect, string(known)) {
			return corev1.Taint{Key: key, Value: value, Effect: known}, nil
		}
	}
	return corev1.Taint{}, fmt.Errorf("effect %q is unknown; use NoSchedule, PreferNoSchedule or NoExecute", effect)
}
