package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/fleet"
	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
)

func TestAPatchNightOf600NodesFitsOneScreen(t *testing.T) {
	now := time.Unix(1e9, 0)
	s := fleet.Status{Nodes: 600}
	total := fleet.BudgetUse{Budget: "patch", Group: "total", MaxNodes: 20}
	for rack := range 30 {
		use := fleet.BudgetUse{Budget: "patch", Group: fmt.Sprint("rack=", rack), MaxNodes: 1}
		for i := range 20 {
			name := fmt.Sprintf("r%02d-%02d", rack, i)
			r := fleet.RuleStatus{Node: name, Rule: "patch", Since: now.Add(-time.Hour), MessageAt: now.Add(-3 * time.Minute)}
			if i == 0 && rack < 20 {
				r.State, r.Reason, r.Message, r.Doing = rule.Firing, "FileExists", "it exists", fmt.Sprintf("draining, %d pods left", rack+2)
				use.Holders, total.Holders = append(use.Holders, name), append(total.Holders, name)
			} else {
				r.State, r.Reason, r.Message = rule.Waiting, outage.BudgetExhausted, "no free slot"
				use.Waiting = append(use.Waiting, name)
			}
			s.Rules = append(s.Rules, r)
			s.Requests = append(s.Requests, fleet.Request{Node: name, Rule: "patch", Note: state.Note{By: "admin", At: r.Since, Reason: "kernel"}})
			s.NotReady = append(s.NotReady, fleet.Problem{Node: name, Message: `nodes "` + name + `" is forbidden`})
		}
		s.Budgets = append(s.Budgets, use)
	}
	s.Budgets = append(s.Budgets, total)
	s.Rules = append(s.Rules, fleet.RuleStatus{Node: "r29-19", Rule: "disk", State: rule.Firing, Message: "3% free\x1b[2J", MessageAt: now.Add(-4 * time.Minute)})

	var screen, full strings.Builder
	if err := errors.Join(statusTable{Status: s, now: now}.print(&screen), statusTable{Status: s, full: true, now: now}.print(&full)); err != nil {
		t.Fatal(err)
	}
	const want = `NODE RULE STATE TAINT SINCE WHY
r00-00 +19 patch firing - 60m on r00-00: draining, 2 pods left; it exists
r00-01 +579 patch held - 60m no free slot
r29-19 disk firing - - 3% free` + "\ufffd" + `[2J (as of 4m ago)

NODE REQUESTED BY SINCE REASON
r00-00 +599 patch admin 60m kernel

BUDGET GROUP USED HOLDERS WAITING
patch 30 groups 20/30 r00-00, r01-00, r02-00, r03-00, r04-00 and 15 more r00-01, r00-02, r00-03, r00-04, r00-05 and 575 more
patch total 20/20 r00-00, r01-00, r02-00, r03-00, r04-00 and 15 more -

600 nodes
the agent is not ready on r00-00, r00-01, r00-02, r00-03, r00-04 and 595 more: nodes "r00-00" is forbidden
`
	if got := regexp.MustCompile(` +`).ReplaceAllString(screen.String(), " "); got != want {
		t.Errorf("the screen is:\n%s", screen.String())
	}
	if lines := strings.Count(full.String(), "\n"); lines < 601+600+31 {
		t.Errorf("in full it has %d lines", lines)
	}
}
