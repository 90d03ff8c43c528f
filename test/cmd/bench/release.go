package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// benchRelease holds the reaction against the last release's. Each has a node,
// and its own manifest and policies, and they take turns sample by sample.
func benchRelease() {
	c := lab.Start(lab.Console{}, lab.Options{})
	c.AddNodes("n1", "n2")
	last := tools.Releases[len(tools.Releases)-1]
	ours := installBeside(c, "n1", "ours", tools.Path)
	theirs := installBeside(c, "n2", "release", last.Path)

	// The floor is the same PATCH on either node, so there is one. Two estimates
	// of it differ by more than the agents do.
	var floor samples
	reactions, turns := map[*node]*samples{ours: {}, theirs: {}}, []*node{ours, theirs}
	for range busySamples {
		slices.Reverse(turns)
		for _, n := range turns {
			floor.add(n.patch(lab.AdminToken))
			reactions[n].add(n.react())
		}
	}
	show("floor: median / p99", floor.String())
	show("reaction: median / p99", reactions[ours].String())
	show(fmt.Sprintf("reaction of release %s: median / p99", last), reactions[theirs].String())
	ourRatio, theirRatio := reactions[ours].median()/floor.median(), reactions[theirs].median()/floor.median()
	show("median reaction, and the release's", fmt.Sprintf("%.2f and %.2f x floor", ourRatio, theirRatio))
	atMost("the first over the second", ourRatio/theirRatio, 1, "x")
}

// installBeside applies a tree's manifest under another name, for one node. Its
// pod runs that tree's binary from the host.
func installBeside(c lab.Cluster, host, name string, path func(string) string) *node {
	binary := c.Write(lab.NodeRoot(host)+"/etc/agent", c.Read(path("dist/taintd")))
	c.Must(os.Chmod(binary, 0o755))
	manifest := regexp.MustCompile(`(?i)(name|namespace): taintd\b`).ReplaceAllString(c.Read(path("deploy/daemonset.yaml")), "$1: "+name)
	c.Apply(strings.NewReplacer(
		"serviceaccount:taintd:taintd", "serviceaccount:"+name+":"+name,
		"kubernetes.io/os: linux", "kubernetes.io/hostname: "+host,
		"          args:\n", "          command: [/host/etc/agent]\n          args:\n",
	).Replace(manifest))
	c.AwaitPolicy()
	c.Kubectl("-n", name, "rollout", "status", "daemonset/"+name, "--timeout", "2m")
	return connect(c, host)
}
