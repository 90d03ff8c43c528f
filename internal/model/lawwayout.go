package model

// Law 2: there is one way out.

func (n *node) checkWaitsForAPerson() {
	for _, id := range n.w.rules.ids {
		if r := n.w.rules.rule(id); r != nil && r.Probe.Retire != nil && n.hasTaintOf(id) {
			for _, named := range r.Probe.Retire.Rules {
				n.endWait(idOf(named), wait{failed: true}) // the retirement takes its place
			}
		}
	}
	for _, id := range n.w.rules.ids {
		w, waits := n.laws.waits[id]
		if !waits {
			continue
		}
		if lost := n.lacks(id, w); lost != "" {
			n.w.fail("law 2: a node that " + w.String() + " loses its " + lost)
		}
	}
}

func (w wait) String() string {
	switch {
	case w.retired:
		return "is retired"
	case w.failed:
		return "has failed its verify"
	default:
		return "is requested"
	}
}

// lacks names what a rule sets and the Node does not have, or is "".
func (n *node) lacks(id string, w wait) string {
	r := w.had
	switch {
	case !n.hasTaintOf(id):
		return "taint"
	case w.cordoned && !n.object.Spec.Unschedulable:
		return "cordon"
	case r.Label != nil && n.object.Labels[r.Label.Key] != r.Label.Value:
		return "label"
	}
	for key, value := range r.Annotations {
		if n.object.Annotations[key] != value {
			return "annotations"
		}
	}
	return ""
}
