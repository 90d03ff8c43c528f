package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	commands "github.com/taintd/taintd/internal/fleet"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
	"github.com/taintd/taintd/test/lab"
)

const (
	fleetSize, canaries, lastWave = 600, 6, 120
	maxGroups                     = 15
	poolLabel                     = "example.com/pool"
	ordered                       = `    settle: 2s
    maxGroups: %d
    waves:
    - {name: canary, nodeSelector: ` + poolLabel + `=0, soak: 30s}
    - {name: general, nodeSelector: ` + poolLabel + `=1}
    - {name: storage, nodeSelector: ` + poolLabel + `=2, maxNodes: 10}
`
)

func poolOf(index int) int {
	switch {
	case index < canaries:
		return 0
	case index < fleetSize-lastWave:
		return 1
	default:
		return 2
	}
}

// load is the whole fleet's, a second.
type load struct{ requests, bytes float64 }

// benchWaves runs one night twice: as it is, and then with three waves and maxGroups.
func benchWaves() {
	c := startNightLab()
	var plain, inOrder load
	runNight(c, fleetSize, nightConfig, func(n *night) { plain, _ = n.rollOut("no waves") })
	runNight(c, fleetSize, strings.Replace(nightConfig, "    settle: 2s\n", fmt.Sprintf(ordered, maxGroups), 1), func(n *night) {
		var nodes *lab.History[corev1.Node]
		inOrder, nodes = n.rollOut("three waves")
		judgeOrder(nodes)
	})
	atMost("with waves, while later ones wait: requests, beside none", inOrder.requests/plain.requests, 1.5, "×")
	atMost("and bytes", inOrder.bytes/plain.bytes, 1.5, "×")
}

// rollOut returns the load until as many nodes are left as the last wave has.
func (n *night) rollOut(name string) (load, *lab.History[corev1.Node]) {
	n.awaitAgents()
	nodes := lab.Record[corev1.Node](n.Cluster, "/api/v1/nodes")
	leases := lab.Record[coordinationv1.Lease](n.Cluster, "/apis/coordination.k8s.io/v1/namespaces/taintd/leases?labelSelector=taintd.io/budget")
	time.Sleep(20 * time.Second)
	began := time.Now()
	// The update reaches the canaries first, as it has by the time that a window opens.
	for i, m := range n.machines {
		if m.pending.pull(); i == canaries-1 {
			time.Sleep(time.Second)
		}
	}
	var estimate, asked time.Time
	sent := n.relay.Bytes.Load()
	rates := n.during(func() {
		n.awaitReboots(fleetSize/5 + maxTotal)
		estimate, asked = n.estimate(), time.Now()
		n.awaitReboots(fleetSize - lastWave)
	})
	found := load{rates.requests, float64(n.relay.Bytes.Load()-sent) / rates.seconds}
	n.awaitMorning(leases)
	end := time.Now()
	show(name+": the rollout", fmt.Sprintf("%.0f s", end.Sub(began).Seconds()))
	show(name+": a second, until 480 are done", fmt.Sprintf("%.0f requests, %.0f kB", found.requests, found.bytes/1000))
	show(name+": the time left after a fifth: estimated, true", fmt.Sprintf("%.0f s, %.0f s", estimate.Sub(asked).Seconds(), end.Sub(asked).Seconds()))
	atMost(name+": the estimate's error after a fifth, of the time left", 100*math.Abs(estimate.Sub(end).Seconds())/end.Sub(asked).Seconds(), 25, "%")
	atMost(name+": machines that did not reboot exactly once", float64(n.notRebootedOnce()), 0, "")
	return found, nodes
}

func (n *night) estimate() time.Time {
	client, err := cluster.New(cluster.Options{Kubeconfig: n.Kubeconfig})
	n.Must(err)
	defer client.Close()
	report, err := commands.ReadReport(context.Background(), client, commands.Selection{}, "patch", commands.Period{Since: func() time.Time { return time.Time{} }})
	n.Must(err)
	return report.Rules[0].Finishes
}

// judgeOrder reads every version of every Node. A node is through once it has neither its taint, nor a settle, nor a soak that lasts.
func judgeOrder(nodes *lab.History[corev1.Node]) {
	var firstStart, lastThrough [3]time.Time
	out, busy, mostGroups := map[string]string{}, map[string]bool{}, 0
	var starts [3][]time.Time
	for _, v := range nodes.Versions() {
		name, pool := v.Object.Name, v.Object.Labels[poolLabel][0]-'0'
		s, _ := state.Of(v.Object) // a Node with no state is not out
		tainted := taint.Contains(v.Object.Spec.Taints, patchTaint)
		if tainted && out[name] == "" {
			firstStart[pool], starts[pool] = retry.Sooner(firstStart[pool], v.Seen), append(starts[pool], v.Seen)
		}
		if delete(out, name); tainted || len(s.Settles) > 0 {
			out[name] = v.Object.Labels[rackLabel]
		}
		holds := out[name] != "" || slices.ContainsFunc(s.Soaks, func(soak state.Soak) bool { return soak.Lasts })
		if busy[name] && !holds {
			lastThrough[pool] = v.Seen
		}
		busy[name], mostGroups = holds, max(mostGroups, len(slices.Compact(slices.Sorted(maps.Values(out)))))
	}
	early, handover := 0, time.Duration(0)
	for pool := 1; pool < len(starts); pool++ {
		early += len(slices.DeleteFunc(starts[pool], lastThrough[pool-1].Before))
		handover = max(handover, firstStart[pool].Sub(lastThrough[pool-1]))
	}
	atMost("nodes that started out of order", float64(early), 0, "")
	atMost("most groups out in any version", float64(mostGroups), maxGroups, "")
	atMost("from a wave being through to the next one's first start", handover.Seconds(), 15, "s")
}
