// Package health probes a Linux host. A probe answers one question with a
// verdict, a stable reason and a sentence for an operator. It knows nothing of
// the API server or of taints.
//
// Every path is a host path. It is read below the root that the probe was
// given, and symbolic links are resolved inside that root.
package health

import (
	"context"
	"fmt"

	"github.com/taintd/taintd/internal/text"
)

// Verdict is a probe's answer.
type Verdict string

// A fault of the host is Firing. A fault of the probe itself is Unknown.
const (
	OK      Verdict = "ok"
	Firing  Verdict = "firing"
	Unknown Verdict = "unknown"
)

// Probe looks at one thing. Check is never called concurrently, and may block
// in a system call beyond the end of ctx. A Probe that is also an io.Closer is
// closed after its last Check.
type Probe interface {
	Check(ctx context.Context, in Input) Result
}

// Input is what the caller knows and a probe cannot see. The zero value suits
// a single look at a machine outside a cluster.
type Input struct {
	// Facts are those of the last Result. The probe does not modify them.
	Facts Facts
	// Reset tells the probe that the host was repaired: it forgets its
	// facts, and disregards evidence that is already there.
	Reset bool
	// Active is true while the caller acts on an earlier Firing verdict, so
	// that a probe can ask more of a recovery than of staying healthy.
	Active bool
	// Conditions are the Node's, by type. Nil means that there is no Node.
	Conditions map[string]Condition
	// RetireCause is why the Node's stored outages call for its retirement, or "".
	RetireCause string
	// Wake, if not nil, asks for another Check at once. It does not block,
	// and the probe may call it from any goroutine until it is closed.
	Wake func()
}

func (in Input) wake() {
	if in.Wake != nil {
		in.Wake()
	}
}

// Facts are what a probe needs to remember for longer than the process lives.
type Facts map[string]string

// Condition is one condition of a Node.
type Condition struct {
	Status, Reason, Message string
}

// Result is what one Check found.
type Result struct {
	Verdict Verdict
	// Reason is a stable CamelCase code.
	Reason string
	// Message is one printable line of at most 512 bytes.
	Message string
	// Notice says that the probe works, but less well than it could. It is
	// worth telling an operator once.
	Notice string
	// Facts replace the remembered ones. Nil keeps those.
	Facts Facts
	// Disks and GPUs are the figures behind the verdict, where there are any.
	Disks []DiskUsage
	GPUs  *GPUCount
}

func result(v Verdict, reason, message string) Result {
	return Result{Verdict: v, Reason: reason, Message: text.Clean(message)}
}

func unreadable(reason, what string, err error) Result {
	return result(Unknown, reason, fmt.Sprintf("cannot read %s: %v", what, err))
}

// worst picks the result that speaks for several: a fault outweighs not
// knowing, which outweighs health. Among equals the first wins.
func worst(results []Result) (Result, bool) {
	for _, v := range []Verdict{Firing, Unknown} {
		for _, r := range results {
			if r.Verdict == v {
				return r, true
			}
		}
	}
	return Result{}, false
}
