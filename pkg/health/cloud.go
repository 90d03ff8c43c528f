package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// Provider is a cloud.
type Provider string

// The providers that the cloud probe knows.
const (
	AWS   Provider = "aws"
	GCE   Provider = "gce"
	Azure Provider = "azure"
)

// NoticeKind is what a provider says that it will do to a machine.
type NoticeKind string

// The kinds of notice, the gravest first.
const (
	// Preemption takes a spot machine back.
	Preemption NoticeKind = "preemption"
	// Termination takes the machine out of service for another reason.
	Termination NoticeKind = "termination"
	// Maintenance reboots, moves or retires it, with notice of minutes to weeks.
	Maintenance NoticeKind = "maintenance"
	// Rebalance says that a preemption has become likely.
	Rebalance NoticeKind = "rebalance"
	// Migration pauses the machine for some seconds, and loses nothing.
	Migration NoticeKind = "migration"
)

// CloudOptions configures NewCloud.
type CloudOptions struct {
	Provider Provider
	// Kinds are Preemption, Termination and Maintenance if empty.
	Kinds []NoticeKind
	// Within is how soon a notice must be due. It is an hour if zero.
	Within time.Duration
	// Endpoint is a scheme and a host. It is DefaultCloudEndpoint if empty.
	Endpoint string
	// Root, unless it is empty, is where the host's root can be seen. The host's boot tells which notices have been served.
	Root string
}

// DefaultCloudEndpoint is where all three providers have their metadata service.
// It is an address, so that a notice arrives while the cluster's DNS is down.
const DefaultCloudEndpoint = "http://169.254.169.254"

// NewCloud returns a probe that fires while a notice for this machine is due within
// the given time, or has begun. Any error is Unknown, unless another notice fires.
// It acknowledges nothing, follows no redirect, and uses no proxy.
func NewCloud(o CloudOptions) Probe {
	if len(o.Kinds) == 0 {
		o.Kinds = []NoticeKind{Preemption, Termination, Maintenance}
	}
	o.Within = cmp.Or(o.Within, time.Hour)
	o.Endpoint = cmp.Or(strings.TrimSuffix(o.Endpoint, "/"), DefaultCloudEndpoint)
	p := &cloudProbe{CloudOptions: o}
	service := newMetadataService(o.Endpoint)
	switch o.Provider {
	case AWS:
		p.source = &awsNotices{service: service, kinds: o.Kinds}
	case GCE:
		p.source = &gceNotices{service: service, kinds: o.Kinds}
	case Azure:
		p.source = &azureNotices{service: service}
	}
	return p
}

// noticeSource is one provider's service.
type noticeSource interface {
	// read returns all the notices that it could read, and what kept it from reading others.
	read(ctx context.Context) ([]notice, error)
}

type notice struct {
	kind NoticeKind
	// what is in the provider's own words.
	what string
	// due is zero for a notice that has begun, or that never has a date.
	due time.Time
	// outlastsBoots is true for work that no reboot from inside the machine does.
	outlastsBoots bool
	// ends, unless it is zero, is when it will have been carried out.
	ends time.Time
	// imminent names a notice with no date that the machine's next boot serves.
	imminent string
	// badDate is a date that could not be read.
	badDate error
}

// dated gives the notice the date that a provider has written.
func (n notice) dated(layout, date string) notice {
	var err error
	if n.due, err = time.Parse(layout, date); err != nil {
		n.badDate = fmt.Errorf("%s has the date %q", n.what, date)
	}
	return n
}

// until gives it the end that a provider has written, if that can be read.
func (n notice) until(layout, date string) notice {
	n.ends, _ = time.Parse(layout, date)
	return n
}

func (n notice) String() string {
	if n.due.IsZero() {
		return fmt.Sprintf("%s (%s)", n.kind, n.what)
	}
	return fmt.Sprintf("%s (%s) at %s", n.kind, n.what, n.due.UTC().Format(time.RFC3339))
}

// The reasons of the notices that take a machine away.
const (
	ReasonPreemption  = "CloudPreemption"
	ReasonTermination = "CloudTermination"
)

var noticeReasons = []struct {
	kind   NoticeKind
	reason string
}{
	{Preemption, ReasonPreemption},
	{Termination, ReasonTermination},
	{Maintenance, "CloudMaintenance"},
	{Rebalance, "CloudRebalance"},
	{Migration, "CloudMigration"},
}

type cloudProbe struct {
	CloudOptions
	source noticeSource
}

func (p *cloudProbe) Check(ctx context.Context, in Input) Result {
	if p.source == nil {
		return result(Unknown, "CloudProviderUnknown", fmt.Sprintf("%q is none of aws, gce and azure", p.Provider))
	}
	notices, err := p.source.read(ctx)
	now := time.Now()
	notices = slices.DeleteFunc(notices, func(n notice) bool { return !slices.Contains(p.Kinds, n.kind) })
	pending, served, facts := p.sortOut(notices, in.Facts, now)
	r := p.judge(pending, err, now)
	if r.Reason == "NoNotice" && len(served) > 0 {
		r = result(OK, "NoticeServed", fmt.Sprintf("%s still lists %s, which is over", p.Provider, served[0]))
	}
	if err != nil {
		maps.Copy(facts, in.Facts) // the key that failed may still have its notice
	}
	r.Facts = facts
	return r
}

func (p *cloudProbe) judge(notices []notice, err error, now time.Time) Result {
	var due, later []notice
	for _, n := range notices {
		switch {
		case n.badDate != nil:
			err = cmp.Or(err, n.badDate)
		case n.due.After(now.Add(p.Within)):
			later = append(later, n)
		default:
			due = append(due, n)
		}
	}
	for _, gravest := range noticeReasons {
		if i := slices.IndexFunc(due, func(n notice) bool { return n.kind == gravest.kind }); i >= 0 {
			return result(Firing, gravest.reason, fmt.Sprintf("%s announces %s", p.Provider, due[i]))
		}
	}
	switch {
	case err != nil:
		return p.cannotTell(err)
	case len(later) > 0:
		next := slices.MinFunc(later, func(a, b notice) int { return a.due.Compare(b.due) })
		return result(OK, "NoticeNotDue", fmt.Sprintf("%s announces %s, which is more than %s away", p.Provider, next, p.Within))
	default:
		return result(OK, "NoNotice", string(p.Provider)+" has no notice for this machine")
	}
}

func (p *cloudProbe) cannotTell(err error) Result {
	cure := "check the provider, and give the pod the host's network (the chart's hostNetwork: true, or deploy/host-network.patch.yaml)"
	switch p.Provider {
	case AWS:
		cure += ", or raise the instance's metadata hop limit to 2"
	case GCE:
		cure += ", which Workload Identity does not filter"
	}
	switch {
	case errors.Is(err, errAzureStarting):
		return result(Unknown, "CloudStarting", err.Error())
	case errors.Is(err, errUnreachable):
		return result(Unknown, "CloudUnreachable", fmt.Sprintf("%s: %v; %s", p.Endpoint, err, cure))
	case errors.Is(err, errKeysHidden):
		return result(Unknown, "CloudKeysHidden", fmt.Sprintf("%s: %v; %s", p.Endpoint, err, cure))
	default:
		return result(Unknown, "CloudBadAnswer", fmt.Sprintf("%s: %v", p.Endpoint, err))
	}
}

func (p *cloudProbe) Close() error {
	if closer, ok := p.source.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
