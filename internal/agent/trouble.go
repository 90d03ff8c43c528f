package agent

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taintd/taintd/internal/text"
)

// The jobs that can be in trouble.
const (
	topicWatch      = "watching the Node"
	topicNode       = "finding the Node"
	topicState      = "reading the Node's state"
	topicWrite      = "writing the Node"
	topicSlots      = "keeping budget slots"
	topicConditions = "writing conditions"
	topicEvents     = "recording Events"
	topicProof      = "proving the agent's rights"
)

type trouble struct {
	message string
	denied  bool
}

// note logs when a job starts to fail, when it comes to be denied, and when it
// works again. Retries in between are silent, however their wording varies.
func (a *Agent) note(topic string, err error) {
	old, failing := a.troubles[topic]
	if err == nil {
		if failing {
			delete(a.troubles, topic)
			a.Log.Info("working again", "job", topic)
		}
		return
	}
	now := trouble{message: text.Clean(err.Error()), denied: denied(err)}
	if !failing || now.denied && !old.denied {
		a.Log.Error("failing; will retry", "job", topic, "error", now.message)
	}
	// A denial stands until the job works, whatever else goes wrong meanwhile.
	if now.denied || !old.denied {
		a.troubles[topic] = now
	}
}

// statusCode is 0 for an error that is not the server's answer.
func statusCode(err error) int32 {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.Status().Code
	}
	return 0
}

// denied covers RBAC (403) and admission policies (422).
func denied(err error) bool {
	code := statusCode(err)
	return code == http.StatusUnauthorized || code == http.StatusForbidden || code == http.StatusUnprocessableEntity
}

// backoff spaces the retries of one job. The zero value is ready now.
type backoff struct {
	delay time.Duration
	until time.Time
}

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 10 * time.Second
)

func (b *backoff) fail(err error, random *rand.Rand) {
	b.delay = min(max(2*b.delay, firstRetry), lastRetry)
	wait := jitter(b.delay, random)
	if seconds, asked := apierrors.SuggestsClientDelay(err); asked {
		wait += time.Duration(seconds) * time.Second
	}
	b.until = time.Now().Add(wait)
}

// record is fail, or a fresh start if there was no error.
func (b *backoff) record(err error, random *rand.Rand) {
	if err == nil {
		*b = backoff{}
	} else {
		b.fail(err, random)
	}
}

// jitter returns d give or take a quarter.
func jitter(d time.Duration, random *rand.Rand) time.Duration {
	return time.Duration(float64(d) * (0.75 + random.Float64()/2))
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}
