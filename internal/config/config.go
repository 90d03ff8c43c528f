// Package config turns a configuration file into validated rules. It refuses
// whatever it does not understand, and each error names the file, the line,
// the rule, the field and the fix.
package config

import (
	_ "embed"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/internal/pods"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/pkg/health"
)

//go:embed default.yaml
var builtIn []byte

// Config is a whole, valid configuration.
type Config struct {
	StartupTaint *corev1.Taint
	Budgets      []Budget
	Rules        []Rule
	Protect      []Protection
	ControlPlane ControlPlane
	// Warnings are about settings that are valid but risky.
	Warnings []string
}

// Severity says whether a rule's firing is a problem.
type Severity string

// The severities of a rule.
const (
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Rule ties one probe to what the Node should show while it fires.
type Rule struct {
	Name  string
	Probe Probe
	rule.Policy
	// Taint is nil for a rule that only reports.
	Taint *corev1.Taint
	Label *Label
	// Annotations are set with its taint, and stay until the node has settled.
	Annotations map[string]string
	Severity    Severity
	Interval    time.Duration
	Selector    labels.Selector
	// Budget is nil for a rule that none limits.
	Budget *Budget
	// EvictAfter is nil for never.
	EvictAfter    *time.Duration
	Drain, Cordon bool
	DrainPolicy   pods.Policy
	// Delay is from the admission to the first eviction.
	Delay time.Duration
	// WaitAtMost is from the admission until DrainPolicy protects no pod, or nil for never.
	WaitAtMost *time.Duration
	// GiveUpAfter is zero for never.
	GiveUpAfter time.Duration
	// Reboot is nil for a rule that reboots only on request.
	Reboot *Reboot

	UserPods
	// DryRun is nil for a rule that acts. Otherwise it is the rule as written, and this one only reports.
	DryRun *Rule
}

// Holds reports whether a person at the host can hold the node by this rule.
func (r *Rule) Holds() bool { return r.Probe.Manual && r.Written().Reboot == nil }

// Label is a Node label.
type Label struct{ Key, Value string }

// String is key=value.
func (l Label) String() string { return l.Key + "=" + l.Value }

// Host is where a probe runs.
type Host struct {
	// Root is the folder at which the host's root can be seen.
	Root string
	// NodeName is "" outside a cluster.
	NodeName string
}

// Probe is a probe with its options checked.
type Probe struct {
	Kind string
	New  func(Host) health.Probe
	// Deadline is when a check without an answer becomes unknown.
	Deadline time.Duration
	// Timeout is when the probe itself takes silence for a fault, if the
	// configuration sets that.
	Timeout time.Duration
	// Fault is false for a probe whose firing is somebody's intent.
	Fault bool
	// Manual is true for one by which a person at the host can hold it.
	Manual bool
	// Network is true for one that asks a server. For a gate, URL is a page of that server which shows whether it answers.
	Network bool
	URL     string
	// Sweeping is true for one that is no fault, and may yet fire on many sound nodes at once.
	Sweeping bool
	// Abrupt is true for one that fires only when the node's pods end anyway, so that there is nothing to be gentle about.
	Abrupt bool
	// Interval is the default of its rule's, or zero for the usual one.
	Interval time.Duration

	// Retire is nil for every other kind.
	Retire *Retire
	// warning is why it may fire on every healthy node, or "".
	warning string
	// window is the time within which it counts, or zero.
	window  time.Duration
	subject string
}

// Identity tells this probe from others under any rule's name. It is stored
// beside its facts.
func (p Probe) Identity() string { return p.Kind + "/" + p.subject }

// SameKind reports whether an Identity is that of a probe of this kind.
func (p Probe) SameKind(identity string) bool { return strings.HasPrefix(identity, p.Kind+"/") }

// AnnouncesTheEnd reports whether a result of this probe is a cloud's notice that it takes the machine away.
func (p Probe) AnnouncesTheEnd(r health.Result) bool {
	return p.Kind == "cloud" && (p.Abrupt || r.Reason == health.ReasonPreemption || r.Reason == health.ReasonTermination)
}

// Evicts reports whether the rule can set NoExecute.
func (r *Rule) Evicts() bool {
	return slices.ContainsFunc(r.Taints(), func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute })
}

// Escalation is the taint that evictAfter adds, or nil.
func (r *Rule) Escalation() *corev1.Taint {
	if r.EvictAfter == nil {
		return nil
	}
	return r.withEffect(corev1.TaintEffectNoExecute)
}

// SoftTaint is the taint of a node that waits for the rule's budget, or nil.
func (r *Rule) SoftTaint() *corev1.Taint {
	if r.Budget == nil {
		return nil
	}
	return r.withEffect(corev1.TaintEffectPreferNoSchedule)
}

func (r *Rule) withEffect(effect corev1.TaintEffect) *corev1.Taint {
	if r.Taint == nil || r.Taint.Effect == effect {
		return nil
	}
	return &corev1.Taint{Key: r.Taint.Key, Value: r.Taint.Value, Effect: effect}
}

// Taints are all that the rule can set.
func (r *Rule) Taints() []corev1.Taint {
	var all []corev1.Taint
	for _, t := range []*corev1.Taint{r.Taint, r.Escalation(), r.SoftTaint()} {
		if t != nil {
			all = append(all, *t)
		}
	}
	return all
}

// TaintString is the rule's taint as kubectl writes it, or "".
func (r *Rule) TaintString() string {
	if r.Taint == nil {
		return ""
	}
	return r.Taint.ToString()
}

// Rule returns the rule of that name, or nil.
func (c *Config) Rule(name string) *Rule {
	for i := range c.Rules {
		if c.Rules[i].Name == name {
			return &c.Rules[i]
		}
	}
	return nil
}

// Reboots reports whether a rule reboots without a request.
func (c *Config) Reboots() bool {
	return slices.ContainsFunc(c.Rules, func(r Rule) bool { return r.Reboot != nil })
}

// Taints are all that the rules can set, each once.
func (c *Config) Taints() []corev1.Taint {
	var all []corev1.Taint
	seen := map[corev1.Taint]bool{}
	for i := range c.Rules {
		for _, t := range c.Rules[i].Taints() {
			if !seen[t] {
				seen[t] = true
				all = append(all, t)
			}
		}
	}
	return all
}

// Load reads the file at path, or the built-in configuration if path is empty.
func Load(path string) (*Config, error) {
	if path == "" {
		return Parse("built-in configuration", builtIn)
	}
	content, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, content)
}

// ReadFile is Read for a path.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	defer file.Close()
	return Read(file)
}

// Read takes no more than shows that a file is too large.
func Read(source io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(source, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	return content, nil
}
