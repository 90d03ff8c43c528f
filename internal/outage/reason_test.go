package outage

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestTheManualExplainsEveryReason(t *testing.T) {
	_, table, _ := strings.Cut(read(t, "docs/concepts.md"), "## Stages and reasons")
	for reason, meaning := range Reasons {
		row := regexp.MustCompile("(?m)^.*`" + string(reason) + "`.*$").FindString(table)
		if row == "" || meaning.Runbook && strings.HasSuffix(row, "| |") {
			t.Errorf("docs/concepts.md lacks %s, or what to do about it", reason)
		}
	}
}

func TestTheAlertsAndTheirTestsNameOnlyRealReasons(t *testing.T) {
	for _, path := range []string{"deploy/monitoring/alerts.yaml", "deploy/monitoring/alerts_test.yaml"} {
		matchers := regexp.MustCompile(`taintd_rule_waiting\{[^}]*reason[=!~]+"([^"]*)"`).FindAllStringSubmatch(read(t, path), -1)
		if len(matchers) == 0 {
			t.Errorf("%s names no reason", path)
		}
		for _, matcher := range matchers {
			for reason := range strings.SplitSeq(matcher[1], "|") {
				if _, known := Reasons[Reason(reason)]; !known {
					t.Errorf("%s names the unknown reason %q", path, reason)
				}
			}
		}
	}
}
