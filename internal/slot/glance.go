package slot

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A node that has found a pool full usually finds it full again. So it first glances at the Leases' names and holders, which
// are an eighth of their bytes. A glance can only make the node wait. Every claim rests on a whole list.

// fullPool is what the last whole list has shown of a pool that had no room.
type fullPool struct {
	slots int
	at    time.Time
}

// isStillFull reports whether a whole list would neither find room, nor give the node anything to do.
// The node that holds the waiter Lease always lists, so it notices for all that a percentage has grown.
func (s Syncer) isStillFull(ctx context.Context, node *corev1.Node, c Claim, v *View) (bool, error) {
	pool := c.Budget.Pool(node)
	last := v.lastFull[pool]
	// A total's waiters are few, and go by the age of the waiter Lease.
	if c.Overflow || c.Budget.Overall || s.Now().Sub(last.at) >= sizeLasts {
		return false, nil
	}
	holders, err := s.Store.LeaseHolders(ctx, GroupLabel+"="+pool.Group)
	if err != nil {
		return false, err
	}
	slots := 0
	for name, holder := range holders {
		if !strings.HasPrefix(name, pool.name("")) {
			continue
		}
		if holder == node.Name {
			return false, nil
		}
		if name != pool.name(waitingName) && name != pool.name(urgentName) {
			slots++
		}
	}
	speaksForIt := waitingName
	if c.Turn.Urgent {
		speaksForIt = urgentName
	}
	_, isSpokenFor := holders[pool.name(speaksForIt)]
	return slots == last.slots && isSpokenFor, nil
}
