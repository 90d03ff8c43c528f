package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
)

// Additions are all that a rule as written puts on a Node if it fires for long enough.
func Additions(r *config.Rule) (changes []Change) {
	if r.Taint != nil {
		changes = append(changes, taintChange(*r.Taint, true, r.Name))
	}
	if r.Label != nil {
		changes = append(changes, entryChange(LabelKind, r.Label.Key, r.Label.Value, true, r.Name))
	}
	for _, key := range slices.Sorted(maps.Keys(r.Annotations)) {
		changes = append(changes, entryChange(AnnotationKind, key, r.Annotations[key], true, r.Name))
	}
	if r.Cordon {
		changes = append(changes, cordonChange(true, r.Name))
	}
	if escalation := r.Escalation(); escalation != nil {
		changes = append(changes, taintChange(*escalation, true, r.Name))
	}
	return changes
}

// Would says what a rule as written does when it fires.
func Would(r *config.Rule) string {
	var acts []string
	if r.Taint != nil {
		acts = append(acts, "add "+r.TaintString())
	}
	if r.Label != nil {
		acts = append(acts, "label the node")
	}
	if r.Cordon {
		acts = append(acts, "cordon")
	}
	if r.Drain {
		acts = append(acts, "drain")
	}
	if r.EvictAfter != nil {
		acts = append(acts, fmt.Sprintf("add NoExecute after %s", *r.EvictAfter))
	}
	if r.Reboot != nil {
		acts = append(acts, "reboot")
	}
	for _, pod := range r.AllPods() {
		acts = append(acts, pod.Does)
	}
	if len(acts) == 0 {
		return "would only report"
	}
	if r.Budget != nil {
		acts = append(acts, fmt.Sprintf("within budget %q", r.Budget.Name))
	}
	return "would " + strings.Join(acts, ", ")
}

// dryRunWait takes an active rule in a dry run, as it is written.
func (p *pass) dryRunWait(written *config.Rule) outage.Wait {
	words := "dry run: it " + Would(written)
	if window := p.window(written.Budget); !window.allows(mayStart) {
		words += "; " + window.wait.Message
	}
	return outage.DryRun.Because(words)
}
