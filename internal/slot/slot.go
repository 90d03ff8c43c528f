// Package slot shares a budget among nodes with no coordinator. A slot is a
// numbered Lease, and the API server's refusal of a second object with the same
// name is the lock. Slots never expire: a dead, tainted node still counts. Since
// Leases can be lost, a node that has one also takes a census of the Nodes.
//
// This package claims, counts, lists and deletes. When a slot may back a taint,
// and when it is released, is the plan's decision.
package slot

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// The labels and annotations of a slot's Lease.
const (
	BudgetLabel = "taintd.io/budget"
	GroupLabel  = "taintd.io/group"
	NodeLabel   = "taintd.io/node-uid"
	// OverflowLabel marks the Lease of a taint that stood without a slot.
	OverflowLabel = "taintd.io/overflow"
	// WaitingLabel takes the place of BudgetLabel on a waiter Lease: the one Lease of a
	// pool that says that a node waits.
	WaitingLabel = "taintd.io/waiting"
	// AdmissionLabel does so on a Lease of a queue for admission.
	AdmissionLabel = "taintd.io/admission"
	// These two are for people: the group in words, and the limit at the claim.
	GroupAnnotation = "taintd.io/group"
	LimitAnnotation = "taintd.io/max-nodes"
)

// Budget caps how many nodes of a group may be tainted.
type Budget struct {
	Name string
	// Percent, if not zero, applies instead of Count.
	Count   int
	Percent float64
	// Per is the label whose values form the groups, or "" for one group.
	Per string
	// Total, if not nil, is the limit over all groups. Its Overall is true.
	Total   *Budget
	Overall bool
	// CountUnavailable makes the group's Nodes that are out of service for any reason count.
	CountUnavailable bool
	// Waves put planned work in order. MaxGroups is how many groups may have nodes out for that, or zero for all.
	Waves     []Wave
	MaxGroups int
	// Faults are the rules whose firing is no planned work, and Trials those in a dry run.
	Faults, Trials []string
	// Rules name the budget, and Taints are those of theirs that it caps.
	Rules  []string
	Taints []corev1.Taint
	// Selectors are those of the Rules, each once. There is none if one of them selects every node.
	Selectors []labels.Selector
	// queue is not nil for the queue in which nodes whose taints stand wait to be admitted.
	queue *admissionQueue
}

// OverallGroup is the group of a budget's Total, which no label can spell.
const OverallGroup = "total"

// Frozen reports whether the budget allows no new taint whatever the cluster's size.
func (b Budget) Frozen() bool {
	return b.Count == 0 && b.Percent == 0 || b.Total != nil && b.Total.Frozen()
}

// Tiers are the limits in which a node needs a slot, in the order of its claims.
func (b Budget) Tiers() []Budget {
	if b.Total == nil {
		return []Budget{b}
	}
	return []Budget{b, *b.Total}
}

// Group is a node's group in words: "label=value", or "" for the nodes without
// the label and for a budget without groups.
func (b Budget) Group(node *corev1.Node) string {
	if b.Overall {
		return OverallGroup
	}
	if value, found := node.Labels[b.Per]; found && b.Per != "" {
		return b.Per + "=" + value
	}
	return ""
}

// peers is the label selector of a node's group.
func (b Budget) peers(node *corev1.Node) string {
	if b.Per == "" {
		return ""
	}
	return cmp.Or(b.Group(node), "!"+b.Per)
}

// Pool names the slots that one group shares.
type Pool struct{ Budget, Group string }

// Pool returns the pool that a node draws from.
func (b Budget) Pool(node *corev1.Node) Pool { return b.poolFor(b.Group(node) + b.queue.suffix()) }

func (b Budget) poolFor(words string) Pool {
	sum := sha256.Sum256([]byte(words))
	return Pool{Budget: b.Name, Group: hex.EncodeToString(sum[:8])}
}

// PoolOf returns the pool of a slot or a waiter Lease.
func PoolOf(lease *coordinationv1.Lease) Pool {
	return Pool{Budget: cmp.Or(lease.Labels[BudgetLabel], lease.Labels[WaitingLabel], lease.Labels[AdmissionLabel]), Group: lease.Labels[GroupLabel]}
}

func (p Pool) name(suffix string) string { return fmt.Sprintf("%s.%s.%s", p.Budget, p.Group, suffix) }

// Slot is one of this node's Leases.
type Slot struct {
	Pool
	Name     string
	UID      types.UID
	Overflow bool
	// After is the version of the Node that was read before the Lease was.
	After string
}

func slotOf(lease *coordinationv1.Lease, node *corev1.Node) Slot {
	return Slot{
		Pool: PoolOf(lease), Name: lease.Name, UID: lease.UID,
		Overflow: lease.Labels[OverflowLabel] != "", After: node.ResourceVersion,
	}
}

// Lease returns the Lease by which node would hold the slot of that name.
func (b Budget) Lease(node *corev1.Node, name string, limit int) *coordinationv1.Lease {
	pool, label := b.Pool(node), BudgetLabel
	if b.queue != nil {
		label = AdmissionLabel
	}
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:            name,
			Labels:          map[string]string{label: pool.Budget, GroupLabel: pool.Group, NodeLabel: string(node.UID)},
			Annotations:     map[string]string{GroupAnnotation: b.Group(node), LimitAnnotation: strconv.Itoa(limit)},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: new(node.Name)},
	}
}
