package nodes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
)

const (
	checkFailed = "taintd.io/check:NoSchedule"
	// Its for is longer than the time between two runs, and shorter than a few.
	byCheck = header + `rules:
- {name: check, systemd: {units: [check.service], when: failed}, interval: 1h, for: 3s, taint: ` + checkFailed + `}
- {name: daemon, systemd: {units: [daemon.service], when: failed}, interval: 1h}
`
)

// addUnits writes units that last until the test ends.
func (c cluster) addUnits(name string, units map[string]string) {
	c.t.Helper()
	var all []string
	for unit, content := range units {
		c.Write(lab.NodeRoot(name)+"/etc/systemd/system/"+unit, content)
		all = append(all, unit)
	}
	c.On(name, "systemctl daemon-reload")
	c.t.Cleanup(func() {
		c.On(name, fmt.Sprintf("cd /etc/systemd/system; systemctl stop %s; rm %[1]s; systemctl daemon-reload; systemctl reset-failed", strings.Join(all, " ")))
	})
}

func TestAFailedCheckStandsUntilARunSucceeds(t *testing.T) {
	for _, kind := range []string{"oneshot", "simple"} {
		t.Run(kind, func(t *testing.T) {
			c := use(t, byCheck)
			c.addUnits("n1", map[string]string{
				"check.service": "[Service]\nType=" + kind + "\nExecStart=sh -c 'sleep 1.5; test -e /run/passes && echo passed >>/run/passes'\n",
				"check.timer":   "[Timer]\nOnActiveSec=1ms\nOnUnitInactiveSec=700ms\nAccuracySec=10ms\n",
			})
			t.Cleanup(func() { c.On("n1", "rm -f /run/passes") })
			history := c.RecordNode("n1")
			c.On("n1", "systemctl start check.timer")
			c.WaitTaints("n1", checkFailed)
			// Most of these restarts fall into a run.
			for range 3 {
				c.restartAgent("n1")
			}
			c.wantHistory(history, "n1", "", checkFailed)

			c.On("n1", "touch /run/passes")
			c.WaitTaints("n1", "")
			c.Eventually("the check has passed for longer than the rule's for", func() string {
				runs := c.Read(c.Inside("n1", "/run/passes"))
				return lab.Unless(strings.Count(runs, "passed") >= 4, runs)
			})
			c.wantHistory(history, "n1", "", checkFailed, "")
		})
	}
}

func TestADaemonThatRunsAgainHasRecovered(t *testing.T) {
	c := use(t, byCheck)
	c.addUnits("n2", map[string]string{
		"daemon.service": "[Service]\nExecStart=sleep infinity\n",
		"daemon.timer":   "[Timer]\nOnActiveSec=1ms\nAccuracySec=10ms\n", // it only delays the start
	})
	c.On("n2", "systemctl start daemon.timer daemon.service; systemctl kill --signal KILL daemon.service")
	c.WaitCondition("n2", "daemon", "True/UnitFailed")
	c.On("n2", "systemctl start daemon.service")
	c.WaitCondition("n2", "daemon", "False/UnitsOK")
}
