package plan_test

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// event is something that happens to a script's node.
type event func(*script)

func all(events ...event) event {
	return func(s *script) {
		for _, happen := range events {
			happen(s)
		}
	}
}

// says changes what a probe would say, and has it checked at once.
func says(name string, v health.Verdict) event {
	return func(s *script) {
		s.truth[name] = v
		s.check(name)
	}
}

func fires(name string) event  { return says(name, health.Firing) }
func passes(name string) event { return says(name, health.OK) }

func guardedPod(s *script) { s.pods, s.guarded = 1, true }
func unguard(s *script)    { s.guarded = false }

func full(is bool) event       { return func(s *script) { s.full = is } }
func gateClosed(is bool) event { return func(s *script) { s.gateClosed = is } }
func refuses(why string) event { return func(s *script) { s.refusal = why } }

func paused(names ...string) event {
	return func(s *script) {
		s.Pause.Set = pause.Set{}
		for _, name := range names {
			s.Pause.Set[name] = state.Note{By: "admin"}
		}
	}
}

func restart(s *script) { s.start() }

// boots is a reboot of half a minute, which cures the rules that it names.
func boots(cured ...string) event {
	return func(s *script) {
		for _, name := range cured {
			delete(s.truth, name)
		}
		s.Now, s.Boot, s.goingDown = s.Now.Add(30*time.Second), "boot-"+strconv.Itoa(s.serial), false
		s.tally = state.RebooterCount{Process: s.Boot}
		s.start()
	}
}

// ready is the kubelet's word.
func ready(is bool) event {
	return edit(func(s *script) {
		status := corev1.ConditionFalse
		if is {
			status, s.Node.Status.NodeInfo.BootID = corev1.ConditionTrue, s.Boot
		}
		s.Node.Status.Conditions = slices.DeleteFunc(s.Node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
		s.Node.Status.Conditions = append(s.Node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeReady, Status: status})
	})
}

// edit is another client's write of the Node.
func edit(change event) event {
	return func(s *script) {
		s.Node = s.Node.DeepCopy()
		if change(s); s.Config != nil {
			s.see()
		}
	}
}

func annotate(key, value string) event {
	return edit(func(s *script) {
		if s.Node.Annotations[key] = value; value == "" {
			delete(s.Node.Annotations, key)
		}
	})
}

func cordon(is bool) event { return edit(func(s *script) { s.Node.Spec.Unschedulable = is }) }

func request(name string, withReboot bool) event {
	return edit(func(s *script) {
		r := state.Request{Note: state.Note{By: "admin", At: s.Now}}
		r.Drains, r.Budgeted = s.Config.Rule(name).Drain, s.Config.Rule(name).Budget != nil
		if withReboot {
			r.Reboot = &state.Boot{Node: s.Node.UID, ID: s.Boot}
		}
		if err := (state.Requests{name: r}).Store(s.Node); err != nil {
			s.Fatal(err)
		}
	})
}

var stopRequest = annotate(state.RequestAnnotation, "")

// rests lets the node act on what has happened so far.
func rests(s *script) { s.rest() }

func waits(d time.Duration) event { return func(s *script) { s.wait(d) } }

func pod(s *script) { s.pods = 1 }

// rollOut restarts the agent with other rules.
func rollOut(rules string) event {
	return func(s *script) {
		s.rules = rules
		s.start()
	}
}

func renamed(from, to string) event {
	return func(s *script) {
		s.truth[to] = s.truth[from]
		rollOut(strings.Replace(s.rules, "name: "+from+",", "name: "+to+",", 1))(s)
	}
}

// quietly changes what a probe would say, and nothing wakes it.
func quietly(name string, v health.Verdict) event { return func(s *script) { s.truth[name] = v } }
