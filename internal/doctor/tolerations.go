package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/pkg/taint"
)

func (e exam) tolerations(context.Context) (found []Finding, err error) {
	if err := cmp.Or(e.nodesErr, e.setsErr, e.configErr); err != nil {
		return nil, err
	}
	evictions := e.evictions()
	for _, set := range e.sets {
		spec, selects, name := &set.Spec.Template.Spec, set.Selects(), "DaemonSet "+set.Namespace+"/"+set.Name
		// A node cannot do without these.
		level := Warning
		if pods.Critical(spec) {
			level = Error
		}
		startup := e.Config.StartupTaint
		if startup != nil && startup.Effect != corev1.TaintEffectPreferNoSchedule && taint.Toleration(spec.Tolerations, *startup) == nil && slices.ContainsFunc(e.nodes, selects) {
			found = append(found, problem(level, fmt.Sprintf("the startup taint would keep %s off a new node; if the agent needs that, as it does a network plugin, the node never starts", name),
				tolerate(*startup))...)
		}
		found = append(found, e.keptOff(&set)...)
		for _, eviction := range evictions {
			if taint.Evicts(spec.Tolerations, []corev1.Taint{eviction.taint}).Fate != taint.Never && slices.ContainsFunc(eviction.nodes, selects) {
				found = append(found, problem(level, fmt.Sprintf("rule %s would evict %s with %s", eviction.rule, name, eviction.taint.ToString()),
					tolerate(eviction.taint)+", or have the rule drain under NoSchedule")...)
			}
		}
	}
	return found, nil
}

// keptOff finds the rules whose taints keep a DaemonSet's new pods off a node that needs them.
func (e exam) keptOff(set *cluster.DaemonSet) (found []Finding) {
	spec, name := &set.Spec.Template.Spec, "DaemonSet "+set.Namespace+"/"+set.Name
	var needed, fixes []string
	for _, r := range e.rules() {
		brought := slices.IndexFunc(r.AllPods(), func(pod *config.UserPod) bool { return answers(set, pod) })
		switch {
		case r.Taint == nil || taint.Toleration(spec.Tolerations, *r.Taint) != nil:
		case brought >= 0:
			found = append(found, problem(Error, fmt.Sprintf("%s has the %s of rule %s, and %s keeps it off the nodes", name, r.AllPods()[brought].Field, r.Name, r.TaintString()),
				tolerate(*r.Taint))...)
		case r.Drain && mayBeNeeded(spec, r) && slices.ContainsFunc(e.selected(r), set.Selects()):
			needed = append(needed, r.Name)
			if fix := toleration(*r.Taint); !slices.Contains(fixes, fix) {
				fixes = append(fixes, fix)
			}
		}
	}
	if len(needed) > 0 {
		found = append(found, problem(Warning,
			fmt.Sprintf("%s does not tolerate the taint of rule %s; if its pod ends, no other comes to a node that may need it to drain or to be verified", name, text.Some(needed)),
			"give it the toleration "+strings.Join(fixes, " and "))...)
	}
	return found
}

// mayBeNeeded reports whether a DaemonSet looks like one that unmounts volumes, or that gives pods their network or devices.
// Where a rule reboots with no cordon, its taint cannot give way, so the node goes without any of them.
func mayBeNeeded(spec *corev1.PodSpec, r *config.Rule) bool {
	privileged := slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(c corev1.Container) bool {
		return c.SecurityContext != nil && c.SecurityContext.Privileged != nil && *c.SecurityContext.Privileged
	})
	plugsIn := slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
		return v.HostPath != nil && (strings.Contains(v.HostPath.Path, "plugins") || strings.Contains(v.HostPath.Path, "/cni"))
	})
	cannotGiveWay := r.Reboot != nil && !r.Cordon
	return pods.Critical(spec) || privileged || plugsIn || cannotGiveWay
}

func toleration(t corev1.Taint) string { return fmt.Sprintf("{key: %s, operator: Exists}", t.Key) }

func tolerate(t corev1.Taint) string { return "give it the toleration " + toleration(t) }

// eviction is a NoExecute that a rule can set on some nodes.
type eviction struct {
	rule  string
	taint corev1.Taint
	nodes []*corev1.Node
}

func (e exam) evictions() (all []eviction) {
	for _, r := range e.rules() {
		for _, t := range r.Taints() {
			if t.Effect == corev1.TaintEffectNoExecute {
				all = append(all, eviction{r.Name, t, e.selected(r)})
			}
		}
	}
	return all
}
