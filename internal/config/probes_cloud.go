package config

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/pkg/health"
)

func cloudProbe(o object) Probe {
	o.get("provider").required("aws, gce or azure")
	options := health.CloudOptions{
		Provider: choice(o.get("provider"), health.AWS, health.GCE, health.Azure),
		Kinds:    choices(o.get("kinds"), health.Preemption, health.Termination, health.Maintenance, health.Rebalance, health.Migration),
		Within:   o.get("within").duration(time.Hour),
		Endpoint: o.get("endpoint").endpoint(),
	}
	if options.Within == 0 {
		o.get("within").fail("0s would wait until the machine has gone; use 5m or more")
	}
	never := health.Rebalance
	if options.Provider == health.AWS {
		never = health.Migration
	}
	onlyKinds := func(kinds ...health.NoticeKind) bool {
		return len(options.Kinds) > 0 && !slices.ContainsFunc(options.Kinds, func(k health.NoticeKind) bool { return !slices.Contains(kinds, k) })
	}
	if onlyKinds(never) {
		o.get("kinds").fail(string(options.Provider) + " gives no notice of " + string(never) + ", so the rule could never fire; add another kind")
	}
	// GCE and Azure may give 30 s of notice, and AWS gives two minutes.
	interval := 2 * time.Second
	if options.Provider == health.AWS {
		interval = 5 * time.Second
	}
	return Probe{
		Network: true, Interval: interval,
		Sweeping: !onlyKinds(health.Preemption, health.Termination),
		Abrupt:   onlyKinds(health.Preemption, health.Termination),
		subject:  subject(values("provider", options.Provider), values("kinds", options.Kinds...)),
		New: func(h Host) health.Probe {
			return forNode(func(fill func(string) string) health.Probe {
				filled := options
				filled.Endpoint, filled.Root = fill(options.Endpoint), h.Root
				return health.NewCloud(filled)
			})(h)
		},
	}
}

// endpoint is "" only for a field that is left out. An empty one, as a template
// may leave behind, must not stand for the provider's.
func (f field) endpoint() string {
	if f.node == nil {
		return ""
	}
	source := strings.TrimSuffix(f.url("http://10.0.0.1:1338"), "/")
	if u, err := url.Parse(withAnyNode(source)); err == nil && u.Host != "" && (u.Path != "" || u.User != nil || strings.ContainsAny(source, "?#")) {
		f.fail("has more than a scheme and a host; write one like http://10.0.0.1:1338")
	}
	return source
}
