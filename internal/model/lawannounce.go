package model

import (
	"time"

	"github.com/taintd/taintd/internal/drain"
)

// Law 4: announce, then look. checkReboot has the rest of it.

func (n *node) checkRoom(act string) {
	if n.peers(func(peer *node) bool { return peer.isDown() || peer.hasTaskLabel() || peer.storageEvicted }) >= n.w.Setup.Room {
		n.w.fail("law 4: it " + act + " beyond the room of a disruption budget")
	}
}

func (n *node) checkRooms() {
	const podsReport = 15 * time.Second
	under := n.stored().Reboot
	if under.Boot != "" && !under.Refused || n.isDown() || n.hasBegunATask() || n.w.Now.Sub(n.agent.readySince) <= podsReport {
		return
	}
	for _, lease := range n.w.leases {
		if lease.Labels[drain.RoomLabel] != "" && *lease.Spec.HolderIdentity == n.name {
			n.w.fail("law 4: it keeps its room in a disruption budget, though it does not go")
		}
	}
}
