package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)\n```")

// Each way of each entry gets nodes of its own. It changes every agent's rights, so it runs alone.
func TestEveryAlertEndsByItsRunbookEntry(t *testing.T) {
	c := suite.Use(t)
	useManifests(c, tools.Path)
	c.Cleanup(func() { c.Request(lab.AdminToken, http.MethodDelete, pausePath, "") })
	runbook := c.Read(tools.Path("docs/runbook.md"))
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(c.Read(tools.Path("deploy/monitoring/alerts.yaml")), -1) {
		alert := match[1]
		_, entry, _ := strings.Cut(runbook, "\n### "+alert+"\n")
		entry, _, _ = strings.Cut(entry, "\n### ")
		blocks := shellBlock.FindAllStringSubmatch(entry, -1)
		if len(blocks) < 2 || troubles[alert] == nil {
			t.Errorf("%s needs an entry with a look and a way out, and a trouble that brings it about", alert)
			continue
		}
		for i, way := range blocks[1:] {
			t.Run(fmt.Sprint(alert, "-", i+1), func(t *testing.T) {
				newDrill(t, alert, fmt.Sprint(strings.ToLower(alert), "-", i+1)).run(blocks[0][1], way[1])
			})
		}
	}
}

// drill is one way out of one alert.
type drill struct {
	// The machine is the one that the alert names. other may have a part in that, and the bystander has none.
	*machine
	other, bystander *machine
	alert, rule      string
	// byHand does what a way's comment asks for, and ended checks what else must hold at the end. Both may be nil.
	byHand, ended func()
	// powerless is true while a host that goes down stays down.
	powerless bool
	// verdict is the phase in which the pod of a task or a verify ends, or "" if none comes.
	verdict    string
	prometheus string
}

func newDrill(t *testing.T, alert, rule string) *drill {
	d := &drill{machine: newMachine(t, ""), alert: alert, rule: rule}
	d.other, d.bystander = machineOn(soleHost(t), ""), machineOn(soleHost(t), "")
	return d
}

func (d *drill) machines() []*machine { return []*machine{d.machine, d.other, d.bystander} }

// install starts the agents on sound hosts. In rules, RULE is the drill's name, and TAINT its taint.
func (d *drill) install(rules string) {
	for _, m := range d.machines() {
		m.rules, m.witnessed = strings.NewReplacer("RULE", d.rule, "TAINT", ownTaint(d.rule)).Replace(rules), true
		m.put("/healthy", "")
		m.kernelLog(calm)
		m.startRebooter()
		m.launch()
	}
	for _, m := range d.machines() {
		m.catchUp()
	}
	d.startPrometheus()
	d.Eventually("all agents have been scraped, and none is missed", func() string {
		_, answer := lab.Fetch("http://" + d.prometheus + "/api/v1/query?query=" + url.QueryEscape(`count(up{job="taintd"} == 1) == 3 unless on () ALERTS`))
		return lab.Unless(strings.Contains(answer, `"3"`), answer)
	})
}

func (d *drill) run(look, way string) {
	history := d.RecordNode(d.bystander.name)
	troubles[d.alert](d)
	fill := strings.NewReplacer("NODE", d.name, "OTHER", d.other.name, "RULE", d.rule, "TEXT", "drill").Replace

	var command string
	d.until("the alert fires", func() bool { command = d.firing(); return command != "" })
	if command != fill(look) {
		d.t.Errorf("the alert says to run %q, and its entry %q", command, fill(look))
	}
	if code, output := d.typeIn(command); code > 1 || !strings.Contains(output, d.name) {
		d.t.Errorf("%s exits %d with:\n%s", command, code, output)
	}
	if d.firing() == "" {
		d.t.Fatal("the alert has ended by itself")
	}
	for line := range strings.Lines(fill(way)) {
		if strings.HasPrefix(line, "#") {
			d.byHand()
		} else if code, output := d.typeIn(line); code != 0 {
			d.t.Fatalf("%s exits %d with:\n%s", line, code, output)
		}
	}
	d.until("the alert has ended", func() bool { return d.firing() == "" })
	if d.ended != nil {
		d.ended()
	}
	d.bystander.catchUp()
	if d.bystander.wantHistory(history, ""); d.bystander.requests.Load() > 0 {
		d.t.Error("a sound node was to reboot")
	}
}

func (d *drill) typeIn(line string) (code int, output string) {
	args := strings.Fields(line)
	cmd := d.Taintd(args[1:]...)
	if args[0] == "kubectl" {
		cmd = d.KubectlCommand(args[1:]...)
	}
	p := d.Spawn(cmd)
	d.until(line+" has ended", p.Ended)
	return p.Wait(), p.Log()
}

// until waits, and meanwhile does the work of the hosts and of a DaemonSet.
func (d *drill) until(what string, done func() bool) {
	d.t.Helper()
	d.Eventually(what, func() string {
		for _, m := range d.machines() {
			if m.asked.Load() && !d.powerless {
				m.put("/healthy", "")
				m.drop("/update")
				m.restart()
			}
		}
		d.runDaemonSet()
		return lab.Unless(done(), d.agent.Log())
	})
}

func (d *drill) runDaemonSet() {
	pod := "/api/v1/namespaces/default/pods/" + d.name + "-work"
	_, node := d.Request(lab.AdminToken, http.MethodGet, "/api/v1/nodes/"+d.name, "")
	switch code, _ := d.Request(lab.AdminToken, http.MethodGet, pod, ""); {
	case !strings.Contains(node, `"hardware":"work"`) || d.verdict == "":
		if code == http.StatusOK {
			d.finishPod("work")
		}
	case code == http.StatusNotFound:
		d.addPod("work", ownedBy("DaemonSet"), "")
		d.Call(http.MethodPatch, pod+"/status", fmt.Sprintf(`{"status": {"phase": %q}}`, d.verdict), nil)
	}
}

// startPrometheus runs the shipped alerts, with all their waits cut short.
func (d *drill) startPrometheus() {
	rules := strings.NewReplacer("interval: 30s", "interval: 1s", "taintd:trouble * 60 + time()", "taintd:trouble * 0 + time() - 1", "14 * 86400", "0", "time() - 1800", "time()").
		Replace(regexp.MustCompile(`(?m)^ +for: .*\n`).ReplaceAllString(d.Read(tools.Path("deploy/monitoring/alerts.yaml")), ""))
	exporters := httptest.NewServer(http.HandlerFunc(d.export))
	d.Cleanup(exporters.Close)
	config := "global: {scrape_interval: 1s}\nrule_files: [alerts.yaml]\nscrape_configs:\n"
	target := strings.TrimPrefix(exporters.URL, "http://")
	config += fmt.Sprintf("- {job_name: kube-state-metrics, static_configs: [{targets: [%q]}]}\n- job_name: taintd\n  static_configs:\n", target)
	for _, m := range d.machines() {
		config += fmt.Sprintf("  - {targets: [%q], labels: {node: %s, __param_node: %[2]s}}\n", target, m.name)
	}
	dir, listener := d.TempDir(), d.Listen()
	d.prometheus = listener.Addr().String()
	d.Must(listener.Close())
	d.Write(dir+"/alerts.yaml", rules)
	d.Spawn(d.Command(d.Tools.Prometheus, "--config.file", d.Write(dir+"/config.yaml", config), "--storage.tsdb.path", dir+"/data",
		"--web.listen-address", d.prometheus))
}

// export gives each agent an address that outlasts its restarts, and stands in for kube-state-metrics.
func (d *drill) export(out http.ResponseWriter, r *http.Request) {
	out.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for _, m := range d.machines() {
		switch r.FormValue("node") {
		case m.name:
			code, scrape := lab.Fetch("http://" + *m.listening.Load() + "/metrics")
			if code != http.StatusOK {
				out.WriteHeader(http.StatusBadGateway)
			}
			fmt.Fprint(out, scrape)
		case "":
			if code, _ := d.Request(lab.AdminToken, http.MethodGet, "/api/v1/nodes/"+m.name, ""); code == http.StatusOK {
				fmt.Fprintf(out, "kube_node_info{node=%q} 1\n", m.name)
			}
		}
	}
}

// firing returns the alert's command, or "" while it does not fire.
func (d *drill) firing() string {
	var answer struct {
		Data struct {
			Alerts []struct{ Labels, Annotations map[string]string }
		}
	}
	if code, body := lab.Fetch("http://" + d.prometheus + "/api/v1/alerts"); code == http.StatusOK {
		d.Must(json.Unmarshal([]byte(body), &answer))
	}
	for _, a := range answer.Data.Alerts {
		if a.Labels["alertname"] == d.alert && slices.Contains([]string{"", d.name}, a.Labels["node"]) {
			return a.Annotations["command"]
		}
	}
	return ""
}
