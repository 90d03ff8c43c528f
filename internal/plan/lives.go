package plan

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
)

// Lives are those of all rules, by name. No method modifies them.
type Lives map[string]rule.Life

// NewLives are those of an agent that has just started.
func NewLives(c *config.Config) Lives {
	lives := Lives{}
	for i := range c.Rules {
		lives[c.Rules[i].Name] = rule.New()
	}
	return lives
}

// Selects reports whether a rule applies to a Node.
func Selects(r *config.Rule, node *corev1.Node) bool {
	return r.Selector.Matches(labels.Set(node.Labels))
}

// Resume takes over from whoever wrote s, which has been through Inherit. before
// is the state that the agent knew. One that merely lacks a rule's facts, as a
// restored snapshot may, does not erase them; one that records a new reset does.
func (l Lives) Resume(s, before state.State) Lives {
	next := maps.Clone(l)
	for name, life := range l {
		facts, token := s.Rules[name].Facts, state.ResetToken(s.Reset, name)
		if len(facts) == 0 && (token == "" || token == state.ResetToken(before.Reset, name)) {
			facts = life.Facts.Stored
		}
		next[name] = life.Resume(s.Rules[name].Active(), facts)
	}
	return next
}

// Reset acts on the Node's requests that the state does not record as handled.
func (l Lives) Reset(node *corev1.Node, s state.State) Lives {
	next := maps.Clone(l)
	for name, life := range l {
		token := state.ResetToken(node.Annotations[state.ResetAnnotation], name)
		if token != "" && token != state.ResetToken(s.Reset, name) {
			next[name] = life.Reset(token)
		}
	}
	return next
}

// Select follows the Node's labels.
func (l Lives) Select(c *config.Config, node *corev1.Node) Lives {
	next := maps.Clone(l)
	for name, life := range l {
		next[name] = life.Select(Selects(c.Rule(name), node))
	}
	return next
}

func (l Lives) resetting() bool {
	for _, life := range l {
		if life.Resetting {
			return true
		}
	}
	return false
}
