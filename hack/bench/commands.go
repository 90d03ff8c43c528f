package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/outage"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/test/lab"
)

const manyNodes, manyPods = 5000, 50_000

// benchCommands has every Node wait for a budget, with a full history, a kubelet's
// list of images and an agent's pod.
func benchCommands() {
	c := lab.Start(lab.Console{}, lab.Options{Bare: true})
	c.Kubectl("apply", "-f", "deploy/daemonset.yaml")
	createAll(manyNodes, func(i int) { addWaitingNode(c, fmt.Sprintf("worker-%04d", i), fmt.Sprint("r", i%100)) })
	const doctor = "doctor --config examples/patch-night.yaml"
	for _, args := range []string{"status", "status worker-0007", "history", "report", doctor} {
		var took samples
		var output string
		for range 5 {
			began := time.Now()
			output, _ = runCommand(c, args)
			took.add(time.Since(began))
		}
		name, _, _ := strings.Cut(args, " --")
		atMost(fmt.Sprintf("taintd %s on %d Nodes, %d lines", name, manyNodes, strings.Count(output, "\n")), took.median()/1000, 5, "s")
	}

	createAll(manyPods-manyNodes, func(i int) { addWorkload(c, i) })
	began := time.Now()
	output, peak := runCommand(c, doctor)
	if !strings.Contains(output, "default/app-0 never has room") {
		c.Fatalf("doctor has missed a disruption budget:\n%s", output)
	}
	atMost(fmt.Sprintf("peak resident of doctor with %d pods, in %.1f s", manyPods, time.Since(began).Seconds()), peak, 300, "MiB")
}

func createAll(count int, create func(i int)) {
	const creators = 8
	var created sync.WaitGroup
	for first := range creators {
		created.Go(func() {
			for i := first; i < count; i += creators {
				create(i)
			}
		})
	}
	created.Wait()
}

// runCommand returns the output, and the peak resident memory in MiB. Nodes that are only objects give doctor errors to find.
func runCommand(c lab.Cluster, args string) (output string, peak float64) {
	cmd := c.Taintd(strings.Fields(args)...)
	code, output := c.Try(cmd)
	if code != 0 && !strings.Contains(output, "checked your rules") {
		c.Fatalf("taintd %s exits %d:\n%s", args, code, output)
	}
	usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	return output, float64(usage.Maxrss) / 1024
}

// addWorkload adds a pod with 20 environment values. Each 50 share a disruption budget, and the first of those has no room.
func addWorkload(c lab.Cluster, i int) {
	const replicas = 50
	app := fmt.Sprint("app-", i/replicas)
	if i%replicas == 0 {
		c.Call(http.MethodPost, "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
			fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {"selector": {"matchLabels": {"app": %[1]q}}, "maxUnavailable": %d}}`, app, min(i, 1)), nil)
	}
	var env []string
	for j := range 20 {
		env = append(env, fmt.Sprintf(`{"name": "SETTING_%d", "value": "%040d"}`, j, i))
	}
	c.Call(http.MethodPost, "/api/v1/namespaces/default/pods", fmt.Sprintf(`{"metadata": {"name": "%s-%d", "labels": {"app": %[1]q},
		"ownerReferences": [{"apiVersion": "example.com/v1", "kind": "ReplicaSet", "name": "owner", "uid": "1", "controller": true}]},
		"spec": {"nodeName": "worker-%04[3]d", "containers": [{"name": "c", "image": "none", "env": [%[4]s]}]}}`, app, i, i%manyNodes, strings.Join(env, ",")), nil)
}

func addWaitingNode(c lab.Cluster, name, rack string) {
	var node corev1.Node
	c.Call(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"kubernetes.io/os": "linux", %q: %q}}}`, name, rackLabel, rack), &node)
	now := time.Now().UTC().Truncate(time.Second)
	stored := state.State{
		Version: state.Version, Install: "taintd", Node: node.UID, Rules: map[string]state.Record{"patch": {Since: now}},
		Budgets: []state.Terms{{Name: "patch", Rules: []string{"patch"}, Limit: state.Limit{Percent: 5}, Per: rackLabel}},
	}
	for i := range 10 {
		stored.History = append(stored.History, state.Entry{
			At: now.Add(time.Duration(i-10) * time.Hour), Rule: "patch", Step: state.StepTainted,
			What: "added taintd.io/patch=true:NoSchedule, the cordon", Why: "/run/reboot-required exists",
		})
	}
	node.Annotations = map[string]string{state.Annotation: stored.Encode()}
	for _, rule := range []string{"maintenance", "disk", "gpu"} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: state.ConditionType(rule), Status: corev1.ConditionFalse})
	}
	node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
		Type: state.ConditionType("patch"), Status: corev1.ConditionTrue, Reason: string(outage.BudgetExhausted), Message: `budget "patch" has no free slot`,
	})
	for i := range 50 {
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("registry.example.com/team/service-%d@sha256:%064d", i, i)}})
	}
	encoded, err := json.Marshal(node)
	c.Must(err)
	c.Call(http.MethodPut, "/api/v1/nodes/"+name+"/status", string(encoded), nil)
	c.Call(http.MethodPost, "/api/v1/namespaces/taintd/pods", fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"app.kubernetes.io/name": "taintd"}},
		"spec": {"nodeName": %[1]q, "serviceAccountName": "taintd", "containers": [{"name": "taintd", "image": "none"}]}}`, name), nil)
}
