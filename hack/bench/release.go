package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// benchRelease holds the reaction against the last release's. Each has its own
// manifest and policies, and they take turns sample by sample. Half-way they
// swap nodes, which differ by more than the agents do.
func benchRelease() {
	c := lab.Start(lab.Console{}, lab.Options{})
	c.AddNodes("n1", "n2")
	last := tools.LastRelease()
	first, second := connect(c, "n1"), connect(c, "n2")
	var floor, ours, theirs samples
	for half := range 2 {
		suffix := strconv.Itoa(half)
		installBeside(c, first.name, "ours"+suffix, tools.Path)
		installBeside(c, second.name, "release"+suffix, last.Path)
		for range busySamples {
			floor.add(first.patch(lab.AdminToken))
			ours.add(first.react())
			floor.add(second.patch(lab.AdminToken))
			theirs.add(second.react())
		}
		c.Kubectl("delete", "daemonsets", "--all", "--all-namespaces", "--cascade=foreground")
		c.Kubectl("annotate", "nodes", "--all", "taintd.io/state-")
		first, second = second, first
	}
	show("floor: median / p99", floor.String())
	show("reaction: median / p99", ours.String())
	show(fmt.Sprintf("reaction of release %s: median / p99", last), theirs.String())
	ourRatio, theirRatio := ours.median()/floor.median(), theirs.median()/floor.median()
	show("median reaction, and the release's", fmt.Sprintf("%.2f and %.2f x floor", ourRatio, theirRatio))
	atMost("the first over the second", ourRatio/theirRatio, 1.02, "x")
	aimAt("median reaction", ourRatio, 1.25, "x floor")
}

// installBeside applies a tree's manifest under another name, for one node. Its
// pod runs that tree's bare binary from the host, with no tuning in its environment.
func installBeside(c lab.Cluster, host, name string, path func(string) string) {
	copyBinary(c, path("dist/taintd"), lab.NodeRoot(host)+"/etc/"+name)
	manifest := regexp.MustCompile(`(?i)(name|namespace): taintd\b`).ReplaceAllString(c.Read(path("deploy/daemonset.yaml")), "$1: "+name)
	manifest = regexp.MustCompile(`- \{name: GOMAXPROCS, .*`).ReplaceAllString(manifest, "")
	c.Apply(strings.NewReplacer(
		"serviceaccount:taintd:taintd", "serviceaccount:"+name+":"+name,
		"kubernetes.io/os: linux", "kubernetes.io/hostname: "+host,
		"          args:\n", "          command: [/host/etc/"+name+"]\n          args:\n",
	).Replace(manifest))
	c.AwaitPolicy()
	c.Kubectl("-n", name, "rollout", "status", "daemonset/"+name, "--timeout", "2m")
}

// copyBinary writes in small pieces, as a runtime does when it unpacks an image. A file that
// was written at once is cached in huge pages, which count as resident whole.
func copyBinary(c lab.Cluster, from, to string) {
	file, err := os.OpenFile(to, os.O_CREATE|os.O_WRONLY, 0o755)
	c.Must(err)
	for piece := range slices.Chunk([]byte(c.Read(from)), 32<<10) {
		_, err := file.Write(piece)
		c.Must(err)
	}
	c.Must(file.Close())
}
