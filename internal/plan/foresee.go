package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// Foresee is the first plan of an agent that takes a Node over with another configuration.
// No probe can tell anything, so whatever it changes follows from the configuration alone.
func Foresee(c *config.Config, node *corev1.Node, found state.State, now time.Time) Plan {
	lives, s := NewLives(c).Adopt(c, node, found, state.State{})
	lives = lives.Select(c, node).each(func(name string, life rule.Life) rule.Life {
		return life.Observe(rule.Check{Result: health.Result{Verdict: health.Unknown}, At: now}, c.Rule(name).Policy)
	})
	return Make(Input{Config: c, Node: node, State: s, Boot: found.Boot, Lives: lives, Now: now})
}
