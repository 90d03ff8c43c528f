package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/pkg/taint"
)

// Cleanup removes what taintd left in a cluster.
type Cleanup struct {
	Client *cluster.Client
	// StartupTaint goes from every Node, as does the one that its state names.
	StartupTaint corev1.Taint
	DryRun       bool
	// Force also gives back the nodes that people have.
	Force bool
	// Progress is told of each object that had something to remove.
	Progress func(done, total int, object string, removed []string)
	Warn     func(string)
}

// Run may be interrupted and run again: a Node's state goes in the same write
// as all that it records. It goes on past a Node that it cannot clean.
func (c Cleanup) Run(ctx context.Context) error {
	if err := c.awaitAgents(ctx); err != nil {
		return err
	}
	nodes, held, err := c.marked(ctx)
	if err != nil {
		return err
	}
	var leases []coordinationv1.Lease
	for _, label := range []string{slot.GroupLabel, reboot.LedgerLabel, drain.RoomLabel} {
		found, err := c.Client.ListLeases(ctx, label)
		if err != nil {
			return err
		}
		leases = append(leases, slices.DeleteFunc(found, func(lease coordinationv1.Lease) bool {
			return lease.Spec.HolderIdentity != nil && held[*lease.Spec.HolderIdentity] != ""
		})...)
	}
	pauses, err := c.Client.ConfigMapsNamed(ctx, pause.Name)
	if apierrors.IsForbidden(err) {
		c.Warn("you may not list ConfigMaps, so a pause would stay; end it with taintd resume --all --namespace NAME")
	} else if err != nil {
		return err
	}
	total := len(nodes) + len(leases) + len(pauses)
	var failures []error
	for i, name := range nodes {
		removed, err := c.clean(ctx, name)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
			c.Progress(i+1, total, "node/"+name, removed)
		case !apierrors.IsNotFound(err):
			failures = append(failures, fmt.Errorf("node/%s: %w", name, err))
		}
	}
	if len(failures) > 0 {
		return errors.Join(failures...) // their taints may stand, so their slots do
	}
	if err := c.staysClean(ctx, len(nodes)); err != nil {
		return err
	}
	for i, lease := range leases {
		if !c.DryRun {
			if err := c.Client.In(lease.Namespace).DeleteLease(ctx, lease.Name, lease.UID); err != nil {
				return err
			}
		}
		c.Progress(len(nodes)+i+1, total, "lease/"+lease.Name, []string{purpose(&lease)})
	}
	for i, object := range pauses {
		if !c.DryRun {
			if err := c.Client.In(object.Namespace).DeleteConfigMap(ctx, &object); err != nil {
				return err
			}
		}
		c.Progress(total-len(pauses)+i+1, total, "configmap/"+object.Name, []string{"the pause"})
	}
	return c.refuse(held)
}

// held is why a Node is left as it is, or "".
func (c Cleanup) held(node *corev1.Node) string {
	if c.Force {
		return ""
	}
	s, _ := state.Of(node) // without a state, only a request shows
	return cmp.Or(heldBy(node, c.Client.Now(), func(h outage.Hold) bool { return h.Requested() || h.Rule == DefaultRule }), awaitedRepair(s, ""))
}

// refuse lists the nodes that were left as they are.
func (c Cleanup) refuse(held map[string]string) error {
	if len(held) == 0 {
		return nil
	}
	lines := []string{"people have " + text.Count(len(held), "node") + ", which cleanup leaves out of service; add --force to give those back too"}
	for _, name := range slices.Sorted(maps.Keys(held)) {
		lines = append(lines, name+": "+held[name])
	}
	if !c.DryRun {
		return fmt.Errorf("%w: %s", ErrRefused, strings.Join(lines, "\n"))
	}
	for _, line := range lines {
		c.Warn(line)
	}
	return nil
}

func purpose(lease *coordinationv1.Lease) string {
	switch {
	case lease.Labels[reboot.LedgerLabel] != "":
		return "count of reboots"
	case lease.Labels[drain.RoomLabel] != "":
		return "room of a disruption budget"
	case lease.Labels[slot.BudgetLabel] != "":
		return "slot of budget " + slot.PoolOf(lease).Budget
	default:
		return "wait for budget " + slot.PoolOf(lease).Budget
	}
}

// staysClean catches agents that run outside pods: they restore their state.
func (c Cleanup) staysClean(ctx context.Context, cleaned int) error {
	if c.DryRun || cleaned == 0 {
		return nil
	}
	time.Sleep(time.Second)
	again, _, err := c.marked(ctx)
	if err == nil && len(again) > 0 {
		err = fmt.Errorf("agents still run, and have written %s again; stop them and run cleanup again", text.Some(again))
	}
	return err
}

// marked returns the nodes to clean, and why each of the others is held.
func (c Cleanup) marked(ctx context.Context) (names []string, held map[string]string, err error) {
	held = map[string]string{}
	err = c.Client.EachNode(ctx, "", func(node *corev1.Node) {
		if why := c.held(node); why != "" {
			held[node.Name] = why
		} else if removed, err := c.strip(node); err != nil || len(removed)+len(state.Conditions(node)) > 0 {
			names = append(names, node.Name)
		}
	})
	return names, held, err
}

func (c Cleanup) clean(ctx context.Context, name string) (removed []string, err error) {
	node, err := c.Client.GetNode(ctx, name)
	if err != nil {
		return nil, err
	}
	if stored, _ := state.Of(node); leftovers(node, stored) != "" {
		c.Warn("node/" + name + ": " + leftovers(node, stored))
	}
	node, err = cluster.EditNode(ctx, c.Client, node, func(next *corev1.Node) (changed bool, err error) {
		removed, err = c.strip(next)
		return len(removed) > 0 && !c.DryRun, err
	})
	if err != nil {
		return nil, err
	}
	var types []corev1.NodeConditionType
	for rule := range state.Conditions(node) {
		types = append(types, state.ConditionType(rule))
	}
	if len(types) > 0 {
		removed = append(removed, text.Count(len(types), "condition"))
		if !c.DryRun {
			_, err = c.Client.PatchConditions(ctx, node, nil, types)
		}
	}
	return removed, err
}

// strip takes taintd's marks, other than conditions, off a Node in memory.
func (c Cleanup) strip(node *corev1.Node) (removed []string, err error) {
	stored, err := state.Of(node)
	if err != nil && !errors.Is(err, state.ErrAbsent) {
		return nil, fmt.Errorf("%w; remove its taints and that annotation by hand", err)
	}
	startup, _ := taint.Parse(stored.StartupTaint) // a zero taint matches none
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		ours := taint.Contains(stored.Owned(), t) || t.MatchTaint(&startup) || t.MatchTaint(&c.StartupTaint)
		if ours {
			removed = append(removed, "taint "+t.ToString())
		}
		return ours
	})
	removed = slices.Concat(removed, stripOwned("label", node.Labels, stored.Labels), stripOwned("annotation", node.Annotations, stored.Annotations))
	if _, found := node.Labels[state.MarkLabel]; found {
		delete(node.Labels, state.MarkLabel)
		removed = append(removed, "label "+state.MarkLabel)
	}
	if stored.Cordon && node.Spec.Unschedulable {
		node.Spec.Unschedulable = false
		removed = append(removed, "cordon")
	}
	for _, key := range append([]string{state.Annotation, state.ReceiptsAnnotation}, state.PeoplesAnnotations...) {
		if _, found := node.Annotations[key]; found {
			delete(node.Annotations, key)
			removed = append(removed, "annotation "+key)
		}
	}
	return removed, nil
}

// stripOwned takes those of a Node's labels or annotations off that still have the agent's value.
func stripOwned(kind string, present, owned map[string]string) (removed []string) {
	for _, key := range slices.Sorted(maps.Keys(owned)) {
		if value, found := present[key]; found && value == owned[key] {
			delete(present, key)
			removed = append(removed, kind+" "+key+"="+value)
		}
	}
	return removed
}
