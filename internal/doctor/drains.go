package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/fleet"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/pkg/taint"
)

// drainer is a rule that drains.
type drainer struct {
	*config.Rule
	judge pods.Judge
	nodes map[string]bool
}

// evictor is a rule whose own taint is NoExecute.
type evictor struct {
	*config.Rule
	nodes map[string]bool
	// bypassed are the disruption budgets over the pods that it would delete.
	bypassed map[string]bool
}

// census goes through the pods, and holds none.
type census struct {
	drainers  []drainer
	evictors  []evictor
	budgets   *budgetIndex
	placement *pods.Placement
	// bare is by namespace, and overlaps by the two disruption budgets.
	bare     map[string]blockage
	overlaps map[[2]string]blockage
	// instances counts those of each of CloudNativePG's databases, by its namespace and name.
	instances map[[2]string]int
}

// databaseLabel has the name of a database of CloudNativePG's, on its pods and in its budget's selector.
const databaseLabel = "cnpg.io/cluster"

func (e exam) drains(ctx context.Context) (found []Finding, err error) {
	if err := cmp.Or(e.nodesErr, e.configErr); err != nil {
		return nil, err
	}
	c := census{evictors: e.evictors(), placement: e.placement(), bare: map[string]blockage{}, overlaps: map[[2]string]blockage{}, instances: map[[2]string]int{}}
	if c.drainers, err = e.drainers(); err != nil || len(c.drainers)+len(c.evictors) == 0 {
		return nil, err
	}
	all, budgetsErr := e.Client.DisruptionBudgets(ctx, "")
	if len(c.drainers)+len(all) == 0 {
		return nil, budgetsErr
	}
	c.budgets = newBudgetIndex(all)
	read, now := 0, e.Client.Now()
	if err := e.Client.EachClusterPod(ctx, func(pod *corev1.Pod) {
		read++
		e.counted(read, "pods")
		c.add(pod, now)
	}); err != nil {
		return nil, err
	}
	return c.findings(), budgetsErr
}

func (c *census) findings() (found []Finding) {
	for _, b := range c.budgets.all {
		found = append(found, b.findings(c.instances[[2]string{b.Namespace, b.Spec.Selector.MatchLabels[databaseLabel]}])...)
	}
	for _, pair := range slices.SortedFunc(maps.Keys(c.overlaps), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		found = append(found, c.overlaps[pair].finding("the disruption budgets "+pair[0]+" and "+pair[1]+" cover the same pods", "narrow one of their selectors")...)
	}
	for _, namespace := range slices.Sorted(maps.Keys(c.bare)) {
		found = append(found, c.bare[namespace].finding("namespace "+namespace+" has pods with no controller", "give them one, delete them, or set drain.deleteUnmanaged")...)
	}
	for _, r := range c.evictors {
		if len(r.bypassed) > 0 {
			found = append(found, problem(Warning,
				fmt.Sprintf("rule %s deletes pods with %s, which bypasses the disruption budget %s", r.Name, r.TaintString(), text.Some(slices.Sorted(maps.Keys(r.bypassed)))),
				"use the graceful rule of examples/graceful-maintenance.yaml: the effect NoSchedule, with drain: true and a budget")...)
		}
	}
	return found
}

func (e exam) placement() *pods.Placement {
	var nodes []*corev1.Node
	for _, node := range e.nodes {
		nodes = append(nodes, fleet.InService(node, e.states[node.Name]))
	}
	return pods.NewPlacement(nodes)
}

func (e exam) selectedNames(r *config.Rule) map[string]bool {
	names := map[string]bool{}
	for _, node := range e.selected(r) {
		names[node.Name] = true
	}
	return names
}

// evictors leave out the rules for which no drain could run.
func (e exam) evictors() (all []evictor) {
	for _, r := range e.rules() {
		if r.Taint != nil && r.Taint.Effect == corev1.TaintEffectNoExecute && !r.Probe.Abrupt {
			all = append(all, evictor{Rule: r, nodes: e.selectedNames(r), bypassed: map[string]bool{}})
		}
	}
	return all
}

func (e exam) drainers() (all []drainer, err error) {
	for _, r := range e.rules() {
		if !r.Drain {
			continue
		}
		d, policy := drainer{Rule: r, nodes: e.selectedNames(r)}, r.DrainPolicy
		if r.WaitAtMost != nil {
			policy.WaitFor, policy.HonorDoNotDisrupt = "", false
		}
		if d.judge, err = policy.Judge(*r.Taint); err != nil {
			return nil, err
		}
		all = append(all, d)
	}
	return all, nil
}

func (c *census) add(pod *corev1.Pod, now time.Time) {
	if pods.Finished(pod) || pod.DeletionTimestamp != nil {
		return
	}
	if pod.Labels["cnpg.io/instanceRole"] != "" {
		c.instances[[2]string{pod.Namespace, pod.Labels[databaseLabel]}]++
	}
	covering := c.budgets.covering(pod)
	for _, b := range covering {
		b.covered++
		c.addBypassed(pod, b)
	}
	if d := c.worst(pod, pods.Stranded, now, anyRule); d != nil {
		c.bare[pod.Namespace] = c.bare[pod.Namespace].with(pod, d.Name, d.EvictAfter == nil)
	}
	switch d := c.worst(pod, pods.Evicted, now, anyRule); {
	case d == nil || len(covering) == 0:
	case len(covering) == 1:
		c.addEvicted(pod, covering[0], d, now)
	default:
		pair := [2]string{pod.Namespace + "/" + covering[0].Name, covering[1].Name}
		c.overlaps[pair] = c.overlaps[pair].with(pod, d.Name, d.EvictAfter == nil)
	}
	if d := c.worst(pod, pods.Stays, now, reboots); d != nil {
		for _, b := range covering {
			if !pods.CannotJudge(b.PodDisruptionBudget, pod) {
				b.rebooted = b.rebooted.with(pod, d.Name, true)
			}
		}
	}
}

func (c *census) addBypassed(pod *corev1.Pod, b *disruptionBudget) {
	for _, r := range c.evictors {
		if r.nodes[pod.Spec.NodeName] && taint.Evicts(pod.Spec.Tolerations, []corev1.Taint{*r.Taint}).Fate != taint.Never {
			r.bypassed[b.Namespace+"/"+b.Name] = true
		}
	}
}

// addEvicted is for a pod under one budget, which that rule evicts.
func (c *census) addEvicted(pod *corev1.Pod, b *disruptionBudget, d *drainer, now time.Time) {
	b.evicted, b.operator = b.evicted.with(pod, d.Name, d.EvictAfter == nil), pods.OperatorOf(b.PodDisruptionBudget, pod)
	if node := pod.Spec.NodeName; !pods.Unmanaged(pod) && !c.placement.Elsewhere(pod) {
		b.pinned[node] = b.pinned[node].with(pod, d.Name, d.EvictAfter == nil)
	}
	if d := c.worst(pod, pods.Evicted, now, lacksCordon); d != nil {
		b.uncordoned = b.uncordoned.with(pod, d.Name, d.EvictAfter == nil)
	}
}

func anyRule(*config.Rule) bool       { return true }
func reboots(r *config.Rule) bool     { return r.Reboot != nil }
func lacksCordon(r *config.Rule) bool { return !r.Cordon }

// worst is a rule of some sort that would treat the pod so. It is one with no deadline, if there is one.
func (c *census) worst(pod *corev1.Pod, wanted pods.Disposition, now time.Time, sort func(*config.Rule) bool) (worst *drainer) {
	for i, d := range c.drainers {
		if !d.nodes[pod.Spec.NodeName] || !sort(d.Rule) {
			continue
		}
		if disposition, _ := d.judge.Disposition(pod, now); disposition == wanted && (worst == nil || worst.EvictAfter != nil && d.EvictAfter == nil) {
			worst = &c.drainers[i]
		}
	}
	return worst
}
