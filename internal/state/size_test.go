package state

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTheStateKeepsRoomForItsNextTaint(t *testing.T) {
	s := State{Version: Version, Install: "taintd", Node: "uid"}
	node := &corev1.Node{}
	node.Annotations = map[string]string{"note": ""}
	taken := len(s.EncodeFor(node))
	node.Annotations["note"] = strings.Repeat("x", annotationLimit-len("note")-len(Annotation)-taken)

	s.Taints = []Taint{{Key: "maintenance", Effect: corev1.TaintEffectNoExecute, Rules: []string{"maintenance"}}}
	for range historyLength {
		s.History = append(s.History, Entry{Why: strings.Repeat("y", LongestWhy)})
	}
	encoded := s.EncodeFor(node)
	if read, err := Decode(encoded); len(encoded) > taken || err != nil || len(read.Taints) != 1 {
		t.Errorf("in %d bytes it stores %d, which read as %+v and %v", taken, len(encoded), read, err)
	}
}

func TestAResetOfAnyLengthIsHandledOnceAndStoredShort(t *testing.T) {
	s := State{Names: map[string]Name{"zz": {}}}
	var many strings.Builder
	for i := range 20_000 {
		many.WriteString(digest(string(rune(i))) + "=1,")
	}
	for _, value := range []string{strings.Repeat("x", 135_000), "zz=" + strings.Repeat("x", 135_000), many.String() + "zz=1"} {
		asked := ParseResets(value)
		stored := asked.After(Resets{}, s)
		if asked.Since(Resets{}, s.NamesOf("zz")) == "" || asked.Since(ParseResets(stored), s.NamesOf("zz")) != "" || len(stored) > 256 {
			t.Errorf("%.20s is stored as %d bytes, or not handled exactly once", value, len(stored))
		}
	}
}
