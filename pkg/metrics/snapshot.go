// Package metrics defines a snapshot of what the agent knows, and renders it
// for Prometheus. A scrape reads the last snapshot and never runs a probe.
package metrics

import "time"

// Snapshot is the agent at one moment. Once published, it is the Exporter's.
type Snapshot struct {
	Rules   []Rule
	Taints  []Taint
	Budgets []Budget
	Reboots Reboots
	// Ready is what the route /readyz says.
	Ready bool
}

// Reboots is where the node stands with them.
type Reboots struct {
	// Rebooter is true while one answers. UnderWay is from the decision until the node is back.
	Rebooter, UnderWay bool
	// LastAttempt is that of the last reboot that nobody requested, or zero.
	LastAttempt time.Time
}

// Rule is one rule of the configuration.
type Rule struct {
	Name, Severity string
	// State is ok, pending, firing, held, recovering or ignored.
	State   string
	Unknown bool
	Measures
	// PodsRemaining is nil for a rule that does not drain, or has no count.
	PodsRemaining  *int
	Paused, DryRun bool
	// WaitsFor is a condition's reason, such as OutsideWindow, or "".
	WaitsFor string
	// Kind is fault, work or state. Budget is "" for a rule that names none.
	Kind, Budget string
	// Wave is the node's under that budget, or "". HeldSince is zero unless the rule waits for its turn.
	Wave      string
	HeldSince time.Time
	// Reboots is true if firing ends in a reboot.
	Reboots bool
	// LacksPod is nil for a rule that brings no pod of the user's, and Faults for one that does not retire.
	LacksPod *bool
	Faults   *int
	// Steps has when the rule last took each that the Node's history still shows.
	Steps map[string]time.Time
}

// Measures are the figures of a rule's last check.
type Measures struct {
	ProbeDuration time.Duration
	Disks         []Disk
	// GPUs is nil for a rule that counts none.
	GPUs *GPUs
}

// Disk is the filesystem behind one path.
type Disk struct {
	Path                             string
	FreeBytes, SizeBytes, FreeInodes uint64
}

// GPUs is how many GPUs there should be, and how many work.
type GPUs struct {
	Expected, Usable int
}

// Taint is one key and effect that the configuration can set.
type Taint struct {
	Key, Effect      string
	Desired, Applied bool
}

// Budget says whether this node holds one of a budget's slots.
type Budget struct {
	Name     string
	SlotHeld bool
	// Settling is true while it keeps the slot after its outage.
	Settling bool
}
