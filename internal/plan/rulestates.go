package plan

import (
	"cmp"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
)

// Lives has the Life of every rule, by name. No method modifies it.
type Lives map[string]rule.Life

// NewLives returns the Lives of an agent that has just started.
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

// Adopt takes over from whoever wrote found, and returns that state as it applies
// to the present configuration. before is the state that the agent knew.
func (l Lives) Adopt(c *config.Config, node *corev1.Node, found, before state.State) (Lives, state.State) {
	s := inherit(c, found, node)
	next, recorded := maps.Clone(l), resets{state.ParseResets(s.Reset), state.ParseResets(before.Reset)}
	for name, life := range l {
		// A state that merely lacks a rule's facts, as a restored snapshot may,
		// does not erase them. One that records a new reset does.
		facts := s.Rules[name].Facts
		if len(facts) == 0 && recorded.open(s.NamesOf(name)) == "" {
			facts = life.Facts.Stored
		}
		next[name] = life.Resume(s.Rules[name].Active() && !s.Rules[name].Verify.Owed(), s.Rules[name].Requested, facts)
	}
	return next, s
}

// each returns the Lives after one step of every rule's.
func (l Lives) each(step func(name string, life rule.Life) rule.Life) Lives {
	next := make(Lives, len(l))
	for name, life := range l {
		next[name] = step(name, life)
	}
	return next
}

// Reset acts on the Node's requests that the state does not record as handled.
func (l Lives) Reset(node *corev1.Node, s state.State, boot string) Lives {
	r := resetsOf(node, s)
	return l.each(func(name string, life rule.Life) rule.Life { return reset(life, r.open(s.NamesOf(name)), s, boot) })
}

// resets are those that people have asked for, and those that have been acted on.
type resets struct{ asked, handled state.Resets }

func resetsOf(node *corev1.Node, s state.State) resets {
	return resets{state.ParseResets(node.Annotations[state.ResetAnnotation]), state.ParseResets(s.Reset)}
}

// open is the new token of a rule with these names, or "".
func (r resets) open(names []string) string { return r.asked.Since(r.handled, names) }

// reset forgives only the boot that the state records. Every write records the
// present one, so a request beside another was made before this boot was seen.
func reset(life rule.Life, token string, s state.State, boot string) rule.Life {
	switch {
	case token == "":
		return life
	case s.Boot == boot:
		return life.Forgive(token)
	default:
		return life.Forget(token)
	}
}

// Select follows the Node's labels.
func (l Lives) Select(c *config.Config, node *corev1.Node) Lives {
	return l.each(func(name string, life rule.Life) rule.Life { return life.Select(Selects(c.Rule(name), node)) })
}

// Ask follows people's requests for maintenance, and the tasks that have begun.
func (l Lives) Ask(node *corev1.Node, s state.State, boot string, now time.Time) Lives {
	requests, err := s.LiveRequests(node, boot, now)
	return l.each(func(name string, life rule.Life) rule.Life {
		switch request, found := requests[name]; {
		case err != nil:
			return life.Asked(rule.Request{Message: err.Error(), Unreadable: true})
		case !found && s.Rules[name].Task.IsOpen() && cmp.Or(s.Rules[name].Task.Boot, boot) == boot:
			return life.Asked(rule.Request{Message: "its task has begun, and the node has yet to reboot"})
		case !found:
			return life.Asked(rule.Request{})
		case request.Reboot != nil:
			return life.Asked(rule.Request{Message: "a reboot was requested " + request.String()})
		default:
			return life.Asked(rule.Request{Message: "requested " + request.String()})
		}
	})
}

// Stall is for time in which the process did not run.
func (l Lives) Stall(missed time.Duration) Lives {
	return l.each(func(_ string, life rule.Life) rule.Life { return life.Stall(missed) })
}

func (l Lives) resetting() bool {
	for _, life := range l {
		if life.Resetting {
			return true
		}
	}
	return false
}
