package model

import (
	"slices"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
)

// These check what taintd owes to storage and to daemons.

// checkCordon wants a drain's cordon no sooner than its admission.
func (n *node) checkCordon(before state.State) {
	mayCordon := func(r config.Rule) bool {
		return r.Cordon && (!r.Drain || n.laws.drained[idOf(r.Name)] || recordOf(&before, idOf(r.Name)).Cordon)
	}
	if n.stored().Cordon && !before.Cordon && !slices.ContainsFunc(n.w.rules.config.Rules, mayCordon) {
		n.w.fail("it cordons before it is admitted to its drain")
	}
}
