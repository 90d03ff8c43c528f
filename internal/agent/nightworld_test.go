package agent_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

// The rules of the night, beside maintenance and disk.
const (
	patch  = "patch"
	xid    = "xid"
	repair = "repair"
)

const (
	racks, perRack, inAll = 3, 2, 3
	maxAttempts           = 2
	nightConfig           = `apiVersion: taintd.io/v1
kind: Config
budgets:
  %[1]s:
    maxNodes: %[2]s
    per: rack
    maxTotal: 3
    countUnavailable: true
    windows: [{from: "0:03", to: "0:10"}, {from: "0:14", to: "3:00"}, {from: "3:05", to: "23:00"}]
    holdWhile: [{file: {path: /alert}}]
    settle: 30s
  second: {maxNodes: 2, per: rack, countUnavailable: true}
  retired: {maxNodes: 1}
rules:
- {name: patch%[3]s, file: {path: /patch}, interval: 5m, severity: info, taint: patch:NoSchedule, cordon: true, drain: {giveUpAfter: 4m}, reboot: true, budget: %[1]s}
- {name: xid%[3]s, gpu: {}, interval: 5m, taint: xid:NoSchedule%[4]s}
- {name: maintenance%[3]s, file: {path: /maintenance}, interval: 5m, taint: maintenance:NoSchedule, drain: true}
- {name: repair%[3]s, disk: {}, interval: 5m, taint: repair:NoSchedule, cordon: false, drain: true, budget: second}
- {name: disk%[3]s, gpu: {}, interval: 5m}
`
)

// windowOpen is the truth about nightConfig. The virtual clock starts at midnight.
func windowOpen(t time.Time) bool {
	minute := t.UTC().Hour()*60 + t.UTC().Minute()
	return minute >= 3 && minute < 10 || minute >= 14 && minute < 180 || minute >= 185
}

// night is a world with other rules, and another referee.
type night struct {
	*world
	limit string
	// rewrite, if it is not nil, changes the text of the configuration.
	rewrite func(string) string
	// alert is since when the gate has been closed, or zero.
	alert   time.Time
	queries int
	of      map[*host]*nightHost
}

// nightHost is what only the night knows of a host.
type nightHost struct {
	// incurable keeps the xid rule firing through reboots.
	incurable bool
	// sickens makes the disk rule fire from the next boot on.
	sickens bool
	// keepsBootID makes each reboot a soft one, and registersAnew has it lose the Node.
	keepsBootID, registersAnew bool
	// downFor is how long the next reboot leaves the Node not Ready, if not zero.
	downFor time.Duration
	// upAt is when the kubelet is back, or zero.
	upAt time.Time
	// since has when each kind of hold, and "not Ready", began.
	since map[string]time.Time
	// requestedBoot is the last that a person asked to end.
	requestedBoot string
	// urgent is true once somebody has made such a request, and asked is when the host last was to reboot.
	urgent bool
	asked  time.Time
	// reboots are all, and unrequested those that may use up the allowance.
	reboots, unrequested, allowance int
	// restarts are those of its rebooter, and lost the requests that it has accepted in vain.
	restarts, lost int
	// stoodBefore is true while it has a taint from before the budget, and has evicted nothing.
	stoodBefore bool
	burning
	// drainable is when it last had a taint that drains.
	drainable time.Time
}

func newNight(t *testing.T, seed uint64) *night {
	n := &night{world: newWorld(t, seed), limit: []string{"2", "50%"}[seed%2], of: map[*host]*nightHost{}}
	n.scenario, n.pauses.entryFor = n, n.pauseEntry
	for i, h := range n.hosts {
		h.rack = "r" + strconv.Itoa(i%racks)
		h.truth = map[string]health.Verdict{patch: health.OK, xid: health.OK, repair: health.OK, maintenance: health.OK, disk: health.OK}
		h.controlPlane = i >= fleetSize-racks
		n.of[h] = &nightHost{since: map[string]time.Time{}, allowance: maxAttempts}
		n.recreate(h)
		n.setReady(h, true)
		h.checked = h.node
	}
	return n
}

// nameOf is the present name of the rule with that key.
func (n *night) nameOf(key string) string { return key + n.setup.suffix }

// pauseEntry is the command's in the storm, where a node may lose its state with the former names. In the calm it is made by hand.
func (n *night) pauseEntry(key string) pauseEntry {
	if key == pause.All {
		return pauseEntry{key, "by hand"}
	}
	if !n.stormy {
		return pauseEntry{n.nameOf(key), "by hand"}
	}
	c, err := config.Parse("night", fmt.Appendf(nil, nightConfig, n.setup.budget, n.limit, "", ""))
	if err != nil {
		panic(err)
	}
	name := state.Name{Probe: c.Rule(key).Probe.Identity(), Taint: c.Rule(key).TaintString()}
	return pauseEntry{n.nameOf(key), fmt.Sprintf(`{"identity": %q}`, name.Identity())}
}

func (n *night) renameRules() {
	n.faults["rule renames"]++
	n.setup.suffix = "-" + strconv.Itoa(n.faults["rule renames"])
}

func (n *night) renameBudget() {
	n.faults["budget renames"]++
	n.setup.budget = "b" + strconv.Itoa(n.faults["budget renames"])
}

// restoreNight also takes back the holds and the attempts that the snapshot lacks. The kubelets then speak again.
func (n *night) restoreNight() {
	n.restore()
	for _, h := range n.hosts {
		stored, _ := state.Of(h.node) // a snapshot has no damaged one
		requests, _ := state.RequestsOf(h.node)
		n.mark(h, "cordon", false)
		n.mark(h, "cordon", h.node.Spec.Unschedulable && !stored.Cordon)
		n.mark(h, "request", false)
		for _, request := range requests {
			n.mark(h, "request", request.Reboot == nil)
		}
		n.mark(h, "not Ready", false)
		n.of[h].allowance += maxAttempts
		n.setReady(h, n.of[h].upAt.IsZero())
	}
}

// reading is a probe that is one function of the world.
type reading func(health.Input) health.Verdict

func (r reading) Check(_ context.Context, in health.Input) health.Result {
	return health.Result{Verdict: r(in), Reason: "Simulated"}
}

func (n *night) configure(h *host, p *process) (*config.Config, reboot.Rebooter) {
	acts := ", drain: true, cordon: false, reboot: true, budget: " + p.setup.budget
	if p.setup.onlyTaints {
		acts = ""
	}
	more := ""
	if p.setup.repairs {
		acts, more = acts+burnIn, fmt.Sprintf(repairRules, p.setup.suffix)
	}
	text := fmt.Sprintf(nightConfig, p.setup.budget, n.limit, p.setup.suffix, acts) + more
	if n.rewrite != nil {
		text = n.rewrite(text)
	}
	c, err := config.Parse("night", []byte(text))
	if err != nil {
		n.t.Fatal(err)
	}
	read := func(verdict func(health.Input) health.Verdict) func(config.Host) health.Probe {
		return func(config.Host) health.Probe {
			return reading(func(in health.Input) health.Verdict {
				p.run()
				n.mu.Lock()
				defer n.mu.Unlock()
				return verdict(in)
			})
		}
	}
	for i, r := range c.Rules {
		if r.Probe.Kind == "retire" || r.Probe.Kind == "manual" {
			c.Rules[i].Probe.New = func(host config.Host) health.Probe { return noted{r.Probe.New(host), n, h, p, r.Taint.Key} }
			continue
		}
		listening := false
		c.Rules[i].Probe.New = read(func(in health.Input) health.Verdict {
			if !listening {
				listening, p.wakes = true, append(p.wakes, in.Wake)
			}
			key := strings.TrimSuffix(r.Name, p.setup.suffix)
			h.probed[key] = time.Now()
			return h.truth[key]
		})
	}
	c.Budgets[0].HoldWhile[0].New = read(func(health.Input) health.Verdict {
		if n.queries++; n.alert.IsZero() {
			return health.OK
		}
		return []health.Verdict{health.Firing, health.Unknown}[n.alert.Unix()%2]
	})
	return c, rebooter{n, h, p}
}

type rebooter struct {
	*night
	host    *host
	process *process
}

func (r rebooter) Attend(ctx context.Context, present func(state.RebooterCount)) error {
	r.mu.Lock()
	tally := state.RebooterCount{Process: fmt.Sprint(r.host.boot, "/", r.of[r.host].restarts), Accepted: r.of[r.host].lost}
	r.mu.Unlock()
	present(tally)
	<-ctx.Done()
	return ctx.Err()
}

func (r rebooter) Reboot(ctx context.Context) error {
	r.process.run()
	r.mu.Lock()
	defer r.mu.Unlock()
	fails := func() bool { return r.stormy && r.random.IntN(5) == 0 }
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if r.of[r.host].asked = time.Now(); fails() {
		return errTimeout
	}
	if fails() {
		r.of[r.host].lost++
		return nil // the host took the request, and lost it
	}
	r.checkReboot(r.host)
	r.restart(r.host)
	return nil
}

// restart is a reboot. The agent may be back before the kubelet has said so.
func (n *night) restart(h *host) {
	of := n.of[h]
	of.reboots++
	of.restarts++
	boot := h.boot
	if n.reboot(h); of.keepsBootID {
		h.boot = boot
	}
	if of.registersAnew {
		n.recreate(h)
	}
	h.set(patch, health.OK)
	h.set(maintenance, health.OK)
	delete(of.since, "target")
	if !of.incurable {
		h.set(xid, health.OK)
	}
	if of.sickens {
		h.set(disk, health.Firing)
	}
	of.upAt = h.offUntil.Add(max(of.downFor, between(n.random, 0, 10*time.Second)))
	if n.random.IntN(2) == 0 {
		n.setReady(h, false)
	}
}

func (n *night) setReady(h *host, ready bool) {
	status := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionUnknown}[ready]
	n.mark(h, "not Ready", !ready)
	n.edit(h, func(node *corev1.Node) {
		node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeReady, Status: status})
		if ready {
			node.Status.NodeInfo.BootID = h.boot
		}
	})
}
