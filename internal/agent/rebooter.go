package agent

import (
	"context"
	"errors"
	"time"

	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/retry"
	"github.com/taintd/taintd/internal/state"
)

// attendRebooter tells the loop whenever the rebooter comes or goes.
func attendRebooter(ctx context.Context, rebooter reboot.Rebooter, post func(message)) {
	if rebooter == nil {
		post(rebooterSeen{err: errors.New("none is configured")})
		return
	}
	backoff := retry.Backoff{Last: 30 * time.Second}
	for said := ""; ; {
		err := rebooter.Attend(ctx, func(count state.RebooterCount) {
			said = ""
			backoff.Reset()
			post(rebooterSeen{count: count})
		})
		if err.Error() != said {
			said = err.Error()
			post(rebooterSeen{err: err})
		}
		if !retry.Sleep(ctx, backoff.Next()) {
			return
		}
	}
}
