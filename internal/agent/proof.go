package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

var errCordon = errors.New("cordon needs more rights; apply deploy/drain.yaml")

// prover shows by server-side dry runs that all the configuration's writes are
// allowed. Until it passes the agent is not ready, so a forbidden change stops
// a rollout at its first node instead of failing at the first fault.
type prover struct {
	config    *config.Config
	rehearsal Cluster
	random    *rand.Rand

	passed, busy bool
	noCordon     bool
	retry        retry.Backoff
}

func newProver(c *config.Config, rehearsal Cluster, random *rand.Rand) *prover {
	return &prover{config: c, rehearsal: rehearsal, random: random}
}

func (p *prover) restart() { p.passed = false }

// doubt asks for a new proof if a real write was denied.
func (p *prover) doubt(err error) {
	if cluster.Denied(err) {
		p.restart()
	}
}

// start returns the proof that is due, or else when to call it again.
func (p *prover) start(node *corev1.Node, now time.Time) (job *proof, wake time.Time) {
	switch {
	case p.passed || p.busy:
		return nil, time.Time{}
	case now.Before(p.retry.Until()):
		return nil, p.retry.Until()
	}
	p.busy = true
	return &proof{config: p.config, rehearsal: p.rehearsal, node: node}, time.Time{}
}

func (p *prover) finish(r rehearsed) {
	p.busy, p.passed = false, r.err == nil
	// A real write may be denied where its rehearsal is not, and each denial
	// asks for a new proof; so success starts no fresh backoff.
	p.retry.Fail(r.err, p.random)
	if r.err == nil || cluster.Denied(r.err) {
		p.noCordon = errors.Is(r.err, errCordon)
	}
}

// proof is one round of dry runs, ready to run in a goroutine of its own.
type proof struct {
	config    *config.Config
	rehearsal Cluster
	node      *corev1.Node
}

func (p proof) run(ctx context.Context) rehearsed {
	for _, step := range []func(context.Context) error{p.writeNode, p.cordon, p.writeCondition, p.claim, p.drain} {
		if err := step(ctx); err != nil {
			return rehearsed{err}
		}
	}
	return rehearsed{}
}

func (p proof) patch(ctx context.Context, change func(*corev1.Node)) error {
	_, err := cluster.EditNode(ctx, p.rehearsal, p.node, func(next *corev1.Node) (bool, error) {
		change(next)
		return true, nil
	})
	return err
}

func (p proof) writeNode(ctx context.Context) error { return p.patch(ctx, p.changeEverything) }

func (p proof) cordon(ctx context.Context) error {
	if !slices.ContainsFunc(p.config.Rules, func(r config.Rule) bool { return r.Cordon }) {
		return nil
	}
	err := p.patch(ctx, func(next *corev1.Node) { next.Spec.Unschedulable = !next.Spec.Unschedulable })
	if cluster.Denied(err) {
		return fmt.Errorf("%w: %w", errCordon, err)
	}
	return err
}

func (p proof) writeCondition(ctx context.Context) error {
	condition := corev1.NodeCondition{Type: state.ConditionType(p.config.Rules[0].Name), Status: corev1.ConditionUnknown, Reason: "DryRun"}
	_, err := p.rehearsal.PatchConditions(ctx, p.node, []corev1.NodeCondition{condition}, nil)
	return err
}

func (p proof) claim(ctx context.Context) error {
	if len(p.config.Budgets) == 0 {
		return nil
	}
	_, err := p.rehearsal.CreateLease(ctx, p.config.Budgets[0].Lease(p.node, "dry-run", 0))
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (p proof) drain(ctx context.Context) error {
	if !slices.ContainsFunc(p.config.Rules, func(r config.Rule) bool { return r.Drain }) {
		return nil
	}
	return drain.Rehearse(ctx, p.rehearsal, p.node)
}

// changeEverything adds each configured taint and label, or removes it if it is
// there: a policy sees nothing in a write that changes nothing.
func (p proof) changeEverything(node *corev1.Node) {
	taints := p.config.Taints()
	if p.config.StartupTaint != nil {
		taints = append(taints, *p.config.StartupTaint)
	}
	for _, t := range taints {
		if taint.Occupied(node.Spec.Taints, t) {
			node.Spec.Taints = taint.Without(node.Spec.Taints, t)
		} else {
			node.Spec.Taints = append(node.Spec.Taints, t)
		}
	}
	present := node.DeepCopy().Labels
	for _, r := range p.config.Rules {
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
