package probe

import (
	"sync"
	"time"

	"github.com/taintd/taintd/internal/config"
)

// The bounds of how long the process may stand still unnoticed.
const (
	leastTolerance = 200 * time.Millisecond
	mostTolerance  = time.Second
)

// Vigil notices a stall: time in which the process did not run, because it was
// stopped, frozen or starved. Timers and timeouts run on meanwhile, and would
// blame the host. It has a heartbeat only while somebody holds it, so that an
// idle agent stays idle.
type Vigil struct {
	now       func() time.Time
	tolerance time.Duration
	alarm     func()

	mu      sync.Mutex
	holders int
	pulse   *time.Timer
	// last is when the process was last seen to run.
	last   time.Time
	missed time.Duration
}

// NewVigil returns one that notices a stall of half the rules' shortest timer
// or timeout. The heartbeat then calls alarm.
func NewVigil(rules []config.Rule, now func() time.Time, alarm func()) *Vigil {
	v := &Vigil{now: now, tolerance: mostTolerance, alarm: alarm}
	for _, r := range rules {
		timers := []time.Duration{r.For, r.ClearAfter, r.Probe.Timeout}
		if r.EvictAfter != nil {
			timers = append(timers, *r.EvictAfter)
		}
		for _, timer := range timers {
			if timer > 0 {
				v.tolerance = min(v.tolerance, max(timer/2, leastTolerance))
			}
		}
	}
	return v
}

// Missed returns how long the process has stalled since the last call. It does
// not rely on the heartbeat having run first.
func (v *Vigil) Missed() time.Duration {
	now := v.now()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.see(now)
	missed := v.missed
	v.missed = 0
	return missed
}

func (v *Vigil) see(now time.Time) {
	gap := now.Sub(v.last)
	if v.holders > 0 && gap > v.tolerance {
		v.missed += gap
	}
	if gap > 0 {
		v.last = now
	}
}

func (v *Vigil) hold() {
	now := v.now()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.see(now)
	v.holders++
	if v.pulse == nil {
		v.pulse = time.AfterFunc(v.tolerance/2, v.beat)
	} else if v.holders == 1 {
		v.pulse.Reset(v.tolerance / 2)
	}
}

func (v *Vigil) release() {
	now := v.now()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.see(now)
	v.holders--
	if v.holders == 0 {
		v.pulse.Stop()
	}
}

func (v *Vigil) beat() {
	now := v.now()
	v.mu.Lock()
	v.see(now)
	if v.holders > 0 {
		v.pulse.Reset(v.tolerance / 2)
	}
	stalled := v.missed > 0
	v.mu.Unlock()
	if stalled {
		v.alarm()
	}
}
