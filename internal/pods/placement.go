package pods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/taintd/taintd/pkg/taint"
)

// Placement says where the replacement of a pod may run, going by its node selector, its required node
// affinity and its tolerations. It knows nothing of free resources, of volumes or of other pods.
type Placement struct {
	nodes []*corev1.Node
	// homes has up to two nodes for the pods of each controller.
	homes map[types.UID][]string
}

// NewPlacement takes the Nodes with their labels, and with those of their taints that are there to stay.
func NewPlacement(nodes []*corev1.Node) *Placement {
	return &Placement{nodes: nodes, homes: map[types.UID][]string{}}
}

// Elsewhere reports whether another node than its own could take a pod's replacement.
func (p *Placement) Elsewhere(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return false
	}
	if _, known := p.homes[owner.UID]; !known {
		p.homes[owner.UID] = p.twoHomes(pod)
	}
	return slices.ContainsFunc(p.homes[owner.UID], func(node string) bool { return node != pod.Spec.NodeName })
}

func (p *Placement) twoHomes(pod *corev1.Pod) (homes []string) {
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	repels := func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && taint.Toleration(pod.Spec.Tolerations, t) == nil
	}
	for _, node := range p.nodes {
		matches, _ := required.Match(node) // a term that is invalid matches nothing
		if !matches || slices.ContainsFunc(node.Spec.Taints, repels) {
			continue
		}
		if homes = append(homes, node.Name); len(homes) == 2 {
			break
		}
	}
	return homes
}
