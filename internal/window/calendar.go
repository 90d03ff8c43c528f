package window

import (
	"slices"
	"time"

	"github.com/taintd/taintd/internal/retry"
)

// Blackout is a time in which nothing is open. It ends just before To.
type Blackout struct{ From, To time.Time }

// BlackoutOf covers whole days in a zone, the first and the last included. Both are given as midnight in UTC.
func BlackoutOf(first, last time.Time, zone *time.Location) Blackout {
	return Blackout{reached(first, zone), reached(last.Add(Day), zone)}
}

// Calendar is open inside a window, unless there is a blackout. Its zero value always is.
type Calendar struct {
	windows Windows
	// blackouts are in the order of their beginnings.
	blackouts []Blackout
}

// NewCalendar takes blackouts in any order. They may overlap.
func NewCalendar(windows Windows, blackouts []Blackout) Calendar {
	return Calendar{windows, slices.SortedFunc(slices.Values(blackouts), func(a, b Blackout) int { return a.From.Compare(b.From) })}
}

// Open reports whether it is at now, and when that may next change.
func (c Calendar) Open(now time.Time) (open bool, until time.Time) {
	opens := c.windows.firstOpen(now)
	var nextBlackout time.Time
	for _, b := range c.blackouts {
		if opens.Before(b.From) {
			nextBlackout = b.From
			break
		}
		if opens.Before(b.To) {
			opens = c.windows.firstOpen(b.To)
		}
	}
	if opens.After(now) {
		return false, opens
	}
	_, closes := c.windows.Open(now)
	return true, retry.Sooner(closes, nextBlackout)
}

// StaysOpen reports whether, within a year from now, its windows are ever open for longer than d without a break.
func (c Calendar) StaysOpen(d time.Duration, now time.Time) bool {
	opened := now
	for at, end := now, now.AddDate(1, 0, 0); at.Before(end); {
		open, until := c.windows.Open(at)
		switch at = until; {
		case !open:
			opened = until
		case until.IsZero() || until.Sub(opened) > d:
			return true
		}
	}
	return false
}

// Spend returns when it has been open for so long, from a time on. It looks no further than ten years.
func (c Calendar) Spend(from time.Time, d time.Duration) time.Time {
	for end := from.AddDate(10, 0, 0); from.Before(end); {
		open, until := c.Open(from)
		if open && (until.IsZero() || until.Sub(from) >= d) {
			return from.Add(d)
		}
		if open {
			d -= until.Sub(from)
		}
		from = until
	}
	return from
}

// BlackedOut reports whether a blackout covers now.
func (c Calendar) BlackedOut(now time.Time) bool {
	return slices.ContainsFunc(c.blackouts, func(b Blackout) bool { return !now.Before(b.From) && now.Before(b.To) })
}

// firstOpen is the first time from then on at which a window is open.
func (all Windows) firstOpen(from time.Time) time.Time {
	if open, opens := all.Open(from); !open {
		return opens
	}
	return from
}
