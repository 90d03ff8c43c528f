package window

import (
	"fmt"
	"time"
)

// Stored is a Calendar as a Node records it, for the commands.
type Stored struct {
	Windows   []StoredWindow `json:"windows,omitempty"`
	Blackouts [][2]time.Time `json:"blackouts,omitempty"`
}

// StoredWindow is a Window with its zone's name.
type StoredWindow struct {
	Days  []time.Weekday `json:"days,omitempty"`
	From  time.Duration  `json:"from,omitempty"`
	To    time.Duration  `json:"to"`
	Zone  string         `json:"zone"`
	Weeks []int          `json:"weeks,omitempty"`
}

// Store keeps only the next few blackouts, since it goes with every write of the Node.
func (c Calendar) Store(now time.Time) (s Stored) {
	const mostBlackouts = 8
	for _, w := range c.windows {
		s.Windows = append(s.Windows, StoredWindow{w.Days, w.From, w.To, w.Zone.String(), w.Weeks})
	}
	for _, b := range c.blackouts {
		if b.To.After(now) && len(s.Blackouts) < mostBlackouts {
			s.Blackouts = append(s.Blackouts, [2]time.Time{b.From.UTC(), b.To.UTC()})
		}
	}
	return s
}

// Calendar fails for a window that could never open, as one that somebody has damaged.
func (s Stored) Calendar() (Calendar, error) {
	var windows Windows
	for _, w := range s.Windows {
		zone, err := time.LoadLocation(w.Zone)
		if err != nil {
			return Calendar{}, err
		}
		if !w.opens() {
			return Calendar{}, fmt.Errorf("the stored window %v never opens", w)
		}
		windows = append(windows, Window{w.Days, w.From, w.To, zone, w.Weeks})
	}
	var blackouts []Blackout
	for _, b := range s.Blackouts {
		blackouts = append(blackouts, Blackout{b[0], b[1]})
	}
	return NewCalendar(windows, blackouts), nil
}

func (w StoredWindow) opens() bool {
	for _, day := range w.Days {
		if day < time.Sunday || day > time.Saturday {
			return false
		}
	}
	for _, week := range w.Weeks {
		if week < 1 || week > 5 {
			return false
		}
	}
	return min(w.From, w.To) >= 0 && w.From < Day && w.To <= Day
}
