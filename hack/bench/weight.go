package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// weight is what a build costs a node, with the built-in rules.
type weight struct{ binary, resident, idle float64 }

// benchWeight holds this tree against another, each on two nodes and at the same time.
func benchWeight() {
	c := lab.Start(lab.Console{}, lab.Options{})
	names := []string{"n1", "n2", "n3", "n4"}
	c.AddNodes(names...)
	paths := []func(string) string{tools.Path, c.Tools.Beside.Path}
	var nodes []*node
	for i, name := range names {
		installBeside(c, name, "on-"+name, paths[i%2])
		nodes = append(nodes, nodeOf(c, name, &c.Pods("on-"+name, "")[0]))
	}
	for range 20 {
		for _, n := range nodes {
			n.react()
			n.metric("go_goroutines")
		}
	}
	weights := make([]weight, len(nodes))
	for i, n := range nodes {
		binary, err := os.Stat(n.process + "/exe")
		c.Must(err)
		weights[i] = weight{binary: float64(binary.Size()) / 1e6, resident: n.metric("process_resident_memory_bytes") / (1 << 20)}
	}
	var idling sync.WaitGroup
	for i, n := range nodes {
		// Four minutes take in two of the collections that Go forces.
		idling.Go(func() { weights[i].idle = n.millicores(func() { time.Sleep(4 * time.Minute) }) })
	}
	idling.Wait()
	compare := func(what string, limit func(theirs float64) float64, aim float64, unit string, of func(weight) float64) {
		ours, theirs := (of(weights[0])+of(weights[2]))/2, (of(weights[1])+of(weights[3]))/2
		atMost(what, ours, limit(theirs), unit)
		aimAt("the same", ours, aim, unit)
		show(fmt.Sprintf("the same for %s", c.Tools.Beside), fmt.Sprintf("%.3g %s; ours is %.2f x", theirs, unit, ours/theirs))
	}
	compare("binary", func(float64) float64 { return 22 }, 19, "MB", func(w weight) float64 { return w.binary })
	compare("resident after 20 scrapes and 20 taints", func(theirs float64) float64 { return theirs + 1 }, 18, "MiB", func(w weight) float64 { return w.resident })
	compare("CPU when idle", func(theirs float64) float64 { return 1.1 * theirs }, 0.2, "millicores", func(w weight) float64 { return w.idle })
}
