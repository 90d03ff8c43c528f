package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// promtool tests when the inhibitor fires. This has what a real Alertmanager then does, under the shipped configuration.
func TestAPlannedRebootPagesNobody(t *testing.T) {
	t.Parallel()
	const address = "127.0.0.1:9093"
	c := suite.Use(t)
	dir := c.TempDir()
	config := strings.Replace(c.Read(tools.Path("deploy/monitoring/alertmanager.yaml")), "https://hooks.slack.com/services/YOUR/WEBHOOK", "http://127.0.0.1:1", 1)
	c.Spawn(c.Tools.Overlaid("prometheus-alertmanager", "--config.file", c.Write(dir+"/config.yaml", config),
		"--storage.path", dir, "--web.listen-address", address, "--cluster.listen-address="))
	send := func(name, node, ends string) {
		c.Eventually("Alertmanager takes "+name, func() string {
			response, err := http.Post("http://"+address+"/api/v2/alerts", "application/json",
				strings.NewReader(fmt.Sprintf(`[{"labels": {"alertname": %q, "node": %q}, "startsAt": "2000-01-01T00:00:00Z", "endsAt": "%s-01-01T00:00:00Z"}]`, name, node, ends)))
			if err != nil {
				return err.Error()
			}
			defer response.Body.Close()
			return lab.Unless(response.StatusCode == http.StatusOK, response.Status)
		})
	}
	wantPages := func(want ...string) {
		c.Eventually(fmt.Sprint("the pages are ", want), func() string {
			_, answer := lab.Fetch("http://" + address + "/api/v2/alerts?inhibited=false&receiver=on-call")
			var alerts []struct{ Labels map[string]string }
			c.Must(json.Unmarshal([]byte(answer), &alerts))
			var got []string
			for _, a := range alerts {
				got = append(got, a.Labels["alertname"]+" "+a.Labels["node"])
			}
			slices.Sort(got)
			return lab.Unless(slices.Equal(got, want), fmt.Sprint(got))
		})
	}
	send("TaintdRebootInhibitor", "rebooting", "2100")
	for _, name := range []string{"KubeNodeNotReady", "KubeNodeUnreachable", "TaintdRebootStuck"} {
		send(name, "rebooting", "2100")
	}
	send("KubeNodeNotReady", "dead", "2100")
	wantPages("KubeNodeNotReady dead", "TaintdRebootStuck rebooting")
	send("TaintdRebootInhibitor", "rebooting", "2001")
	wantPages("KubeNodeNotReady dead", "KubeNodeNotReady rebooting", "KubeNodeUnreachable rebooting", "TaintdRebootStuck rebooting")
}
