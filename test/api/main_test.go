// Package api tests the real binary against a real API server. Its Nodes are
// only objects, and its hosts are folders. Every agent has the token of a pod
// on its Node, under the shipped RBAC and admission policies.
package api

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// Many tests need a cluster to themselves, so there are several.
var suite = lab.Suite{Labs: 2}

func TestMain(m *testing.M) {
	os.Exit(suite.Main(m, func() lab.Cluster {
		c := lab.Start(lab.Console{}, lab.Options{Bare: true})
		install(c, tools.Path("deploy/daemonset.yaml"))
		return c
	}))
}

// install applies a manifest, with the edits that a user makes to allow a label
// and an autoscaler's keys.
func install(c lab.Cluster, manifest string) {
	c.Helper()
	c.Apply(strings.NewReplacer(
		"labelKeys\n      expression: >-\n        []", "labelKeys\n      expression: >-\n        [\"hardware\"]",
		`["maintenance",`, `["maintenance","status-taint.cluster-autoscaler.kubernetes.io/*",`,
	).Replace(c.Read(manifest)))
	c.AwaitPolicy()
}

// useManifests installs those of a tree for the rest of the test.
func useManifests(c lab.Cluster, path func(string) string) {
	c.Helper()
	c.Kubectl("apply", "-f", path("deploy/drain.yaml"))
	install(c, path("deploy/daemonset.yaml"))
	c.Cleanup(func() {
		c.Kubectl("delete", "--ignore-not-found", "-f", "deploy/drain.yaml")
		install(c, tools.Path("deploy/daemonset.yaml"))
	})
}

const (
	maintenance = "maintenance=true:NoExecute"
	fault       = "taintd.io/fault=yes:NoSchedule"
	softFault   = "taintd.io/fault=yes:PreferNoSchedule"

	// These rules fire while the file of their name exists.
	maintenanceRule = "\n- {name: maintenance, file: {path: /maintenance}, interval: 1h, taint: " + maintenance + "}"
	faultRule       = "\n- {name: fault, file: {path: /fault}, interval: 1h, taint: " + fault + "}"
)

// with adds fields to a rule.
func with(rule, fields string) string { return strings.TrimSuffix(rule, "}") + ", " + fields + "}" }

// host is a Node, a folder for its root, and the agent that last ran on it.
type host struct {
	lab.Cluster
	t                             *testing.T
	name, root, token, kubeconfig string
	// binary is the agent that launch starts, with env added to its environment.
	binary  string
	env     []string
	agent   *lab.Process
	address string
	// listening is address, for other goroutines.
	listening atomic.Pointer[string]
	// witnessed is for catchUp.
	witnessed bool
}

var hosts atomic.Int64

// parallelHost is for the tests that leave the rest of the cluster alone. A
// budget counts its rules' taints on every Node, so a test with one either runs
// alone, or has a rule and a key of its own.
func parallelHost(t *testing.T) *host {
	t.Helper()
	t.Parallel()
	return soleHost(t)
}

func newHost(t *testing.T, labels, spec string) *host {
	t.Helper()
	h := &host{Cluster: suite.Use(t), t: t, name: fmt.Sprintf("host-%03d", hosts.Add(1))}
	h.root, h.binary = h.TempDir(), lab.Binary()
	h.put("/etc/hostname", "somebody-else")
	h.token = h.AddNodeObject(h.name, labels, spec)
	h.kubeconfig = h.WriteKubeconfig(lab.Server, h.CA(), h.token)
	t.Cleanup(func() {
		if t.Failed() && h.agent != nil {
			t.Logf("log of %s:\n%s", h.name, h.agent.Log())
		}
		h.Request(lab.AdminToken, http.MethodDelete, "/api/v1/nodes/"+h.name, "")
	})
	return h
}

func soleHost(t *testing.T) *host {
	t.Helper()
	return newHost(t, "{}", "{}")
}

func (h *host) configFile(rules string) string {
	return h.Write(h.TempDir()+"/taintd.yaml", "apiVersion: taintd.io/v1\nkind: Config\nrules:"+rules+"\n")
}

// launch starts an agent. Top-level keys may follow the rules.
func (h *host) launch(rules string, args ...string) {
	h.t.Helper()
	if h.witnessed {
		rules = witnessRule + rules
	}
	cmd := h.Command(h.binary, append([]string{
		"run", "--config", h.configFile(rules), "--node-name", h.name, "--host-root", h.root,
		"--kubeconfig", h.kubeconfig, "--listen", "127.0.0.1:0",
	}, args...)...)
	cmd.Env = append(cmd.Env, h.env...)
	h.agent = h.Spawn(cmd)
	h.address = h.waitLog(`listen=(\S+)`)[1]
	h.listening.Store(new(h.address))
}

// start is launch, and waits until the agent is ready.
func (h *host) start(rules string, args ...string) {
	h.t.Helper()
	h.launch(rules, args...)
	h.waitRoute("/readyz", http.StatusOK, "")
}

// restart replaces the agent.
func (h *host) restart(rules string) {
	h.t.Helper()
	h.agent.Kill()
	h.start(rules)
}

func (h *host) waitLog(pattern string) (match []string) {
	h.t.Helper()
	h.Eventually("the log has "+pattern, func() string {
		match = regexp.MustCompile(pattern).FindStringSubmatch(h.agent.Log())
		return lab.Unless(match != nil, h.agent.Log())
	})
	return match
}

func (h *host) waitRoute(route string, code int, contains string) {
	h.t.Helper()
	h.Eventually(fmt.Sprintf("%s answers %d %q", route, code, contains), func() string {
		got, body := lab.Fetch("http://" + h.address + route)
		return lab.Unless(got == code && strings.Contains(body, contains), fmt.Sprint(got, " ", body))
	})
}

func (h *host) put(path, content string) { h.Write(filepath.Join(h.root, path), content) }
func (h *host) drop(path string)         { h.Must(os.RemoveAll(filepath.Join(h.root, path))) }

func (h *host) wantTaints(taints ...string) {
	h.t.Helper()
	slices.Sort(taints)
	h.WaitTaints(h.name, strings.Join(taints, " "))
}

func (h *host) wantCondition(rule, want string, words ...string) string {
	h.t.Helper()
	return h.WaitCondition(h.name, rule, want, words...)
}

// cycle shows that the agent reacts by event: its rule polls once an hour.
func (h *host) cycle() {
	h.t.Helper()
	h.put("/maintenance", "")
	h.wantTaints(maintenance)
	h.drop("/maintenance")
	h.wantTaints()
}

func (h *host) wantHistory(history *lab.History[corev1.Node], want ...string) {
	h.t.Helper()
	if got := h.TaintHistory(history, h.name); !slices.Equal(got, want) {
		h.t.Errorf("the Node's taints went through %q, want %q", got, want)
	}
}

func (h *host) annotate(key, value string) {
	h.t.Helper()
	h.PatchNode(h.name, fmt.Sprintf(`{"metadata": {"annotations": {%q: %s}}}`, key, value))
}

// events returns the messages of the Node's Events with that reason.
func (h *host) events(reason string) (messages []string) {
	h.t.Helper()
	var list corev1.EventList
	h.Call(http.MethodGet, "/api/v1/namespaces/default/events?fieldSelector=involvedObject.name="+h.name+",reason="+reason, "", &list)
	for _, e := range list.Items {
		messages = append(messages, e.Message)
	}
	return messages
}

func (h *host) wantEvent(reason, contains string) {
	h.t.Helper()
	h.Eventually("there is an Event "+reason, func() string {
		messages := h.events(reason)
		return lab.Unless(slices.ContainsFunc(messages, func(m string) bool { return strings.Contains(m, contains) }), fmt.Sprint(messages))
	})
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

// replace is put for a file that the agent must never see half written.
func (h *host) replace(path, content string) {
	h.put(path+".new", content)
	h.Must(os.Rename(filepath.Join(h.root, path+".new"), filepath.Join(h.root, path)))
}
