// Package retry spaces out calls: after a failure, while polling, and when
// somebody keeps undoing a write. A wake-up is always a returned time, and the
// zero time means none.
package retry

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Backoff doubles a delay from First to Last. The zero value goes from 100 ms
// to 10 s, and is ready now.
type Backoff struct {
	First, Last time.Duration
	// Now is nil for the real clock.
	Now func() time.Time
	// Eager passes over the server's Retry-After, which is the same for a whole fleet and grows to many seconds. It is for
	// the nodes that hold a slot: they are few, and all others wait for them.
	Eager bool

	steps wait.Backoff
	until time.Time
}

// Next returns the next delay.
func (b *Backoff) Next() time.Duration {
	if b.steps.Duration == 0 {
		b.steps = wait.Backoff{Duration: cmp.Or(b.First, 100*time.Millisecond), Cap: cmp.Or(b.Last, 10*time.Second), Factor: 2, Steps: math.MaxInt}
	}
	return b.steps.Step()
}

// Fail puts off the next attempt by the next delay, with jitter, and by what
// the server asked for.
func (b *Backoff) Fail(err error, random *rand.Rand) {
	delay := Jitter(b.Next(), random)
	if seconds, asked := apierrors.SuggestsClientDelay(err); asked && !b.Eager {
		delay += time.Duration(seconds) * time.Second
	}
	b.Postpone(delay)
}

// Record is Fail, or Reset if there was no error.
func (b *Backoff) Record(err error, random *rand.Rand) {
	if err == nil {
		b.Reset()
	} else {
		b.Fail(err, random)
	}
}

// Postpone sets when the next attempt is due, and leaves the delay as it is.
func (b *Backoff) Postpone(d time.Duration) {
	now := time.Now
	if b.Now != nil {
		now = b.Now
	}
	b.until = now().Add(d)
}

// Reset starts afresh.
func (b *Backoff) Reset() { *b = Backoff{First: b.First, Last: b.Last, Now: b.Now, Eager: b.Eager} }

// Until is when the next attempt is due.
func (b *Backoff) Until() time.Time { return b.until }

// Pace limits the writes that no verdict asked for, so that a controller that
// undoes them does not start a fight at the speed of the network.
type Pace struct {
	limiter *rate.Limiter
	exempt  bool
}

const repairEvery = time.Second / 2

// NewPace allows a burst, and then two writes a second.
func NewPace() Pace { return Pace{limiter: rate.NewLimiter(rate.Every(repairEvery), 30)} }

// Exempt lets the next write through, because a verdict has changed.
func (p *Pace) Exempt() { p.exempt = true }

// Until is when to ask again, or zero if a write is allowed now.
func (p *Pace) Until(now time.Time) time.Time {
	if p.exempt || p.limiter.TokensAt(now) >= 1 {
		return time.Time{}
	}
	return now.Add(repairEvery)
}

// Spend counts a write.
func (p *Pace) Spend() {
	if !p.exempt {
		p.limiter.Allow()
	}
	p.exempt = false
}

// Jitter returns d give or take a quarter.
func Jitter(d time.Duration, random *rand.Rand) time.Duration {
	return time.Duration(float64(d) * (0.75 + random.Float64()/2))
}

// Sooner returns the earliest of some wake-ups.
func Sooner(wakes ...time.Time) (earliest time.Time) {
	for _, wake := range wakes {
		if earliest.IsZero() || !wake.IsZero() && wake.Before(earliest) {
			earliest = wake
		}
	}
	return earliest
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Sleep reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
