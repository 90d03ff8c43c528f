package explorer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/model"
)

// race is several nodes that have a reason to act at the same moment.
type race struct {
	setup model.Setup
	// before are the events that lead up to it, and together those on which no agent has acted yet.
	before, together []string
}

// on has an event for each of the first nodes.
func on(nodes int, event string) []string {
	events := []string{event}
	for i := 2; i <= nodes; i++ {
		events = append(events, fmt.Sprintf("n%d: %s", i, event))
	}
	return events
}

// unlimited has no budget, so only the guard and the rooms hold its nodes back.
const unlimited = `rules:
- {name: xid, gpu: {}, taint: x=y:NoSchedule, drain: true, reboot: true}
- {name: disk, disk: {}, taint: d=y:NoSchedule, drain: true}`

const unlimitedTask = `rules:
- {name: xid, gpu: {}, taint: x=y:NoSchedule, drain: true, reboot: true, task: {label: t=y, namespace: t, selector: t=y}}`

func races(nodes int) map[string]race {
	drained := func(admitted int) []string {
		return slices.Concat(on(admitted, "a pod blocks"), on(admitted, "xid fires"))
	}
	// The pods that block end these two races with the start.
	blocked := on(nodes, "a pod blocks")
	ordered := func(places string) model.Setup {
		return model.Setup{Rules: model.OrderedRules, Nodes: nodes, Places: places}
	}
	return map[string]race{
		"a start under one budget":     {model.Setup{Example: "gpu-repair", Nodes: nodes}, blocked, on(nodes, "xid fires")},
		"a start through gates":        {model.Setup{Example: "patch-night", Nodes: nodes}, nil, on(nodes, "patch fires")},
		"a start in the control plane": {model.Setup{Rules: unlimited, Nodes: nodes, ControlPlane: 1}, blocked, on(nodes, "xid fires")},
		"starts under two budgets in the control plane": {
			model.Setup{Example: "fleet", Nodes: nodes, ControlPlane: 1}, blocked, append(on(nodes-1, "maintenance fires"), fmt.Sprintf("n%d: xid fires", nodes)),
		},
		"starts in two waves": {ordered("canary/a general/a general/a"), blocked, on(nodes, "patch fires")},
		"starts behind a canary that soaks": {
			ordered("canary/a general/a storage/a"), slices.Concat(blocked[1:], []string{"patch has an outage"}), on(nodes, "patch fires")[1:],
		},
		"starts in two groups": {ordered("canary/a canary/b canary/a"), blocked, on(nodes, "patch fires")},
		"starts in a wave with a cap": {
			model.Setup{Rules: strings.Replace(model.OrderedRules, "soak: 1h", "maxNodes: 1", 1), Nodes: nodes, Places: "canary/a canary/a canary/a"},
			blocked, on(nodes, "patch fires"),
		},
		"an urgent start beside a canary's": {
			ordered("canary/a general/b general/a"), blocked, append(on(nodes-1, "patch fires"), fmt.Sprintf("n%d: start patch --reboot --urgent", nodes)),
		},
		"a last check for one room": {model.Setup{Rules: unlimited, Nodes: nodes, Room: 1}, drained(nodes), on(nodes, "the pod may go")},
		"tasks for one room":        {model.Setup{Rules: unlimitedTask, Nodes: nodes, Room: 1}, drained(nodes), on(nodes, "the pod may go")},
		"tasks after a peer has died": {
			model.Setup{Rules: unlimitedTask, Nodes: nodes + 1, ControlPlane: nodes},
			append(drained(nodes), fmt.Sprintf("n%d: it dies", nodes+1)), on(nodes, "the pod may go"),
		},
		"a last check beside a drain": {
			model.Setup{Rules: unlimited, Nodes: nodes, Room: 1}, drained(nodes - 1), append(on(nodes-1, "the pod may go"), fmt.Sprintf("n%d: disk fires", nodes)),
		},
		"a last check after a peer has died": {
			model.Setup{Rules: unlimited, Nodes: nodes + 1, ControlPlane: nodes},
			append(drained(nodes), fmt.Sprintf("n%d: it dies", nodes+1)), on(nodes, "the pod may go"),
		},
	}
}

// longRaces have over 100,000 states with three nodes.
var longRaces = []string{"a start in the control plane", "starts in two waves", "starts in a wave with a cap"}

func TestEveryInterleavingOfCallsKeepsTheLaws(t *testing.T) {
	for nodes := 2; nodes <= *racers; nodes++ {
		for name, r := range races(nodes) {
			if nodes > 2 && slices.Contains(longRaces, name) && !*long {
				continue
			}
			t.Run(fmt.Sprintf("%s, %d nodes", name, nodes), func(t *testing.T) {
				t.Parallel()
				r.explore(t, nodes)
			})
		}
	}
}

// mostInterleavings ends a search whose agents never rest.
const mostInterleavings = 2_000_000

// interleaving is a state, and the nodes whose calls have led to it.
type interleaving struct {
	world *model.World
	calls []int
}

func (r race) explore(t *testing.T, nodes int) {
	first := r.begin(t, nodes)
	seen, calm, ends := map[uint64]bool{}, map[uint64]bool{}, 0
	// It goes deep first, so that it holds few worlds at a time.
	for stack := []interleaving{{world: first}}; len(stack) > 0; {
		from, rests := stack[len(stack)-1], true
		stack = slices.Delete(stack, len(stack)-1, len(stack))
		if len(seen) > mostInterleavings {
			t.Fatalf("there are more than %d states; the calls by the nodes %v lead to one", mostInterleavings, from.calls)
		}
		for node := range nodes {
			next := interleaving{from.world.Clone(), append(slices.Clip(from.calls), node)}
			if !next.world.Call(node) {
				continue
			}
			r.check(t, next)
			if fingerprint := next.world.CallsFingerprint(); !seen[fingerprint] {
				seen[fingerprint], stack = true, append(stack, next)
			}
			rests = false
		}
		if rests {
			ends++
			from.world.Calm(calm)
			r.check(t, from)
		}
	}
	if t.Logf("%d states, of which %d are ends", len(seen), ends); ends == 0 {
		t.Error("no interleaving ends")
	}
}

func (r race) begin(t *testing.T, nodes int) *model.World {
	w := model.New(r.setup)
	for i, text := range slices.Concat(on(nodes, "the agent restarts"), r.before, r.together) {
		e, err := w.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if i < nodes+len(r.before) {
			w.Do(e)
		} else {
			w.Begin(e)
		}
	}
	return w
}

func (r race) check(t *testing.T, i interleaving) {
	if i.world.Broken != "" {
		t.Fatalf("%s\nafter %q, with calls by the nodes %v, counted from 0\nit is %q", i.world.Broken, r.together, i.calls, i.world.Picture())
	}
}
