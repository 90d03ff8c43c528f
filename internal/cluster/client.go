// Package cluster makes every call to the API server. It is built on rest with
// a scheme of a few groups, because the full clientset would double the binary.
// An agent's client never sends a request twice: a caller that is unsure reads again.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // a kubeconfig's auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"
)

const (
	// shortCall is only for the calls that the agent's loop waits for, since a busy server turns those away first.
	shortCall = 4 * time.Second
	longCall  = 30 * time.Second
	// grace lets a slow server say so itself. Silence beyond it means that the
	// connection is dead.
	grace = 2 * time.Second

	// agentPage keeps a page small for an agent's memory. commandPage is kubectl's.
	agentPage, commandPage = 100, 500
	// commandRetries is kubectl's too, and retryTime is how much longer a call may take for those.
	commandRetries = 10
	retryTime      = 30 * time.Second
)

// Options says how to reach the cluster.
type Options struct {
	// Without a Kubeconfig, one is found as kubectl would; in a pod, its
	// service account is used.
	Kubeconfig string
	// Overrides are what kubectl's flags say.
	Overrides clientcmd.ConfigOverrides
	// Namespace holds the Leases and the pause. Empty means all, for reading Leases.
	Namespace string
	Version   string
	// Command is true for a person's command. It asks again when the server says so, as kubectl does.
	Command bool
	// Observe, if set, is told of every request.
	Observe func(verb, code string)
}

// Client is safe for concurrent use.
type Client struct {
	rest            *rest.RESTClient
	dialer          *connrotation.Dialer
	namespace       string
	dryRun, command bool
	// crowded is true from a short call that the server has turned away until one that is quick.
	crowded *atomic.Bool
	clock   *serverClock
}

// New reads the credentials, and makes no request.
func New(o Options) (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.Kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &o.Overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; pass --kubeconfig or set KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), policyv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	c := &Client{namespace: o.Namespace, command: o.Command, crowded: &atomic.Bool{}, clock: &serverClock{}}
	dialer := &net.Dialer{Timeout: shortCall, KeepAlive: time.Minute}
	if o.Command {
		dialer.Timeout = longCall // kubectl's, which outlasts a silent name server
		config.Wrap(c.clock.follow)
	}
	c.dialer = connrotation.NewDialer(dialer.DialContext)
	config.Dial = c.dialer.DialContext
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.UserAgent = "taintd/" + o.Version
	config.WarningHandler = rest.NoWarnings{}
	// Callers pace themselves; a shared limiter would queue a taint behind a drain.
	config.QPS = -1
	if o.Observe != nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return observer{next, o.Observe} })
	}
	if c.rest, err = rest.RESTClientFor(config); err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	return c, nil
}

// DryRun returns a client whose writes the server checks but does not store.
func (c *Client) DryRun() *Client {
	serverDryRun := *c
	serverDryRun.dryRun = true
	return &serverDryRun
}

// Close ends all connections.
func (c *Client) Close() { c.dialer.CloseAll() }

// write starts a request that changes something.
func (c *Client) write(r *rest.Request) *rest.Request {
	if c.dryRun {
		r.Param("dryRun", metav1.DryRunAll)
	}
	return r
}

// do sends a request; into may be nil.
func (c *Client) do(ctx context.Context, r *rest.Request, timeout time.Duration, into runtime.Object) error {
	return c.within(ctx, r, timeout, func(ctx context.Context) error {
		result := r.Do(ctx)
		if err := result.Error(); err != nil || into == nil {
			return err
		}
		return result.Into(into)
	})
}

// doShort is do for the calls that the agent's loop waits for. A busy server lets a request queue for a quarter of
// its timeout, and all agents share one queue. So with a short timeout a taint would never get past others' evictions.
func (c *Client) doShort(ctx context.Context, r *rest.Request, into runtime.Object) error {
	timeout, began := shortCall, time.Now()
	if c.crowded.Load() {
		timeout = longCall
	}
	err := c.do(ctx, r, timeout, into)
	if StatusCode(err) == http.StatusTooManyRequests {
		c.crowded.Store(true)
	} else if time.Since(began) < shortCall/4 {
		c.crowded.Store(false)
	}
	return err
}

// within gives a request its attempts and its deadline, and has send make it.
func (c *Client) within(ctx context.Context, r *rest.Request, timeout time.Duration, send func(context.Context) error) error {
	limit, retries := timeout+grace, 0
	if c.command {
		limit, retries = limit+retryTime, commandRetries
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	r.MaxRetries(retries).Param("timeout", timeout.String())
	err := send(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		// HTTP/2 would send the next request down the same connection.
		c.dialer.CloseAll()
	}
	return err
}

// doJSON is do for the kinds that the scheme lacks, since each group would add to every agent's memory.
func (c *Client) doJSON(ctx context.Context, r *rest.Request, timeout time.Duration) (answer []byte, err error) {
	r.SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", runtime.ContentTypeJSON)
	err = c.within(ctx, r, timeout, func(ctx context.Context) error {
		result := r.Do(ctx)
		answer, _ = result.Raw() // Error has the server's own words
		return result.Error()
	})
	return answer, err
}

type list interface {
	runtime.Object
	GetContinue() string
	Reset()
}

// pages lists consistently, and calls each whenever page has been filled.
func (c *Client) pages(ctx context.Context, request func() *rest.Request, page list, each func()) error {
	size := agentPage
	if c.command {
		size = commandPage
	}
	for token := ""; ; {
		r := request().Param("limit", strconv.Itoa(size))
		if token != "" {
			r.Param("continue", token)
		}
		page.Reset()
		if err := c.do(ctx, r, longCall, page); err != nil {
			return err
		}
		each()
		if token = page.GetContinue(); token == "" {
			return nil
		}
	}
}

type observer struct {
	next    http.RoundTripper
	observe func(verb, code string)
}

func (o observer) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := o.next.RoundTrip(r)
	verb, code := r.Method, "error"
	if strings.Contains(r.URL.RawQuery, "watch=true") {
		verb = "WATCH"
	}
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	o.observe(verb, code)
	return response, err
}
