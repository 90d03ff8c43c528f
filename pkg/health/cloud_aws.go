package health

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
)

const awsTime = "2 Jan 2006 15:04:05 GMT"

// awsKeys are below /latest/meta-data/. Each answers 404 while nothing is pending.
var awsKeys = []struct {
	kind  NoticeKind
	name  string
	parse func(key, body string) ([]notice, error)
}{
	{Preemption, "spot/instance-action", awsSpot},
	{Termination, "autoscaling/target-lifecycle-state", awsLifecycle},
	{Maintenance, "events/maintenance/scheduled", awsScheduled},
	{Rebalance, "events/recommendations/rebalance", awsRebalance},
}

type awsNotices struct {
	service metadataService
	kinds   []NoticeKind
	token   string
}

func (a *awsNotices) read(ctx context.Context) ([]notice, error) {
	var notices []notice
	if a.token != "" {
		var err error
		if notices, err = a.readWithToken(ctx); !hasStatus(err, http.StatusUnauthorized) {
			return notices, err
		}
	}
	const sixHours = "21600"
	token, err := a.service.ask(ctx, http.MethodPut, "/latest/api/token", "X-aws-ec2-metadata-token-ttl-seconds", sixHours)
	if err != nil {
		return notices, mustExist(err)
	}
	// What no header can carry would never be refused, and so never be replaced.
	if strings.ContainsFunc(token, unicode.IsControl) {
		return notices, errors.New("the answer for a token is no token")
	}
	a.token = token
	more, err := a.readWithToken(ctx)
	return append(notices, more...), err
}

func (a *awsNotices) readWithToken(ctx context.Context) ([]notice, error) {
	readers := []keyReader{func(ctx context.Context) ([]notice, error) {
		_, err := a.get(ctx, "instance-id")
		return nil, mustExist(err)
	}}
	for _, key := range awsKeys {
		if !slices.Contains(a.kinds, key.kind) {
			continue
		}
		readers = append(readers, func(ctx context.Context) ([]notice, error) {
			switch body, err := a.get(ctx, key.name); {
			case hasStatus(err, http.StatusNotFound):
				return nil, nil
			case err != nil:
				return nil, err
			default:
				return key.parse(key.name, body)
			}
		})
	}
	return readKeys(ctx, readers)
}

func (a *awsNotices) get(ctx context.Context, key string) (string, error) {
	return a.service.ask(ctx, http.MethodGet, "/latest/meta-data/"+key, "X-aws-ec2-metadata-token", a.token)
}

func awsSpot(key, body string) ([]notice, error) {
	var spot struct{ Action, Time string }
	if json.Unmarshal([]byte(body), &spot) != nil || spot.Action == "" {
		return nil, nonsense(key, body)
	}
	n := notice{kind: Preemption, what: "spot " + spot.Action}.dated(time.RFC3339, spot.Time)
	n.badDate = nil // it is never more than two minutes away
	if !n.due.IsZero() {
		// The notice stays if the machine has hibernated, or if AWS has let it be.
		n.ends = n.due.Add(15 * time.Minute)
	}
	return []notice{n}, nil
}

func awsLifecycle(key, body string) ([]notice, error) {
	switch body {
	case "Terminated", "Standby", "Warmed:Running", "Warmed:Stopped", "Warmed:Hibernated", "Warmed:Terminated":
		return []notice{{kind: Termination, what: "Auto Scaling: " + body}}, nil
	case "InService", "Detached": // a detached machine has left its group, and runs on
		return nil, nil
	default:
		return nil, nonsense(key, body)
	}
}

func awsScheduled(key, body string) (notices []notice, err error) {
	var events []json.RawMessage
	if json.Unmarshal([]byte(body), &events) != nil {
		return nil, nonsense(key, body)
	}
	for _, raw := range events {
		var event struct{ Code, NotBefore, NotAfter, State string }
		if json.Unmarshal(raw, &event) != nil || event.Code == "" {
			err = cmp.Or(err, nonsense(key, string(raw)))
			continue
		}
		if !slices.Contains([]string{"completed", "canceled", "cancelled"}, strings.ToLower(event.State)) {
			n := notice{kind: Maintenance, what: event.Code, outlastsBoots: event.Code != "instance-reboot"}
			notices = append(notices, n.dated(awsTime, event.NotBefore).until(awsTime, event.NotAfter))
		}
	}
	return notices, err
}

func awsRebalance(key, body string) ([]notice, error) {
	// Its time is when it was given, and no deadline.
	var advice struct{ NoticeTime string }
	if json.Unmarshal([]byte(body), &advice) != nil || advice.NoticeTime == "" {
		return nil, nonsense(key, body)
	}
	return []notice{{kind: Rebalance, what: "recommendation"}}, nil
}
