package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/config"
)

func (e exam) gates(ctx context.Context) (found []Finding, denied error) {
	if e.configErr != nil {
		return nil, e.configErr
	}
	for _, g := range e.gateLists() {
		asked := map[string]bool{}
		for _, gate := range g.probes {
			address, err := url.Parse(gate.URL)
			if err != nil || asked[gate.URL] {
				continue
			}
			asked[gate.URL] = true
			switch why, err := e.silence(ctx, address); {
			case apierrors.IsForbidden(err):
				denied = err
			case err != nil:
				return nil, err
			case why != "":
				found = append(found, problem(Error, fmt.Sprintf("the %s gate of %s, at %s, would stay closed: %s", gate.Kind, g.owner, address.Host, why),
					"correct its url, or mend that Service")...)
			}
		}
	}
	return found, denied
}

// gateList is the gates of one budget, or of one entry of protect.
type gateList struct {
	owner  string
	probes []config.Probe
}

func (e exam) gateLists() (all []gateList) {
	for _, b := range e.Config.Budgets {
		all = append(all, gateList{"budget " + b.Name, b.HoldWhile})
	}
	for i, p := range e.Config.Protect {
		all = append(all, gateList{fmt.Sprint("protect ", i+1), slices.Concat(p.BeforeDrain, p.BeforeReboot)})
	}
	return all
}

// serviceOf reports false for a host that is no Service's name, as the agents would resolve it.
func (e exam) serviceOf(host string) (name, namespace string, is bool) {
	parts := strings.Split(strings.ToLower(strings.TrimSuffix(host, ".")), ".")
	switch {
	case host == "localhost" || len(content.IsDNS1123Label(parts[0])) > 0:
		return "", "", false
	case len(parts) == 1:
		return parts[0], e.Namespace, true
	default:
		return parts[0], parts[1], len(content.IsDNS1123Label(parts[1])) == 0 && (len(parts) == 2 || parts[2] == "svc")
	}
}

// silence is why a gate's Service would not answer, or "". A server that is no Service is not asked.
func (e exam) silence(ctx context.Context, address *url.URL) (why string, err error) {
	name, namespace, is := e.serviceOf(address.Hostname())
	if !is {
		return "", nil
	}
	c := e.Client.In(namespace)
	service, err := c.Service(ctx, name)
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	switch {
	case apierrors.IsNotFound(err) && resolves(ctx, address.Hostname()):
		return "", nil
	case apierrors.IsNotFound(err):
		return fmt.Sprintf("namespace %s has no Service %s", namespace, name), nil
	case err != nil || service.Spec.Type == corev1.ServiceTypeExternalName:
		return "", err
	}
	listed := slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return strconv.Itoa(int(p.Port)) == port })
	if !listed && service.Spec.ClusterIP != corev1.ClusterIPNone {
		return "the Service has no port " + port, nil
	}
	if ready, err := c.HasEndpoint(ctx, name); err != nil || !ready {
		return "the Service has no ready endpoint", err
	}
	// The API server passes a request on only to a pod, and only through a port that is listed.
	if !listed || len(service.Spec.Selector) == 0 {
		return "", nil
	}
	err = c.AskService(ctx, name, port, address)
	switch code := cluster.StatusCode(err); {
	case cluster.LacksRight(err) || errors.Is(err, context.Canceled):
		return "", err
	// These may want the gate's token or headers, which only the agents have.
	case err == nil || code == http.StatusUnauthorized || code == http.StatusForbidden || code == http.StatusBadRequest:
		return "", nil
	default:
		return "the Service does not answer: " + err.Error(), nil
	}
}

// resolves tells a name such as example.com from a Service's.
func resolves(ctx context.Context, host string) bool {
	if strings.Count(host, ".") != 1 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err := net.DefaultResolver.LookupHost(ctx, host+".")
	return err == nil
}
