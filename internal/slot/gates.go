package slot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Gates are the probes that a start may have to pass. Each method returns why one is closed, or "".
type Gates interface {
	HoldWhile(ctx context.Context, budget string, node *corev1.Node) string
	BeforeDrain(ctx context.Context, node *corev1.Node) string
}

// answerLasts is how long a GateAnswer waits for its census.
const answerLasts = 10 * time.Second

// question is the gates that one census needs an answer from. It is zero if there are none.
type question struct {
	budget                 string
	holdWhile, beforeDrain bool
}

func (c Census) question() question {
	if !c.Checks.HoldWhile && !c.Checks.BeforeDrain {
		return question{}
	}
	return question{c.Budget.Name, c.Checks.HoldWhile, c.Checks.BeforeDrain}
}

func (q question) ask(ctx context.Context, gates Gates, node *corev1.Node) (closed string) {
	if q.holdWhile {
		if why := gates.HoldWhile(ctx, q.budget, node); why != "" {
			return fmt.Sprintf("budget %q: %s", q.budget, why)
		}
	}
	if q.beforeDrain {
		if why := gates.BeforeDrain(ctx, node); why != "" {
			return "protect, before a drain: " + why
		}
	}
	return ""
}

// GateAnswer is what the gates have said.
type GateAnswer struct {
	question question
	// closed is why one is, or "", and at is from just after they were asked.
	closed string
	at     time.Time
}

// GateJob asks the gates for one budget, in a goroutine of its own. So a gate that hangs holds up no other budget.
type GateJob func(context.Context) GateAnswer

// AskGates returns a GateJob for each census that is due, and lacks an answer.
func (k *Keeper) AskGates(r Work, now time.Time) (jobs []GateJob) {
	maps.DeleteFunc(k.answers, func(_ question, a GateAnswer) bool { return now.Sub(a.at) > answerLasts })
	if k.busy || now.Before(k.retry.Until()) {
		return nil
	}
	due, _ := k.withoutEarlyRetries(r, now)
	for _, c := range due.Censuses {
		q := c.question()
		if _, answered := k.answers[q]; q == (question{}) || answered || slices.Contains(k.asking, q) {
			continue
		}
		k.asking = append(slices.Clip(k.asking), q)
		jobs = append(jobs, func(ctx context.Context) GateAnswer {
			closed := q.ask(ctx, k.gates, r.Node)
			return GateAnswer{question: q, closed: closed, at: k.now()}
		})
	}
	return jobs
}

// Answered takes a GateJob's result.
func (k *Keeper) Answered(a GateAnswer) {
	k.asking = slices.DeleteFunc(slices.Clone(k.asking), func(q question) bool { return q == a.question })
	k.answers[a.question] = a
}

// Asking are the budgets whose gates have yet to answer.
func (k *Keeper) Asking() (budgets []string) {
	for _, q := range k.asking {
		budgets = append(budgets, q.budget)
	}
	return budgets
}

// withAnswers gives each census its gates' answer, and leaves out those that have none.
func (k *Keeper) withAnswers(r Work) Work {
	var censuses []Census
	for _, c := range r.Censuses {
		var answered bool
		if c.answer, answered = k.answers[c.question()]; answered || c.question() == (question{}) {
			censuses = append(censuses, c)
		}
	}
	r.Censuses = censuses
	return r
}
