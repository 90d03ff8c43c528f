// Package controlplane says which Nodes run the control plane, and which of those use up the
// guard that keeps taintd from draining or rebooting a cluster out of its quorum.
package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// labels are those that distributions give such a Node, with any value.
var labels = []string{
	"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/controlplane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd",
	"node.kubernetes.io/microk8s-controlplane",
}

// Has reports whether a Node is of the control plane.
func Has(node *corev1.Node) bool { return len(rolesOf(node)) > 0 }

func rolesOf(node *corev1.Node) (roles []string) {
	for _, key := range labels {
		if _, found := node.Labels[key]; found {
			roles = append(roles, key)
		}
	}
	return roles
}

// Store is the API server, as far as the guard needs it. It reads consistently.
type Store interface {
	EachNode(ctx context.Context, selector string, each func(*corev1.Node)) error
	EachPod(ctx context.Context, node string, fresh cluster.Freshness, each func(*corev1.Pod)) (version string, err error)
}

// Guard is how many such Nodes may be out at once.
type Guard struct {
	MaxNodes int
	// ByName is true if a person has asked for the reboot of this very node, which uses the guard already. That
	// is the way out where sick nodes wait for each other: the node may go while no peer is rebooting or down.
	ByName bool
}

// member is a control-plane Node.
type member struct {
	name string
	outage.Account
	// roles are those of the labels that it has.
	roles string
	// lostItsVote is true if it has the condition EtcdIsVoter, and that is not True.
	lostItsVote bool
	// broken is why its etcd or its API server is down, or "".
	broken string
}

func memberOf(node *corev1.Node) member {
	voter, has := state.ForeignConditions(node)[EtcdIsVoter]
	return member{
		name: node.Name, Account: outage.ReadAccount(node), roles: strings.Join(rolesOf(node), " "),
		lostItsVote: has && voter.Status != string(corev1.ConditionTrue),
	}
}

// Busy returns why a node may not be admitted now, or "". As in any census, that node
// has announced its start. So of two that ask at once, at least one sees the other.
func (g Guard) Busy(ctx context.Context, store Store, self string) (string, error) {
	peers, err := readPeers(ctx, store, self)
	if err != nil {
		return "", err
	}
	return g.judge(peers, taken, down), nil
}

// Answer is that of a last check.
type Answer struct {
	// Busy is why the node may not reboot now, or "".
	Busy string
	// GoesFirst is true if it would be "" without the peers that have announced their reboots later.
	GoesFirst bool
}

// BusyForReboot is the last check of a node that is admitted. intent is when that node has stored that it is about to reboot,
// or zero for a first look. Of two that do so at once, at least one sees the other. The later then withdraws, and names break a tie.
func (g Guard) BusyForReboot(ctx context.Context, store Store, self string, intent time.Time) (Answer, error) {
	peers, err := readPeers(ctx, store, self)
	if err != nil {
		return Answer{}, err
	}
	answer := Answer{Busy: g.judge(peers, orAboutToReboot(lost), orAboutToReboot(down))}
	for i, p := range peers {
		if later := cmp.Or(p.RebootIntent.Compare(intent), cmp.Compare(p.name, self)) > 0; later {
			peers[i].RebootIntent = time.Time{}
		}
	}
	answer.GoesFirst = !intent.IsZero() && g.judge(peers, orAboutToReboot(lost), orAboutToReboot(down)) == ""
	return answer, nil
}

// judge counts the peers for which counts has a reason. For a reboot by name, it is enough that away has none.
func (g Guard) judge(peers []member, counts, away func(member) string) string {
	if g.MaxNodes == 0 {
		return "controlPlane.maxNodes is 0"
	}
	all := named(peers, counts)
	if len(all) < g.MaxNodes || g.ByName && len(named(peers, away)) == 0 {
		return ""
	}
	return fmt.Sprintf("the control plane may lose %s at a time, and has lost %s", text.Count(g.MaxNodes, "node"), text.Some(all))
}

func named(peers []member, counts func(member) string) (names []string) {
	last := ""
	for _, p := range peers {
		if why := counts(p); why != "" && p.name != last {
			names, last = append(names, p.name+" ("+why+")"), p.name
		}
	}
	return names
}

func readPeers(ctx context.Context, store Store, self string) ([]member, error) {
	members, err := readMembers(ctx, store)
	return slices.DeleteFunc(members, func(m member) bool { return m.name == self }), err
}

// readMembers lists once for each label, side by side, since no selector can say "or".
func readMembers(ctx context.Context, store Store) ([]member, error) {
	found, failures := make([][]member, len(labels)), make([]error, len(labels))
	var lists sync.WaitGroup
	for i, key := range labels {
		lists.Go(func() {
			failures[i] = store.EachNode(ctx, key, func(node *corev1.Node) { found[i] = append(found[i], memberOf(node)) })
		})
	}
	lists.Wait()
	if err := cmp.Or(failures...); err != nil {
		return nil, err
	}
	// A Node with two of the labels is read twice, perhaps in two versions. Both count, under its one name.
	members := slices.Concat(found...)
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.name, b.name) })
	byNode, err := readStatics(ctx, store, members)
	for i := range members {
		members[i].broken = brokenPart(members[i], members, byNode)
	}
	return members, err
}
