package rule

import (
	"maps"
	"time"

	"github.com/taintd/taintd/pkg/health"
)

const (
	firstPatience = time.Second
	lastPatience  = 10 * time.Minute
)

// Memory is a probe's facts. Storing one costs a write of the Node, so under a
// steady verdict only the first change is stored at once. Each later one must
// last twice as long as the one before, which a counter or a clock never does.
type Memory struct {
	// Latest go back to the probe, and Stored onto the Node.
	Latest, Stored health.Facts
	// changed is when each fact that is not yet stored took its value.
	changed  map[string]time.Time
	patience time.Duration
}

func remember(facts health.Facts) Memory { return Memory{Latest: facts, Stored: facts} }

// steady takes the facts of a check whose verdict and reason are as before.
func (m Memory) steady(facts health.Facts, now time.Time) Memory {
	next := Memory{Latest: facts, Stored: m.Stored, patience: m.patience}
	if maps.Equal(facts, m.Stored) {
		return next
	}
	next.Stored, next.changed = health.Facts{}, map[string]time.Time{}
	maps.Copy(next.Stored, m.Stored)
	for _, key := range differing(facts, m.Stored) {
		since, waits := m.changed[key]
		if !waits || facts[key] != m.Latest[key] {
			since = now
		}
		if now.Sub(since) < m.patience {
			next.changed[key] = since
			continue
		}
		next.patience = min(max(2*m.patience, firstPatience), lastPatience)
		if value, present := facts[key]; present {
			next.Stored[key] = value
		} else {
			delete(next.Stored, key)
		}
	}
	return next
}

func differing(a, b health.Facts) (keys []string) {
	for key, value := range a {
		if other, present := b[key]; !present || other != value {
			keys = append(keys, key)
		}
	}
	for key := range b {
		if _, present := a[key]; !present {
			keys = append(keys, key)
		}
	}
	return keys
}
