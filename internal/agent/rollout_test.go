package agent_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

const (
	taskLabel           = "task"
	taskTakes, soakTime = 15 * time.Second, 2 * time.Minute
	maxGroups           = 2
)

// inOrder gives the night's budget waves and maxGroups, and its patch a task.
var inOrder = strings.NewReplacer(
	"    settle: 30s\n", `    settle: 30s
    maxGroups: 2
    waves: [{name: canary, nodeSelector: pool=0, soak: 2m}, {name: storage, nodeSelector: pool=1, maxNodes: 1}]
`,
	"drain: {giveUpAfter: 4m},", "drain: {giveUpAfter: 4m}, task: {label: task=now, namespace: task, selector: app=burn, timeout: 2m},",
)

// rollout is a night with those rules, and more for its referee to check.
type rollout struct {
	*night
	turns map[*host]*turn
}

// turn is the truth about a host's part in a rollout.
type turn struct {
	// begun is since when it has had a task or its reboot under the patch's taint, and back when that taint last went after one.
	begun, back time.Time
	started     time.Time
	failsTask   bool
}

// TestRollout is the night's storm for a fleet that goes in order.
func TestRollout(t *testing.T) {
	eachSeed(t, []string{"starts in a storm", "tasks in a storm", "crashes", "late calls"}, func(t *testing.T, seed uint64) (*world, func(context.Context)) {
		r := &rollout{night: newNight(t, seed), turns: map[*host]*turn{}}
		r.scenario, r.rewrite = r, inOrder.Replace
		for i, h := range r.hosts {
			r.turns[h], h.pool = &turn{}, fmt.Sprint(min((i+1)/3, 2))
			r.edit(h, func(node *corev1.Node) { node.Labels["pool"] = h.pool })
		}
		return r.world, r.simulate
	})
}

func (r *rollout) simulate(ctx context.Context) {
	r.stormy = true
	r.locked(func() {
		for _, h := range r.hosts {
			h.set(patch, health.Firing)
		}
	})
	r.during(ctx, 25*time.Minute, time.Second, func() { r.disturb(ctx) })
	r.locked(func() {
		r.stormy = false
		r.clear()
		for _, h := range r.hosts {
			r.turns[h].failsTask = false
		}
	})
	// The second reset is for the tasks that fail while the storm dies down.
	for range 2 {
		r.wait(ctx, 3*time.Minute)
		r.locked(func() {
			for _, h := range r.hosts {
				r.forgive(h)
			}
		})
	}
	r.finish(ctx, 30*time.Minute)

	// In the calm, one whole rollout goes strictly by its waves.
	r.locked(func() {
		for _, h := range r.hosts {
			r.turns[h].started = time.Time{}
			h.set(patch, health.Firing)
		}
		r.pauses.set(patch, true)
	})
	r.step(ctx, 30*time.Second, func() { r.pauses.set(patch, false) })
	r.finish(ctx, 45*time.Minute)
	r.calm(ctx, 16*time.Minute)
	r.locked(r.checkTheEnd)
}

func (r *rollout) checkTheEnd() {
	for _, h := range r.hosts {
		for _, earlier := range r.hosts {
			if earlier.pool < h.pool && !r.turns[earlier].back.Before(r.turns[h].started) {
				r.fail(h, "started before "+earlier.name+" was back")
			}
		}
	}
	if len(r.leases) > 0 {
		r.t.Errorf("after the rollout the fleet has %d Leases", len(r.leases))
	}
}

// disturb is milder than the night's, since one node that is stuck stops all. It has no restore of etcd, which would take back what the waves are judged by.
func (r *rollout) disturb(ctx context.Context) {
	h := r.hosts[r.random.IntN(len(r.hosts))]
	switch dice := r.random.IntN(300); {
	case dice < 10 && (h.pool != "0" || dice == 0):
		h.set(patch, health.Firing)
	case (dice == 10 || dice == 78) && r.of[h].upAt.IsZero():
		r.faults["urgent requests"]++
		r.requestUrgently(h)
	case dice > 10 && dice < 30:
		r.turns[h].failsTask = dice == 11
		r.forgive(h)
	case dice >= 30 && dice < 60:
		r.hold(h, holdKinds[dice%len(holdKinds)], dice == 30)
	case dice >= 60 && dice < 75:
		r.disturbAgent(ctx, h)
	case dice == 75:
		r.loseLeases()
	case dice == 76 && h.pool == "1":
		r.renameRules()
	case dice == 77 && h.pool == "1":
		r.renameBudget()
	case dice > 295:
		r.damageIfQuiet(h)
	}
}

func (r *rollout) requestUrgently(h *host) {
	r.of[h].requestedBoot, r.of[h].urgent = h.boot, true
	r.edit(h, func(node *corev1.Node) {
		requests, _ := state.RequestsOf(node) // nobody damages those
		requests[r.nameOf(patch)] = state.Request{Note: state.Note{At: time.Now()}, Urgent: true, Reboot: &state.Boot{Node: node.UID, ID: h.boot}}
		if err := requests.Store(node); err != nil {
			r.t.Error(err)
		}
	})
}

func (r *rollout) checkStep() {
	r.night.checkStep()
	groups, storage := map[string]bool{}, 0
	for _, h := range r.hosts {
		r.runTask(h)
		if !tainted(h, patch)() {
			continue
		}
		if groups[h.rack] = true; h.pool == "1" {
			storage++
		}
	}
	if (len(groups) > maxGroups || storage > 1) && !r.t.Failed() {
		r.t.Errorf("planned work has %d racks out, and %d nodes of the wave with a cap", len(groups), storage)
	}
}

// runTask is the DaemonSet's controller, and the kubelet.
func (r *rollout) runTask(h *host) {
	labelled := h.node.Labels[taskLabel] != ""
	i := slices.IndexFunc(h.pods, func(pod *corev1.Pod) bool { return pod.Namespace == "task" })
	switch {
	case i < 0 && labelled:
		pod := burnPod(r.uid("task"))
		pod.Namespace, h.pods = "task", append(h.pods, pod)
	case i >= 0 && !labelled:
		h.pods = slices.Delete(slices.Clone(h.pods), i, i+1)
	case i >= 0 && h.pods[i].Status.Phase == "" && time.Since(h.pods[i].CreationTimestamp.Time) > taskTakes:
		h.pods[i] = h.pods[i].DeepCopy()
		if h.pods[i].Status.Phase = corev1.PodFailed; !r.turns[h].failsTask {
			h.pods[i].Status.Phase = corev1.PodSucceeded
			h.set(patch, health.OK)
		}
		if h.note("its task has " + string(h.pods[i].Status.Phase)); r.stormy {
			r.faults["tasks in a storm"]++
		}
	default:
		return
	}
	h.notify()
}

func (r *rollout) checkWrite(h *host, s setup, before *corev1.Node) {
	r.night.checkWrite(h, s, before)
	turn := r.turns[h]
	had := slices.ContainsFunc(before.Spec.Taints, func(t corev1.Taint) bool { return t.Key == patch && t.Effect == corev1.TaintEffectNoSchedule })
	switch has := tainted(h, patch)(); {
	case has && !had:
		turn.started = time.Now()
		r.checkOrder(h)
	case had && !has && !turn.begun.IsZero():
		// A request that the host has lost looks like a reboot that keeps the boot ID.
		if r.of[h].asked.Before(turn.begun) {
			r.fail(h, "was given back between its task and its reboot")
		}
		turn.begun, turn.back = time.Time{}, time.Now()
	case h.node.Labels[taskLabel] != "" && turn.begun.IsZero():
		turn.begun = time.Now()
	}
}

// checkOrder allows for the age of a census.
func (r *rollout) checkOrder(h *host) {
	stale := r.lag() + time.Minute
	for _, earlier := range r.hosts {
		turn := r.turns[earlier]
		works := !turn.begun.IsZero() && time.Since(turn.begun) > stale
		soaks := earlier.pool == "0" && time.Since(turn.back) > stale && time.Since(turn.back) < soakTime
		if earlier.pool < h.pool && !r.of[h].urgent && (works || soaks) {
			r.fail(h, "started while "+earlier.name+" of an earlier wave was not through")
		}
	}
}
