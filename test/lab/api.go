package lab

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// LeasesPath is where the shipped manifest keeps slots.
const LeasesPath = "/apis/coordination.k8s.io/v1/namespaces/taintd/leases"

func kubeconfig(server, ca, token string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "lab",
"contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
"clusters": [{"name": "lab", "cluster": {"server": %q, "certificate-authority-data": %q}}],
"users": [{"name": "lab", "user": {"token": %q}}]}`, server, base64.StdEncoding.EncodeToString([]byte(ca)), token)
}

// Transport trusts the API server, and uses no proxy.
func (c Cluster) Transport() *http.Transport {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.CA()))
	return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
}

func (c Cluster) send(token, method, path, body string) (*http.Response, error) {
	request, err := http.NewRequest(method, Server+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	switch {
	case method != http.MethodPatch:
		request.Header.Set("Content-Type", "application/json")
	case strings.HasSuffix(request.URL.Path, "/status"):
		request.Header.Set("Content-Type", "application/strategic-merge-patch+json")
	default:
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	return c.client.Do(request)
}

func answer(response *http.Response, err error) (int, string) {
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(body)
}

// Request calls the API server with JSON. The code is 0 if there is no answer.
// A PATCH is a merge patch, and strategic for a status.
func (c Cluster) Request(token, method, path, body string) (int, string) {
	return answer(c.send(token, method, path, body))
}

// Fetch is a plain GET inside the lab. The code is 0 if there is no answer.
func Fetch(url string) (int, string) {
	return answer((&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(url))
}

// Call is Request as the admin, and must succeed. into may be nil.
func (c Cluster) Call(method, path, body string, into runtime.Object) {
	c.Helper()
	code, reply := c.Request(AdminToken, method, path, body)
	if code/100 != 2 {
		c.Fatalf("%s %s: %d %s", method, path, code, reply)
	}
	if into != nil {
		c.Must(json.Unmarshal([]byte(reply), into))
	}
}

// Node reads a Node.
func (c Cluster) Node(name string) *corev1.Node {
	c.Helper()
	node := &corev1.Node{}
	c.Call(http.MethodGet, "/api/v1/nodes/"+name, "", node)
	return node
}

// PatchNode applies a merge patch as the admin.
func (c Cluster) PatchNode(name, patch string) {
	c.Helper()
	c.Call(http.MethodPatch, "/api/v1/nodes/"+name, patch, nil)
}

// Pods lists a namespace's pods that match a label selector.
func (c Cluster) Pods(namespace, selector string) []corev1.Pod {
	c.Helper()
	var list corev1.PodList
	c.Call(http.MethodGet, "/api/v1/namespaces/"+namespace+"/pods?labelSelector="+selector, "", &list)
	return list.Items
}

// Slots lists a budget's Leases.
func (c Cluster) Slots(budget string) []coordinationv1.Lease {
	c.Helper()
	var list coordinationv1.LeaseList
	c.Call(http.MethodGet, LeasesPath+"?labelSelector=taintd.io/budget="+budget, "", &list)
	return list.Items
}

// WaitSlots waits until a budget has that many Leases.
func (c Cluster) WaitSlots(budget string, want int) {
	c.Helper()
	c.Eventually(fmt.Sprintf("budget %s has %d slots taken", budget, want), func() string {
		got := len(c.Slots(budget))
		return Unless(got == want, fmt.Sprint(got))
	})
}

// Token returns a token bound to an agent's pod, as the kubelet would mount it.
func (c Cluster) Token(pod *corev1.Pod) string {
	c.Helper()
	var reply authenticationv1.TokenRequest
	c.Call(http.MethodPost, "/api/v1/namespaces/"+pod.Namespace+"/serviceaccounts/taintd/token",
		fmt.Sprintf(`{"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": %q, "uid": %q}}}`, pod.Name, pod.UID), &reply)
	return reply.Status.Token
}

// AddNodeObject creates a Node that no kubelet backs, from its labels and spec
// in JSON. It returns the token that an agent's pod on that Node would have.
func (c Cluster) AddNodeObject(name, labels, spec string) string {
	c.Helper()
	c.Call(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": %q, "labels": %s}, "spec": %s}`, name, labels, spec), nil)
	var pod corev1.Pod
	c.Call(http.MethodPost, "/api/v1/namespaces/taintd/pods", fmt.Sprintf(`{"metadata": {"generateName": "agent-"},
		"spec": {"nodeName": %q, "serviceAccountName": "taintd", "tolerations": [{"operator": "Exists"}],
		"containers": [{"name": "taintd", "image": "none"}]}}`, name), &pod)
	return c.Token(&pod)
}

// AwaitPolicy waits until the admission policies are enforced as they are stored now. The
// API server loads policies in the background, all at once, so a policy that is
// made later vouches for the earlier ones.
func (c Cluster) AwaitPolicy() {
	c.Helper()
	name := "marker-" + strings.ToLower(rand.Text())
	const group = "/apis/admissionregistration.k8s.io/v1/"
	c.Call(http.MethodPost, group+"validatingadmissionpolicies", fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {
		"matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}]},
		"validations": [{"expression": "object.metadata.name != '%[1]s'"}]}}`, name), nil)
	c.Call(http.MethodPost, group+"validatingadmissionpolicybindings", fmt.Sprintf(`{"metadata": {"name": %q},
		"spec": {"policyName": %[1]q, "validationActions": ["Deny"]}}`, name), nil)
	c.Eventually("the policy is enforced", func() string {
		code, body := c.Request(AdminToken, http.MethodPost, "/api/v1/namespaces/default/configmaps?dryRun=All", fmt.Sprintf(`{"metadata": {"name": %q}}`, name))
		return Unless(code == http.StatusUnprocessableEntity, body)
	})
	c.Call(http.MethodDelete, group+"validatingadmissionpolicybindings/"+name, "", nil)
	c.Call(http.MethodDelete, group+"validatingadmissionpolicies/"+name, "", nil)
}

// Taints are a Node's, sorted and joined by spaces, without Kubernetes' own.
func Taints(node *corev1.Node) string {
	var all []string
	for _, t := range node.Spec.Taints {
		if !strings.HasPrefix(t.Key, "node.kubernetes.io/") {
			all = append(all, t.ToString())
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// WaitTaints waits until Taints of a Node is want.
func (c Cluster) WaitTaints(name, want string) {
	c.Helper()
	c.Eventually(fmt.Sprintf("%s has the taints %q", name, want), func() string {
		node := c.Node(name)
		return Unless(Taints(node) == want, fmt.Sprintf("%q, with %v and %v", Taints(node), node.Annotations, node.Status.Conditions))
	})
}

// WaitCondition waits until a rule's condition is "Status/Reason", or is
// missing if want is "/", and until its message has some words. It returns the message.
func (c Cluster) WaitCondition(name, rule, want string, words ...string) (message string) {
	c.Helper()
	c.Eventually(fmt.Sprintf("rule %s on %s is %s %q", rule, name, want, words), func() string {
		var found corev1.NodeCondition
		for _, condition := range c.Node(name).Status.Conditions {
			if string(condition.Type) == "taintd.io/"+rule {
				found = condition
			}
		}
		got := string(found.Status) + "/" + found.Reason
		message = found.Message
		lacksWords := slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(message, word) })
		return Unless(got == want && !lacksWords, got+": "+message)
	})
	return message
}
