package nodes

import (
	"regexp"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
)

const onCall = header + `budgets: {maintenance: {maxNodes: 1}}
rules:
- {name: maintenance, systemd: {units: [maintenance.target]}, taint: ` + draining + `, drain: true, budget: maintenance}
- {name: patch, file: {path: /run/reboot-required}, taint: taintd.io/patch:NoSchedule}
`

// show logs a command's output, which the manual quotes. It returns it with single spaces.
func (c cluster) show(args ...string) string {
	c.t.Helper()
	output := c.Run(c.Taintd(args...))
	c.t.Logf("$ taintd %s\n%s", strings.Join(args, " "), output)
	return regexp.MustCompile(` +`).ReplaceAllString(output, " ")
}

func TestOneStatusTellsWhatIsGoingOn(t *testing.T) {
	c := use(t, "")
	c.Kubectl("apply", "-f", "deploy/drain.yaml")
	t.Cleanup(func() {
		c.Try(c.Taintd("resume", "--all"))
		c.Kubectl("annotate", "node", "n3", "taintd.io/state-")
		c.Try(c.Taintd("maintenance", "stop", "--all", "--wait", "--timeout", "1m"))
		c.reinstall()
	})
	c.restartWith(onCall)
	c.Kubectl("annotate", "node", "n3", "--overwrite", `taintd.io/state={"version": 2}`)
	c.addPod("first", "n1", "")
	c.addPod("second", "n1", "")
	c.show("maintenance", "start", "n1", "--reason", "swap a fan")
	c.WaitCondition("n1", "maintenance", "True/DrainBlocked")
	c.show("maintenance", "start", "n2", "--reason", "new disk")
	c.WaitCondition("n2", "maintenance", "True/BudgetExhausted")
	c.show("pause", "patch", "--reason", "checkout is slow")
	c.Eventually("the agent on n3 says why it is not ready", func() string {
		status := c.Run(c.Taintd("status"))
		return lab.Unless(regexp.MustCompile(`not ready on n3: .*newer taintd`).MatchString(status), status)
	})
	c.wantText(c.show("status"), "rule patch paused by admin", "checkout is slow",
		"n1 maintenance firing "+draining, "draining, 2 pods left; blocked by default/first (no controller", "default/second",
		"n2 maintenance held "+waiting, "n1 maintenance admin", "swap a fan", "maintenance - 1/1 n1 n2")

	c.Kubectl("delete", "pod", "first", "--grace-period", "1")
	if status := c.show("status", "n1"); strings.Contains(status, "default/first") || !strings.Contains(status, "draining, 1 pod left") {
		t.Errorf("a pod that has gone still counts:\n%s", status)
	}
	c.Kubectl("delete", "pod", "second", "--grace-period", "1")
	c.show("wait", "n1", "--timeout", "1m")
	c.WaitCondition("n1", "maintenance", "True/Drained")
	c.show("maintenance", "stop", "n1", "--wait")

	c.Kubectl("delete", "--raw", "/api/v1/namespaces/default/events") // in one call, since earlier tests have left hundreds
	c.restartAgent("n1")
	c.wantText(c.show("history", "n1", "--since", "5m"), "n1 maintenance admin added "+draining+", the cordon swap a fan",
		"n1 maintenance admin drained swap a fan", "n1 maintenance admin removed "+draining+", the cordon the request has ended")
}
