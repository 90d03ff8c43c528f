// Package metrics defines a snapshot of what the agent knows, and renders it
// for Prometheus. A scrape reads the last snapshot and never runs a probe.
package metrics

import "time"

// Snapshot is the agent at one moment. It is not modified once published.
type Snapshot struct {
	Rules   []Rule
	Taints  []Taint
	Budgets []Budget
}

// Rule is one rule of the configuration.
type Rule struct {
	Name, Severity string
	// State is ok, pending, firing, held, recovering or ignored.
	State         string
	Unknown       bool
	ProbeDuration time.Duration
	// PodsRemaining is nil for a rule that does not drain, or has no count.
	PodsRemaining *int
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
}
