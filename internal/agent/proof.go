package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
)

const (
	drainHint  = "drain needs more rights; apply deploy/drain.yaml"
	cordonHint = "cordon needs more rights; apply deploy/drain.yaml"
)

// proof shows by server-side dry runs that all the configuration's writes are
// allowed. Until it passes the agent is not ready, so a forbidden change stops
// a rollout at its first node instead of failing at the first fault.
type proof struct {
	passed, busy bool
	noCordon     bool
	retry        backoff
}

var errCordon = errors.New(cordonHint)

func (a *Agent) prove(ctx context.Context) {
	p := &a.proof
	if p.passed || p.busy || !a.reached(p.retry.until) {
		return
	}
	p.busy = true
	node := a.own.node
	a.workers.Go(func() {
		err := a.rehearse(ctx, node)
		a.post(ctx, func() {
			p.busy, p.passed = false, err == nil
			// A real write may be denied where its rehearsal is not, and each
			// denial asks for a new proof; so success starts no fresh backoff.
			p.retry.fail(err, a.random)
			if err == nil || denied(err) {
				p.noCordon = errors.Is(err, errCordon)
			}
			if !apierrors.IsConflict(err) {
				a.note(topicProof, err)
			}
		})
	})
}

func (a *Agent) rehearse(ctx context.Context, node *corev1.Node) error {
	if err := a.rehearsePatch(ctx, node, a.changeEverything); err != nil {
		return err
	}
	if slices.ContainsFunc(a.Config.Rules, func(r config.Rule) bool { return r.Cordon }) {
		err := a.rehearsePatch(ctx, node, func(next *corev1.Node) { next.Spec.Unschedulable = !next.Spec.Unschedulable })
		if denied(err) {
			return fmt.Errorf("%w: %w", errCordon, err)
		}
		if err != nil {
			return err
		}
	}
	condition := corev1.NodeCondition{Type: state.ConditionType(a.Config.Rules[0].Name), Status: corev1.ConditionUnknown, Reason: "DryRun"}
	if _, err := a.Rehearsal.PatchConditions(ctx, node, []corev1.NodeCondition{condition}, nil); err != nil {
		return err
	}
	if len(a.Config.Budgets) > 0 {
		if _, err := a.Rehearsal.CreateLease(ctx, a.Config.Budgets[0].Lease(node, "dry-run", 0)); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	if !slices.ContainsFunc(a.Config.Rules, func(r config.Rule) bool { return r.Drain }) {
		return nil
	}
	_, err := a.Rehearsal.CachedPods(ctx, node.Name)
	if err == nil {
		// Rights are checked first, so "not found" means "allowed".
		err = a.Rehearsal.Evict(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "taintd-dry-run", UID: node.UID}})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return withHint(err, drainHint)
}

func (a *Agent) rehearsePatch(ctx context.Context, node *corev1.Node, change func(*corev1.Node)) error {
	for conflicts := 0; ; conflicts++ {
		next := node.DeepCopy()
		change(next)
		_, err := a.Rehearsal.PatchNode(ctx, node, next)
		if !apierrors.IsConflict(err) || conflicts == quickConflicts {
			return err
		}
		if node, err = a.Rehearsal.GetNode(ctx, node.Name); err != nil {
			return err
		}
	}
}

// changeEverything adds each configured taint and label, or removes it if it is
// there: a policy sees nothing in a write that changes nothing.
func (a *Agent) changeEverything(node *corev1.Node) {
	taints := a.Config.Taints()
	if a.Config.StartupTaint != nil {
		taints = append(taints, *a.Config.StartupTaint)
	}
	for _, t := range taints {
		if i := slices.IndexFunc(node.Spec.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&t) }); i >= 0 {
			node.Spec.Taints = slices.Delete(node.Spec.Taints, i, i+1)
		} else {
			node.Spec.Taints = append(node.Spec.Taints, t)
		}
	}
	present := node.DeepCopy().Labels
	for _, r := range a.Config.Rules {
		if r.Label == nil {
			continue
		}
		if _, found := present[r.Label.Key]; found {
			delete(node.Labels, r.Label.Key)
		} else {
			metav1.SetMetaDataLabel(&node.ObjectMeta, r.Label.Key, r.Label.Value)
		}
	}
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, state.Annotation, "dry run")
}

func withHint(err error, hint string) error {
	if denied(err) {
		return fmt.Errorf("%s: %w", hint, err)
	}
	return err
}
