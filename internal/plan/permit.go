package plan

import (
	"time"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/rule"
)

// Obstacle is what keeps a rule from doing something new.
type Obstacle string

// The obstacles, in the order in which they are judged.
const (
	// NotFiring means that there is no current firing verdict.
	NotFiring Obstacle = "NotFiring"
	// Frozen means that the rule's budget is zero.
	Frozen Obstacle = "Frozen"
)

// Permit answers "may this rule do something new?". New are a taint, a claim,
// an escalation and an eviction.
type Permit struct {
	// Why is "" if it may.
	Why Obstacle
	// Until is when the answer may change by itself, or zero.
	Until time.Time
}

// permit is the one place that answers it.
func permit(r *config.Rule, life rule.Life) Permit {
	switch {
	case life.Phase == rule.Pending:
		return Permit{Why: NotFiring, Until: life.Due(r.Policy)}
	case !life.Confirmed():
		return Permit{Why: NotFiring}
	case r.Budget != nil && r.Budget.Frozen():
		return Permit{Why: Frozen}
	default:
		return Permit{}
	}
}

// New reports whether the rule may do something new.
func (p Permit) New() bool { return p.Why == "" }

// Upkeep reports whether a rule that holds the node already may keep that up:
// put back its label or cordon, count its pods, or swap a former taint for its
// present one.
func (p Permit) Upkeep() bool { return p.Why != NotFiring }
