package cli

import (
	"testing"
	"time"

	"github.com/taintd/taintd/internal/model"
)

var patchNight = model.Setup{Example: "patch-night", Nodes: 2}

func TestWaitNamesTheRuleThatHasTheNode(t *testing.T) {
	w := newServedWorld(t, patchNight)
	w.do("a pod blocks", "patch fires", "4 minutes pass")
	w.want("wait n1 --timeout 1s", "rule patch has the node", "--rule patch", "exit 1")
}

func TestAStoppedRebootHasFailed(t *testing.T) {
	w := newServedWorld(t, patchNight)
	w.do("a pod blocks", "start patch --reboot", "4 minutes pass", "stop patch", "all calms down")
	w.want("report", "n1 patch failed", "given back before its reboot")

	w.do("start patch --reboot", "all calms down")
	w.want("report -o json", `"outcome": "done"`, `"reboots": 1`)
	w.do("start patch", "4 minutes pass", "stop patch", "all calms down")
	w.want("report -o json", `"outcome": "done"`, `"reboots": 0`)
}

func TestAReportShowsWhatADryRunWouldHaveTaken(t *testing.T) {
	w := newServedWorld(t, patchNight)
	w.do("dry-run patch", "patch fires", "90 minutes pass")
	w.want("report", "n1 patch dryRun 90m", "would add taintd.io/")
	w.do("patch passes", "90 minutes pass")
	w.want("report -o json", `"done": 0`, `"outcome": "dryRun"`)
	w.do("a day passes")
	w.want("report", "no rule has taken a node")
	w.want("report --since 7d", "n1 patch dryRun")

	w.do("patch fires", "undo dry-run patch", "all calms down")
	w.want("report -o json", `"outcome": "done"`)
}

func TestWhatIsPrintedDoesNotDependOnTheLocalClock(t *testing.T) {
	w := newServedWorld(t, patchNight)
	w.do("patch fires", "n2: patch fires", "4 minutes pass", "it boots", "it is Ready", "4 minutes pass")
	for _, line := range []string{"status", "report", "report --since 1m", "history --since 5m"} {
		w.skew = 0
		want := w.run(line)
		for _, w.skew = range []time.Duration{-10 * time.Minute, 10 * time.Minute} {
			if got := w.run(line); got != want {
				t.Errorf("with a clock that is off by %s, taintd %s prints\n%s\nand not\n%s", w.skew, line, got, want)
			}
		}
	}
}
