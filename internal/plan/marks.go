package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
)

// marks are what a rule puts on a Node together with its taint.
type marks struct {
	cordon bool
	// label is key=value, or "".
	label       string
	annotations map[string]string
}

func configuredMarks(r *config.Rule) marks {
	m := marks{cordon: r.Cordon, annotations: r.Annotations}
	if r.Label != nil {
		m.label = r.Label.String()
	}
	return m
}

// storedMarks are those that a rule had at the last write.
func (p *pass) storedMarks(record state.Record) marks {
	m := marks{cordon: record.Cordon, label: record.Label}
	for _, key := range record.Annotations {
		if value, owned := p.State.Annotations[key]; owned {
			if m.annotations == nil {
				m.annotations = map[string]string{}
			}
			m.annotations[key] = value
		}
	}
	return m
}

// withMarks is for a rule that has the node. While that waits for a person, it also keeps the marks that an edit has taken from the rule.
func (p *pass) withMarks(d decision) decision {
	d.hasNode, d.sets, d.mayAdd = true, configuredMarks(d.Rule), d.permit.allows(mayRepair)
	if d.forPerson && !d.acceptsNewTerms() {
		d.keeps = p.storedMarks(d.stored)
	}
	return p.withCordonDeferred(d)
}

// withCordonDeferred keeps a rule that drains from cordoning before it is admitted to that, since operators begin
// to move their data on the cordon. Where taintd has cordoned the node already, the rule keeps that up.
func (p *pass) withCordonDeferred(d decision) decision {
	admitted := d.admission.Has(state.ActDrain) && d.admission.allows(state.ActDrain)
	if d.sets.cordon && d.Drain && !admitted && !d.stored.Cordon {
		d.sets.cordon, d.keeps.cordon = false, p.State.Cordon
	}
	return d
}

// acceptsNewTerms reports whether a person has answered RuleChanged with a new request, which is for the rule as it is now.
func (r *ruleView) acceptsNewTerms() bool {
	renewed := r.request != nil && r.request.Digest() != r.stored.Request
	return renewed && r.stored.RuleChanged != "" && !r.stored.NeedsReset()
}

// withMarksOf returns a record that tells of the marks that a rule wants.
func withMarksOf(w *wants, record state.Record) state.Record {
	record.Cordon, record.Label = w.sets.cordon || w.keeps.cordon, cmp.Or(w.sets.label, w.keeps.label)
	record.Annotations = slices.AppendSeq(slices.Collect(maps.Keys(w.sets.annotations)), maps.Keys(w.keeps.annotations))
	slices.Sort(record.Annotations)
	record.Annotations = slices.Compact(record.Annotations)
	return record
}
