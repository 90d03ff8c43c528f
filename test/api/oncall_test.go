package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

func TestIgnoreKeepsOtherOverrides(t *testing.T) {
	h := parallelHost(t)
	h.put("/fault", "")
	h.put("/maintenance", "")
	h.annotate("taintd.io/ignore", `"Other, maintenance"`)
	h.start(faultRule + maintenanceRule)
	h.wantTaints(fault)
	h.wantCondition("fault", "True/FileExists")
	ignore := func(args ...string) (int, string) {
		return h.Try(h.Taintd(append([]string{"ignore", h.name}, args...)...))
	}
	wantList := func(want string) {
		t.Helper()
		if got := h.Node(h.name).Annotations["taintd.io/ignore"]; got != want {
			t.Errorf("the annotation is %q, not %q", got, want)
		}
	}
	if code, output := ignore("--rule", "fualt"); code != 2 || !strings.Contains(output, `unknown rule "fualt"`) {
		t.Errorf("a misspelt rule: exit %d, %s", code, output)
	}
	ignore("--rule", "fault", "--reason", "false alarm")
	wantList("other,maintenance,fault")
	h.wantTaints()
	h.wantCondition("fault", "False/Ignored", "ignored by admin", "false alarm")
	wantText(t, strings.Join(strings.Fields(h.Run(h.Taintd("history", h.name))), " "), "fault admin removed "+fault+" false alarm")

	ignore("--rule", "*")
	if code, output := ignore("--rule", "fault", "--undo"); code != 2 || !strings.Contains(output, "ignores every rule") {
		t.Errorf("an undo that would change nothing: exit %d, %s", code, output)
	}
	for _, rule := range []string{"*", "fault", "other"} {
		ignore("--rule", rule, "--undo")
	}
	wantList("maintenance")
	h.wantTaints(fault)
	if notes, kept := h.Node(h.name).Annotations["taintd.io/ignore-notes"]; kept {
		t.Errorf("the notes %s are left", notes)
	}
}

func TestStatusFollowsAMessageAndWatches(t *testing.T) {
	h := parallelHost(t)
	h.start("\n- {name: state, file: {path: /state, matches: bad}, interval: 50ms}")
	h.wantCondition("state", "False/FileMissing")
	watch := h.Spawn(h.Taintd("status", h.name, "--watch"))
	shows := func(part string) {
		t.Helper()
		h.Eventually("the watch shows "+part, func() string { return lab.Unless(strings.Contains(watch.Log(), part), watch.Log()) })
	}
	shows("/state does not exist")
	h.replace("/state", "bad fan")
	shows("bad fan")
	h.replace("/state", "bad disk")
	shows("bad disk")
	watch.Signal(syscall.SIGINT)
	if code := watch.Wait(); code != 0 {
		t.Errorf("an interrupted watch exits %d", code)
	}
}

type budgetUse struct {
	Budget           string
	MaxNodes         int
	Holders, Waiting []string
}

func TestABudgetShowsItsPresentLimitAndWhoWaits(t *testing.T) {
	t.Parallel()
	const taint = "taintd.io/shown:NoSchedule"
	rules := func(limit string) string {
		return "\n- {name: shown, file: {path: /shown}, taint: " + taint + ", budget: shown}\nbudgets: {shown: {maxNodes: " + limit + ", per: shown}}"
	}
	var hosts []*host
	for range 4 {
		hosts = append(hosts, newHost(t, `{"shown": "a"}`, "{}"))
	}
	for i, h := range hosts[:3] {
		h.put("/shown", "")
		h.start(rules("50%"))
		h.wantCondition("shown", []string{"True/FileExists", "True/FileExists", "True/BudgetExhausted"}[i])
	}
	want := func(limit int) {
		t.Helper()
		h := hosts[3]
		h.Eventually(fmt.Sprint("the limit is ", limit), func() string {
			var s struct{ Budgets []budgetUse }
			h.Must(json.Unmarshal([]byte(h.Run(h.Taintd("status", h.name, "-o", "json"))), &s))
			return lab.Unless(slices.ContainsFunc(s.Budgets, func(b budgetUse) bool {
				return b.Budget == "shown" && b.MaxNodes == limit && len(b.Holders) == 2 && slices.Equal(b.Waiting, []string{hosts[2].name})
			}), fmt.Sprint(s.Budgets))
		})
	}
	want(2)
	for _, h := range hosts[:3] {
		h.restart(rules("0"))
	}
	want(0)
}

func TestAResetHasAReasonADryRunAndAWho(t *testing.T) {
	h := parallelHost(t)
	h.put("/proc/sys/kernel/random/boot_id", "first")
	h.kernelLog(xid(1))
	h.start("\n- {name: fault, kernelLog: {}, taint: " + fault + "}")
	h.wantTaints(fault)
	_, operator := h.person("taintd-operator")
	h.taintd(0, "reset NODE --dry-run "+operator, "rule fault forgets fault", "nothing was changed")
	if token := h.annotation("reset"); token != "" {
		t.Errorf("the dry run has written %s", token)
	}
	h.taintd(0, "reset NODE --reason new-riser "+operator)
	h.wantTaints()
	if history := words(h.taintd(0, "history NODE")); !regexp.MustCompile(`fault system:serviceaccount:\S+ reset new-riser`).MatchString(history) {
		t.Errorf("the history is %s", history)
	}
}

// It changes the installed rules, so it runs alone.
func TestExplainShowsTheInstalledMaintenanceRule(t *testing.T) {
	h := soleHost(t)
	useManifests(h.Cluster, tools.Path)
	h.start(drainedMaintenance)
	h.wantCondition("maintenance", "False/FileMissing")
	rules, err := json.Marshal(h.Read(h.configFile(drainedMaintenance)))
	h.Must(err)
	h.Call(http.MethodPatch, "/api/v1/namespaces/taintd/configmaps/taintd", fmt.Sprintf(`{"data": {"config.yaml": %s}}`, rules), nil)
	h.addPod("bare", "", "")
	h.taintd(0, "explain NODE", "With rule maintenance: 0 evicted now, 1 blocked")
	h.taintd(0, "explain NODE --taint "+maintenance, "1 evicted now")
}

func TestDoctorSaysWhatNewRulesDoToTheNodesThatAreOut(t *testing.T) {
	t.Parallel()
	const rules = "\n- {name: worn, file: {path: /worn}, taint: taintd.io/worn:NoSchedule}\n- {name: shelved, manual: {}, taint: taintd.io/shelved:NoSchedule}"
	worn, shelved := soleHost(t), soleHost(t)
	worn.put("/worn", "")
	worn.start(rules)
	shelved.start(rules)
	shelved.wantCondition("worn", "False/FileMissing")
	shelved.taintd(0, "maintenance start NODE --rule shelved --reason parts")
	worn.wantTaints(ownTaint("worn"))
	shelved.wantTaints(ownTaint("shelved"))
	givenBack, stranded := "give back 1 node, now out under rule worn: "+worn.name, "as RuleChanged under rule shelved, since "
	for edited, want := range map[string][]string{
		rules: nil,
		strings.ReplaceAll(rules, "name: ", "name: new-"): nil,
		maintenanceRule:          {givenBack, stranded + "the rule has been removed: " + shelved.name},
		rules + "\ndryRun: true": {givenBack, stranded + "the rule has been put in a dry run"},
		strings.Replace(rules, "/worn}", "/worn}, nodeSelector: none", 1): {givenBack},
	} {
		_, output := worn.Try(worn.Taintd("doctor", "--config", worn.configFile(edited)))
		wantText(t, output, want...)
		if found := regexp.MustCompile(`outages: .*rule (new-)?(worn|shelved)`).FindAllString(output, -1); len(found) != len(want) {
			t.Errorf("for %s\nit finds %q", edited, found)
		}
	}
}
