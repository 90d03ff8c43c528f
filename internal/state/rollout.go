package state

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/pods"
)

// Abilities let a command check a request without the configuration.
type Abilities struct {
	// These name the rules that have a budget, that drain, that cordon, that are in a dry run, and by which a person holds the host.
	Budgeted  []string `json:"budgeted,omitempty"`
	Draining  []string `json:"draining,omitempty"`
	Cordoning []string `json:"cordoning,omitempty"`
	DryRun    []string `json:"dryRun,omitempty"`
	Holding   []string `json:"holding,omitempty"`
	// Ranks has the Node's wave under each rule whose budget has waves.
	Ranks map[string]Rank `json:"ranks,omitempty"`
	// Rebooter is true while one answers. HadRebooter is true instead once none does, since the node may still have Leases from its reboots.
	Rebooter    bool `json:"rebooter,omitempty"`
	HadRebooter bool `json:"hadRebooter,omitempty"`
}

// Drain is what must outlive the process about a rule's drain.
type Drain struct {
	pods.Policy
	// Began is when the taint was set, for a rule that reboots.
	Began time.Time `json:"began,omitzero"`
	// Delayed is true until drain.delay has passed. The node is not drained before that.
	Delayed bool `json:"delayed,omitempty"`
	// Emptied is when the last pod had gone, while volumes are left.
	Emptied time.Time `json:"emptied,omitzero"`
	// Empty is true while the node is drained, as far as the agent has seen.
	Empty bool `json:"empty,omitempty"`
	// Done is when the node was first drained.
	Done time.Time `json:"done,omitzero"`
	Clock
	// Blockers are the first few pods that could not be evicted, each with the reason.
	Blockers map[string]string `json:"blockers,omitempty"`
}

// Clock is one that can stand still, such as that of giveUpAfter. It has run for Spent, and since Running unless that is zero.
type Clock struct {
	Spent   time.Duration `json:"spent,omitempty"`
	Running time.Time     `json:"running,omitzero"`
}

// Attempt is the decision to reboot, made during the boot with this ID.
type Attempt struct {
	Boot string    `json:"boot"`
	At   time.Time `json:"at"`
	// For is "" for a reboot that a person has requested, and for any from before version 0.4.
	For Purpose `json:"for,omitempty"`
}

// Purpose is what a reboot is for. Each has its own count of attempts.
type Purpose string

// The purposes.
const (
	ForFault Purpose = "fault"
	ForWork  Purpose = "work"
)

// CountsFor reports whether the attempt uses up one of those for a purpose. If its own is not known, it does.
func (a Attempt) CountsFor(purpose Purpose) bool { return a.For == "" || a.For == purpose }

// Same reports whether two are one attempt.
func (a Attempt) Same(other Attempt) bool { return a.Boot == other.Boot && a.At.Equal(other.At) }

// Reboot is an Attempt that is under way.
type Reboot struct {
	Attempt
	// Rebooter is from before the host was asked.
	Rebooter RebooterCount `json:"rebooter,omitzero"`
	// Statics has a digest of each static pod's containers from before, on a control-plane node.
	Statics map[string]string `json:"statics,omitempty"`
	// Serves has the digests of the requests that the process which asked has seen. If the boot ID stays, nothing else tells them from later ones.
	Serves []string `json:"serves,omitempty"`
	// Refused is true while the host's last answer was no.
	Refused bool `json:"refused,omitempty"`
	// Ended is true once the host has come back with the same boot ID, as after a soft reboot.
	Ended bool `json:"ended,omitempty"`
}

// Over reports whether the host has gone down and come up, if this is its present boot ID.
func (r Reboot) Over(boot string) bool { return r.Boot != "" && (r.Boot != boot || r.Ended) }

// RebooterCount is one process of the rebooter, and how many requests the host has accepted from it.
type RebooterCount struct {
	Process  string `json:"process"`
	Accepted int    `json:"accepted,omitempty"`
}

// Settle keeps a budget's slot after the taint that took it has gone.
type Settle struct {
	// Rule and Taint started it. They tie it to a budget of any name.
	Rule  string `json:"rule"`
	Taint string `json:"taint"`
	// Well are the warning rules that were ok then.
	Well []string `json:"well,omitempty"`
	// Daemons are the critical DaemonSets whose pods were Ready then, each with a digest of its
	// pod's containers. Listed is true once a drain has looked.
	Daemons map[string]string `json:"daemons,omitempty"`
	Listed  bool              `json:"listed,omitempty"`
	// Drained is true once a rule of the budget has been admitted to a drain.
	Drained bool `json:"drained,omitempty"`
	// Rebooted are the rules that had the node through a reboot, until it is first well. Their taints stay.
	Rebooted []string `json:"rebooted,omitempty"`
	// Worked is true once planned work has rebooted the node, or has come to its end without needing to.
	Worked bool `json:"worked,omitempty"`
	// Owed is true once the node has rebooted or been given back. From then on only settling frees the slot.
	Owed bool `json:"owed,omitempty"`
	// Since is when the taint went, or zero while it stands.
	Since time.Time `json:"since,omitzero"`
}

// Soak is a node's last planned work under a budget with waves. Its Since is when the node settled.
type Soak struct {
	Settle
	// Lasts is true until the wave's soak has passed, and the node is well. Sick is why it is not, or "".
	Lasts bool   `json:"lasts,omitempty"`
	Sick  string `json:"sick,omitempty"`
}

// Taints returns Taint as a list of one, or none.
func (s Settle) Taints() []corev1.Taint { return parsed(s.Taint) }

// SpeaksFor reports whether a rule is the one that tells of a Settle: the rule that started it, or else one with the same taint.
func (s *State) SpeaksFor(rule string, settle Settle) bool {
	_, startedBy := s.Names[settle.Rule]
	return rule == settle.Rule || !startedBy && s.Names[rule].Taint == settle.Taint
}

// IsJudged is true once the node has rebooted or been given back. From then on it has to be well.
func (s Settle) IsJudged() bool { return len(s.Rebooted) > 0 || !s.Since.IsZero() }
