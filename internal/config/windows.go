package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/taintd/taintd/internal/window"
)

var (
	windowKeys   = []string{"days", "weeks", "from", "to", "timeZone"}
	blackoutKeys = []string{"from", "to", "timeZone"}
)

func parseWindow(f field) window.Window {
	o := f.object(windowKeys...)
	w := window.Window{From: o.get("from").clock(0), To: o.get("to").clock(window.Day), Zone: o.get("timeZone").zone()}
	for _, item := range o.get("days").nonEmptyList() {
		w.Days = append(w.Days, item.days()...)
	}
	slices.Sort(w.Days)
	w.Days = slices.Compact(w.Days)
	for _, item := range o.get("weeks").nonEmptyList() {
		w.Weeks = append(w.Weeks, item.weeks()...)
	}
	w.Weeks = slices.Compact(slices.Sorted(slices.Values(w.Weeks)))
	hasFrom, hasTo := o.get("from").present(), o.get("to").present()
	switch {
	case hasFrom != hasTo:
		f.fail("needs both from and to, or neither for whole days")
	case !hasFrom && !o.get("days").present() && !o.get("weeks").present():
		f.fail(`the window is empty; write one like {days: [sat], from: "22:00", to: "04:00"}`)
	case w.From == window.Day:
		o.get("from").fail("24:00 is the next day; write that day and 00:00")
	case w.From == w.To:
		f.fail("the window is empty, since from and to are the same; for whole days, leave both out")
	}
	return w
}

func parseBlackout(f field) window.Blackout {
	o := f.object(blackoutKeys...)
	first, last := o.get("from").date(), o.get("to").date()
	if last.Before(first) && !last.IsZero() {
		o.get("to").fail("is before from; check its year")
	}
	return window.BlackoutOf(first, last, o.get("timeZone").zone())
}

// dateLayouts are those that can mean only one day: the year comes first, or the month has its name.
var dateLayouts = []string{"2006 1 2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"}

// date reads a day, as its midnight in UTC.
func (f field) date() time.Time {
	s, ok := f.required("2027-01-04")
	// Tools that rewrite YAML turn a bare date into that midnight.
	parts := strings.FieldsFunc(strings.TrimSuffix(s, "T00:00:00Z"), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("-/.,", r) })
	for _, layout := range dateLayouts {
		if day, err := time.Parse(layout, strings.Join(parts, " ")); err == nil {
			return day
		}
	}
	if ok {
		f.fail(fmt.Sprintf("%q is not a date, or could mean two; write the year, the month and the day, as in 2027-01-04", s))
	}
	return time.Time{}
}

// weeks reads a number from 1 to 5, or a list of those.
func (f field) weeks() (weeks []int) {
	s, _ := f.required("2")
	for part := range strings.SplitSeq(s, ",") {
		week, err := strconv.Atoi(strings.TrimSpace(part))
		if s != "" && (err != nil || week < 1 || week > 5) {
			f.fail(fmt.Sprintf("%q is not a week of a month; use 1 to 5, where 2 is its second such weekday", part))
			return nil
		}
		weeks = append(weeks, week)
	}
	return weeks
}

// clock reads a time of day, from midnight.
func (f field) clock(fallback time.Duration) time.Duration {
	s, ok := f.compact()
	if !ok {
		return fallback
	}
	if s == "24:00" || s == "24:00:00" {
		return window.Day
	}
	for _, layout := range []string{"15:04", "15:04:05", "3PM", "3:04PM"} {
		if t, err := time.Parse(layout, strings.ToUpper(s)); err == nil {
			return t.Sub(t.Truncate(window.Day))
		}
	}
	f.fail(fmt.Sprintf("%q is not a time of day; write one like 22:00 or 4:30am", s))
	return fallback
}

// days reads one such as Sat or saturday, a range such as mon-fri, or a list of those.
func (f field) days() (days []time.Weekday) {
	s, _ := f.required("sat")
	s = strings.NewReplacer(" - ", "-", "–", "-").Replace(s)
	for _, part := range strings.FieldsFunc(s, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		first, last, isRange := strings.Cut(part, "-")
		day := f.weekday(first)
		days = append(days, day)
		if isRange {
			for end := f.weekday(last); day != end; {
				day = (day + 1) % 7
				days = append(days, day)
			}
		}
	}
	if s != "" && len(days) == 0 {
		f.weekday(s)
	}
	return days
}

func (f field) weekday(s string) time.Weekday {
	typed := strings.ToLower(strings.TrimSuffix(s, "."))
	for day := range time.Weekday(7) {
		if name := strings.ToLower(day.String()); len(typed) >= 2 && strings.HasPrefix(name+"s", typed) {
			return day
		}
	}
	f.fail(fmt.Sprintf("%q is not a day; write one like sat or Saturday, or a range like mon-fri", s))
	return time.Sunday
}

func (f field) zone() *time.Location {
	name, ok := f.text()
	if !ok || strings.EqualFold(name, "UTC") {
		return time.UTC
	}
	zone, err := time.LoadLocation(name)
	// To Go, these two mean UTC and the pod's own zone.
	if err != nil || name == "" || name == "Local" {
		f.fail(fmt.Sprintf("%q is an unknown time zone; write one like Europe/Berlin, with its capitals", name))
		return time.UTC
	}
	return zone
}
