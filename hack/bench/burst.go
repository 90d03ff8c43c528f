package main

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// burst is what 1,000 agents cost that fire at once: the seconds until the budget is filled, and then kB a second.
type burst struct{ filled, traffic float64 }

// releaseBurst reads what the last release's own benchmark has printed. make bench-fleet runs that first.
func releaseBurst(c lab.Cluster) burst {
	printed := c.Read(tools.LastRelease().Path("dist/fleet.txt"))
	figure := func(pattern string) float64 {
		match := regexp.MustCompile(`1000 agents: ` + pattern).FindStringSubmatch(printed)
		if match == nil {
			c.Fatalf("the release's benchmark has not printed %s:\n%s", pattern, printed)
		}
		value, err := strconv.ParseFloat(match[1], 64)
		c.Must(err)
		return value
	}
	return burst{filled: figure(`all fire at once.* ([\d.]+) s `), traffic: figure(`while 95% are held.* (\d+) kB`)}
}

func (ours burst) compare(theirs burst) {
	show(fmt.Sprintf("1000 agents of release %s: until filled, then a second", tools.LastRelease()), fmt.Sprintf("%.3g s, %.0f kB", theirs.filled, theirs.traffic))
	atMost("until the budget is filled, over the release's", ours.filled/theirs.filled, 0.5, "x")
	aimAt("the same, by itself", ours.filled, 5, "s")
	atMost("bytes a second while 950 wait, over the release's", ours.traffic/theirs.traffic, 0.5, "x")
	aimAt("the same", ours.traffic/theirs.traffic, 0.1, "x")
}
