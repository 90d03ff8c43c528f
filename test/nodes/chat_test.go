package nodes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

const alertmanagerAddress = "127.0.0.1:9093"

// In kube-prometheus, an InfoInhibitor fires in each namespace that has only info alerts, and silences those.
const (
	kubePrometheusInhibition = `inhibit_rules:
  - {source_matchers: ['alertname = "InfoInhibitor"'], target_matchers: ['severity = "info"'], equal: [namespace]}`
	infoInhibitors = `[{"labels": {"alertname": "InfoInhibitor"}, "endsAt": "2100-01-01T00:00:00Z"},
		{"labels": {"alertname": "InfoInhibitor", "namespace": "taintd"}, "endsAt": "2100-01-01T00:00:00Z"}]`
)

// chat is a room that gets its messages from a real Alertmanager, under the shipped configuration.
type chat struct {
	cluster
	mu       sync.Mutex
	messages []string
}

func (c cluster) startChat() *chat {
	c.t.Helper()
	room := &chat{cluster: c}
	receiver := httptest.NewServer(room)
	c.Cleanup(receiver.Close)
	const slack = "https://hooks.slack.com/services/YOUR/WEBHOOK"
	shipped, dir := c.Read(tools.Path("deploy/monitoring/alertmanager.yaml")), c.TempDir()
	if strings.Count(shipped, "://") != 1 || !strings.Contains(shipped, slack) {
		c.t.Fatal("the example would send to another address than the test's")
	}
	// The Operator adds that matcher to an AlertmanagerConfig's route.
	config := strings.NewReplacer(slack, receiver.URL, "- matchers: [", `- matchers: ['namespace = "taintd"', `, "inhibit_rules:", kubePrometheusInhibition).Replace(shipped)
	c.Spawn(c.Tools.Overlaid("prometheus-alertmanager", "--config.file", c.Write(dir+"/config.yaml", config),
		"--storage.path", dir, "--web.listen-address", alertmanagerAddress, "--cluster.listen-address="))
	c.Eventually("Alertmanager has the inhibitors", func() string {
		response, err := http.Post("http://"+alertmanagerAddress+"/api/v2/alerts", "application/json", strings.NewReader(infoInhibitors))
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		return lab.Unless(response.StatusCode == http.StatusOK, response.Status)
	})
	return room
}

func (c *chat) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message struct{ Attachments []struct{ Text string } }
	if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, attachment := range message.Attachments {
		c.messages = append(c.messages, attachment.Text)
	}
	fmt.Fprint(w, "ok")
}

// wantEachStepOnce is for a rule that has rebooted every node.
func (c *chat) wantEachStepOnce(rule string) {
	c.t.Helper()
	var want []string
	for _, name := range names {
		for _, step := range []string{"back", "drained", "rebooting"} {
			want = append(want, fmt.Sprintf("%s is %s (rule %s)", name, step, rule))
		}
	}
	c.Eventually("the chat has each step", func() string {
		c.mu.Lock()
		defer c.mu.Unlock()
		return lab.Unless(slices.Equal(slices.Sorted(slices.Values(c.messages)), want), fmt.Sprintf("%q", c.messages))
	})
}
