package explorer

import (
	"flag"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/taintd/taintd/internal/model"
)

var (
	depth  = flag.Int("depth", 2, "the longest sequence of events from a stage")
	states = flag.Int("states", 120, "the most states to visit for each rule, or 0 for no bound")
	whole  = flag.Bool("whole", false, "adds every sequence from every stage on workers, with no bound on states")
	racers = flag.Int("racers", 2, "the most nodes whose calls are interleaved")
	long   = flag.Bool("long", false, "adds the races that take minutes with three nodes; with -whole, starts from every rule of four examples")
	seed   = flag.Uint64("seed", 1, "picks the order within one depth, and so what a bound leaves out")
)

func TestMain(m *testing.M) {
	// Little stays alive, so by default a third of the time would go to collections.
	debug.SetGCPercent(1000)
	os.Exit(m.Run())
}

// search is the exploration from the stages of one example's rules.
type search struct {
	setup model.Setup
	// seen are the states that it has visited, and calm those that are known to calm down.
	seen, calm map[uint64]bool
	steps      int
	// faults has the shortest sequence that breaks each law.
	faults map[string][]model.Event
}

// step is an event that is still to be tried, after a sequence that has been.
type step struct {
	after []model.Event
	// kill is nil for every event that is possible there. Otherwise it is the one to try with each kill among its writes.
	kill   *model.Event
	writes int
}

// explore goes breadth first. A kill counts as an event of its own. It reports whether the bound has left nothing out.
func (s *search) explore(level []step, depth, bound int) (complete bool) {
	random := rand.New(rand.NewPCG(*seed, 0))
	for left := depth; left > 0; left-- {
		var next []step
		random.Shuffle(len(level), func(i, j int) { level[i], level[j] = level[j], level[i] })
		for _, st := range level {
			if bound > 0 && len(s.seen) >= bound || s.givesUp() {
				return false
			}
			found := s.take(st)
			if left > 1 {
				next = append(next, found...)
			}
		}
		level = next
	}
	return true
}

// givesUp is true at the first fault under -failfast.
func (s *search) givesUp() bool {
	return len(s.faults) > 0 && flag.Lookup("test.failfast").Value.String() == "true"
}

func (s *search) take(st step) (next []step) {
	from := replay(s.setup, st.after)
	if from.Broken != "" {
		s.note(from, st.after)
		return nil
	}
	var events []model.Event
	if st.kill == nil {
		events = from.Events()
	}
	for writes := range st.writes {
		events = append(events, st.kill.Killed(writes))
	}
	for _, e := range events {
		w, path := from.Clone(), append(slices.Clip(st.after), e)
		writes := w.Do(e)
		if s.steps++; w.Broken != "" {
			s.note(w, path)
			continue
		}
		if st.kill == nil && writes > 0 {
			// A long wait at a closed gate repeats its writes.
			const mostKills = 12
			next = append(next, step{after: st.after, kill: &e, writes: min(writes, mostKills)})
		}
		if fingerprint := w.Fingerprint(); !s.seen[fingerprint] {
			s.seen[fingerprint] = true
			next = append(next, step{after: path})
			s.calmDown(w, path)
		}
	}
	return next
}

func (s *search) calmDown(w *model.World, path []model.Event) {
	if w.Calm(s.calm); w.Broken != "" {
		calm, _ := w.Parse("all calms down")
		s.note(w, append(slices.Clip(path), calm))
	}
}

func (s *search) note(w *model.World, path []model.Event) {
	if shortest, known := s.faults[w.Broken]; !known || len(path) < len(shortest) {
		s.faults[w.Broken] = path
	}
}

// totals add up the searches of one test.
type totals struct {
	sync.Mutex
	starts, steps, states, cutShort int
}

// everyStage has each stage once for planned work, a fault and a person's rule: by example, a pattern for "rule: stage".
var everyStage = map[string]string{
	"patch-night": `^(patch|maintenance): `,
	"gpu-repair":  `^xid: |^lemon: (drained|verifying|kept for a person)$|^parked: drained$`,
	"os-upgrade":  `^upgrade: (working|.* beside a wave)`,
	"rook":        ` at a gate$`,
}

// extent is how much one search takes in.
type extent struct {
	// starts is a pattern for "rule: stage". statesPerRule is 0 for no bound.
	starts        string
	statesPerRule int
}

func TestEverySequenceOfEventsKeepsTheLaws(t *testing.T) {
	var all totals
	bounded := extent{statesPerRule: *states}
	t.Cleanup(func() {
		t.Logf("%d starts, %d steps, %d states; the bound cut %d searches short", all.starts, all.steps, all.states, all.cutShort)
	})
	t.Run("a fault under protect", func(t *testing.T) { exploreSetup(t, model.Setup{Rules: model.ProtectedRules, Nodes: 2}, bounded, &all) })
	for name, setup := range map[string]model.Setup{"a task": {Nodes: 2}, "a task in the control plane": {Nodes: 2, ControlPlane: 1}} {
		setup.Rules = model.TaskRules
		t.Run(name, func(t *testing.T) { exploreSetup(t, setup, bounded, &all) })
	}
	for _, places := range []string{"canary/a general/a", "general/a canary/a", "canary/a canary/b"} {
		t.Run("in order, as "+places, func(t *testing.T) {
			exploreSetup(t, model.Setup{Rules: model.OrderedRules, Nodes: 2, Places: places}, bounded, &all)
		})
	}
	for _, example := range shippedExamples(t) {
		onWorkers := model.Setup{Example: example, Nodes: 2}
		t.Run(example, func(t *testing.T) { exploreSetup(t, onWorkers, bounded, &all) })
		if starts, has := everyStage[example]; has && *whole {
			if *long {
				starts = ""
			}
			t.Run("all of "+example, func(t *testing.T) { exploreSetup(t, onWorkers, extent{starts: starts}, &all) })
		}
		t.Run(example+" in the control plane", func(t *testing.T) {
			exploreSetup(t, model.Setup{Example: example, Nodes: 2, ControlPlane: 1}, bounded, &all)
		})
	}
}

func exploreSetup(t *testing.T, setup model.Setup, e extent, all *totals) {
	t.Parallel()
	var level []step
	rules, picked := model.New(setup).Draining(), regexp.MustCompile(e.starts)
	for _, rule := range rules {
		starts := startsOf(t, setup, rule)
		stages := slices.DeleteFunc(slices.Sorted(maps.Keys(starts)), func(stage string) bool { return !picked.MatchString(rule + ": " + stage) })
		t.Logf("rule %s starts from %q", rule, stages)
		for _, stage := range stages {
			level = append(level, step{after: starts[stage]})
		}
	}
	starts := len(level)
	if starts == 0 {
		t.Fatalf("no start matches %q", e.starts)
	}
	s := search{setup: setup, seen: map[uint64]bool{}, calm: map[uint64]bool{}, faults: map[string][]model.Event{}}
	complete := s.explore(level, *depth, e.statesPerRule*len(rules))
	for _, broken := range slices.Sorted(maps.Keys(s.faults)) {
		t.Errorf("%s\n%s", broken, model.Source(setup, s.faults[broken]))
	}
	t.Logf("%d steps and %d states", s.steps, len(s.seen))
	all.Lock()
	defer all.Unlock()
	all.starts, all.steps, all.states = all.starts+starts, all.steps+s.steps, all.states+len(s.seen)
	if !complete {
		all.cutShort++
	}
}
