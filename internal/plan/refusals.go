package plan

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/state"
)

// Refusal is why admission keeps a Part from changing.
type Refusal struct {
	Why string
	// Until is when to try it again. Zero means not while the Refusal is there.
	Until time.Time
}

// Refusals are left out of a plan, since one would fail the whole write. What
// is refused stays as it is, and stays ours if it is.
type Refusals map[Part]Refusal

// Of is why a taint was last refused, also during a new attempt, or "".
func (r Refusals) Of(t corev1.Taint) string { return r[taintPart(t)].Why }

func (p *pass) refuses(part Part) bool {
	refusal, known := p.Refusals[part]
	return known && (refusal.Until.IsZero() || p.Now.Before(refusal.Until))
}

// Judge sorts a plan's changes by the server's reply: a mutating webhook can
// undo one and let the write succeed. It also returns the state as it should
// have been, in which what could not be removed is still owned.
func (p Plan) Judge(reply *corev1.Node) (landed, undone []Change, truth state.State) {
	truth = p.State
	for _, c := range p.Changes {
		if c.LandedOn(reply) {
			landed = append(landed, c)
			continue
		}
		undone = append(undone, c)
		if !c.Kind.Bookkeeping() {
			truth.History, truth.Outages = p.before.History, p.before.Outages
		}
		switch {
		case c.Added:
		case c.Kind == TaintKind:
			if rules := p.before.RulesOf(c.Taint); rules != nil && !c.ForDaemons {
				truth.Taints = append(slices.Clip(truth.Taints), state.OwnedTaint(c.Taint, rules))
			}
		case c.Kind == LabelKind:
			truth.Labels = maps.Clone(truth.Labels)
			truth.Labels[c.Key] = c.Value
		case c.Kind == AnnotationKind:
			truth.Annotations = maps.Clone(truth.Annotations)
			truth.Annotations[c.Key] = c.Value
		case c.Kind == CordonKind:
			truth.Cordon = true
		}
	}
	return landed, undone, truth
}
