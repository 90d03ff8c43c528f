// Package outage answers four questions, for the agent and the commands alike. Where does a rule have its node (Stage)? What
// does it wait for there (Wait)? What does the Node take from the fleet (Account)? Does a person have it (Hold)? It is pure.
package outage

// Reason is a condition's reason, where that is not its probe's. The values are public.
type Reason string

// The reasons. docs/configuration.md says what each means.
const (
	Pending          Reason = "Pending"
	Recovering       Reason = "Recovering"
	Ignored          Reason = "Ignored"
	ProbeUnknown     Reason = "ProbeUnknown"
	DryRun           Reason = "DryRun"
	BudgetExhausted  Reason = "BudgetExhausted"
	ClaimFailed      Reason = "ClaimFailed"
	Paused           Reason = "Paused"
	PauseUnreadable  Reason = "PauseUnreadable"
	RuleChanged      Reason = "RuleChanged"
	OutsideWindow    Reason = "OutsideWindow"
	EarlierWave      Reason = "EarlierWave"
	GateClosed       Reason = "GateClosed"
	PeersUnavailable Reason = "PeersUnavailable"
	ControlPlaneBusy Reason = "ControlPlaneBusy"
	TaintDelayed     Reason = "TaintDelayed"
	TaintTaken       Reason = "TaintTaken"
	TaintRefused     Reason = "TaintRefused"
	DrainBlocked     Reason = "DrainBlocked"
	DrainWaiting     Reason = "DrainWaiting"
	DrainFrozen      Reason = "DrainFrozen"
	DrainGaveUp      Reason = "DrainGaveUp"
	Drained          Reason = "Drained"
	TaskRunning      Reason = "TaskRunning"
	TaskFailed       Reason = "TaskFailed"
	RebootBlocked    Reason = "RebootBlocked"
	RebooterMissing  Reason = "RebooterMissing"
	RebootLimit      Reason = "RebootLimit"
	Rebooting        Reason = "Rebooting"
	RebootFailed     Reason = "RebootFailed"
	Returning        Reason = "Returning"
	RebootDidNotHelp Reason = "RebootDidNotHelp"
	Verifying        Reason = "Verifying"
	VerifyFailed     Reason = "VerifyFailed"
	Retired          Reason = "Retired"
	Settling         Reason = "Settling"
	NotSettled       Reason = "NotSettled"
)

// Meaning is all that depends on a Reason alone.
type Meaning struct {
	// Waiting has the words for a node that this keeps from starting. It is "" for a reason that cannot.
	Waiting string
	// WayOut ends the reason's message, unless it is "".
	WayOut string
	// Trouble needs a person, and is a warning in Events and the log. Progress gets a normal Event.
	Trouble, Progress bool
	// Failed is trouble that keeps an outage from its end. Runbook is true if an operator looks the reason up there.
	Failed, Runbook bool
	// Halts is true if the rule does nothing but wait, in whichever stage.
	Halts  bool
	Pace   Pace
	Rank   Rank
	Quotes Quotes
}

// Rank is what a reason goes before, in a rule's words.
type Rank int

// The ranks.
const (
	// UnderVerdict gives way to a probe that cannot tell, or that recovers.
	UnderVerdict Rank = iota
	OverVerdict
	// OverAll is also for a rule that is ignored, or whose probe has passed.
	OverAll
)

// Quotes is where a reason's message has the probe's.
type Quotes int

// The places of a probe's message.
const (
	ProbeAfter Quotes = iota
	// ProbeBefore is for an error whose words may be long.
	ProbeBefore
	NoProbe
)

// Pace is how soon a new message under the same reason is worth a write.
type Pace int

// The paces.
const (
	AtOnce Pace = iota
	// Brisk is for a message that names pods, or quotes a gate or the host.
	Brisk
	// Slow is for one about an API server that is in trouble. A write would add to that, and cause conflicts.
	Slow
)

// Reasons is the one table of them. A probe's reason has the zero Meaning.
var Reasons = map[Reason]Meaning{
	Pending: {}, Recovering: {}, Ignored: {}, ProbeUnknown: {}, TaintTaken: {}, DrainFrozen: {},

	BudgetExhausted:  {Waiting: "waiting for a slot"},
	ClaimFailed:      {Waiting: "waiting for a slot", Pace: Slow, Quotes: ProbeBefore},
	Paused:           {Waiting: "paused"},
	PauseUnreadable:  {Waiting: "waiting to read the pause", WayOut: "see the agent's log"},
	RuleChanged:      {Waiting: "waiting for a person", Trouble: true, Rank: OverAll},
	OutsideWindow:    {Waiting: "waiting for a window"},
	EarlierWave:      {Waiting: "waiting for an earlier wave", WayOut: "taintd status names the node"},
	GateClosed:       {Waiting: "waiting at a gate", Pace: Brisk},
	PeersUnavailable: {Waiting: "waiting for unavailable peers"},
	ControlPlaneBusy: {Waiting: "waiting for the control plane", Runbook: true},
	TaintDelayed:     {Waiting: "waiting for an answer", Runbook: true, Pace: Slow},
	TaintRefused:     {Trouble: true, Failed: true, Runbook: true, Quotes: NoProbe},
	DrainBlocked:     {Trouble: true, Pace: Brisk, Quotes: NoProbe},
	DrainWaiting:     {Pace: Brisk},
	DrainGaveUp:      {Waiting: "waiting to drain again", Trouble: true, Failed: true},
	DryRun:           {Progress: true},
	Drained:          {Progress: true},
	TaskRunning:      {Progress: true, Runbook: true, Pace: Brisk, Rank: OverAll, Quotes: NoProbe},
	TaskFailed:       {Waiting: "waiting for a person", Halts: true, Trouble: true, Failed: true, Runbook: true, Rank: OverAll, Quotes: NoProbe, WayOut: "mend the cause, then run taintd reset to run the task again"},
	RebootBlocked:    {Waiting: "waiting until it may reboot", Trouble: true, Runbook: true},
	RebooterMissing:  {Waiting: "waiting for a rebooter", Trouble: true, WayOut: "apply deploy/reboot.patch.yaml, or set the chart's reboot.enabled"},
	RebootLimit:      {Waiting: "waiting for an attempt", WayOut: "taintd reset gives it new attempts at once"},
	Rebooting:        {Progress: true, Rank: OverAll},
	Returning:        {Rank: OverAll},
	RebootFailed:     {Trouble: true, Failed: true, Runbook: true, Pace: Brisk},
	RebootDidNotHelp: {Trouble: true, Failed: true, Runbook: true, WayOut: "repair the node, then run taintd reset"},
	Verifying:        {Progress: true, Runbook: true, Pace: Brisk, Rank: OverAll, Quotes: NoProbe},
	VerifyFailed:     {Waiting: "waiting for a person", Halts: true, Trouble: true, Failed: true, Runbook: true, Rank: OverAll, Quotes: NoProbe, WayOut: "repair the node, then run taintd reset to verify it again"},
	Retired:          {Waiting: "retired", Halts: true, Runbook: true, Rank: OverVerdict},
	Settling:         {Quotes: NoProbe},
	NotSettled:       {Trouble: true, Failed: true, Runbook: true, Quotes: NoProbe},
}

// Wait is what a rule waits for. Its zero value is nothing.
type Wait struct {
	Reason  Reason
	Message string
}

// Because returns the Wait whose message is detail, and then the way out.
func (r Reason) Because(detail string) Wait {
	if wayOut := Reasons[r].WayOut; wayOut != "" {
		detail += "; " + wayOut
	}
	return Wait{r, detail}
}
