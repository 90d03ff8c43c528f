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

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
)

// Override has some Nodes' agents ignore one rule, or state.AllRules. It keeps each Node's other overrides.
type Override struct {
	Client *cluster.Client
	Nodes  []*corev1.Node
	Rule   string
	// Wide is true if the Nodes were not named. Unless Force is, it then passes over what people have asked of single nodes.
	Wide, Force bool
	Progress    Progress
}

const nameOrForce = "; name the node, or add --force"

// checkRule wants it known on one of the Nodes: a selection may be wider than the rule's.
func (o Override) checkRule() error {
	var first error
	for _, node := range o.Nodes {
		s, _ := state.Of(node) // its conditions name the rules too
		err := checkRule(node, s, o.Rule)
		if err == nil || o.Rule == state.AllRules || state.IgnoresOf(node).Has(o.Rule) {
			return nil
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// Add has the agents ignore the rule.
func (o Override) Add(ctx context.Context, note state.Note) error {
	if err := o.checkRule(); err != nil {
		return err
	}
	return o.edit(ctx, func(node *corev1.Node) (string, error) { return o.AddOn(node, note, o.Client.Now()) })
}

// AddOn is Add for one Node in memory, and says what it did. It keeps the note of an entry that
// is there, unless the new note lasts longer, or names a node that was only one of many.
func (o Override) AddOn(node *corev1.Node, note state.Note, now time.Time) (what string, err error) {
	if err := dropEndedIgnores(node, now); err != nil {
		return "", err
	}
	if note.Scope = state.Named; o.Wide {
		note.Scope = state.Wide
	}
	entries := o.entries(node, now)
	if len(entries) == 0 {
		if why := o.passesOver(node, now); why != "" {
			return "passed over, since " + why + nameOrForce, nil
		}
		s, _ := state.Of(node) // without a state, no rule has the node
		skipped := untested(s, o.named(s), func(state.Record) bool { return true })
		return strings.TrimSuffix("ignores "+o.Rule+until(note)+"; "+skipped, "; "), state.SetIgnored(node, o.Rule, &note)
	}
	old := state.IgnoreNote(node, entries, now)
	extends := outlasts(note, old) && (!o.Wide || o.Force || old.Scope == state.Wide)
	if !extends && (o.Wide || old.Scope != state.Wide) {
		return "already ignores " + o.Rule + until(old), nil
	}
	if !extends {
		note.Until = old.Until
	}
	return "ignores " + o.Rule + until(note), state.SetIgnored(node, entries[0], &note)
}

// named is the rule's present name, or "" for all rules.
func (o Override) named(s state.State) string {
	if o.Rule == state.AllRules {
		return ""
	}
	return s.Present(o.Rule)
}

// passesOver is why a wide override leaves a Node alone, or "".
func (o Override) passesOver(node *corev1.Node, now time.Time) string {
	if !o.Wide || o.Force {
		return ""
	}
	s, _ := state.Of(node) // without a state, only a request or a cordon shows
	if why := cmp.Or(heldBy(node, now, o.wouldEnd), awaitedRepair(s, o.named(s))); why != "" {
		return why
	}
	requests := openRequests(node, now)
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if o.Rule == state.AllRules || name == o.named(s) {
			return name + " is scheduled for " + stamp(requests[name].From) + " " + requests[name].String()
		}
	}
	return ""
}

// wouldEnd reports whether ignoring the rule gives back what a person has. Any other rule that is
// named and fires on its hosts is the false alarm for which this command is there.
func (o Override) wouldEnd(h outage.Hold) bool {
	if o.Rule == state.AllRules {
		return h.Kind != outage.ByCordon
	}
	return h.Rule == o.Rule && (h.Requested() || h.Rule == DefaultRule)
}

// outlasts reports whether a ends later than b.
func outlasts(a, b state.Note) bool {
	return !b.Until.IsZero() && (a.Until.IsZero() || a.Until.After(b.Until))
}

func until(note state.Note) string {
	if note.Until.IsZero() {
		return ""
	}
	return " until " + stamp(note.Until)
}

// Undo changes no Node if one would go on ignoring the rule.
func (o Override) Undo(ctx context.Context) error {
	if err := o.checkRule(); err != nil {
		return err
	}
	shared := map[string]int{}
	for _, node := range o.Nodes {
		if entries := o.entries(node, o.Client.Now()); len(entries) > 0 {
			shared[state.IgnoreNote(node, entries, o.Client.Now()).String()]++
		}
	}
	if err := checkAll(o.Nodes, func(node *corev1.Node) error {
		all := state.IgnoreNote(node, []string{state.AllRules}, o.Client.Now())
		if o.Rule != state.AllRules && state.IgnoresOf(node).At(o.Client.Now()).Has(state.AllRules) && (!o.Wide || all.Scope != state.Named) {
			return fmt.Errorf("%w: node %s ignores every rule; undo that first, with --rule '*'", ErrRefused, node.Name)
		}
		return nil
	}); err != nil {
		return err
	}
	return o.edit(ctx, func(node *corev1.Node) (string, error) { return o.UndoOn(node, shared, o.Client.Now()) })
}

// UndoOn is Undo for one Node in memory, and says what it did. shared counts the selected Nodes that have each note.
func (o Override) UndoOn(node *corev1.Node, shared map[string]int, now time.Time) (what string, err error) {
	if err := dropEndedIgnores(node, now); err != nil {
		return "", err
	}
	entries := o.entries(node, now)
	note := state.IgnoreNote(node, entries, now)
	// A note with no scope is from a wide command, or from kubectl, if several Nodes have it.
	ofOneNode := note.Scope == state.Named || note.Scope == "" && shared[note.String()] < 2
	if len(entries) > 0 && ofOneNode && o.Wide && !o.Force {
		return "passed over, since it has an override of its own, " + note.String() + nameOrForce, nil
	}
	what = "did not ignore " + o.Rule
	for _, entry := range entries {
		what, err = "no longer ignores "+o.Rule, errors.Join(err, state.SetIgnored(node, entry, nil))
	}
	if state.IgnoresOf(node).Has(state.AllRules) {
		what += " by name, and still ignores every rule"
	}
	return what, err
}

func (o Override) edit(ctx context.Context, change func(*corev1.Node) (what string, err error)) error {
	return editAll(ctx, o.Client, o.Nodes, o.Progress, func(node *corev1.Node) (string, bool, error) {
		before := maps.Clone(node.Annotations)
		what, err := change(node)
		return what, !maps.Equal(before, node.Annotations), err
	})
}

func dropEndedIgnores(node *corev1.Node, now time.Time) error {
	all := state.IgnoresOf(node)
	live := all.At(now)
	for entry := range all {
		if live.Has(entry) {
			continue
		}
		if err := state.SetIgnored(node, entry, nil); err != nil {
			return err
		}
	}
	return nil
}

// entries are those of a Node's annotation that name the rule, also by a former name.
func (o Override) entries(node *corev1.Node, now time.Time) []string {
	s, _ := state.Of(node) // without a state, the rule has no other name
	ignores := state.IgnoresOf(node).At(now)
	return slices.DeleteFunc(s.NamesOf(o.Rule), func(name string) bool { return !ignores.Has(name) })
}
