package slot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Gates checks a budget's holdWhile, and returns why one is closed, or "".
type Gates func(ctx context.Context, budget string, node *corev1.Node) string

// answerLasts is how long a GateAnswer waits for its census.
const answerLasts = 10 * time.Second

// GateAnswer is what a budget's gates have said.
type GateAnswer struct {
	budget string
	// closed is why one is, or "", and at is from just after they were asked.
	closed string
	at     time.Time
}

// GateJob asks one budget's gates, in a goroutine of its own. So a gate that hangs holds up no other budget.
type GateJob func(context.Context) GateAnswer

// AskGates returns a GateJob for each budget whose census is due, and lacks an answer.
func (k *Keeper) AskGates(r Work, now time.Time) (jobs []GateJob) {
	maps.DeleteFunc(k.answers, func(_ string, a GateAnswer) bool { return now.Sub(a.at) > answerLasts })
	if k.busy || now.Before(k.retry.Until()) {
		return nil
	}
	due, _ := k.withoutEarlyRetries(r, now)
	for _, c := range due.Censuses {
		name := c.Budget.Name
		if _, answered := k.answers[name]; !c.Checks.HoldWhile || answered || slices.Contains(k.asking, name) {
			continue
		}
		k.asking = append(slices.Clip(k.asking), name)
		jobs = append(jobs, func(ctx context.Context) GateAnswer {
			closed := k.gates(ctx, name, r.Node)
			if closed != "" {
				closed = fmt.Sprintf("budget %q: %s", name, closed)
			}
			return GateAnswer{budget: name, closed: closed, at: k.now()}
		})
	}
	return jobs
}

// Answered takes a GateJob's result.
func (k *Keeper) Answered(a GateAnswer) {
	k.asking = slices.DeleteFunc(slices.Clone(k.asking), func(name string) bool { return name == a.budget })
	k.answers[a.budget] = a
}

// Asking are the budgets whose gates have yet to answer.
func (k *Keeper) Asking() []string { return k.asking }

// withAnswers gives each census its gates' answer, and leaves out those that have none.
func (k *Keeper) withAnswers(r Work) Work {
	var censuses []Census
	for _, c := range r.Censuses {
		answer, answered := k.answers[c.Budget.Name]
		if c.Checks.HoldWhile {
			c.answer = answer
		}
		if answered || !c.Checks.HoldWhile {
			censuses = append(censuses, c)
		}
	}
	r.Censuses = censuses
	return r
}
