package report

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/pause"
	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
)

// Checked logs one check, for debugging.
func (r *Reporter) Checked(name string, c rule.Check) {
	r.log.Debug("probed", "rule", name, "verdict", c.Verdict, "reason", c.Reason, "message", c.Message, "took", c.Took)
}

// Stalled logs time in which the process did not run.
func (r *Reporter) Stalled(missed time.Duration) {
	r.log.Warn("the agent did not run; checking every rule afresh", "for", missed.Round(time.Millisecond))
}

// PauseChanged logs the keys that have come and gone.
func (r *Reporter) PauseChanged(before, now pause.Set) {
	for _, key := range slices.Sorted(maps.Keys(now)) {
		if _, was := before[key]; !was {
			r.log.Warn("paused", "rule", key, "who", now[key].By, "why", now[key].Reason)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, is := now[key]; !is {
			r.log.Info("resumed", "rule", key)
		}
	}
}

// RebooterChanged logs that the rebooter has come, or why it has gone.
func (r *Reporter) RebooterChanged(missing string) {
	if missing == "" {
		r.log.Info("the rebooter answers")
	} else {
		r.log.Warn("no rebooter answers", "error", missing)
	}
}

// Unconfined announces that no admission policy binds the agent.
func (r *Reporter) Unconfined(node *corev1.Node) {
	const cure = "apply the policy taintd-node and its binding, and run the agent as a ServiceAccount named taintd"
	r.log.Warn("no admission policy confines this agent, so its token may change any Node", "fix", cure)
	r.Record(node, Event{Warning: true, Reason: "Unconfined", Message: "No admission policy confines the taintd agent, so its token may change any Node; " + cure})
}

// StateRead logs what is unusual in a new version of the Node's state.
func (r *Reporter) StateRead(news state.News) {
	if news.Recreated {
		r.log.Warn("the Node was re-created; dropping ownership and slots, keeping remembered facts")
	}
	if news.Lost != nil {
		r.log.Warn("restoring the Node's state from the last copy", "cause", news.Lost.Error())
	}
}

// Changed announces those changes of a plan that have landed. took is the time since the
// decision to change a taint, or zero.
func (r *Reporter) Changed(p plan.Plan, node *corev1.Node, changes []plan.Change, took time.Duration) {
	if took > 0 && plan.AnyTaint(changes) {
		r.metrics.Reacted(took)
	}
	for _, c := range announced(changes) {
		kind, verb := string(c.Kind), "Removed"
		if c.Added {
			verb = "Added"
		}
		if c.Kind == plan.TaintKind {
			r.metrics.TaintChanged(c.Taint.Key, string(c.Taint.Effect), c.Op())
		}
		why, warning := r.why(p, c)
		r.log.Info("changed the Node", "op", c.Op(), kind, c.What(), "why", why)
		r.Record(node, Event{
			Warning: warning, Reason: strings.ToUpper(kind[:1]) + kind[1:] + verb,
			Message: strings.TrimSuffix(verb+" "+kind+" "+c.What()+"; "+why, "; "),
		})
	}
}

// wouldChange logs what a rule in a dry run would add as it fires, or remove as it ends.
func (r *Reporter) wouldChange(written *config.Rule, fires bool, why string) {
	for _, c := range plan.Additions(written) {
		c.Added = fires
		r.log.Info("dry run: would change the Node", "op", c.Op(), string(c.Kind), c.What(), "why", "rule "+written.Name+": "+why)
	}
}

// why is the present word of the rules that want or wanted a change. warning is true if it is added for a problem.
func (r *Reporter) why(p plan.Plan, c plan.Change) (why string, warning bool) {
	if c.ForDaemons {
		return whyForDaemons(c), false
	}
	var words []string
	for _, name := range c.Rules {
		switch o, exists := p.Outcomes[name]; {
		case !exists || o.Removed:
			words = append(words, "rule "+name+" no longer exists")
		case !o.Selected:
			words = append(words, "rule "+name+" no longer selects this node")
		case o.Phase == rule.Ignored:
			words = append(words, "rule "+name+" is ignored")
		default:
			words = append(words, strings.TrimSuffix("rule "+name+": "+p.Lives[name].Last.Message, ": "))
			warning = warning || c.Added && r.config.Rule(name).Severity == config.Warning
		}
	}
	return strings.Join(words, "; "), warning
}

func announced(changes []plan.Change) []plan.Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c plan.Change) bool { return c.Kind.Bookkeeping() })
}

// logTroubles logs when a job starts to fail, when it comes to be denied, and
// when it works again. Retries in between are silent, however their wording varies.
func (r *Reporter) logTroubles(now Troubles) {
	for job, t := range now {
		if !r.logged.Failing(job) || t.Denied && !r.logged[job].Denied {
			r.log.Error("failing; will retry", "job", string(job), "error", t.Message)
		}
	}
	for job := range r.logged {
		if !now.Failing(job) {
			r.log.Info("working again", "job", string(job))
		}
	}
	r.logged = maps.Clone(now)
}

func whyForDaemons(c plan.Change) string {
	if c.Added {
		return "it no longer has to give way to the pods of DaemonSets"
	}
	return "it gives way to the cordon, so that the pods of DaemonSets can return"
}
