package state

import "slices"

// RuleChange is what keeps a rule from serving a person who waits for it. The values are stored.
// For a rule that has lost a pod of the user's, it is the name of that field.
type RuleChange string

// The changes of a rule.
const (
	Removed        RuleChange = "removed"
	Deselected     RuleChange = "deselected"
	InDryRun       RuleChange = "dryRun"
	LostTaint      RuleChange = "taint"
	LostDrain      RuleChange = "drain"
	LostBudget     RuleChange = "budget"
	LostRetirement RuleChange = "retirement"
)

// String is a sentence without its full stop.
func (c RuleChange) String() string {
	switch c {
	case Removed:
		return "the rule has been removed"
	case Deselected:
		return "the rule has stopped selecting this node"
	case InDryRun:
		return "the rule has been put in a dry run"
	default:
		return "the rule has lost its " + string(c)
	}
}

// SkipsVerify reports whether the rule can no longer test the node before it returns.
func (c RuleChange) SkipsVerify() bool {
	return !slices.Contains([]RuleChange{"", LostDrain, LostBudget, LostRetirement}, c)
}
