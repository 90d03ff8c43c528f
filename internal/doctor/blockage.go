package doctor

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/text"
)

// blockage is the pods that one thing would keep on their nodes.
type blockage struct {
	pods int
	// some are the first few of them, and rule is the first that they would block.
	some []string
	rule string
	// forGood is false while each rule that they block has evictAfter.
	forGood bool
}

func (b blockage) with(pod *corev1.Pod, rule string, forGood bool) blockage {
	if b.pods++; len(b.some) < text.Shown {
		b.some = append(b.some, pods.RefOf(pod).String()+" on "+pod.Spec.NodeName)
	}
	if b.rule == "" || forGood && !b.forGood {
		b.rule, b.forGood = rule, forGood
	}
	return b
}

func (b blockage) finding(cause, fix string) []Finding {
	level, how := Error, "for good"
	if !b.forGood {
		level, how = Warning, "until its evictAfter"
	}
	which := text.Some(b.some)
	if b.pods > len(b.some) {
		which += fmt.Sprintf(" and %d more", b.pods-len(b.some))
	}
	return problem(level, fmt.Sprintf("%s, which would block rule %s %s: %s", cause, b.rule, how, which), fix)
}
