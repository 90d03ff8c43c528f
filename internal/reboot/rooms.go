package reboot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/text"
)

// takeRooms returns what stands against the reboot, or "".
func (d *Driver) takeRooms(ctx context.Context, node types.UID, rooms []pods.Room) (against string, err error) {
	for _, room := range rooms {
		if against, err = d.takeRoom(ctx, node, room); against != "" || err != nil {
			return against, err
		}
	}
	return "", nil
}

// takeRoom counts again after each Lease that it creates. So of two nodes that take the last room at once, at least one sees the other.
func (d *Driver) takeRoom(ctx context.Context, node types.UID, room pods.Room) (against string, err error) {
	key := keyOf(room.Budget)
	// Each round creates one, or loses that name to another node.
	for range room.Allowed + 1 {
		leases, err := d.store.ListLeases(ctx, drain.RoomLabel+"="+key)
		if err != nil {
			return "", err
		}
		others := slices.DeleteFunc(slices.Clone(leases), d.holds)
		if len(others)+room.Needed > room.Allowed {
			return fmt.Sprintf("the disruption budget %s has room for %d, and the reboot of %s uses it", room.Budget, room.Allowed, holders(others)), nil
		}
		if len(leases)-len(others) >= room.Needed {
			return "", nil
		}
		if _, err := d.store.CreateLease(ctx, d.roomLease(node, room, leases)); err != nil && !apierrors.IsAlreadyExists(err) {
			return "", err
		}
	}
	return "other nodes are taking the room of the disruption budget " + room.Budget, nil
}

// roomLease has the lowest free number, so that two nodes which saw the same list collide.
func (d *Driver) roomLease(node types.UID, room pods.Room, taken []coordinationv1.Lease) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{drain.RoomLabel: keyOf(room.Budget)}, Annotations: map[string]string{drain.RoomLabel: room.Budget},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: d.node, UID: node}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &d.node},
	}
	for number := 0; ; number++ {
		lease.Name = "room." + keyOf(room.Budget) + "." + strconv.Itoa(number)
		if !slices.ContainsFunc(taken, func(other coordinationv1.Lease) bool { return other.Name == lease.Name }) {
			return lease
		}
	}
}

func (d *Driver) releaseRooms(ctx context.Context) error {
	leases, err := d.store.ListLeases(ctx, drain.RoomLabel)
	for _, lease := range leases {
		if err == nil && d.holds(lease) {
			err = d.store.DeleteLease(ctx, lease.Name, lease.UID)
		}
	}
	return err
}

// holds goes by the holder's name, for which the admission policy vouches.
func (d *Driver) holds(lease coordinationv1.Lease) bool {
	return lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity == d.node
}

func holders(leases []coordinationv1.Lease) string {
	var names []string
	for _, lease := range leases {
		names = append(names, *cmp.Or(lease.Spec.HolderIdentity, &lease.Name))
	}
	return text.Some(slices.Compact(slices.Sorted(slices.Values(names))))
}
