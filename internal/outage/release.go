package outage

// Release is why a rule has let go of its node.
type Release int

// The causes of a release. All but CauseHasGone cut the rule's work short.
const (
	NotReleased Release = iota
	CauseHasGone
	ByRetirement
	// RuleDoesNotApply is for a rule that is ignored, or does not select the node.
	RuleDoesNotApply
	// RuleHasNoTaint is also for a rule in a dry run.
	RuleHasNoTaint
)
