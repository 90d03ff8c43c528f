package nodes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const (
	patching = "taintd.io/patch=true:NoSchedule"
	// gateAddress can be reached from pods.
	gateAddress = "10.77.0.1:9091"
)

// night is the shipped example, installed by the chart alone.
type night struct {
	cluster
	trouble atomic.Bool
	// dryRun puts the next install in one.
	dryRun bool
	// rebooted has a node for each reboot. whileDown runs before it boots again.
	rebooted  []string
	whileDown func(name string)
}

func useNight(t *testing.T) *night {
	t.Helper()
	n := &night{cluster: useHelm(t), whileDown: func(string) {}}
	n.startAlerting()
	n.Kubectl("create", "namespace", "taintd")
	n.Kubectl("-n", "taintd", "create", "secret", "generic", "prometheus", "--from-literal", "token=secret")
	t.Cleanup(func() {
		if t.Failed() {
			_, status := n.Try(n.Taintd("status"))
			t.Log(status)
		}
		n.Try(n.Taintd("resume", "--all", "--namespace", "taintd"))
		n.Kubectl("-n", "taintd", "delete", "secret", "prometheus")
		n.Kubectl("delete", "deployments,pdb,pods", "--all", "--grace-period", "1")
		for _, name := range names {
			n.On(name, "rm -f /run/reboot-required /etc/healthy")
		}
		n.Run(n.Helm("uninstall", "taintd", "-n", "taintd", "--wait", "--cascade", "foreground"))
		n.Run(n.Taintd("cleanup"))
	})
	return n
}

// startAlerting runs a Prometheus with one critical alert, which follows trouble.
func (n *night) startAlerting() {
	n.t.Helper()
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "trouble", map[bool]int{true: 1}[n.trouble.Load()])
	}))
	n.Cleanup(exporter.Close)
	dir := n.TempDir()
	n.Write(dir+"/alerts.yaml", "groups: [{name: g, rules: [{alert: DatabaseDown, expr: trouble > 0, labels: {severity: critical}}]}]")
	config := n.Write(dir+"/prometheus.yaml", fmt.Sprintf(`{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [alerts.yaml],
		scrape_configs: [{job_name: j, static_configs: [{targets: [%q]}]}]}`, exporter.Listener.Addr()))
	n.Spawn(exec.Command(n.Tools.Prometheus, "--config.file", config, "--storage.tsdb.path", dir+"/data", "--web.listen-address", gateAddress))
}

// install changes the example's window, its Prometheus and its waits, and adds a rule.
func (n *night) install(opens time.Time, values ...string) {
	n.t.Helper()
	zone, err := time.LoadLocation("Europe/Berlin")
	n.Must(err)
	opens = opens.In(zone)
	example := strings.NewReplacer(
		`days: [sat], from: "22:00", to: "04:00"`, fmt.Sprintf("days: [%s], from: %q, to: %q", opens.Weekday(), opens.Format(time.TimeOnly), opens.Add(3*time.Hour).Format("15:04")),
		"url: http://prometheus.monitoring:9090", "url: http://"+gateAddress+"\n          bearerTokenFile: /etc/prometheus/token",
		"settle: 5m", "settle: 3s", "delay: 3m", "delay: 1s", "offset 1h", "offset 1s",
	).Replace(n.Read(tools.Path("examples/patch-night.yaml"))) + "  - {name: sick, file: {path: /etc/healthy, when: missing}}\n  - {name: noise, file: {path: /run/noise}, severity: info}\n" +
		fmt.Sprintln("dryRun:", n.dryRun)
	for _, name := range names {
		n.On(name, "touch /etc/healthy")
	}
	n.Run(n.Helm(append([]string{
		"upgrade", "--install", "taintd", "deploy/chart", "-n", "taintd", "--set", "maxUnavailable=100%",
		"--set-file", "config=" + n.Write(n.TempDir()+"/taintd.yaml", example),
		"--set-json", `extraVolumes=[{"name": "token", "secret": {"secretName": "prometheus"}}]`,
		"--set-json", `extraVolumeMounts=[{"name": "token", "mountPath": "/etc/prometheus"}]`,
	}, values...)...))
	n.awaitAgents()
}

// until waits for something, and meanwhile is the nodes' power supply.
func (n *night) until(what string, done func() bool) {
	n.t.Helper()
	n.Eventually(what, func() string {
		for _, name := range names {
			if !n.Halted(name) {
				continue
			}
			for _, pod := range n.Pods("default", "") {
				if pod.Spec.NodeName == name {
					n.t.Errorf("%s rebooted under %s", name, pod.Name)
				}
			}
			n.rebooted = append(n.rebooted, name)
			n.whileDown(name)
			n.Boot(name)
		}
		return lab.Unless(done(), fmt.Sprint("the reboots ", n.rebooted))
	})
}

// wantNoReboot gives every agent its turn. One that waits for the budget asks for it again. Then each reports
// the rule noise twice, and it writes a condition only once it has acted on all that it knows.
func (n *night) wantNoReboot(why string) {
	n.t.Helper()
	reads := func(address string) float64 {
		_, scrape := lab.Fetch("http://" + address + "/metrics")
		count, _ := lab.Metric(scrape, `taintd_api_requests_total{code="200",verb="GET"}`)
		return count
	}
	await := func(what string, done func() bool) {
		n.t.Helper()
		n.Eventually(what, func() string {
			for _, name := range names {
				if n.Halted(name) || n.reason(name, "patch") == "Rebooting" {
					n.t.Fatalf("%s reboots %s", name, why)
				}
			}
			return lab.Unless(done(), "no sign of that")
		})
	}
	for _, name := range names {
		if slices.Contains([]string{"BudgetExhausted", "PeersUnavailable"}, n.reason(name, "patch")) {
			address := n.address(name)
			before := reads(address)
			await(name+" has asked again", func() bool { return reads(address) > before })
		}
		n.On(name, "touch /run/noise")
		await(name+" reports the noise", func() bool { return n.reason(name, "noise") == "FileExists" })
		n.On(name, "rm /run/noise")
		await(name+" reports its end", func() bool { return n.reason(name, "noise") == "FileMissing" })
	}
}

func (n *night) reason(name, rule string) string {
	for _, c := range n.Node(name).Status.Conditions {
		if string(c.Type) == "taintd.io/"+rule {
			return c.Reason
		}
	}
	return ""
}

func (n *night) isBack(name string) bool {
	return !n.Halted(name) && lab.Taints(n.Node(name)) == "" && n.reason(name, "patch") == "FileMissing"
}

func TestPatchNight(t *testing.T) {
	n := useNight(t)
	n.trouble.Store(true)
	n.Apply(lab.Deployment("web", 2, `"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
		[{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}}]}},`))
	n.Kubectl("create", "pdb", "web", "--selector", "app=web", "--min-available", "1")
	n.Kubectl("rollout", "status", "deployment/web", "--timeout", "2m")
	nodes, pods := lab.Record[corev1.Node](n.Cluster, "/api/v1/nodes"), lab.Record[corev1.Pod](n.Cluster, "/api/v1/namespaces/default/pods")
	for _, name := range names {
		n.On(name, "touch /run/reboot-required")
	}
	n.rehearse(nodes, pods)
	n.install(time.Now().Add(40 * time.Second))
	for _, name := range names {
		n.WaitCondition(name, "patch", "True/OutsideWindow")
	}
	room, monitor := n.startChat(), n.startPrometheus()
	n.show("status")
	n.show("explain", n.Pods("default", "app=web")[0].Spec.NodeName, "--rule", "patch")

	n.until("a node is at the gate", func() bool {
		return slices.ContainsFunc(names, func(name string) bool { return n.reason(name, "patch") == "GateClosed" })
	})
	n.wantText(n.show("status"), "DatabaseDown")
	n.wantNoReboot("while an alert fired")
	allowed := time.Now()
	n.trouble.Store(false)

	// The second comes back sick.
	n.whileDown = func(name string) {
		if len(n.rebooted) == 2 {
			n.Must(os.Remove(lab.NodeRoot(name) + "/etc/healthy"))
		}
	}
	n.until("one has gone down", func() bool { return len(n.rebooted) == 1 })
	n.show("status")
	n.until("the second is back", func() bool { return len(n.rebooted) == 2 && n.reason(n.rebooted[1], "patch") == "NotSettled" })
	n.wantNoReboot("beside a sick node")
	n.wantText(n.show("status"), "NotSettled", "rule sick is not ok")
	n.wantReport()
	n.On(n.rebooted[1], "touch /etc/healthy")
	n.until("all are back", func() bool { return len(n.rebooted) == 3 && n.isBack(n.rebooted[2]) })
	n.WaitSlots("patch", 0)
	if got := slices.Sorted(slices.Values(n.rebooted)); !slices.Equal(got, names) {
		t.Errorf("the reboots were %v", n.rebooted)
	}
	n.wantOneAtATime(nodes, allowed)
	n.wantAlwaysAReadyPod(pods)
	room.wantEachStepOnce("patch")
	monitor.wantPanel("Planned work, such as a patch night", 0, 0, 0, 0, 3)
	if raised := monitor.query(`max_over_time(ALERTS{alertstate="firing", severity!="none"}[1h])`); len(raised) > 0 {
		t.Errorf("the night raised %v", raised)
	}
	n.show("history", n.rebooted[0], "--since", allowed.Format(time.RFC3339))
}

func (n *night) wantOneAtATime(nodes *lab.History[corev1.Node], allowed time.Time) {
	n.t.Helper()
	out := map[string]bool{}
	for _, v := range nodes.Versions() {
		_, excluded := v.Object.Labels[corev1.LabelNodeExcludeBalancers]
		if delete(out, v.Object.Name); lab.Taints(v.Object) == patching {
			out[v.Object.Name] = true
		}
		if len(out) > 1 || len(out) > 0 && v.Seen.Before(allowed) || excluded != out[v.Object.Name] || v.Object.Spec.Unschedulable != excluded {
			n.t.Fatalf("%v are out %s after the alert's end, and %s has %v and %v", out, v.Seen.Sub(allowed), v.Object.Name, v.Object.Labels, v.Object.Spec)
		}
	}
}

func (n *night) wantAlwaysAReadyPod(pods *lab.History[corev1.Pod]) {
	n.t.Helper()
	ready, moved := map[string]bool{}, 0
	for i, v := range pods.Versions() {
		if delete(ready, v.Object.Name); v.Deleted {
			moved++
		} else if lab.Ready(v.Object) {
			ready[v.Object.Name] = true
		}
		if i > 0 && len(ready) == 0 {
			n.t.Fatalf("no pod was ready at version %d", i)
		}
	}
	if moved < 2 {
		n.t.Errorf("only %d pods moved", moved)
	}
}

func TestAPauseAndEachHoldKeepANodeFromRebooting(t *testing.T) {
	n := useNight(t)
	opened := time.Now().Add(-time.Minute)
	n.install(opened)
	n.wantUnprivilegedRebooter("n1")
	n.Apply(lab.Deployment("web", 1, prefersN1))
	n.Kubectl("create", "pdb", "web", "--selector", "app=web", "--min-available", "1")
	n.waitPods("web", "n1")
	n.Kubectl("wait", "pdb/web", "--for", "jsonpath={.status.currentHealthy}=1")
	n.On("n1", "touch /run/reboot-required")
	n.WaitCondition("n1", "patch", "True/DrainBlocked")

	n.show("pause", "patch", "--reason", "checkout is slow, ticket 4711")
	n.WaitCondition("n1", "patch", "True/Paused")
	n.Kubectl("delete", "pdb", "web")
	n.Kubectl("-n", "taintd", "delete", "pods", "-l", agentLabel)
	n.awaitAgents()
	n.install(opened, "--set", "logLevel=debug")
	n.WaitCondition("n1", "patch", "True/Paused")
	n.waitPods("web", "n1")
	n.show("status")
	n.Kubectl("delete", "deployment", "web")
	n.waitPods("web")
	n.wantNoReboot("under a pause")

	// Each hold begins before the last one ends.
	n.On("n1", "systemctl start maintenance.target")
	n.WaitCondition("n1", "maintenance", "True/Drained")
	n.show("resume", "patch")
	n.WaitCondition("n1", "patch", "True/RebootBlocked", "rule maintenance fires")
	n.wantNoReboot("under maintenance.target")
	n.show("maintenance", "start", "n1", "--reason", "swap a fan", "--wait")
	n.On("n1", "systemctl stop maintenance.target")
	n.wantNoReboot("under a request")
	n.wantText(n.show("status", "n1"), "no reboot while rule maintenance is requested by admin", "swap a fan")
	n.Kubectl("cordon", "n2")
	n.Cleanup(func() { n.Kubectl("uncordon", "n2") })
	n.On("n2", "touch /run/reboot-required")
	n.WaitCondition("n2", "patch", "True/RebootBlocked", "cordoned")

	// The patch has left n1 to the person, so it starts anew. The cordoned node uses up the budget for that.
	n.show("maintenance", "stop", "n1")
	n.WaitCondition("n1", "patch", "True/PeersUnavailable", "n2 (cordoned)")
	n.wantNoReboot("under a cordon")
	n.On("n2", "rm /run/reboot-required")
	n.WaitCondition("n2", "patch", "False/FileMissing")
	n.Kubectl("uncordon", "n2")
	n.until("n1 is back", func() bool { return len(n.rebooted) == 1 && n.isBack("n1") })
}

func (n *night) wantUnprivilegedRebooter(name string) {
	n.t.Helper()
	processes, _ := filepath.Glob(n.Inside(name, "/proc/[0-9]*"))
	i := slices.IndexFunc(processes, func(dir string) bool {
		command, _ := os.ReadFile(dir + "/cmdline") // it may have ended
		return strings.Contains(string(command), "taintd\x00rebooter")
	})
	if i < 0 {
		n.t.Fatal("no rebooter runs")
	}
	n.wantText(n.Read(processes[i]+"/status"), "Uid:\t0\t0", "CapPrm:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2")
	tokens, _ := filepath.Glob(processes[i] + "/root/var/run/secrets/*/*/*")
	host, _ := filepath.Glob(processes[i] + "/root/host/*/*")
	if len(tokens) > 0 || len(host) != 1 || filepath.Base(host[0]) != "dbus" {
		n.t.Errorf("the rebooter has %v and %v", tokens, host)
	}
}
