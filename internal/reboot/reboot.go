// Package reboot ends a boot. The agent's half runs a last check, the Preflight, and
// asks over a socket; the rebooter's half listens there, and tells the host. Whether a
// node is to be rebooted is the plan's decision.
package reboot

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/internal/controlplane"
	"github.com/taintd/taintd/internal/drain"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/state"
)

// Store is the API server, as far as a Preflight and the Ledger need it.
type Store interface {
	controlplane.Store
	GetNode(ctx context.Context, name string) (*corev1.Node, error)
	GetConfigMap(ctx context.Context, name string) (*corev1.ConfigMap, error)
	ListLeases(ctx context.Context, selector string) ([]coordinationv1.Lease, error)
	CreateLease(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error)
	DeleteLease(ctx context.Context, name string, uid types.UID) error
}

// Rebooter is the other container.
type Rebooter interface {
	// Attend calls present once the rebooter says that it can work, and returns when it has gone.
	Attend(ctx context.Context, present func(state.RebooterCount)) error
	// Reboot returns once the host has accepted.
	Reboot(ctx context.Context) error
}

// Gates are those of protect.
type Gates interface {
	// BeforeReboot returns why one is closed, or "".
	BeforeReboot(ctx context.Context, node *corev1.Node) string
}

const (
	// Fresh is how long a Preflight vouches for a reboot.
	Fresh = 5 * time.Second
	// again is between Preflights, and so between requests.
	again = 10 * time.Second
	// latestWrite is how late a request that has had no answer can still land.
	latestWrite = time.Minute
)

// Preflight is a consistent reading of all that may stand against a reboot.
type Preflight struct {
	Drain drain.Order
	// Intent is the one that the Node had stored when the check began, or zero.
	Intent time.Time
	// At is from before the Node and the pause were read.
	At    time.Time
	Pause pause.Set
	// Against is what the pods have against it, or why it could not be read, or "".
	Against string
	// PassedOver are the disruption budgets that cannot judge.
	PassedOver []string
	// Gated is true if the Order had gates to ask, and GateClosed if one of them was.
	Gated, GateClosed bool
	// Guarded is true if Against is the control plane's word. Statics are for state.Reboot, on such a node.
	Guarded bool
	// GoesFirst is true if only peers are in the way that have announced their reboots later, and so withdraw.
	GoesFirst bool
	Statics   map[string]string
}

// View is what the agent knows.
type View struct {
	// Missing is why there is no rebooter, or "". Known is false before the first attempt has ended.
	Known    bool
	Missing  string
	Rebooter state.RebooterCount
	// Preflight is the latest, and Lapses counts those in a row that were too old to be used.
	Preflight Preflight
	Lapses    int
	// Ledger is the stored one, once Recalled. LedgerError is why it could not be read or replaced, or "".
	Ledger      Ledger
	Recalled    bool
	LedgerError string
	Asks
}

// Asks are this process's for one attempt.
type Asks struct {
	For state.Attempt
	// Asked is when the rebooter was last asked, and Accepted when the host last said yes. Either may be zero.
	Asked, Accepted time.Time
	// Refusal is the last answer's error, or "". Denied is true if that was the host's own no.
	Refusal string
	Denied  bool
	// Open is true while a request has had no answer.
	Open bool
}

// Step is the next one towards a reboot.
type Step int

// The steps of a reboot.
const (
	Rest Step = iota
	RunPreflight
	Ask
)

// Order is a plan's wish.
type Order struct {
	Step  Step
	Drain drain.Order
	// Gated is the Node, if the Gates are to be asked about it. Otherwise it is nil.
	Gated *corev1.Node
	// Guard is nil unless the node is of the control plane.
	Guard *controlplane.Guard
	// Intent is when such a node has announced its reboot, or zero. Only a check from after that counts.
	Intent time.Time
	// Node owns the Leases of its rooms.
	Node types.UID
	// GoingDown is true while the host may be on its way down. KeepsRooms is true then, and until the pods that the reboot has stopped are back.
	GoingDown, KeepsRooms bool
	// MayHaveRooms is true for a node that has ever had a rebooter.
	MayHaveRooms bool
	// Attempt is the one to Ask for.
	Attempt state.Attempt
	// Ledger is what is to be stored before that. It is nil for a node that cannot have one.
	Ledger *Ledger
}
