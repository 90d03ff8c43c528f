package rule

import (
	"testing"
	"time"

	"github.com/taintd/taintd/pkg/health"
)

func TestTimelines(t *testing.T) {
	const ok, firing, unknown = health.OK, health.Firing, health.Unknown
	type step struct {
		at      int // seconds
		verdict health.Verdict
		want    Phase
		due     int // 0 for none
	}
	for name, steps := range map[string][]step{
		"a fault and its end": {
			{0, firing, Pending, 30}, {29, firing, Pending, 30}, {30, firing, Firing, 0},
			{40, ok, Recovering, 160}, {159, ok, Recovering, 160}, {160, ok, OK, 0},
		},
		"one good sample restarts for": {{0, firing, Pending, 30}, {20, ok, OK, 0}, {21, firing, Pending, 51}, {50, firing, Pending, 51}},
		"unknown restarts for":         {{0, firing, Pending, 30}, {20, unknown, OK, 0}, {40, firing, Pending, 70}},
		"a relapse needs no for":       {{0, firing, Pending, 30}, {30, firing, Firing, 0}, {40, ok, Recovering, 160}, {50, firing, Firing, 0}},
		"unknown keeps, and restarts clearAfter": {
			{0, firing, Pending, 30}, {30, firing, Firing, 0}, {999, unknown, Firing, 0}, {1000, ok, Recovering, 1120},
			{1100, unknown, Recovering, 0}, {2000, unknown, Recovering, 0}, {2001, ok, Recovering, 2121},
		},
	} {
		p, s := Policy{For: 30 * time.Second, ClearAfter: 2 * time.Minute}, State{Phase: OK}
		for _, step := range steps {
			s = s.Next(step.verdict, p, time.Unix(int64(step.at), 0))
			if due := max(s.Due(p).Unix(), 0); s.Phase != step.want || due != int64(step.due) {
				t.Errorf("%s, at %ds: %s until %d, want %s until %d", name, step.at, s.Phase, due, step.want, step.due)
			}
			if s.Confirmed() != (s.Phase == Firing && step.verdict == firing) {
				t.Errorf("%s, at %ds: confirmed is %t", name, step.at, s.Confirmed())
			}
		}
	}
}
