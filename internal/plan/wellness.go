package plan

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/pkg/health"
)

// daemonsStart is how long after the Node the critical DaemonSets' pods may take to be Ready, before that is trouble.
const daemonsStart = 30 * time.Second

// wellness is how a node fares against what was well when it started.
type wellness struct {
	// sick says what is not well, and unreported is true while something has yet to report.
	sick       []string
	unreported bool
	// starting is true while only pods are not well, and may be about to be.
	starting bool
	// lasted is for how long this process has seen all the rest well.
	lasted time.Duration
}

func (w wellness) well() bool { return len(w.sick) == 0 && !w.unreported }

func isWell(life rule.Life) bool { return life.Phase == rule.OK && life.Verdict == health.OK }

// wellness compares each time with now. Only those of this process are proof against a step of the clock.
func (p *pass) wellness(s state.Settle) wellness {
	w := wellness{lasted: p.Now.Sub(p.ReadySince)}
	if p.ReadySince.IsZero() {
		w.sick = append(w.sick, "the Node is not Ready")
	}
	for _, name := range s.Well {
		switch r, life := p.Config.Rule(name), p.Lives[name]; {
		case r == nil || !Selects(r, p.Node) || p.ignored(name):
		case life.Verdict == "":
			w.unreported = true
		case isWell(life):
			w.lasted = min(w.lasted, p.Now.Sub(life.From))
		default:
			w.sick = append(w.sick, "rule "+name+" is not ok")
		}
	}
	if !p.watchesDaemons(s) {
		return w
	}
	daemons := p.daemonsWellness(s)
	w.starting = len(w.sick) == 0 && len(s.Rebooted) > 0 && p.Now.Sub(p.ReadySince) < daemonsStart
	w.sick, w.unreported, w.lasted = append(w.sick, daemons.sick...), w.unreported || daemons.unreported, min(w.lasted, daemons.lasted)
	return w
}

// watchesDaemons is false once a person ignores the rule that started, which is the way past a pod that stays broken.
func (p *pass) watchesDaemons(s state.Settle) bool {
	return len(s.Daemons) > 0 && !p.ReadOnly && !p.ignored(s.Rule)
}

// daemonsWellness wants a Ready pod of each DaemonSet that still has one on the node.
func (p *pass) daemonsWellness(s state.Settle) wellness {
	seen := p.Pods.Daemons
	if seen == nil {
		return wellness{unreported: true, lasted: math.MaxInt64}
	}
	w := wellness{unreported: seen.Unreachable, lasted: math.MaxInt64}
	if seen.ListError != "" && !seen.Unreachable {
		w.sick = []string{seen.ListError}
	}
	lacking, ready := map[string]string{}, map[string]bool{}
	for daemon, since := range seen.Daemons {
		before, awaited := s.Daemons[daemon.Set]
		// After a reboot, a status with the same containers is left from the boot before.
		stale := len(s.Rebooted) > 0 && before != "" && daemon.Containers == before
		switch {
		case !awaited:
		case daemon.Pod == "" || daemon.Ready && !stale:
			ready[daemon.Set], w.lasted = true, min(w.lasted, p.Now.Sub(since))
		default:
			lacking[daemon.Set] = max(lacking[daemon.Set], daemon.Pod)
		}
	}
	for _, set := range slices.Sorted(maps.Keys(lacking)) {
		if !ready[set] {
			w.sick = append(w.sick, "pod "+lacking[set]+" is not Ready")
		}
	}
	return w
}

// settleWait is what a node that has yet to settle says.
type settleWait struct {
	outage.Wait
	// undecided is true while something has yet to report.
	undecided bool
}

func (w wellness) wait(b *config.Budget, s state.Settle) settleWait {
	keeps := fmt.Sprintf("it keeps its slot of budget %q", b.Name)
	if len(s.Rebooted) > 0 {
		keeps = fmt.Sprintf("it keeps its taint, and its slot of budget %q", b.Name)
	}
	switch {
	case len(w.sick) > 0 && w.starting:
		return settleWait{Wait: outage.Returning.Because("the node has rebooted; the taint stays, since " + text.Some(w.sick))}
	case len(w.sick) > 0:
		return settleWait{Wait: outage.NotSettled.Because(keeps + ", since " + text.Some(w.sick))}
	default:
		return settleWait{outage.Settling.Because(fmt.Sprintf("%s until it has been well for %s", keeps, b.Settle)), w.unreported}
	}
}
