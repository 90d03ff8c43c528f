package outage

// Stage is where a rule has its node. A rule passes over the stages that it does not ask for.
//
//	InService ─▶ Waiting ─▶ Starting ─▶ Tainted ─▶ Draining ⇄ Drained ─▶ Working ─▶ Rebooting ─▶ Returning ─▶ Verifying ─▶ Settling ─▶ InService
//
// Giving up leads back to Waiting, a further attempt from Returning to Drained,
// and a new fault from Verifying or Settling to Tainted.
type Stage string

// The stages, in the words that the commands print. Those that share a name with a Reason begin with Is.
const (
	InService   Stage = "in service"
	Waiting     Stage = "waiting"
	Starting    Stage = "starting"
	Tainted     Stage = "tainted"
	Draining    Stage = "draining"
	IsDrained   Stage = "drained"
	Working     Stage = "working"
	IsRebooting Stage = "rebooting"
	IsReturning Stage = "returning"
	IsVerifying Stage = "verifying"
	IsSettling  Stage = "settling"
)

// In these stages a rule does nothing of its own. The commands show each as one of those above.
const (
	// KeptForReboot is for a rule that would give the node back, but the host is going down or has yet to return.
	KeptForReboot Stage = "kept for a reboot"
	// KeptUntilWell is for a rule that would give the node back, but the node has not been well since its reboot.
	KeptUntilWell Stage = "kept until well"
	// KeptForPerson is for a node that waits for a person, under a rule that has changed meanwhile.
	KeptForPerson Stage = "kept for a person"
	// Yielded is for a rule that leaves the node to another, which has retired it.
	Yielded Stage = "yielded to a retirement"
)

// Keeps reports whether a rule in this stage leaves all that it has on the Node as it is.
func (s Stage) Keeps() bool { return s == KeptForReboot || s == KeptUntilWell || s == KeptForPerson }

// Cause is whether a rule has a reason to have the node.
type Cause int

// The states of a cause.
const (
	// NoCause is also for a rule that is ignored, or does not select the node.
	NoCause Cause = iota
	// Deferred is for planned work that has given the node back, and will come for it again.
	Deferred
	Present
)

// Progress is how far a rule has come with its own taint.
type Progress int

// The steps to a taint.
const (
	NotAsked Progress = iota
	// Announced means that the Node tells the others' censuses of a start.
	Announced
	// Granted means that the taint was allowed, and is missing from the Node.
	Granted
	Stands
)

// Host is where the node's one reboot has come to.
type Host int

// The states of a host.
const (
	Up Host = iota
	// AtWork lasts while a task runs, whose pod may reboot the host at any moment.
	AtWork
	GoingDown
	// Booted lasts until the node is back.
	Booted
)

// Facts are all that a stage is derived from. The agent has them from what it observes, and the commands from FactsOf.
type Facts struct {
	Cause Cause
	// HasTaint is false for a rule that only reports.
	HasTaint bool
	Taint    Progress
	// Drains is true for a rule that does so as it is configured now. HasDrained is
	// true for one that has the node for a drain, also under an earlier configuration.
	Drains, HasDrained bool
	// MayEvict is true once the rule is admitted to its drain, and Empty while no pod is left.
	MayEvict, Empty bool
	Host            Host
	// Works is true while the rule's own task runs, or has failed.
	Works      bool
	OwesVerify bool
	// AwaitsWell is true from a reboot until the node is first well, and Settles from when the taint has gone.
	AwaitsWell, Settles bool
	// ForPerson is true if the node waits for a person, and the rule can do no more than keep it.
	ForPerson bool
	// Retired is true if another rule has retired the node in this rule's place.
	Retired bool
}

// StageOf is the one derivation of a stage. A stage is never stored, so it cannot outlast a taint that somebody has dropped.
func StageOf(f Facts) Stage {
	wouldLetGo := f.Cause == NoCause || !f.Drains
	switch {
	case f.Retired && f.Host != AtWork:
		return Yielded
	case f.Host != Up && f.HasDrained && wouldLetGo:
		return KeptForReboot
	case f.AwaitsWell && f.Cause != Present:
		return KeptUntilWell
	case f.ForPerson:
		return KeptForPerson
	case f.Cause == NoCause:
		return f.afterTheCause()
	case !f.HasTaint:
		return InService
	case f.Cause == Deferred || f.Taint == NotAsked:
		return Waiting
	case f.Taint == Announced:
		return Starting
	default:
		return f.withTheNode()
	}
}

func (f Facts) withTheNode() Stage {
	switch {
	case f.Drains && f.Host == Booted:
		return IsReturning
	case f.Drains && f.Host == GoingDown:
		return IsRebooting
	case f.Works:
		return Working
	case f.Taint != Stands:
		return Starting
	case !f.Drains || !f.MayEvict:
		return Tainted
	case !f.Empty:
		return Draining
	default:
		return IsDrained
	}
}

func (f Facts) afterTheCause() Stage {
	switch {
	case f.OwesVerify:
		return IsVerifying
	case f.Settles:
		return IsSettling
	default:
		return InService
	}
}

// Shown is the stage as the commands print it.
func (f Facts) Shown() Stage {
	switch stage := StageOf(f); {
	case stage.Keeps() && f.Host == AtWork:
		return Working
	case stage == KeptForReboot && f.Host == Booted:
		return IsReturning
	case stage == KeptForReboot:
		return IsRebooting
	case stage == KeptUntilWell && f.Cause == NoCause:
		return IsSettling
	case stage == KeptUntilWell, stage == KeptForPerson:
		return Tainted
	case stage == Yielded:
		return InService
	default:
		return stage
	}
}
