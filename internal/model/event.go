package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Event is one thing that happens in a World. Its text is a line of a timeline, such as "n2: xid fires".
type Event struct {
	kind *kind
	node int
	// rule is the id of the rule that it concerns, or "".
	rule string
	cut  cut
}

// cut keeps the agents from finishing their work on an event.
type cut struct {
	how    string
	writes int
}

const (
	// killed has the agent die after so many writes, and another finish its work.
	killed = ", killed after write "
	// interrupted has the next event come after so many writes.
	interrupted = ", interrupted after write "
)

// kind is a sort of event.
type kind struct {
	// name has %s where a rule's id goes.
	name  string
	scope scope
	// onPeers is true if the explorer also has it happen to the other nodes.
	onPeers bool
	// onlyByName is true for a kind that is not among a World's Events.
	onlyByName bool
	// possible is nil for a kind that always is.
	possible func(n *node, id string) bool
	happen   func(n *node, id string)
}

// scope is the rules for which the explorer tries a kind.
type scope int

const (
	noRule scope = iota
	everyRule
	// drainingRules are those that drain in the Setup.
	drainingRules
	// rulesInPlay have the node or wait for it, or somebody has done something about them.
	rulesInPlay
)

var kinds = slices.Concat(verdictKinds(), commandKinds(), rolloutKinds(), hostKinds(), clusterKinds(), gateKinds(), daemonKinds(), taskKinds())

func (e Event) String() string {
	text := strings.Replace(e.kind.name, "%s", e.rule, 1)
	if e.node > 0 {
		text = fmt.Sprintf("n%d: %s", e.node+1, text)
	}
	if e.cut.how != "" {
		text += e.cut.how + strconv.Itoa(e.cut.writes)
	}
	return text
}

// Killed is the event with the agent's death after so many writes. With none, it dies before the first.
func (e Event) Killed(writes int) Event {
	e.cut = cut{killed, writes}
	return e
}

// Interrupted is the event with the agents stopped after so many writes, until the next event has happened.
func (e Event) Interrupted(writes int) Event {
	e.cut = cut{interrupted, writes}
	return e
}

// Parse reads an event's text.
func (w *World) Parse(text string) (Event, error) {
	var c cut
	plain := text
	for _, how := range []string{killed, interrupted} {
		if before, count, found := strings.Cut(text, how); found {
			plain, c.how = before, how
			c.writes, _ = strconv.Atoi(count) // the comparison below refuses any other text
		}
	}
	for node := range w.nodes {
		for _, k := range kinds {
			for _, id := range append([]string{""}, w.rules.ids...) {
				e := Event{kind: k, node: node, rule: id}
				if (id == "") != (k.scope == noRule) || e.String() != plain {
					continue
				}
				if e.cut = c; e.String() == text {
					return e, nil
				}
			}
		}
	}
	return Event{}, fmt.Errorf("the model knows no event %q", text)
}

// Possible reports whether an event can happen now.
func (w *World) Possible(e Event) bool {
	return e.kind.possible == nil || e.kind.possible(w.nodes[e.node], e.rule)
}

// Events are all that the explorer tries next.
func (w *World) Events() (events []Event) {
	for i, n := range w.nodes {
		ids := map[scope][]string{noRule: {""}, everyRule: w.rules.ids, drainingRules: w.Draining(), rulesInPlay: n.inPlay()}
		for _, k := range kinds {
			if k.onlyByName || i > 0 && !k.onPeers {
				continue
			}
			for _, id := range ids[k.scope] {
				if e := (Event{kind: k, node: i, rule: id}); w.Possible(e) {
					events = append(events, e)
				}
			}
		}
	}
	return events
}

// Draining are the rules that drain in the Setup.
func (w *World) Draining() (ids []string) {
	for _, r := range w.rules.written.Rules {
		if r.Drain {
			ids = append(ids, r.Name)
		}
	}
	return ids
}

func (n *node) inPlay() []string {
	return slices.DeleteFunc(n.w.Draining(), func(id string) bool {
		_, requested := n.laws.requests[id]
		edited := slices.ContainsFunc(n.w.rules.edits, func(e edit) bool { return e.id == id })
		reason := n.condition(id).Reason
		quiet := slices.Contains(quietReasons, reason) && !n.stored().Rules[n.w.rules.nameOf(id)].Active()
		return quiet && n.selected(id) && !requested && !edited
	})
}

func (n *node) selected(id string) bool { return n.object.Labels[selectorLabel(id)] != "" }

// Do has an event happen, and the agents act on it. It returns how many writes they have made.
func (w *World) Do(e Event) (writes int) {
	w.turn = turn{limited: e.cut.how != "", left: e.cut.writes}
	n := w.begin(e)
	w.rest()
	writes, w.turn = w.turn.writes, turn{}
	if e.cut.how == killed {
		n.startAgent()
		w.rest()
	}
	return writes
}

// Begin has an event happen, and gives no agent its turn. Call then does that.
func (w *World) Begin(e Event) {
	w.turn = turn{limited: true}
	w.begin(e)
}

func (w *World) begin(e Event) *node {
	w.family.running = w
	n := w.nodes[e.node]
	if n.agent == nil {
		limit := w.turn
		w.turn = turn{}
		n.startAgent()
		w.rest()
		w.turn = limit
	}
	e.kind.happen(n, e.rule)
	w.wakeAgents()
	return n
}

func (w *World) wakeAgents() {
	for _, n := range w.nodes {
		n.wakeAgent()
	}
}

// Call lets the agent of one node, counted from 0, make its next call on what nodes share. It reports whether there was one.
func (w *World) Call(node int) (called bool) {
	w.family.running, w.turn = w, turn{limited: true, left: 1, shared: true}
	for busy := true; busy && !w.turn.over(); {
		busy = w.nodes[node].pass()
	}
	called, w.turn = w.turn.over(), turn{}
	return called
}

// sequence is a compound event. The agents act on each part before the next.
func sequence(parts ...func(n *node, id string)) func(n *node, id string) {
	return func(n *node, id string) {
		for i, part := range parts {
			if i > 0 {
				n.w.wakeAgents()
				n.w.rest()
			}
			part(n, id)
		}
	}
}

// Retires reports whether a rule has the probe retire.
func (w *World) Retires(id string) bool { return w.rules.written.Rule(id).Probe.Retire != nil }
