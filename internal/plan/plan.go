// Package plan decides what a Node should be. From the rules' states, the Node
// and its slots it derives the next Node, and the claims and releases that go
// with it. It is pure, and each pass starts from what is, so a restart, a hand
// edit or a missed event needs no path of its own.
package plan

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// Input is all that a decision depends on.
type Input struct {
	Config *config.Config
	Node   *corev1.Node
	// State is the Node's, or the agent's last copy of it, after Inherit.
	State state.State
	Rules map[string]Rule
	View  slot.View
	// SlotError is why the last work on slots failed, or "".
	SlotError string
	// Reset is the reset request that every rule has acted on.
	Reset string
	// Fence asks for a write even if nothing differs, so that an earlier
	// PATCH that may still be under way can no longer land.
	Fence bool
	// NoCordon leaves out a cordon that is known to be forbidden, which would
	// take the taint down with it.
	NoCordon bool
	Now      time.Time
}

// Rule is what the agent knows of one rule.
type Rule struct {
	rule.State
	Reason, Message string
	Facts           health.Facts
	// Standing is since when Outcome.Standing has been true, or zero.
	Standing time.Time
	// Drain is nil unless a running drain has reported.
	Drain *Drain
}

// Drain is a drain's progress.
type Drain struct {
	Remaining int
	// Blocked says what holds it up, or is "".
	Blocked string
}

// Plan is the outcome of one pass.
type Plan struct {
	// Node is what the Node should be. Write is true if that differs.
	Node    *corev1.Node
	Write   bool
	State   state.State
	Changes []Change
	// Desired are the taints that the rules want, whoever owns them.
	Desired []corev1.Taint
	// Slots is the work on Leases that is due once nothing is left to write.
	Slots slot.Request
	Rules map[string]Outcome
}

// Outcome is where a rule stands in the cluster.
type Outcome struct {
	Phase rule.Phase
	// Standing is true if the rule's real taint is on the Node now.
	Standing bool
	// Due is when one more firing verdict would escalate, or zero.
	Due time.Time

	selected bool
	awaiting bool // its claim has had no answer
	refused  bool
}

// Selects reports whether a rule applies to a Node.
func Selects(r *config.Rule, node *corev1.Node) bool {
	return r.Selector.Matches(labels.Set(node.Labels))
}

// planner is the scratch space of one pass.
type planner struct {
	Input
	plan   Plan
	taints []*wantedTaint
	labels map[string]*want
	cordon want
	pools  map[slot.Pool]*need
}

// want is the rules that want something. Unless one may add it, it is only
// kept while it is there.
type want struct {
	rules []string
	add   bool
	value string
}

func (w *want) by(r *config.Rule, add bool) {
	w.rules, w.add = append(w.rules, r.Name), w.add || add
}

// Make decides.
func Make(in Input) Plan {
	p := &planner{Input: in, labels: map[string]*want{}, pools: map[slot.Pool]*need{}}
	p.plan.Rules = make(map[string]Outcome, len(in.Config.Rules))
	p.plan.State = state.State{
		Version: state.Version, Install: in.State.Install, Node: in.Node.UID,
		Rules: map[string]state.Record{}, Reset: in.Reset, Fence: in.State.Fence,
	}
	if in.Config.StartupTaint != nil {
		p.plan.State.StartupTaint = in.Config.StartupTaint.ToString()
	}
	next := *in.Node
	next.Labels, next.Annotations = cloned(next.Labels), cloned(next.Annotations)
	p.plan.Node = &next

	for i := range in.Config.Rules {
		p.decide(&in.Config.Rules[i])
	}
	p.settleSlots()
	p.mergeLabels()
	p.mergeCordon()
	p.mergeTaints()

	encoded := p.plan.State.Encode()
	p.plan.Write = len(p.plan.Changes) > 0 || encoded != in.Node.Annotations[state.Annotation]
	if in.Fence && !p.plan.Write {
		p.plan.State.Fence++
		encoded, p.plan.Write = p.plan.State.Encode(), true
	}
	next.Annotations[state.Annotation] = encoded
	return p.plan
}

func cloned(m map[string]string) map[string]string {
	clone := make(map[string]string, len(m)+1)
	maps.Copy(clone, m)
	return clone
}

func (p *planner) decide(r *config.Rule) {
	now, was := p.Rules[r.Name], p.State.Rules[r.Name]
	out := Outcome{Phase: now.Phase, selected: Selects(r, p.Node)}
	record := state.Record{Facts: now.Facts}
	switch {
	case !out.selected:
		out.Phase = rule.OK
	case state.Ignored(p.Node, r.Name):
		out.Phase = rule.Ignored
	case now.Active():
		holds := r.Taint == nil || p.decideTaints(r, &out, &record)
		if holds && r.Label != nil {
			record.Label = r.Label.Key + "=" + r.Label.Value
			if p.labels[r.Label.Key] == nil {
				p.labels[r.Label.Key] = &want{value: r.Label.Value}
			}
			p.labels[r.Label.Key].by(r, now.Confirmed())
		}
		if holds && r.Cordon {
			p.cordon.by(r, now.Confirmed() && !p.NoCordon)
		}
		// A first claim is answered before anything is written: a write
		// would only make that answer stale.
		if record.Since = was.Since; !was.Active() && (holds || out.refused) {
			record.Since = p.Now.UTC().Truncate(time.Second)
		}
	}
	p.plan.Rules[r.Name] = out
	if record.Active() || len(record.Facts) > 0 {
		p.plan.State.Rules[r.Name] = record
	}
}

// Inherit gives what a removed or changed rule recorded to the rules that now
// name its taint or label, so that renaming a rule leaves no gap.
func Inherit(c *config.Config, s state.State) state.State {
	recorded := s.Rules
	s.Rules = make(map[string]state.Record, len(recorded))
	maps.Copy(s.Rules, recorded)
	for _, name := range slices.Sorted(maps.Keys(recorded)) {
		old := recorded[name]
		if !old.Active() {
			continue
		}
		taints := append(s.TaintsOf(name), recordedTaint(old)...)
		var heirs []string
		for i := range c.Rules {
			r := &c.Rules[i]
			sameLabel := len(taints) == 0 && r.Label != nil && old.Label == r.Label.Key+"="+r.Label.Value
			if sameLabel || slices.ContainsFunc(taints, func(t corev1.Taint) bool { return occupies(r.Taints(), t) }) {
				heirs = append(heirs, r.Name)
			}
		}
		if slices.ContainsFunc(heirs, func(heir string) bool { return recorded[heir].Active() }) {
			continue
		}
		for _, heir := range heirs {
			record := old
			if facts := recorded[heir].Facts; len(facts) > 0 {
				record.Facts = facts
			}
			s.Rules[heir] = record
		}
	}
	return s
}
