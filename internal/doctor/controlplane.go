package doctor

import (
	"context"
	"slices"

	"github.com/taintd/taintd/internal/controlplane"
)

// members finds the control-plane nodes that look sound to kubectl, and that the guard counts as down.
func (e exam) members(ctx context.Context) (found []Finding, err error) {
	if !slices.ContainsFunc(e.nodes, controlplane.Has) {
		return nil, e.nodesErr
	}
	broken, err := controlplane.Broken(ctx, e.Client)
	for _, member := range broken {
		found = append(found, problem(Warning, "control-plane node "+member+" is Ready, and counts as down; so the others may have to wait as ControlPlaneBusy",
			"repair that part of the control plane")...)
	}
	return found, err
}
