package main

import (
	"fmt"
	"os"
	"time"

	"github.com/taintd/taintd/test/lab"
)

// benchFlow times a maintenance taint while eight full nodes drain behind a slow webhook, on an API server with few seats.
func benchFlow() {
	const fullNodes, seats, webhook = 8, 60, 5 * time.Second
	c := lab.Start(lab.Console{}, lab.Options{Bare: true, Seats: seats})
	c.Kubectl("apply", "-f", "deploy/daemonset.yaml", "-f", "deploy/drain.yaml")
	c.AwaitPolicy()
	const maintenanceRule = `{name: maintenance, file: {path: /maintenance}, taint: "maintenance=true:NoExecute"}`
	timed := startBare(c, "timed", lab.Binary(), drainRule+", "+maintenanceRule)
	var draining []*bareAgent
	for i := range fullNodes {
		draining = append(draining, startBare(c, fmt.Sprint("full-", i), lab.Binary(), drainRule))
		fillNode(c, draining[i].name)
	}
	defer slowEvictions(c, webhook).Close()
	for _, a := range draining {
		c.Write(a.root+"/drain", "")
	}
	for _, a := range draining {
		c.WaitCondition(a.name, "drain", "True/DrainBlocked")
	}

	what := fmt.Sprintf("slowest of 5 taints beside %d drains, ", fullNodes)
	atMost(what+"with the FlowSchema", timed.slowestTaint().Seconds(), 2, "s")
	c.Kubectl("delete", "flowschema", "taintd")
	c.AwaitPolicy() // the server has heard of that sooner than of a policy
	show(what+"without it", fmt.Sprintf("%.3g s", timed.slowestTaint().Seconds()))
	if len(c.Pods("default", "")) == 0 {
		c.Fatalf("the drains have ended too soon to show anything")
	}
}

// slowestTaint has the rule maintenance fire five times. It stops at the first taint that has not landed within a minute.
func (a *bareAgent) slowestTaint() (slowest time.Duration) {
	for range 5 {
		began := time.Now()
		a.Write(a.root+"/maintenance", "")
		for lab.Taints(a.Node(a.name)) == "" {
			if time.Sleep(10 * time.Millisecond); time.Since(began) > time.Minute {
				return time.Minute
			}
		}
		slowest = max(slowest, time.Since(began))
		a.Must(os.Remove(a.root + "/maintenance"))
		a.WaitTaints(a.name, "")
	}
	return slowest
}
