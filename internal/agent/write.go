package agent

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/plan"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/taint"
)

// nodeWriter is the state of the one synchronous job.
type nodeWriter struct {
	// stale means that the Node must be read before it is written.
	stale     bool
	conflicts int
	retry     backoff
	// unsure is the last write, while nobody knows whether it landed.
	unsure *attempt
	// decided is when the taints came to differ from the plan, or zero.
	decided time.Time
	repairs repairLimit
}

type attempt struct {
	from string // the version that it was made against
	plan plan.Plan
}

// repairLimit paces writes that no verdict asked for, so that a controller
// that undoes them does not start a fight at the speed of the network.
type repairLimit struct {
	limiter *rate.Limiter
	// news is true if a verdict changed since the last write.
	news bool
}

func newRepairLimit() repairLimit { return repairLimit{limiter: rate.NewLimiter(2, 30)} }

func (l *repairLimit) allows(a *Agent) bool {
	if l.news || l.limiter.Tokens() >= 1 {
		return true
	}
	return a.reached(time.Now().Add(time.Second / 2))
}

func (l *repairLimit) spend() {
	if !l.news {
		l.limiter.Allow()
	}
	l.news = false
}

// converge makes one call towards the plan, and reports whether it did.
func (a *Agent) converge(ctx context.Context, p plan.Plan) bool {
	w := &a.write
	if !slices.ContainsFunc(p.Changes, func(c plan.Change) bool { return c.Kind == plan.TaintKind }) {
		w.decided = time.Time{}
	} else if w.decided.IsZero() {
		w.decided = time.Now()
	}
	if !a.reached(w.retry.until) || !w.stale && !w.repairs.allows(a) {
		return false
	}
	var err error
	if w.stale {
		err = a.reread(ctx)
	} else {
		err = a.patch(ctx, p)
	}
	if err != nil && ctx.Err() == nil {
		a.note(topicWrite, err)
		w.retry.fail(err, a.random)
	}
	return true
}

func (a *Agent) reread(ctx context.Context) error {
	node, err := a.Cluster.GetNode(ctx, a.NodeName)
	if apierrors.IsNotFound(err) {
		node, err = nil, nil
	}
	if err == nil {
		a.write.stale = false
		a.accept(node)
	}
	return err
}

// quickConflicts are retried at once, and in silence: they are routine.
const quickConflicts = 10

func (a *Agent) patch(ctx context.Context, p plan.Plan) error {
	w, old := &a.write, a.own.node
	node, err := a.Cluster.PatchNode(ctx, old, p.Node)
	code := statusCode(err)
	switch {
	case err == nil:
		w.conflicts, w.unsure, w.retry = 0, nil, backoff{}
		w.repairs.spend()
		a.note(topicWrite, nil)
		a.landed(p)
		a.accept(node)
	case code == http.StatusConflict || code == http.StatusNotFound:
		w.stale = true
		if w.conflicts++; w.conflicts > quickConflicts {
			w.retry.until = time.Now().Add(jitter(firstRetry, a.random))
		}
		return nil
	case denied(err):
		a.proof.passed = false
	case code/100 != 4:
		w.stale, w.unsure = true, &attempt{from: old.ResourceVersion, plan: p}
	}
	return err
}

// resolveUnsure learns from a new version of the Node whether the last write
// landed. Either way it cannot land any more.
func (a *Agent) resolveUnsure() {
	unsure, node := a.write.unsure, a.own.node
	if unsure == nil || unsure.from == node.ResourceVersion {
		return
	}
	a.write.unsure = nil
	missed := slices.ContainsFunc(unsure.plan.Changes, func(c plan.Change) bool {
		return c.Kind == plan.TaintKind && c.Added != taint.Contains(node.Spec.Taints, c.Taint)
	})
	if !missed && node.Annotations[state.Annotation] == unsure.plan.Node.Annotations[state.Annotation] {
		a.landed(unsure.plan)
	}
}

// settled is for a Node that needs no write. It reports whether that is news.
func (a *Agent) settled() bool {
	_, failing := a.troubles[topicWrite]
	a.write.decided, a.write.retry = time.Time{}, backoff{}
	a.note(topicWrite, nil)
	return failing
}

func (a *Agent) landed(p plan.Plan) {
	a.own.state, a.own.text = p.State, p.Node.Annotations[state.Annotation]
	if !a.write.decided.IsZero() {
		a.Metrics.Reacted(time.Since(a.write.decided))
		a.write.decided = time.Time{}
	}
	for _, c := range p.Changes {
		op, verb, kind := "remove", "Removed", corev1.EventTypeNormal
		if c.Added {
			op, verb, kind = "add", "Added", a.eventType(c.Rules)
		}
		if c.Kind == plan.TaintKind {
			a.Metrics.TaintChanged(c.Taint.Key, string(c.Taint.Effect), op)
		}
		why := a.why(c.Rules)
		a.Log.Info("changed the Node", "op", op, string(c.Kind), c.What, "why", why)
		reason := strings.ToUpper(string(c.Kind[:1])) + string(c.Kind[1:]) + verb
		a.event(p.Node, kind, reason, strings.TrimSuffix(verb+" "+string(c.Kind)+" "+c.What+"; "+why, "; "))
	}
}

// why gives the present word of each rule.
func (a *Agent) why(rules []string) string {
	var words []string
	for _, name := range rules {
		r := a.rule(name)
		switch {
		case r == nil:
			words = append(words, "rule "+name+" no longer exists")
		case !r.selected:
			words = append(words, "rule "+name+" no longer selects this node")
		case state.Ignored(a.own.node, name):
			words = append(words, "rule "+name+" is ignored")
		default:
			words = append(words, strings.TrimSuffix("rule "+name+": "+r.known.Message, ": "))
		}
	}
	return strings.Join(words, "; ")
}
