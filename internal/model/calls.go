package model

import (
	"errors"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
)

// A worker's job is a function that makes several calls, and a test wants to stop it between any two.
// The model does that without a goroutine. It fails the call that comes too early, and drops the job's result.
// Later it runs the job again from its start, and replays the answers that the job has had so far.

// access is what a call does to the objects that nodes share.
type access int

const (
	read access = iota
	write
	// ownRead and ownWrite are of objects that no other node changes or looks at.
	ownRead
	ownWrite
)

// turn limits the calls that agents may make. Its zero value allows all.
type turn struct {
	limited bool
	// left is how many more are allowed of those that count.
	left int
	// shared is true if the calls count that other nodes could notice or affect. Otherwise the writes count.
	shared bool
	// writes counts those since the last event began.
	writes int
}

func (t *turn) over() bool { return t.limited && t.left == 0 }

// take reports whether a call may be made now.
func (t *turn) take(kind access) bool {
	if t.over() {
		return false
	}
	counts := kind == write || kind == ownWrite
	if counts {
		t.writes++
	}
	if t.shared {
		counts = kind == read || kind == write
	}
	if t.limited && counts {
		t.left--
	}
	return true
}

// answer is what one call has returned.
type answer struct {
	nodes  []*corev1.Node
	leases []coordinationv1.Lease
	pods   []*corev1.Pod
	// room is what the disruption budget has.
	room int
	// closed is the word of a gate.
	closed string
	err    error
}

// job is a worker's, from its start until its agent has taken the result.
type job struct {
	// run makes the calls, and returns the step by which an agent takes the result.
	run     func() (finish func(*agent))
	answers []answer
	// replayed counts the answers that the present run has been given, and stopped is true once it has gone too far.
	replayed int
	stopped  bool
}

var errStopped = errors.New("the turn is over")

// call makes or replays one call of the job that runs.
func (n *node) call(kind access, do func() answer) answer {
	j := &n.agent.jobs[0]
	if j.replayed == len(j.answers) {
		if j.stopped = j.stopped || !n.w.turn.take(kind); j.stopped {
			return answer{err: errStopped}
		}
		j.answers = append(slices.Clip(j.answers), do())
	}
	j.replayed++
	return j.answers[j.replayed-1]
}

// runJobs goes on with the agent's jobs, one after another, until the turn is over.
func (n *node) runJobs() {
	for a := n.agent; len(a.jobs) > 0; a.jobs = a.jobs[1:] {
		j := &a.jobs[0]
		j.replayed, j.stopped = 0, false
		finish := j.run()
		if j.stopped {
			return
		}
		finish(a)
	}
}
