package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/config"
)

// entries are the demands for a Node's labels or for its annotations, by key.
type entries map[string]demand

func (e entries) with(key, value, rule string, add bool) entries {
	w := e[key].by(rule, add)
	if len(w.rules) == 1 || add {
		w.value = value
	}
	e[key] = w
	return e
}

func (p *pass) mergeLabels(wanted []wants) (owned map[string]string, changes []Change) {
	labels := entries{}
	for i := range wanted {
		w := &wanted[i]
		want := func(label string, add bool) {
			if key, value, isWanted := strings.Cut(label, "="); isWanted {
				labels = labels.with(key, value, w.rule, add)
			}
		}
		want(w.record.Label, w.mayAdd && w.sets.label != "")
		for _, label := range w.record.PodLabels() {
			want(label, w.mayAdd)
		}
	}
	return p.mergeEntries(LabelKind, labels, p.Node.Labels, p.State.Labels)
}

// withAnnotations adds those of the rules that have the node, and keeps those of a budget under which the node has yet to settle.
func (p *pass) withAnnotations(d draft, wanted []wants, settles settles) draft {
	annotations := entries{}
	for i := range wanted {
		w := &wanted[i]
		kept := w.keeps.annotations
		if !w.hasNode && i < len(p.Config.Rules) && p.settlesUnder(&p.Config.Rules[i], settles) {
			kept = p.Config.Rules[i].Annotations
		}
		for key, value := range w.sets.annotations {
			annotations = annotations.with(key, value, w.rule, w.mayAdd)
		}
		for key, value := range kept {
			if _, sets := w.sets.annotations[key]; !sets {
				annotations = annotations.with(key, value, w.rule, false)
			}
		}
	}
	owned, changes := p.mergeEntries(AnnotationKind, annotations, p.Node.Annotations, p.State.Annotations)
	d.state.Settles, d.state.Soaks = settles.kept, settles.soaks
	if d.state.Annotations = owned; len(changes) > 0 {
		d.node, d.changes = applied(d.node, changes...), slices.Concat(d.changes, changes)
	}
	return d
}

func (p *pass) settlesUnder(r *config.Rule, settles settles) bool {
	return r.Budget != nil && slices.ContainsFunc(settles.kept, r.Budget.Owns) && !p.ignored(r.Name)
}

// mergeEntries leaves alone an entry that was there first, and one of the agent's whose value somebody has overwritten.
func (p *pass) mergeEntries(kind Kind, wanted entries, present, ours map[string]string) (owned map[string]string, changes []Change) {
	owned, removed := map[string]string{}, map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(ours)) {
		value, there := present[key]
		w, isWanted := wanted[key]
		replaced := w.add && w.value != value
		switch {
		case !there || value != ours[key]:
		case isWanted && !replaced || p.refuses(Part{Kind: kind, Key: key}):
			owned[key] = value
		default:
			removed[key], changes = true, append(changes, entryChange(kind, key, value, false))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if _, there := present[key]; there && !removed[key] {
			continue
		}
		if w := wanted[key]; w.add && !p.refuses(Part{Kind: kind, Key: key}) {
			owned[key], changes = w.value, append(changes, entryChange(kind, key, w.value, true, w.rules...))
		}
	}
	return owned, changes
}
