package lab

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Suite gives a package's tests their lab.
type Suite struct {
	// Labs is how many clusters run side by side, each with its share of the tests. Zero means one.
	// A run that picks its tests with -run gets one.
	Labs    int
	cluster Cluster
}

// Main is the body of TestMain. Without root it starts nothing, so that each
// test is skipped by name.
func (s *Suite) Main(m *testing.M, start func() Cluster) int {
	flag.Parse()
	isSet := func(name string) bool { return flag.Lookup(name).Value.String() != "" }
	if os.Geteuid() != 0 || isSet("test.list") {
		return m.Run()
	}
	if s.Labs > 1 && os.Getenv(roleVariable) == "" && !isSet("test.run") {
		return s.runSideBySide()
	}
	return Main(func() int {
		s.cluster = start()
		return m.Run()
	})
}

// runSideBySide deals the tests out in the order of their files, so that a test is always in the same lab.
// It prints each lab's output in one piece.
func (s *Suite) runSideBySide() int {
	listed, err := self("", "-test.list=^Test").Output()
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab: listing the tests:", err)
		return 1
	}
	// The labs' servers inherit this, and the agents do not. It trades memory for the CPU that the labs share.
	if err := os.Setenv("GOGC", "300"); err != nil {
		return exitCode(0, err)
	}
	shares := make([][]string, s.Labs)
	for i, name := range strings.Fields(string(listed)) {
		shares[i%s.Labs] = append(shares[i%s.Labs], name)
	}
	codes := make([]int, s.Labs)
	var labs sync.WaitGroup
	for i, share := range shares {
		labs.Go(func() {
			var output bytes.Buffer
			args := append(slices.Clone(os.Args[1:]), "-test.run=^("+strings.Join(share, "|")+")$")
			codes[i] = exitCode(supervise(args, &output, &output))
			fmt.Print(output.String())
		})
	}
	labs.Wait()
	return slices.Max(codes)
}

// Use returns the lab for one test.
func (s *Suite) Use(t *testing.T) Cluster {
	t.Helper()
	if s.cluster.shared == nil {
		const why = "the lab needs root"
		if os.Getenv("CI") != "" {
			t.Fatal(why)
		}
		t.Skip(why)
	}
	return s.cluster.For(t)
}
