package cluster

import (
	"net/http"
	"sync/atomic"
	"time"
)

// Now is the API server's time, once a command has had an answer from it. Before that, and for an agent, it is this machine's.
func (c *Client) Now() time.Time { return time.Now().Add(time.Duration(c.clock.ahead.Load())) }

// serverClock follows the Date of the answers. Agents judge the times that a command writes, and a laptop's clock may be far off.
type serverClock struct{ ahead atomic.Int64 }

type clockReader struct {
	next  http.RoundTripper
	clock *serverClock
}

func (s *serverClock) follow(next http.RoundTripper) http.RoundTripper { return clockReader{next, s} }

func (c clockReader) RoundTrip(r *http.Request) (*http.Response, error) {
	// A Date has whole seconds, and takes time to arrive. So a clock that is this close is the better one.
	const closeEnough = 3 * time.Second
	response, err := c.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		ahead := time.Until(date)
		if ahead.Abs() < closeEnough {
			ahead = 0
		}
		c.clock.ahead.Store(int64(ahead))
	}
	return response, nil
}
