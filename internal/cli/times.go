package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/span"
)

// parseTime takes a time without a zone for one of the local clock, as the commands print them.
func parseTime(typed string, zone *time.Location) (time.Time, bool) {
	if t, err := time.Parse(time.RFC3339, strings.ToUpper(typed)); err == nil {
		return t, true
	}
	typed = strings.Replace(strings.Join(strings.Fields(typed), " "), "T", " ", 1)
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, typed, zone); err == nil {
			// Go moves a time that the clocks skip.
			asTyped, _ := time.Parse(layout, typed)
			return t, t.Format(layout) == asTyped.Format(layout)
		}
	}
	return time.Time{}, false
}

// parseSince takes an age or a time, and "" for ever.
func parseSince(typed string, now time.Time) (time.Time, error) {
	if typed = strings.TrimSpace(typed); typed == "" {
		return time.Time{}, nil
	}
	if d, err := span.Parse(typed); err == nil && d >= 0 {
		return now.Add(-d), nil
	}
	if t, ok := parseTime(typed, now.Location()); ok {
		return t, nil
	}
	return time.Time{}, fmt.Errorf("--since: %q is neither an age nor a time; write one like 90m, 12h, 2d or '2026-03-07 22:00'", typed)
}

// sinceOn checks what was typed, and returns it as a time on the API server's clock, which is known after its first answer.
func sinceOn(c *cluster.Client, typed string) (since func() time.Time, err error) {
	if _, err := parseSince(typed, c.Now()); err != nil {
		return nil, usage(err)
	}
	return func() time.Time {
		t, _ := parseSince(typed, c.Now())
		return t
	}, nil
}

// parseAt takes a time that has yet to come.
func parseAt(typed string, now time.Time) (time.Time, error) {
	at, ok := parseTime(strings.TrimSpace(typed), now.Location())
	if after, relative := strings.CutPrefix(strings.TrimSpace(typed), "+"); relative {
		d, err := span.Parse(after)
		at, ok = now.Add(d), err == nil
	}
	switch {
	case !ok:
		return at, fmt.Errorf("--at: %q is no time on your clock; write one like '2027-01-05 09:00', 2027-01-05T09:00:00+01:00 or +2h", typed)
	case !at.After(now):
		return at, fmt.Errorf("--at: %s has passed; it is %s", localTime(at.In(now.Location())), localTime(now))
	default:
		return at.Truncate(time.Second), nil
	}
}

func localTime(t time.Time) string { return t.Format("Mon 2006-01-02 15:04:05 MST (-07:00)") }

// lasting is a flag's value, which is zero while it is not given.
type lasting struct{ value, least time.Duration }

func (l *lasting) Type() string { return "duration" }

func (l *lasting) String() string {
	if l.value == 0 {
		return ""
	}
	return span.String(l.value)
}

func (l *lasting) Set(typed string) (err error) {
	if l.value, err = span.Parse(typed); err == nil && l.value < l.least {
		err = fmt.Errorf("%s is too short; use %s or more, or leave the flag out", l.value, l.least)
	}
	return err
}

func durationFlag(cmd *cobra.Command, name, help string, least time.Duration) *time.Duration {
	l := &lasting{least: least}
	cmd.Flags().Var(l, name, help)
	return &l.value
}

// forFlag returns when something that was asked for at a time ends, or zero.
func forFlag(cmd *cobra.Command) func(asked time.Time) time.Time {
	d := durationFlag(cmd, "for", "end by itself after this long, such as 2h or 1d (default: never)", time.Second)
	return func(asked time.Time) time.Time {
		if *d == 0 {
			return time.Time{}
		}
		return asked.Add(*d).Truncate(time.Second)
	}
}
