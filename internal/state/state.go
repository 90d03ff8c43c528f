// Package state defines what taintd stores on a Node, and reads it back. The
// agent writes it; the commands read it.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taintd/taintd/pkg/health"
)

// The names that taintd uses on a Node.
const (
	Prefix           = "taintd.io/"
	Annotation       = Prefix + "state"
	IgnoreAnnotation = Prefix + "ignore"
	ResetAnnotation  = Prefix + "reset"
	// MarkLabel is on a Node that counts against a budget.
	MarkLabel = Prefix + "budgeted"
)

// PeoplesAnnotations are those that the commands write.
var PeoplesAnnotations = []string{
	IgnoreAnnotation, IgnoreNotesAnnotation, ResetAnnotation, ResetNotesAnnotation, RequestAnnotation, ScheduledAnnotation, StoppedAnnotation,
}

// Version is the format that this build writes. A later build must read it.
const Version = 1

// State is the content of Annotation. It is written in the same PATCH as the
// taints, labels, annotations and cordon that it records.
type State struct {
	Version int `json:"version"`
	// Install is the namespace of the agents that own the Node.
	Install string `json:"install"`
	// Node tells a state that was copied to a re-created Node.
	Node        types.UID         `json:"node"`
	Taints      []Taint           `json:"taints,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Cordon      bool              `json:"cordon,omitempty"`
	Rules       map[string]Record `json:"rules,omitempty"`
	// Names has every rule of the configuration.
	Names map[string]Name `json:"names,omitempty"`
	// Released are Leases that never back a taint again.
	Released []types.UID `json:"released,omitempty"`
	// StartID tells one start from the next, while a rule is Starting.
	StartID string `json:"ticket,omitempty"`
	// Reset is the value of ResetAnnotation that has been acted on.
	Reset string `json:"reset,omitempty"`
	// Boot is the boot ID of the host at this write.
	Boot string `json:"boot,omitempty"`
	// StartupTaint lets cleanup work without the configuration.
	StartupTaint string `json:"startupTaint,omitempty"`
	// Fence is raised to change the Node's version when nothing else would.
	Fence int `json:"fence,omitempty"`

	// Pause is only read. Versions 0.2 and 0.3 wrote it, so it tells their states from those of 0.1.
	Pause string    `json:"pause,omitempty"`
	Can   Abilities `json:"can,omitzero"`
	// RebootIntent is when a control-plane node has announced its reboot, before the last check. It is exact, so that it tells one announcement from the next.
	RebootIntent time.Time `json:"rebootIntent,omitzero"`
	// Reboot is the attempt that is under way, until the node is back.
	Reboot Reboot `json:"reboot,omitzero"`
	// Served has the digests of the requests that a reboot has spent which kept the boot ID.
	Served []string `json:"served,omitempty"`
	// Boots has, by its digest, the boot that each open request is to end, or that it is scheduled in.
	Boots map[string]string `json:"boots,omitempty"`
	// Attempts are the latest reboots that nobody requested, oldest first.
	Attempts []Attempt `json:"attempts,omitempty"`
	Settles  []Settle  `json:"settles,omitempty"`
	Soaks    []Soak    `json:"soaks,omitempty"`
	Daemons  Daemons   `json:"daemons,omitzero"`

	// Budgets are the budgets that the Node uses or waits for.
	Budgets []Terms `json:"budgets,omitempty"`
	History History `json:"history,omitempty"`
	// Outages has each rule's last.
	Outages map[string]Outage `json:"outages,omitempty"`
	// Faults has, for each rule that retires nodes, when its named rules last took this one out.
	Faults map[string][]time.Time `json:"faults,omitempty"`
	// Leftovers are the receipts of what a state that was lost had owned, and the Node still has.
	Leftovers []string `json:"leftovers,omitempty"`
}

// Taint is a taint that the agent owns, and the rules that want it.
type Taint struct {
	Key    string             `json:"key"`
	Value  string             `json:"value,omitempty"`
	Effect corev1.TaintEffect `json:"effect"`
	Rules  []string           `json:"rules"`
}

// OwnedTaint is the record of a taint that those rules want.
func OwnedTaint(t corev1.Taint, rules []string) Taint {
	return Taint{Key: t.Key, Value: t.Value, Effect: t.Effect, Rules: rules}
}

// Core returns the taint as a Node has it.
func (t Taint) Core() corev1.Taint {
	return corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}
}

// Record is what must outlive the process about one rule.
type Record struct {
	// Since is set while the rule is firing, held or recovering.
	Since time.Time `json:"since,omitzero"`
	// OutageBegan is when the rule took the node. It stays until the cause has gone, also while the rule is without the node.
	OutageBegan time.Time `json:"outageBegan,omitzero"`
	// Taint is the rule's own taint from when it was allowed to stand. An
	// identical foreign taint may stand for it.
	Taint string `json:"taint,omitempty"`
	// Admission is set wherever Taint is. Read it through State.AdmissionOf.
	Admission *Admission `json:"admission,omitempty"`
	// Starting is the rule's own taint while it is about to be set, or to be admitted.
	Starting string `json:"starting,omitempty"`
	// Label, Cordon and the keys in Annotations are what the rule wants besides its taint. Label is key=value.
	Label       string   `json:"label,omitempty"`
	Cordon      bool     `json:"cordon,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	// Budget names the one whose slot the rule has.
	Budget string       `json:"budget,omitempty"`
	Facts  health.Facts `json:"facts,omitempty"`
	// Probe is the identity of the probe that found the facts.
	Probe string `json:"probe,omitempty"`
	// Requested is true while the rule is active only by a request.
	Requested bool `json:"requested,omitempty"`
	// FiresIgnored is true while planned work under waves would want the node, and a person ignores the rule.
	FiresIgnored bool `json:"firesIgnored,omitempty"`
	// Cleared is true while the rule keeps a node that is not well, though its cause has gone.
	Cleared bool `json:"cleared,omitempty"`
	// Request is the digest of the request for it, while it is active.
	Request string `json:"request,omitempty"`
	// SetAside is true while a person has the node by this rule: at the host, or by a request that asks for no reboot.
	SetAside bool `json:"setAside,omitempty"`
	// Rebooted is true once the host has booted while the rule had the node.
	Rebooted bool `json:"rebooted,omitempty"`
	// Retired is true from when the rule's probe has retired the node until a reset, whatever becomes of that probe.
	Retired bool `json:"retired,omitempty"`
	// RuleChanged is set while the node waits for a person, and the rule only keeps it.
	RuleChanged RuleChange `json:"ruleChanged,omitempty"`
	// Paused and Drain are recorded while it has the node.
	Paused bool  `json:"paused,omitempty"`
	Drain  Drain `json:"drain,omitzero"`
	// Retry is when it may start again, after its drain gave up.
	Retry time.Time `json:"retry,omitzero"`
	Rounds
}

// Active reports whether the rule was firing, held or recovering.
func (r Record) Active() bool { return !r.Since.IsZero() }

// AwaitsRepair reports whether the node is retired or a pod of the user's has failed there. Only a reset ends either.
func (r Record) AwaitsRepair() bool { return r.Retired || r.Failed() != "" }

// NeedsReset reports whether only a reset gives the node back, once the rule has changed.
func (r Record) NeedsReset() bool { return r.Retired || r.Unfinished() != "" }

// Remembers reports whether the record has anything that must be stored.
func (r Record) Remembers() bool {
	return r.Active() || r.FiresIgnored || r.hasAPast()
}

func (r Record) hasAPast() bool { return len(r.Facts) > 0 || !r.OutageBegan.IsZero() }

// Granted returns Taint as a list of one, or none.
func (r Record) Granted() []corev1.Taint { return parsed(r.Taint) }

// Announced returns Starting as a list of one, or none.
func (r Record) Announced() []corev1.Taint { return parsed(r.Starting) }

// parsed undoes Taint.ToString. It checks nothing: the result is only compared with a Node's taints, many times in each pass.
func parsed(text string) []corev1.Taint {
	pair, effect, found := strings.Cut(text, ":")
	if !found {
		return nil
	}
	key, value, _ := strings.Cut(pair, "=")
	return []corev1.Taint{{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}}
}

// Owned returns the taints that the agent owns.
func (s State) Owned() []corev1.Taint {
	owned := make([]corev1.Taint, len(s.Taints))
	for i, t := range s.Taints {
		owned[i] = t.Core()
	}
	return owned
}

// TaintsOf returns the owned taints that a rule wants.
func (s State) TaintsOf(rule string) []corev1.Taint {
	var taints []corev1.Taint
	for _, t := range s.Taints {
		if slices.Contains(t.Rules, rule) {
			taints = append(taints, t.Core())
		}
	}
	return taints
}

// RulesOf returns the rules that want the owned taint with t's key and effect.
func (s State) RulesOf(t corev1.Taint) []string {
	for _, owned := range s.Taints {
		if owned.Key == t.Key && owned.Effect == t.Effect {
			return owned.Rules
		}
	}
	return nil
}

// Encode returns the annotation's value. Equal states give equal text.
func (s State) Encode() string {
	encoded, err := json.Marshal(s)
	if err != nil {
		// Only a time beyond the year 9999 fails, and Decode admits none.
		panic(err)
	}
	return string(encoded)
}

// The ways in which a Node can have no state that this build may use.
var (
	ErrAbsent  = errors.New("the Node has no " + Annotation + " annotation")
	ErrDamaged = errors.New("the " + Annotation + " annotation is unreadable")
	ErrNewer   = errors.New("the " + Annotation + " annotation was written by a newer taintd")
)

// Decode reads an annotation's value.
func Decode(value string) (State, error) {
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal([]byte(value), &head); err != nil {
		return State{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if head.Version > Version {
		return State{}, fmt.Errorf("%w (format %d; this build reads up to %d)", ErrNewer, head.Version, Version)
	}
	var s State
	if err := json.Unmarshal([]byte(value), &s); err != nil {
		return State{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if s.Version < 1 || s.Install == "" || s.Node == "" {
		return State{}, fmt.Errorf("%w: it lacks its version, install or node", ErrDamaged)
	}
	if _, err := json.Marshal(s); err != nil {
		return State{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return s, nil
}

// Of reads a Node's state. One that came from another Node owns nothing here.
func Of(node *corev1.Node) (State, error) {
	value, found := node.Annotations[Annotation]
	if !found {
		return State{}, ErrAbsent
	}
	s, err := Decode(value)
	if err != nil {
		return State{}, err
	}
	return s.upgraded(node).For(node.UID), nil
}

// For returns the state as it applies to the Node with this UID. A new Node
// keeps only what was learned about the host.
func (s State) For(uid types.UID) State {
	if s.Node == uid {
		return s
	}
	fresh := State{Version: Version, Install: s.Install, Node: uid, Reset: s.Reset, Boot: s.Boot, Attempts: s.Attempts, Rules: map[string]Record{}}
	fresh.History, fresh.Outages, fresh.Faults, fresh.Names = s.History, s.Outages, s.Faults, s.Names
	for name, r := range s.Rules {
		// The count of faults stays, so the outage that it has counted must too.
		if kept := (Record{Facts: r.Facts, Probe: r.Probe, OutageBegan: r.OutageBegan}); kept.Remembers() {
			fresh.Rules[name] = kept
		}
	}
	return fresh
}
