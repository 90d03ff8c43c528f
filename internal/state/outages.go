package state

import "time"

// Outage tells of one rule's last, for people. Record.OutageBegan is what decides.
type Outage struct {
	// Clock runs while the rule's own taint is granted, and so not in the queue.
	Clock
	Reboots int `json:"reboots,omitempty"`
	// Ended is zero while the rule has the node, or waits to have it again.
	Ended time.Time `json:"ended,omitzero"`
	// Failed is the last reason that needed a person.
	Failed string `json:"failed,omitempty"`
	// Blockers are the pods for which its drain gave up, in words. They and that reason go with the next turn.
	Blockers string `json:"blockers,omitempty"`
	// Cut is why it ended before its work was done, or "".
	Cut string `json:"cut,omitempty"`
	// ToEnd is the boot that a request has asked to end, or "".
	ToEnd string `json:"toEnd,omitempty"`
	// DryRun is true for one that the rule has only reported. The clock then runs while the rule fires.
	DryRun bool `json:"dryRun,omitempty"`
}

// Read is how long the clock has run.
func (c Clock) Read(now time.Time) time.Duration {
	if c.Running.IsZero() {
		return c.Spent
	}
	return c.Spent + max(now.Sub(c.Running), 0)
}
