package nodes

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
)

func TestMaintenanceMovesPodsAndGivesTheNodeBack(t *testing.T) {
	c := use(t, "")
	const grace = 8 * time.Second
	c.Apply(lab.Deployment("web", 1, prefersN1))
	c.addPod("late", "n1", fmt.Sprintf(`{"key": "maintenance", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": %v}`, grace.Seconds()))
	c.addPod("stays", "n1", `{"key": "maintenance", "operator": "Exists"}`)
	for _, app := range []string{"web", "late", "stays"} {
		c.waitPods(app, "n1")
	}
	agent, late := c.AgentPod("n1"), lab.Record[corev1.Pod](c.Cluster, "/api/v1/namespaces/default/pods?labelSelector=app=late")

	began := time.Now()
	c.On("n1", "systemctl start maintenance.target")
	c.WaitTaints("n1", maintenance)
	c.waitPods("web", "n2")
	c.waitPods("late")
	for _, v := range late.Versions() {
		if v.Object.DeletionTimestamp != nil && v.Seen.Sub(began) < grace {
			t.Fatalf("the pod with tolerationSeconds left after %s", v.Seen.Sub(began))
		}
	}
	c.waitPods("stays", "n1")
	if now := c.AgentPod("n1"); now.UID != agent.UID || now.Status.ContainerStatuses[0].RestartCount > 0 {
		t.Error("the agent did not stay")
	}
	c.WaitTaints("n2", "")
	c.wantText(c.Kubectl("describe", "node", "n1"), "taintd.io/maintenance", "TaintAdded", "maintenance.target is active")

	c.On("n1", "systemctl stop maintenance.target")
	c.WaitTaints("n1", "")
	c.Kubectl("rollout", "restart", "deployment/web")
	c.waitPods("web", "n1")
}

// agentStatus is the kernel's view of the agent's process on a node.
func (c cluster) agentStatus(name string) string {
	return c.On(name, `cat "$(grep -l '^Name:.taintd$' /proc/[0-9]*/status 2>/dev/null | head -n 1)"`)
}

func TestTheAgentIsUnprivileged(t *testing.T) {
	c := use(t, "")
	c.wantText(c.agentStatus("n1"), "Uid:\t65534\t65534", "CapPrm:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2")
}

func TestAPodsTokenIsConfinedToItsNode(t *testing.T) {
	c := use(t, "")
	mounted, _ := filepath.Glob(c.Inside("n1", "/var/lib/kubelet/pods/"+string(c.AgentPod("n1").UID)+"/volumes/*projected/*/token"))
	if len(mounted) != 1 {
		t.Fatalf("the pod's token is in %v", mounted)
	}
	token := c.Read(mounted[0])
	c.Kubectl("taint", "node", "n1", "admin:PreferNoSchedule")
	t.Cleanup(func() { c.Kubectl("taint", "node", "n1", "admin-") })
	c.Kubectl("annotate", "node", "n1", `taintd.io/request={"other": {}}`)
	t.Cleanup(func() { c.Kubectl("annotate", "node", "n1", "taintd.io/request-") })
	lease := func(name, node string) string {
		return fmt.Sprintf(`{"metadata": {"name": %q, "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": %q, "uid": %q}]},
			"spec": {"holderIdentity": %[2]q}}`, name, node, c.Node(node).UID)
	}
	c.Call(http.MethodPost, lab.LeasesPath, lease("theirs", "n2"), nil)
	t.Cleanup(func() { c.Call(http.MethodDelete, lab.LeasesPath+"/theirs", "", nil) })

	const n1, n2, patch = "/api/v1/nodes/n1", "/api/v1/nodes/n2", http.MethodPatch
	const configMaps = "/api/v1/namespaces/taintd/configmaps"
	const admins = `{"key": "admin", "effect": "PreferNoSchedule"}`
	taints := func(list string) string { return `{"spec": {"taints": [` + list + `]}}` }
	event := func(node string) string {
		return `{"metadata": {"name": "e"}, "involvedObject": {"kind": "Node", "name": "` + node + `"}}`
	}
	for what, r := range map[string]struct{ method, path, body, refusal string }{
		"its own taint":     {patch, n1, taints(admins + `, {"key": "taintd.io/x", "effect": "NoSchedule"}`), ""},
		"its own condition": {patch, n1 + "/status", `{"status": {"conditions": [{"type": "taintd.io/x", "status": "True"}]}}`, ""},
		"its own Lease":     {http.MethodPost, lab.LeasesPath, lease("mine", "n1"), ""},
		"its own Event":     {http.MethodPost, "/api/v1/namespaces/default/events", event("n1"), ""},

		"another node's taints":     {patch, n2, taints(`{"key": "maintenance", "effect": "NoExecute"}`), "only the Node that its pod runs on"},
		"another node's conditions": {patch, n2 + "/status", `{"status": {"conditions": [{"type": "taintd.io/x", "status": "True"}]}}`, "only the Node"},
		"adding a foreign taint":    {patch, n1, taints(admins + `, {"key": "other", "effect": "NoExecute"}`), "taint key other is not in the allow-list"},
		"removing a foreign taint":  {patch, n1, taints(""), "taint key admin is not in the allow-list"},
		"changing a foreign taint":  {patch, n1, taints(`{"key": "admin", "effect": "NoExecute"}`), "taint key admin"},
		"adding a label":            {patch, n1, `{"metadata": {"labels": {"other": "x"}}}`, "label key other is not in the allow-list"},
		"removing a label":          {patch, n1, `{"metadata": {"labels": {"kubernetes.io/os": null}}}`, "label key kubernetes.io/os"},
		"a label through status":    {patch, n1 + "/status", `{"metadata": {"labels": {"other": "x"}}}`, "label key other"},
		"another annotation":        {patch, n1, `{"metadata": {"annotations": {"taintd.io/ignore": "*"}}}`, "the only annotation"},
		"a request":                 {patch, n1, `{"metadata": {"annotations": {"taintd.io/request": "{}"}}}`, "the only annotation"},
		"a request through status":  {patch, n1 + "/status", `{"metadata": {"annotations": {"taintd.io/request": "{}"}}}`, "the only annotation"},
		"ending a request":          {patch, n1, `{"metadata": {"annotations": {"taintd.io/request": null}}}`, "the only annotation"},
		"a reset":                   {patch, n1, `{"metadata": {"annotations": {"taintd.io/reset": "x"}}}`, "the only annotation"},
		"making the pause":          {http.MethodPost, configMaps, `{"metadata": {"name": "taintd-pause"}}`, "cannot create"},
		"changing the pause":        {patch, configMaps + "/taintd-pause", `{"data": null}`, "cannot patch"},
		"replacing the pause":       {http.MethodPut, configMaps + "/taintd-pause", `{"metadata": {"name": "taintd-pause"}}`, "cannot update"},
		"deleting the pause":        {http.MethodDelete, configMaps + "/taintd-pause", "", "cannot delete"},
		"another ConfigMap":         {http.MethodGet, configMaps + "/taintd", "", "cannot get"},
		"unschedulable":             {patch, n1, `{"spec": {"unschedulable": true}}`, "unschedulable only with"},
		"the rest of the spec":      {patch, n1, `{"spec": {"providerID": "x"}}`, "the rest of its spec"},
		"a finalizer":               {patch, n1, `{"metadata": {"finalizers": ["example.com/x"]}}`, "finalizers"},
		"the Ready condition":       {patch, n1 + "/status", `{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`, "the only status"},
		"the capacity":              {patch, n1 + "/status", `{"status": {"capacity": {"cpu": "99"}}}`, "the only status"},
		"deleting its Node":         {http.MethodDelete, n1, "", "cannot delete"},
		"a Lease for another node":  {http.MethodPost, lab.LeasesPath, lease("forged", "n2"), "only Leases that its own Node holds"},
		"deleting another's Lease":  {http.MethodDelete, lab.LeasesPath + "/theirs", "", "only Leases that its own Node holds"},
		"changing another's Lease":  {patch, lab.LeasesPath + "/theirs", `{"spec": {"holderIdentity": "n1"}}`, "cannot patch"},
		"another node's Event":      {http.MethodPost, "/api/v1/namespaces/default/events", event("n2"), "only about its own Node"},
		"reading pods":              {http.MethodGet, "/api/v1/pods", "", "cannot list"},
		"reading secrets":           {http.MethodGet, "/api/v1/namespaces/taintd/secrets", "", "cannot list"},
	} {
		code, reply := c.Request(token, r.method, r.path+"?dryRun=All", r.body)
		refused := slices.Contains([]int{http.StatusForbidden, http.StatusUnprocessableEntity}, code) && strings.Contains(reply, r.refusal)
		if r.refusal == "" && code/100 != 2 || r.refusal != "" && !refused {
			t.Errorf("%s: got %d %.400s; want the refusal %q", what, code, reply, r.refusal)
		}
	}
}

// Every test here runs under this setting, those of the chart too.
func TestTheAgentsStartWhereCriticalPodsNeedAQuota(t *testing.T) {
	c := use(t, "")
	const pod = `{"metadata": {"name": "critical"}, "spec": {"priorityClassName": "system-node-critical", "containers": [{"name": "c", "image": "none"}]}}`
	if code, reply := c.Request(lab.AdminToken, http.MethodPost, "/api/v1/namespaces/default/pods?dryRun=All", pod); !strings.Contains(reply, "insufficient quota") {
		t.Fatalf("a namespace with no quota takes a critical pod: %d %.300s", code, reply)
	}
	for _, name := range names {
		if class := c.AgentPod(name).Spec.PriorityClassName; class != "system-node-critical" {
			t.Errorf("the agent on %s has the class %q", name, class)
		}
	}
}

func TestARollingUpdateDuringMaintenanceLeavesNoGap(t *testing.T) {
	c := use(t, "")
	c.On("n1", "systemctl start maintenance.target")
	c.WaitTaints("n1", maintenance)
	history, old := c.RecordNode("n1"), c.AgentPod("n1")
	c.Kubectl("-n", "taintd", "rollout", "restart", "daemonset/taintd")
	c.Kubectl("-n", "taintd", "rollout", "status", "daemonset/taintd", "--timeout", "2m")
	if c.AgentPod("n1").UID == old.UID {
		t.Fatal("the agent was not replaced")
	}
	c.wantHistory(history, "n1", maintenance)
}

func TestAForbiddenConfigurationStopsAtItsFirstNode(t *testing.T) {
	c := use(t, "")
	c.configure(header + "rules: [{name: a, file: {path: /a}, taint: example.com/a:NoSchedule}]")
	c.Kubectl("-n", "taintd", "rollout", "restart", "daemonset/taintd")
	var refuser string
	refusing := func() (count, ready int) {
		for _, pod := range c.Pods("taintd", agentLabel) {
			if lab.Ready(&pod) {
				ready++
			} else if pod.Status.PodIP != "" && pod.DeletionTimestamp == nil {
				if _, why := lab.Fetch("http://" + pod.Status.PodIP + ":9850/readyz"); strings.Contains(why, "taint key example.com/a is not in the allow-list") {
					refuser = pod.Name
					count++
				}
			}
		}
		return count, ready
	}
	c.Eventually("one agent says why it is not ready", func() string {
		count, _ := refusing()
		return lab.Unless(count == 1, fmt.Sprint(count))
	})
	c.Eventually("the kubelet has found it not ready", func() string {
		events := c.Kubectl("-n", "taintd", "get", "events", "--field-selector", "reason=Unhealthy,involvedObject.name="+refuser)
		return lab.Unless(strings.Contains(events, "statuscode: 503"), events)
	})
	c.Eventually("the controller has had its turn", func() string { return c.controllerLags("taintd", "taintd", agentLabel) })
	if count, ready := refusing(); count != 1 || ready != len(names)-1 {
		t.Errorf("%d agents have the new rules and %d are ready", count, ready)
	}
}
