package explorer

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/internal/model"
	"github.com/taintd/taintd/internal/outage"
)

// ways lead a rule, written @, to its stages. Where a step is impossible for a rule, it is left out.
// The step "begin" has the rule fire, or else be requested, and "end" undoes that.
var ways = [][]string{
	{},
	{"n2: begin", "begin"},
	{"n2: the agent restarts", "begin"},
	{"begin", "n2: begin", "4 minutes pass", "it boots", "it is Ready", "4 minutes pass", "4 minutes pass"},
	{"pause", "begin"},
	{"undrain @", "begin"},
	{"the drain's gate closes", "begin"},
	{"the reboot's gate closes", "begin", "4 minutes pass"},
	{"a pod blocks", "begin", "4 minutes pass"},
	{"the host refuses", "begin", "4 minutes pass"},
	{"begin", "4 minutes pass"},
	{"begin", "4 minutes pass", "the task fails"},
	{"begin", "4 minutes pass", "the reboot's gate closes", "15 seconds pass", "the task passes"},
	{"begin", "4 minutes pass", "the task passes", "15 seconds pass"},
	{"begin", "4 minutes pass", "it boots"},
	{"begin", "4 minutes pass", "it boots", "it is Ready", "end"},
	{"begin", "4 minutes pass", "it boots", "it is Ready", "end", "the burn-in fails"},
	{"begin", "4 minutes pass", "it boots", "runtime fires", "it is Ready"},
	{"begin", "4 minutes pass", "it boots without its daemon"},
	{"begin", "4 minutes pass", "it boots without its daemon", "its DaemonSet is deleted", "15 seconds pass"},
	{"begin", "4 minutes pass", "ignore @"},
	{"begin", "4 minutes pass", "it reboots in vain", "it reboots in vain"},
	{"start @", "4 minutes pass", "dry-run @"},
}

// twins differ from another example only in their queries and times, which are nothing to the model.
var twins = []string{"longhorn"}

// shippedExamples are those that have a rule that drains.
func shippedExamples(t *testing.T) (names []string) {
	files, err := filepath.Glob(filepath.Join(model.Examples, "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("there are no examples: %v", err)
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".yaml")
		if len(model.New(model.Setup{Example: name}).Draining()) > 0 && !slices.Contains(twins, name) {
			names = append(names, name)
		}
	}
	return names
}

// startsOf has the shortest way to each stage of one rule, to each in which it waits at a gate or a node for a wave, and to a return without the daemon.
func startsOf(t *testing.T, setup model.Setup, rule string) map[string][]model.Event {
	starts := map[string][]model.Event{}
	offer := func(w *model.World, events []model.Event) {
		stage := string(w.Stage(rule))
		switch picture := w.Picture(); {
		case strings.Contains(picture, string(outage.TaskFailed)):
			stage += " in vain"
		case strings.Contains(picture, string(outage.GateClosed)) && slices.ContainsFunc(events, func(e model.Event) bool { return e.String() == "the task passes" }):
			stage += " after its task"
		case strings.Contains(picture, string(outage.GateClosed)):
			stage += " at a gate"
		case strings.Contains(picture, string(outage.EarlierWave)):
			stage += " beside a wave"
		case strings.Contains(picture, "no daemon"):
			stage = "without its daemon"
		case strings.Contains(picture, "cordoned") && !strings.Contains(picture, "tainted"):
			stage = "giving way"
		}
		if _, reached := starts[stage]; !reached {
			starts[stage] = events
		}
	}
	for _, way := range ways {
		offer(follow(t, setup, rule, way))
	}
	// Some stages pass in a moment.
	_, events := follow(t, setup, rule, []string{"begin"})
	for writes := range 4 {
		cut := slices.Clone(events)
		cut[len(cut)-1] = cut[len(cut)-1].Interrupted(writes + 1)
		offer(replay(setup, cut), cut)
	}
	return starts
}

func follow(t *testing.T, setup model.Setup, rule string, way []string) (w *model.World, events []model.Event) {
	w = model.New(setup)
	try := func(texts ...string) bool {
		for _, text := range texts {
			if e, err := w.Parse(strings.Replace(text, "@", rule, 1)); err == nil && w.Possible(e) {
				w.Do(e)
				events = append(events, e)
				return true
			}
		}
		return false
	}
	for _, step := range way {
		switch node, verb := splitNode(step); {
		case verb == "end":
			if !try("@ passes", "stop @") && w.Retires(rule) {
				try("reset @")
			}
		case verb != "begin":
			try(step)
		case try(node + "@ fires"):
		case w.Retires(rule):
			// A repair that fails retires a node at once.
			for _, text := range []string{"xid fires", "it boots", "it is Ready", "the burn-in fails"} {
				try(node + text)
			}
		case !try(node + "start @"):
			t.Fatalf("rule %s of %s cannot begin", rule, setup.Example)
		}
	}
	return w, events
}

func splitNode(step string) (node, verb string) {
	if node, verb, found := strings.Cut(step, ": "); found {
		return node + ": ", verb
	}
	return "", step
}

func replay(setup model.Setup, events []model.Event) *model.World {
	w := model.New(setup)
	for _, e := range events {
		w.Do(e)
	}
	return w
}
