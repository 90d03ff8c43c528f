package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// benchCost has the inputs whose cost could grow faster than the work, each beside the last release.
func benchCost() {
	c := lab.Start(lab.Console{}, lab.Options{Bare: true})
	c.Kubectl("apply", "-f", "deploy/daemonset.yaml")
	c.AwaitPolicy()
	last := tools.LastRelease()
	binaries, theirs := []string{lab.Binary(), last.Binary()}, fmt.Sprintf("the same for release %s", last)

	idle := idleWithRules(c, binaries)
	show("idle CPU with 30 and with 300 rules", fmt.Sprintf("%.2f, %.2f millicores", idle[0], idle[1]))
	atMost("the second over the first", idle[1]/idle[0], 15, "x")
	show(theirs, fmt.Sprintf("%.2f, %.2f millicores", idle[2], idle[3]))

	for i := range 200 {
		c.Call(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": "large-%d", "annotations": {"a": %q}}}`, i, strings.Repeat("x", 200_000)), nil)
	}
	atMost("peak resident counting 200 Nodes of 200 kB", countLargeNodes(c, "ours", binaries[0]), memoryTarget, "MiB")
	show(theirs, fmt.Sprintf("%.3g MiB", countLargeNodes(c, "theirs", binaries[1])))

	for _, alias := range []struct{ what, fields, value string }{
		{"pattern", "kernelLog: {patterns: [%s]}", strings.Repeat("(abc){1000}", 30)},
		{"selector", "gpu: {}, nodeSelector: %s", strings.Repeat("a,", 50_000) + "a"},
		{"path", "disk: {paths: [%s]}", strings.Repeat("/a", 50_000)},
	} {
		peak, took := refuseAliases(c, alias.fields, alias.value)
		atMost("refusing 500 aliases of a large "+alias.what+": peak resident", peak, 256, "MiB")
		atMost("the same: time", took.Seconds(), 10, "s")
	}
}

// idleWithRules returns each binary's millicores with 30 rules and with 300, all taken at the same time.
func idleWithRules(c lab.Cluster, binaries []string) []float64 {
	var agents []*bareAgent
	for _, binary := range binaries {
		for _, count := range []int{30, 300} {
			rules := []string{"{name: drain, file: {path: /drain}}"}
			for i := 1; i < count; i++ {
				rules = append(rules, fmt.Sprintf(`{name: r%d, gpu: {}, taint: "taintd.io/r%[1]d:NoSchedule"}`, i))
			}
			agents = append(agents, startBare(c, fmt.Sprint("idle-", len(agents)), binary, strings.Join(rules, ", ")))
		}
	}
	time.Sleep(15 * time.Second)
	millicores := make([]float64, len(agents))
	var idling sync.WaitGroup
	for i, a := range agents {
		n := node{Cluster: c, process: fmt.Sprint("/proc/", a.process.PID())}
		idling.Go(func() {
			millicores[i] = n.millicores(func() { time.Sleep(2 * time.Minute) })
			a.stop()
		})
	}
	idling.Wait()
	return millicores
}

func countLargeNodes(c lab.Cluster, name, binary string) float64 {
	taint := "taintd.io/" + name + ":NoSchedule"
	a := startBareWith(c, name, binary, `budgets: {b: {maxNodes: 5}}, rules: [{name: drain, file: {path: /drain}, taint: "`+taint+`", budget: b}]`)
	c.Write(a.root+"/drain", "")
	c.WaitTaints(name, taint)
	return a.stop()
}

func refuseAliases(c lab.Cluster, fields, value string) (peak float64, took time.Duration) {
	file := "apiVersion: taintd.io/v1\nkind: Config\nrules:\n- {name: r, " + fmt.Sprintf(fields, "&a '"+value+"'") + "}\n"
	for i := range 500 {
		file += fmt.Sprintf("- {name: r%d, %s}\n", i, fmt.Sprintf(fields, "*a"))
	}
	validate, began := c.Taintd("validate", "--config", c.Write(c.TempDir()+"/taintd.yaml", file)), time.Now()
	if code, output := c.Try(validate); code != 2 || !strings.Contains(output, "aliases") {
		c.Fatalf("validate exits %d: %.300s", code, output)
	}
	return float64(validate.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024, time.Since(began)
}
