package fleet

import (
	"testing"
	"time"

	"github.com/taintd/taintd/internal/slot"
	"github.com/taintd/taintd/internal/window"
)

func TestAnEstimateGoesThroughSoaksWindowsAndBlackouts(t *testing.T) {
	saturday := time.Date(2027, 1, 9, 22, 0, 0, 0, time.UTC)
	nights := window.Windows{{Days: []time.Weekday{time.Saturday}, From: 22 * time.Hour, To: 4 * time.Hour, Zone: time.UTC}}
	week := 7 * window.Day
	canary := waveWork{wave: slot.Wave{Soak: time.Hour}, done: 1, lastSettled: saturday}
	for name, c := range map[string]struct {
		later     waveWork
		blackouts []window.Blackout
		want      time.Duration
	}{
		"within the window":       {waveWork{left: 4, waits: true}, nil, time.Hour + 2*time.Hour},
		"into the next":           {waveWork{left: 12, waits: true}, nil, week + time.Hour},
		"past a blackout":         {waveWork{left: 12, waits: true}, []window.Blackout{{From: saturday.Add(6 * window.Day), To: saturday.Add(9 * window.Day)}}, 2*week + time.Hour},
		"for work that is urgent": {waveWork{left: 14}, nil, 7 * time.Hour},
	} {
		calendar, err := window.NewCalendar(nights, c.blackouts).Store(saturday).Calendar()
		if err != nil {
			t.Fatal(err)
		}
		if got := finish([]waveWork{canary, c.later}, 30*time.Minute, calendar, saturday).Sub(saturday); got != c.want {
			t.Errorf("%s: it takes %s, and not %s", name, got, c.want)
		}
	}
}
