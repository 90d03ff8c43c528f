package pods

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Operator is one that keeps a disruption budget without room on purpose, and gives it room when a pod may go.
type Operator struct {
	Name string
	// NeedsCordon is true if it does that only for a node that is cordoned.
	NeedsCordon bool
	// Until is what else it waits for that may be long in coming, or "".
	Until string
}

// CloudNativePG frees its primary by a switchover, so it needs a second instance.
var CloudNativePG = Operator{Name: "CloudNativePG", NeedsCordon: true}

// OperatorOf returns the one that keeps a budget over a pod, or the zero Operator. An owner alone does not tell them apart.
func OperatorOf(b *policyv1.PodDisruptionBudget, pod *corev1.Pod) Operator {
	selects := func(key, value string) bool {
		return b.Spec.Selector != nil && b.Spec.Selector.MatchLabels[key] == value
	}
	ownedBy := func(kind string) bool {
		return slices.ContainsFunc(b.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == kind })
	}
	switch {
	case selects("longhorn.io/component", "instance-manager"):
		return Operator{Name: "Longhorn", NeedsCordon: true}
	case ownedBy("Cluster") && selects("cnpg.io/instanceRole", "primary"):
		return CloudNativePG
	case b.Labels["application"] == "spilo":
		return Operator{Name: "Zalando's Postgres operator", NeedsCordon: true}
	case ownedBy("NodeSet") && selects("nodeset.slinky.slurm.net/pod-protect", "true"):
		return Operator{Name: "Slinky", NeedsCordon: true}
	case ownedBy("CephCluster") && strings.HasPrefix(b.Name, "rook-ceph-osd"):
		return Operator{Name: "Rook", Until: "its placement groups are clean"}
	case ownedBy("Elasticsearch"):
		return Operator{Name: "Elastic's operator", Until: "its cluster is green"}
	case pod.Labels["strimzi.io/kind"] == "Kafka":
		return Operator{Name: "Strimzi"}
	default:
		return Operator{}
	}
}
