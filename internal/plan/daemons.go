package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// Daemons come before workloads. A graceful shutdown ends a DaemonSet's pod, and the next one has to be scheduled. That
// tolerates a cordon by itself, and not a rule's taint. So while such a pod is missing, the taints give way to the cordon.

const (
	// daemonComes is how long a pod that tolerates the taints needs to come by itself.
	daemonComes = 5 * time.Second
	// daemonIsGone is how long a Ready node waits for a pod, before it takes the DaemonSet to have left.
	daemonIsGone = 2 * time.Minute
)

// nodeDaemons is how far the node has come with the pods of its DaemonSets, as a pass begins.
type nodeDaemons struct {
	record state.Daemons
	// watches is true once the node has rebooted under a rule that drains.
	watches bool
	// needsWay is true while the taints should give way.
	needsWay bool
	// awaited is what has to happen before the node is judged, or "". unready says which critical pods are not Ready.
	awaited string
	unready []string
	wake    time.Time
}

func (p *pass) followDaemons() nodeDaemons {
	d := nodeDaemons{record: p.State.Daemons}
	if len(d.record.Had) == 0 {
		return nodeDaemons{}
	}
	under := p.State.Reboot
	// Under the same boot ID, nothing says that the containers have restarted.
	if under.Ended {
		d.record.Had = withContainers(d.record.Had, nil)
	}
	if p.hasBooted() {
		d.record.Rebooted, d.record.Due = true, true
	}
	goingDown := under.Boot != "" && !under.Over(p.Boot) && !under.Refused
	isUp := d.record.Rebooted && !goingDown
	if d.watches = isUp && !p.ReadOnly && slices.ContainsFunc(p.Config.Rules, func(r config.Rule) bool { return p.awaitsDaemons(&r) }); !d.watches {
		d.record.Missing = time.Time{}
		return d
	}
	switch seen := p.Pods.Daemons; {
	case seen == nil:
		d.awaited, d.needsWay = "its pods have been read", !d.record.GaveWay.IsZero()
	case seen.ListError != "":
		d.awaited = "its pods have been read: " + seen.ListError
	default:
		d = p.judgeDaemons(d, podsBySet(seen.Daemons))
	}
	if d.record.Due = d.record.Due && (d.awaited != "" || len(d.unready) > 0); !d.record.Due {
		d.awaited, d.unready = "", nil
	}
	return d
}

// awaitsDaemons holds for a rule that has the node and drains, or did before an edit. It is false once a
// person ignores the rule, which is the way past a pod that stays broken.
func (p *pass) awaitsDaemons(r *config.Rule) bool {
	record := p.State.Rules[r.Name]
	return (r.Drain || record.WasToDrain()) && record.Taint != "" && !p.ignored(r.Name)
}

// keepsCordonForDaemons is true for a rule with a taint that may yet have to give way, which it can only under the cordon.
func (p *pass) keepsCordonForDaemons(w *wants) bool {
	r := p.Config.Rule(w.rule)
	return p.daemons.record.Due && w.record.Taint != "" && r != nil && p.awaitsDaemons(r)
}

// podsBySet has each DaemonSet that has a pod on the node, with a Ready one if there is that.
func podsBySet(seen pods.Daemons) map[string]pods.Daemon {
	present := map[string]pods.Daemon{}
	for pod := range seen {
		if pod.Pod != "" && !pod.Static && !pod.Ending && !present[pod.Set].Ready {
			present[pod.Set] = pod
		}
	}
	return present
}

// withContainers returns what a node had, with the containers of these pods in place of the earlier ones.
func withContainers(had map[string]state.Daemon, present map[string]pods.Daemon) map[string]state.Daemon {
	had = maps.Clone(had)
	for set, daemon := range had {
		if daemon.MustBeReady {
			had[set] = state.Daemon{MustBeReady: true, Containers: present[set].Containers}
		}
	}
	return had
}

func (p *pass) judgeDaemons(d nodeDaemons, present map[string]pods.Daemon) nodeDaemons {
	var missing []string
	for _, set := range slices.Sorted(maps.Keys(d.record.Had)) {
		before := d.record.Had[set]
		pod, hasCome := present[set]
		// A status with the same containers is left from the boot before.
		stale := before.Containers != "" && pod.Containers == before.Containers
		if !hasCome {
			missing = append(missing, set)
		} else if before.MustBeReady && (!pod.Ready || stale) {
			d.unready = append(d.unready, "pod "+pod.Pod+" is not Ready")
		}
	}
	if !d.record.Due {
		d.record.Had = withContainers(d.record.Had, present) // for the next reboot
	}
	d.wake = p.upcoming(p.ReadySince.Add(daemonsStart))
	if !d.record.GaveWay.IsZero() {
		d.awaited = "it has its taints again"
	}
	if len(missing) > 0 {
		return p.awaitMissing(d, missing)
	}
	d.record.Missing = time.Time{}
	return d
}

// awaitMissing is for some DaemonSets that have no pod on the node.
func (p *pass) awaitMissing(d nodeDaemons, missing []string) nodeDaemons {
	d.record.Missing = cmp.Or(p.notAfterNow(d.record.Missing), p.stamp())
	givesWay := d.record.Missing.Add(daemonComes)
	gone := retry.Later(retry.Later(d.record.Missing, p.notAfterNow(d.record.GaveWay)), p.ReadySince).Add(daemonIsGone)
	d.needsWay, d.wake = !p.Now.Before(givesWay), p.upcoming(d.wake, givesWay, gone)
	switch {
	case p.ReadySince.IsZero() || p.Now.Before(gone):
		d.awaited = "it has a pod again of DaemonSet " + text.Some(missing)
	case !d.record.GaveWay.IsZero():
		// Only a pod that could have come is forgotten. The others get their chance once taintd has a cordon there.
		d.record.Had = maps.Clone(d.record.Had)
		maps.DeleteFunc(d.record.Had, func(set string, _ state.Daemon) bool { return slices.Contains(missing, set) })
		d.record.Missing, d.needsWay = time.Time{}, false
	}
	return d
}

// daemonsWait is for a rule that keeps the node until it is well. It is zero where the rule's budget has more to say.
func (p *pass) daemonsWait(rule string) outage.Wait {
	budgetSpeaks := slices.ContainsFunc(p.recoveries, func(r recovery) bool { return len(r.sick) > 0 && slices.Contains(r.settle.Rebooted, rule) })
	switch d := p.daemons; {
	case d.awaited != "":
		return p.returnWait(d.awaited)
	case len(d.unready) == 0 || budgetSpeaks:
		return outage.Wait{}
	case p.Now.Sub(p.ReadySince) < daemonsStart:
		return outage.Returning.Because("the node has rebooted; the taint stays, since " + text.Some(d.unready))
	default:
		return outage.NotSettled.Because("it keeps its taint, since " + text.Some(d.unready))
	}
}

// nextDaemons is the record for the next state. keepsCordon is true if the next Node has taintd's cordon.
func (p *pass) nextDaemons(rules []decision, wanted []wants, keepsCordon bool) state.Daemons {
	record := p.daemons.record
	if !anyDrainHasTheNode(rules, wanted) {
		return state.Daemons{}
	}
	// A node that only settles from an earlier outage has its daemons, so they can be noted for this one.
	hasBegun := slices.ContainsFunc(slices.Collect(maps.Values(p.State.Rules)), state.Record.HasBegun)
	untouched := p.reboot.host == outage.Up && !p.hasBooted() && !hasBegun
	if len(record.Had) == 0 && untouched {
		record.Had = daemonsFound(rules)
	}
	// Somebody else's cordon may go at any moment.
	cordoned := keepsCordon && p.State.Cordon && p.Node.Spec.Unschedulable
	if p.daemons.needsWay && cordoned {
		record.GaveWay = cmp.Or(record.GaveWay, p.stamp())
	} else {
		record.GaveWay = time.Time{}
	}
	return record
}

// anyDrainHasTheNode reports whether a rule has it that drains, or that did before an edit.
func anyDrainHasTheNode(rules []decision, wanted []wants) bool {
	for i := range wanted {
		record := &wanted[i].record
		drains := i < len(rules) && rules[i].Drain
		if record.Taint != "" && (drains || record.WasToDrain()) {
			return true
		}
	}
	return false
}

// daemonsFound are those in a drain's list of the pods.
func daemonsFound(rules []decision) (had map[string]state.Daemon) {
	for i := range rules {
		if progress := rules[i].drain.progress; progress != nil && progress.ListError == "" {
			present := podsBySet(progress.Daemons)
			had = map[string]state.Daemon{}
			for set, pod := range present {
				had[set] = state.Daemon{MustBeReady: pod.Critical && pod.Ready}
			}
			return withContainers(had, present)
		}
	}
	return nil
}
