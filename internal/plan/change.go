package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
)

// Kind is a sort of thing that the agent puts on a Node.
type Kind string

// The kinds of change.
const (
	TaintKind  Kind = "taint"
	LabelKind  Kind = "label"
	CordonKind Kind = "cordon"
)

// Change is one difference between the Node and the plan. It is announced once
// it has landed.
type Change struct {
	Kind  Kind
	Added bool
	// What is the taint or label in words.
	What  string
	Taint corev1.Taint
	// Why is the present word of the rules that want or wanted it, where those
	// are known.
	Why string
	// Warning is true if it is added for a problem.
	Warning bool
}

// Op is "add" or "remove".
func (c Change) Op() string {
	if c.Added {
		return "add"
	}
	return "remove"
}

// ChangesTaints reports whether the plan adds or removes a taint.
func (p Plan) ChangesTaints() bool {
	return slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Kind == TaintKind })
}

func (p *planner) change(c Change, rules []string) {
	var words []string
	for _, name := range rules {
		r := p.Config.Rule(name)
		words = append(words, p.word(name, r))
		c.Warning = c.Warning || c.Added && r != nil && r.Severity == config.Warning
	}
	c.Why = strings.Join(words, "; ")
	p.plan.Changes = append(p.plan.Changes, c)
}

func (p *planner) word(name string, r *config.Rule) string {
	switch {
	case r == nil:
		return "rule " + name + " no longer exists"
	case !Selects(r, p.Node):
		return "rule " + name + " no longer selects this node"
	case state.Ignored(p.Node, name):
		return "rule " + name + " is ignored"
	default:
		return strings.TrimSuffix("rule "+name+": "+p.Lives[name].Last.Message, ": ")
	}
}
