package config

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/taintd/taintd/pkg/health"
)

// The variables that a URL or a query may have.
const (
	nodeIP   = "$(NODE_IP)"
	nodeName = "$(NODE_NAME)"
)

var variable = regexp.MustCompile(`\$\([A-Za-z_]+\)`)

// forNode makes a probe from texts with their variables filled in.
func forNode(build func(fill func(string) string) health.Probe) func(Host) health.Probe {
	return func(h Host) health.Probe {
		address, err := netip.ParseAddr(os.Getenv("NODE_IP"))
		if err != nil {
			address = netip.MustParseAddr("127.0.0.1") // outside a pod, the node is this machine
		}
		named := true
		probe := build(func(text string) string {
			named = named && (h.NodeName != "" || !strings.Contains(text, nodeName))
			return strings.ReplaceAll(withAddress(text, address), nodeName, h.NodeName)
		})
		if !named {
			return unnamedNode{}
		}
		return probe
	}
}

// openPattern matches a query that ends inside a label's regular expression.
var openPattern = regexp.MustCompile("[=!]~\\s*[\"'`][^\"'`]*$")

// withAddress fills in nodeIP. An IPv6 address gets brackets where it is a URL's host, or has a port after it.
func withAddress(text string, address netip.Addr) string {
	parts := strings.Split(text, nodeIP)
	filled := parts[0]
	for _, rest := range parts[1:] {
		switch isHost := strings.HasSuffix(filled, "//") || strings.HasSuffix(filled, "@") || strings.HasPrefix(rest, ":"); {
		case address.Is4():
			filled += address.String()
		case openPattern.MatchString(filled):
			// Plain brackets would make a class of it. These are optional, and need no backslash.
			filled += "[[]?" + address.String() + "[]]?"
		case isHost:
			filled += "[" + address.String() + "]"
		default:
			filled += address.String()
		}
		filled += rest
	}
	return filled
}

// unnamedNode stands in for a probe that would ask about nobody, and find nothing wrong.
type unnamedNode struct{}

func (unnamedNode) Check(context.Context, health.Input) health.Result {
	return health.Result{Verdict: health.Unknown, Reason: "NodeNameUnknown", Message: "the probe uses " + nodeName + "; set NODE_NAME"}
}

func withAnyNode(source string) string {
	return strings.NewReplacer(nodeIP, "node", nodeName, "node").Replace(source)
}

func (f field) knownVariables(source string) {
	for _, name := range variable.FindAllString(source, -1) {
		if name != nodeIP && name != nodeName {
			f.fail(fmt.Sprintf("%s is unknown, and would match nothing; use %s or %s", name, nodeName, nodeIP))
		}
	}
}

func (f field) url(example string) string {
	source, ok := f.required(example)
	parsed, err := url.Parse(withAnyNode(source))
	if ok && (err != nil || parsed.Hostname() == "" || strings.Contains(parsed.Host, "$") || parsed.Scheme != "http" && parsed.Scheme != "https") {
		f.fail("is not an http or https URL; write one like " + example)
	}
	return source
}

// headers returns them under their canonical names. An error never quotes a value, which may be a secret.
func (f field) headers() map[string]string {
	o, headers := f.object(), map[string]string{}
	for _, key := range o.keys {
		name := http.CanonicalHeaderKey(key)
		value, _ := o.get(key).required("team-a")
		switch _, repeated := headers[name]; {
		case !httpguts.ValidHeaderFieldName(key):
			o.get(key).fail("is not a header's name; write one like X-Scope-OrgID")
		case repeated:
			o.get(key).fail("is set twice, in different capitals; keep one")
		case !httpguts.ValidHeaderFieldValue(value):
			o.get(key).fail("has a line break or a control character; remove it")
		case variable.MatchString(value):
			o.get(key).fail("has a variable, and none is filled in here; write the value itself")
		}
		headers[name] = value
	}
	return headers
}

func httpProbe(o object) Probe {
	source := o.get("url").url("http://" + nodeIP + ":9400/health")
	timeout := o.get("timeout").duration(3 * time.Second)
	if timeout == 0 || timeout > time.Minute {
		o.get("timeout").fail("use more than 0s and at most 1m")
	}
	return Probe{
		Fault: true, Network: true, URL: source, Timeout: timeout, Deadline: timeout + time.Second, subject: subject(values("url", source)),
		warning: sharedServerWarning(source),
		New: forNode(func(fill func(string) string) health.Probe {
			return health.NewHTTP(health.HTTPOptions{URL: fill(source), Timeout: timeout})
		}),
	}
}

func prometheusProbe(o object) Probe {
	source := o.get("url").url("http://prometheus.monitoring:9090")
	query, _ := o.get("query").required(`ALERTS{severity="critical",alertstate="firing"}`)
	o.get("query").knownVariables(query)
	o.get("query").warnOfNoBreakSpace(query)
	tokenFile, _ := o.get("bearerTokenFile").text()
	headers := o.get("headers").headers()
	if _, set := headers["Authorization"]; set && tokenFile != "" {
		o.get("headers").fail("has Authorization, which bearerTokenFile sets too; keep one")
	}
	return Probe{
		Fault: true, Network: true, URL: trivialQuery(source), subject: subject(values("url", source), values("query", query)),
		warning: sharedServerWarning(source, query),
		New: forNode(func(fill func(string) string) health.Probe {
			return health.NewPrometheus(health.PrometheusOptions{URL: fill(source), Query: fill(query), BearerTokenFile: tokenFile, Headers: headers})
		}),
	}
}

// trivialQuery is one that any Prometheus at this address answers at no cost.
func trivialQuery(source string) string {
	const route = "/api/v1/query"
	address, _, _ := strings.Cut(source, "?")
	return strings.TrimSuffix(strings.TrimSuffix(address, "/"), route) + route + "?query=1"
}
