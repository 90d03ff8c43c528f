package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/state"
)

// noRightToCordon is how the shipped admission policy words that. Another policy's denial has another cure.
const noRightToCordon = "only with the rights in drain.yaml"

// dryRunCheck is one round of dry runs, ready to run in a goroutine of its own.
type dryRunCheck struct {
	config       *config.Config
	serverDryRun Cluster
	node         *corev1.Node
	state        state.State
}

func (c dryRunCheck) run(ctx context.Context) dryRunChecked {
	refusals, err := c.writeNode(ctx)
	for _, step := range []func(context.Context) error{c.writeCondition, c.claim, c.drain, c.reboot} {
		if err == nil {
			err = step(ctx)
		}
	}
	return dryRunChecked{refusals: refusals, err: err, unconfined: err == nil && c.unconfined(ctx)}
}

// unconfined tries a write that the admission policy forbids every agent.
func (c dryRunCheck) unconfined(ctx context.Context) bool {
	return c.write(ctx, plan.Change{Kind: plan.AnnotationKind, Added: true, Key: state.Prefix + "confinement-check", Value: "true"}) == nil
}

// writeNode tries every change at once, and one by one only if that is denied.
// refusals is nil if it cannot tell. The error is the first that matters.
func (c dryRunCheck) writeNode(ctx context.Context) (refusals plan.Refusals, first error) {
	changes := plan.DryRunChanges(c.config, c.node, c.state)
	switch err := c.try(ctx, changes...); {
	case err == nil:
		return plan.Refusals{}, nil
	case !cluster.Denied(err):
		return nil, err
	}
	if err := c.try(ctx); err != nil {
		return nil, err // no write at all is allowed
	}
	refusals = plan.Refusals{}
	for _, change := range changes {
		err := c.try(ctx, change)
		if err == nil {
			continue
		}
		if !cluster.Denied(err) {
			return nil, err
		}
		// The receipt for what a webhook has dropped is denied too. The bare change shows the cause.
		if bare := c.write(ctx, change); errors.Is(bare, cluster.ErrUndone) {
			err = bare
		} else if change.Kind == plan.CordonKind && strings.Contains(err.Error(), noRightToCordon) {
			err = fmt.Errorf("cordon needs more rights; apply deploy/drain.yaml: %w", err)
		}
		refusals[change.Part()] = plan.Refusal{Why: err.Error()}
		first = cmp.Or(first, err)
	}
	return refusals, first
}

// try is write, with the changes' bookkeeping.
func (c dryRunCheck) try(ctx context.Context, changes ...plan.Change) error {
	return c.write(ctx, plan.WithBookkeeping(c.config, c.node, changes)...)
}

// write makes a dry run of a write of the state with these changes, and judges by the reply.
func (c dryRunCheck) write(ctx context.Context, changes ...plan.Change) error {
	reply, err := cluster.EditNode(ctx, c.serverDryRun, c.node, func(next *corev1.Node) (bool, error) {
		for _, c := range changes {
			c.Apply(next)
		}
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, state.Annotation, "dry run")
		return true, nil
	})
	if err != nil {
		return err
	}
	for _, c := range changes {
		if !c.LandedOn(reply) {
			return undoneError(c)
		}
	}
	return nil
}

func (c dryRunCheck) writeCondition(ctx context.Context) error {
	condition := corev1.NodeCondition{Type: state.ConditionType(c.config.Rules[0].Name), Status: corev1.ConditionUnknown, Reason: "DryRun"}
	_, err := c.serverDryRun.PatchConditions(ctx, c.node, []corev1.NodeCondition{condition}, nil)
	return err
}

func (c dryRunCheck) claim(ctx context.Context) error {
	if len(c.config.Budgets) == 0 {
		return nil
	}
	return c.create(ctx, c.config.Budgets[0].Lease(c.node, "dry-run", 0))
}

func (c dryRunCheck) reboot(ctx context.Context) error {
	if !c.config.Reboots() {
		return nil
	}
	return cmp.Or(c.create(ctx, reboot.Ledger{}.Lease(c.node.Name)), drain.MayReadBudgets(ctx, c.serverDryRun))
}

func (c dryRunCheck) create(ctx context.Context, lease *coordinationv1.Lease) error {
	_, err := c.serverDryRun.CreateLease(ctx, lease)
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (c dryRunCheck) drain(ctx context.Context) error {
	switch {
	case slices.ContainsFunc(c.config.Rules, func(r config.Rule) bool { return r.Drain }):
		return drain.DryRunCheck(ctx, c.serverDryRun, c.node)
	case slices.ContainsFunc(c.config.Rules, func(r config.Rule) bool { return len(r.AllPods()) > 0 }):
		return drain.MayFollowPods(ctx, c.serverDryRun, c.node)
	default:
		return nil
	}
}
