package nodes

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/test/lab"
)

// These are the parts of TestPatchNight before the night and after it.

// rehearse installs in a dry run, with the window open and no alert.
func (n *night) rehearse(nodes *lab.History[corev1.Node], pods *lab.History[corev1.Pod]) {
	n.t.Helper()
	leases := lab.Record[coordinationv1.Lease](n.Cluster, lab.LeasesPath)
	labels, podVersions := fmt.Sprint(n.Node("n1").Labels), len(pods.Versions())
	n.trouble.Store(false)
	n.dryRun = true
	n.install(time.Now().Add(-time.Minute))
	for _, name := range names {
		n.WaitCondition(name, "patch", "False/DryRun", "would add "+patching, "cordon, drain, reboot")
		n.WaitMetric(n.address(name), `taintd_rule_waiting{reason="DryRun"`, 1)
	}
	n.wantText(n.show("status"), "patch firing (dry run)")
	n.wantText(n.show("history", "n1"), "dry run: would add")
	for _, v := range nodes.Versions() {
		if node := v.Object; lab.Taints(node) != "" || node.Spec.Unschedulable || node.Name == "n1" && fmt.Sprint(node.Labels) != labels {
			n.t.Errorf("in a dry run, %s has %v and %v", node.Name, node.Labels, node.Spec)
		}
	}
	if len(leases.Versions()) > 0 || slices.ContainsFunc(pods.Versions()[podVersions:], func(v lab.Version[corev1.Pod]) bool { return v.Object.DeletionTimestamp != nil }) {
		n.t.Errorf("a dry run took %d Leases, or evicted", len(leases.Versions()))
	}
	n.dryRun = false
	n.trouble.Store(true)
}

// wantReport is for when the first node is done, the second sick, and the third waits.
func (n *night) wantReport() {
	n.t.Helper()
	for range 6 {
		for _, step := range [][2]string{{"touch", "True/FileExists"}, {"rm", "False/FileMissing"}} {
			n.On(n.rebooted[0], step[0]+" /run/noise")
			n.WaitCondition(n.rebooted[0], "noise", step[1])
		}
	}
	if s, err := state.Of(n.Node(n.rebooted[0])); err != nil || slices.ContainsFunc(s.History, func(e state.Entry) bool { return e.Rule == "patch" }) {
		n.t.Errorf("the history has not rolled over: %v, %v", s.History, err)
	}
	n.wantText(n.show("report"), "patch 1 0 1 1 ")
	var report struct {
		Rules []struct {
			Rule  string
			Nodes []struct {
				Node, Outcome, Why  string
				OutSeconds, Reboots int
			}
		}
	}
	n.Must(json.Unmarshal([]byte(n.Run(n.Taintd("report", "-o", "json"))), &report))
	if len(report.Rules) != 1 || len(report.Rules[0].Nodes) != len(names) {
		n.t.Fatalf("the report is %+v", report)
	}
	for _, got := range report.Rules[0].Nodes {
		want := map[int]string{0: "done 1 true", 1: "failed 1 true", -1: "waiting 0 false"}[slices.Index(n.rebooted, got.Node)]
		why := map[string]string{"failed": "rule sick is not ok", "waiting": "no free slot"}[got.Outcome]
		if fmt.Sprint(got.Outcome, " ", got.Reboots, got.OutSeconds > 0) != want || !strings.Contains(got.Why, why) {
			n.t.Errorf("the report has %+v, and not %s", got, want)
		}
	}
}
