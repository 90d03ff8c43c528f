// Package controlplane says which Nodes run the control plane, and which of those use up the
// guard that keeps taintd from draining or rebooting a cluster out of its quorum.
package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/text"
)

// labels are those that distributions give such a Node, with any value.
var labels = []string{
	"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/controlplane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd",
}

// Has reports whether a Node is of the control plane.
func Has(node *corev1.Node) bool {
	return slices.ContainsFunc(labels, func(key string) bool {
		_, found := node.Labels[key]
		return found
	})
}

// Store is the API server, as far as the guard needs it. It reads consistently.
type Store interface {
	EachNode(ctx context.Context, selector string, each func(*corev1.Node)) error
}

// Guard is how many such Nodes may be out at once.
type Guard struct {
	MaxNodes int
	// ByName is true if a person has asked for the reboot of this very node, which uses the guard already. That
	// is the way out where sick nodes wait for each other: the node may go while no peer is rebooting or down.
	ByName bool
}

// peer is another control-plane Node.
type peer struct {
	name string
	outage.Account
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
func (g Guard) judge(peers []peer, counts, away func(outage.Account) string) string {
	if g.MaxNodes == 0 {
		return "controlPlane.maxNodes is 0"
	}
	all := named(peers, counts)
	if len(all) < g.MaxNodes || g.ByName && len(named(peers, away)) == 0 {
		return ""
	}
	return fmt.Sprintf("the control plane may lose %s at a time, and has lost %s", text.Count(g.MaxNodes, "node"), text.Some(all))
}

func named(peers []peer, counts func(outage.Account) string) (names []string) {
	last := ""
	for _, p := range peers {
		if why := counts(p.Account); why != "" && p.name != last {
			names, last = append(names, p.name+" ("+why+")"), p.name
		}
	}
	return names
}

// readPeers lists once for each label, side by side, since no selector can say "or".
func readPeers(ctx context.Context, store Store, self string) ([]peer, error) {
	found, failures := make([][]peer, len(labels)), make([]error, len(labels))
	var lists sync.WaitGroup
	for i, key := range labels {
		lists.Go(func() {
			failures[i] = store.EachNode(ctx, key, func(node *corev1.Node) {
				if node.Name != self {
					found[i] = append(found[i], peer{node.Name, outage.ReadAccount(node)})
				}
			})
		})
	}
	lists.Wait()
	// A Node with two of the labels is read twice, perhaps in two versions. Both count, under its one name.
	peers := slices.Concat(found...)
	slices.SortStableFunc(peers, func(a, b peer) int { return cmp.Compare(a.name, b.name) })
	return peers, cmp.Or(failures...)
}
