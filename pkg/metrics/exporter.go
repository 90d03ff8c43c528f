package metrics

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

func desc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("taintd_"+name, help, labels, nil)
}

var (
	ruleState     = desc("rule_state", "1 for the state that a rule is in, 0 for the others.", "rule", "severity", "state")
	probeUnknown  = desc("probe_unknown", "1 while a rule's probe cannot tell.", "rule")
	probeDuration = desc("probe_duration_seconds", "How long a rule's last probe took.", "rule")
	taintDesired  = desc("taint_desired", "1 while the agent wants a taint on its Node.", "key", "effect")
	taintApplied  = desc("taint_applied", "1 while the Node has a taint that the agent owns or wants.", "key", "effect")
	slotHeld      = desc("budget_slot_held", "1 while this node holds a slot of a budget.", "budget")
	podsRemaining = desc("drain_pods_remaining", "Pods that a rule's drain still waits for.", "rule")
	diskFree      = desc("disk_free_bytes", "Space on a path's filesystem, without the blocks reserved for root.", "path")
	diskSize      = desc("disk_size_bytes", "Size of a path's filesystem.", "path")
	diskInodes    = desc("disk_free_inodes", "Free inodes on a path's filesystem.", "path")
	gpus          = desc("gpus", "GPUs that a rule expects, and that it finds usable.", "rule", "state")
	rulePaused    = desc("rule_paused", "1 while a pause names a rule.", "rule")
	ruleDryRun    = desc("rule_dry_run", "1, and there only for a rule that says what it would do, and does none of it.", "rule")
	ruleWaiting   = desc("rule_waiting", "1, and there only while a rule waits; the reason is its condition's.", "rule", "reason")
	settling      = desc("budget_settling", "1 while this node keeps a budget's slot after its outage, until it has settled.", "budget")
	rebooterUp    = desc("rebooter_up", "1 while the rebooter answers.")
	rebooting     = desc("rebooting", "1 from the decision to reboot until the node is back.")
	lastAttempt   = desc("reboot_last_attempt_timestamp_seconds", "When a rule last decided on a reboot that nobody had requested.")
	ruleInfo      = desc("rule_info", "Always 1; the labels say what it means if the rule fires now.", "rule", "kind", "budget", "reboots")
	ruleStep      = desc("rule_step_timestamp_seconds", "When a rule last took a step that the Node's history still shows.", "rule", "step")
	ruleWave      = desc("rule_wave_info", "Always 1, and there only under a budget with waves; the label is this node's.", "rule", "wave")
	heldSince     = desc("rule_held_since_timestamp_seconds", "When a rule began to fire, and there only while it waits for its turn.", "rule")
	lacksPod      = desc("verify_pod_missing", "1 while a rule has set the label of its verify or its task, and no pod has come.", "rule")
	faults        = desc("retire_faults", "The faults that a retire rule counts now.", "rule")
	ready         = desc("ready", "1 while the agent is ready.")
	buildInfo     = desc("build_info", "Always 1; the label is the agent's version.", "version")

	states = []string{"ok", "pending", "firing", "held", "recovering", "ignored"}
)

// Exporter is a prometheus.Collector of all the agent's own metrics. It is
// safe for concurrent use.
type Exporter struct {
	version                  string
	changes, requests, gates *prometheus.CounterVec
	reaction                 prometheus.Histogram

	mu       sync.Mutex
	snapshot Snapshot
}

// NewExporter returns an Exporter with an empty snapshot.
func NewExporter(version string) *Exporter {
	return &Exporter{
		version: version,
		changes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "taintd_taint_changes_total", Help: "Taints that the agent added to or removed from its Node.",
		}, []string{"key", "effect", "op"}),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "taintd_api_requests_total", Help: `Requests to the API server; the code is "error" where no answer came.`,
		}, []string{"verb", "code"}),
		gates: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "taintd_gate_checks_total", Help: `Checks of a budget's holdWhile; the result is "open" or "closed".`,
		}, []string{"budget", "result"}),
		reaction: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "taintd_reaction_seconds", Help: "Time from the decision to change a taint to the accepted write.",
			Buckets: []float64{.0025, .005, .01, .025, .05, .1, .25, 1, 5, 30},
		}),
	}
}

// Publish replaces the snapshot.
func (e *Exporter) Publish(s Snapshot) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.snapshot = s
}

// Measured replaces the figures of the snapshot's rule with that index.
func (e *Exporter) Measured(rule int, m Measures) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.snapshot.Rules[rule].Measures = m
}

// current is a copy, so that no scrape holds up the agent.
func (e *Exporter) current() Snapshot {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.snapshot
	s.Rules = slices.Clone(s.Rules)
	return s
}

// TaintChanged counts one change; op is "add" or "remove".
func (e *Exporter) TaintChanged(key, effect, op string) {
	e.changes.WithLabelValues(key, effect, op).Inc()
}

// Reacted records the time from a decision to its accepted write.
func (e *Exporter) Reacted(d time.Duration) { e.reaction.Observe(d.Seconds()) }

// Requested counts one request to the API server.
func (e *Exporter) Requested(verb, code string) { e.requests.WithLabelValues(verb, code).Inc() }

// GateChecked counts one check of a budget's holdWhile.
func (e *Exporter) GateChecked(budget string, open bool) {
	result := "closed"
	if open {
		result = "open"
	}
	e.gates.WithLabelValues(budget, result).Inc()
}

// Describe implements prometheus.Collector.
func (e *Exporter) Describe(ch chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		ruleState, probeUnknown, probeDuration, taintDesired, taintApplied, slotHeld,
		podsRemaining, diskFree, diskSize, diskInodes, gpus, buildInfo,
		rulePaused, ruleDryRun, ruleWaiting, settling, rebooterUp, rebooting, lastAttempt, ruleInfo, ruleStep, ruleWave, heldSince, lacksPod, faults, ready,
	} {
		ch <- d
	}
	e.changes.Describe(ch)
	e.requests.Describe(ch)
	e.gates.Describe(ch)
	e.reaction.Describe(ch)
}

// Collect implements prometheus.Collector.
func (e *Exporter) Collect(ch chan<- prometheus.Metric) {
	s := e.current()
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		metric, err := prometheus.NewConstMetric(d, prometheus.GaugeValue, value, labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(d, err)
		}
		ch <- metric
	}
	gauge(buildInfo, 1, e.version)
	gauge(ready, bit(s.Ready))
	seen := map[string]bool{} // two rules may look at one path
	for _, r := range s.Rules {
		for _, state := range states {
			gauge(ruleState, bit(r.State == state), r.Name, r.Severity, state)
		}
		gauge(probeUnknown, bit(r.Unknown), r.Name)
		gauge(probeDuration, r.ProbeDuration.Seconds(), r.Name)
		gauge(rulePaused, bit(r.Paused), r.Name)
		gauge(ruleInfo, 1, r.Name, r.Kind, r.Budget, strconv.FormatBool(r.Reboots))
		for step, at := range r.Steps {
			gauge(ruleStep, float64(at.Unix()), r.Name, step)
		}
		if r.Wave != "" {
			gauge(ruleWave, 1, r.Name, r.Wave)
		}
		if !r.HeldSince.IsZero() {
			gauge(heldSince, float64(r.HeldSince.Unix()), r.Name)
		}
		if r.DryRun {
			gauge(ruleDryRun, 1, r.Name)
		}
		if r.WaitsFor != "" {
			gauge(ruleWaiting, 1, r.Name, r.WaitsFor)
		}
		if r.PodsRemaining != nil {
			gauge(podsRemaining, float64(*r.PodsRemaining), r.Name)
		}
		if r.LacksPod != nil {
			gauge(lacksPod, bit(*r.LacksPod), r.Name)
		}
		if r.Faults != nil {
			gauge(faults, float64(*r.Faults), r.Name)
		}
		if r.GPUs != nil {
			gauge(gpus, float64(r.GPUs.Expected), r.Name, "expected")
			gauge(gpus, float64(r.GPUs.Usable), r.Name, "usable")
		}
		for _, d := range r.Disks {
			if !seen[d.Path] {
				seen[d.Path] = true
				gauge(diskFree, float64(d.FreeBytes), d.Path)
				gauge(diskSize, float64(d.SizeBytes), d.Path)
				gauge(diskInodes, float64(d.FreeInodes), d.Path)
			}
		}
	}
	for _, t := range s.Taints {
		gauge(taintDesired, bit(t.Desired), t.Key, t.Effect)
		gauge(taintApplied, bit(t.Applied), t.Key, t.Effect)
		// A counter that starts at 0 lets increase() see the first change.
		e.changes.WithLabelValues(t.Key, t.Effect, "add")
		e.changes.WithLabelValues(t.Key, t.Effect, "remove")
	}
	for _, b := range s.Budgets {
		gauge(slotHeld, bit(b.SlotHeld), b.Name)
		gauge(settling, bit(b.Settling), b.Name)
	}
	gauge(rebooterUp, bit(s.Reboots.Rebooter))
	gauge(rebooting, bit(s.Reboots.UnderWay))
	if !s.Reboots.LastAttempt.IsZero() {
		gauge(lastAttempt, float64(s.Reboots.LastAttempt.Unix()))
	}
	e.changes.Collect(ch)
	e.requests.Collect(ch)
	e.gates.Collect(ch)
	e.reaction.Collect(ch)
}

func bit(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
