package state

import (
	"time"

	"github.com/taintd/taintd/internal/window"
)

// Terms are a budget's settings, as the Node's agent has them. They let a command tell its present limit, and how a rollout will go on.
type Terms struct {
	Name  string   `json:"name"`
	Rules []string `json:"rules"`
	// Faults are the rules whose firing is no planned work, and Trials those in a dry run.
	Faults []string `json:"faults,omitempty"`
	Trials []string `json:"trials,omitempty"`
	// Selectors are those of the Rules. There is none if one of them selects every node.
	Selectors []string `json:"selectors,omitempty"`
	Limit
	Per       string        `json:"per,omitempty"`
	Total     *Limit        `json:"total,omitempty"`
	MaxGroups int           `json:"maxGroups,omitempty"`
	Waves     []Wave        `json:"waves,omitempty"`
	Settle    time.Duration `json:"settle,omitempty"`
	Calendar  window.Stored `json:"calendar,omitzero"`
}

// Limit is Count, unless Percent is not zero.
type Limit struct {
	Count   int     `json:"count,omitempty"`
	Percent float64 `json:"percent,omitempty"`
}

// Wave is one of a budget's.
type Wave struct {
	Name     string        `json:"name"`
	Selector string        `json:"selector,omitempty"`
	MaxNodes int           `json:"maxNodes,omitempty"`
	Soak     time.Duration `json:"soak,omitempty"`
}

// Rank is the wave that a Node is in, and its place among the budget's, counted from 0.
type Rank struct {
	Wave  string `json:"wave"`
	Place int    `json:"place,omitempty"`
}
