package slot

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/controlplane"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/text"
)

// Census asks whether the other Nodes leave room in a budget, whatever became
// of their Leases. A node records that it is starting before it asks. So of two
// that start at once, at least one sees the other.
type Census struct {
	Budget Budget
	// StartID is the state's while the Node is starting, and else "".
	StartID string
	Checks  Checks
	Turn    Turn
	// Guard is set if the Checks have it.
	Guard *controlplane.Guard
	// answer is added by the Keeper, if the Checks have gates to ask.
	answer GateAnswer
}

// Count is a Census's answer.
type Count struct {
	StartID string
	// Checks are those of the Census.
	Checks Checks
	Free   bool
	// Surplus means that the pool would be full without this node's Lease, or that its turn has not come.
	// Otherwise that Lease stands in for one that is missing.
	Surplus bool
	// At is from just after the gates were asked.
	At time.Time
	// Gate is the condition's reason if one is closed, and Why says more. ClosedSince
	// is the At of the first such Count in a row.
	Gate        outage.Reason
	Why         string
	ClosedSince time.Time
}

const (
	// smallCluster is the size up to which every Node is read. That also finds
	// the taints of version 0.1, which have no mark.
	smallCluster = 500
	// nodesPerRetry is how many Nodes cost about as much to read as one claim.
	nodesPerRetry = 100
)

func (s Syncer) census(ctx context.Context, node *corev1.Node, c Census, v *View) error {
	pool := c.Budget.Pool(node)
	count := Count{StartID: c.StartID, Checks: c.Checks, Why: c.answer.closed, At: cmp.Or(c.answer.at, s.Now())}
	if count.Why != "" {
		count.Gate, v.waits[pool] = outage.GateClosed, RetryAfter(0)
	} else if err := s.countNodes(ctx, node, c, &count, v); err != nil {
		return err
	}
	if count.Free && c.Guard != nil {
		var err error
		if count.Why, err = c.Guard.Busy(ctx, s.Store, node.Name); err != nil {
			return err
		}
		if count.Why != "" {
			count.Free, count.Gate, v.waits[pool] = false, outage.ControlPlaneBusy, RetryAfter(0)
		}
	}
	if delete(v.Turns, pool); count.Free {
		if err := s.countOrder(ctx, node, c, &count, v); err != nil {
			return err
		}
	}
	if count.Gate != "" {
		count.ClosedSince = retry.Sooner(v.Counts[pool].ClosedSince, count.At)
	}
	v.Counts[pool] = count
	return nil
}

func (s Syncer) countNodes(ctx context.Context, node *corev1.Node, c Census, count *Count, v *View) error {
	size, err := s.Store.CountNodes(ctx)
	if err != nil {
		return err
	}
	pool := c.Budget.Pool(node)
	group, err := s.headcount(ctx, node, c, c.Budget, size, v)
	if err != nil {
		return err
	}
	count.Free = group.hasFreeSlot()
	// Until it starts, a node waits for the total at its Leases, which cost less.
	if count.Free && c.Budget.Total != nil && c.StartID != "" {
		total, err := s.headcount(ctx, node, c, *c.Budget.Total, size, v)
		if count.Free = total.hasFreeSlot(); !count.Free {
			v.waits[pool] = recountAfter(total.limit, total.read)
		}
		return err
	}
	if count.Free {
		return nil
	}
	if len(group.unavailable) > 0 {
		count.Gate, count.Why = outage.PeersUnavailable, fmt.Sprintf("budget %q: it is used up, counting %s", c.Budget.Name, text.Some(group.names()))
	}
	found, err := s.readPool(ctx, pool)
	if err != nil {
		return err
	}
	count.Surplus = len(found.slots) > group.limit
	if count.Surplus {
		v.Full[pool] = group.limit
	}
	v.waits[pool] = recountAfter(group.limit, group.read)
	return nil
}

// recountAfter grows with what a census reads, since as many nodes as the limit
// may be repeating it.
func recountAfter(limit, read int) time.Duration {
	return min(RetryAfter(limit*(1+read/nodesPerRetry)), repairEvery)
}
