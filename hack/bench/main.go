// Command bench measures the agent in the lab. "bench node" takes the shipped
// image and manifest on real nodes, and "bench release" holds their reaction
// against the last release's, as "bench weight" does their size, memory and idle
// CPU, and "bench log" the kernel log's reader. "bench kernel" has that on a real kernel.
// "bench memory" takes the binary under load, "bench cost" under large inputs, and "bench drain" holds it against kubectl.
// "bench flow" times a taint beside many drains. "bench fleet" has many agents on one API server,
// "bench night" their reboots, "bench waves" those in order, and "bench commands" what reads 5,000 Nodes.
// A miss is printed as one, and is not an error.
package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/taintd/taintd/test/lab"
)

func main() {
	parts := map[string]func(){
		"node": benchNode, "release": benchRelease, "weight": benchWeight, "log": benchLog, "kernel": benchKernel,
		"memory": benchMemory, "cost": benchCost, "drain": benchDrain, "flow": benchFlow, "fleet": benchFleet, "night": benchNight, "waves": benchWaves, "commands": benchCommands,
	}
	os.Exit(lab.Main(func() int {
		if len(os.Args) != 2 || parts[os.Args[1]] == nil {
			fmt.Fprintln(os.Stderr, "usage: bench node|release|weight|log|kernel|memory|cost|drain|flow|fleet|night|waves|commands")
			return 2
		}
		fmt.Printf("%-62s %20s   %s\n", "MEASURE", "RESULT", "TARGET")
		parts[os.Args[1]]()
		return 0
	}))
}

func show(what, result string) { fmt.Printf("%-62s %20s\n", what, result) }

// atMost holds a figure to a limit that a release should keep.
func atMost(what string, value, limit float64, unit string) {
	hold(what, value, "at most", limit, unit)
}

// aimAt holds a figure to what it would be good to reach.
func aimAt(what string, value, aim float64, unit string) { hold(what, value, "aim", aim, unit) }

func hold(what string, value float64, kind string, target float64, unit string) {
	verdict := "met"
	if value > target {
		verdict = "MISSED"
	}
	fmt.Printf("%-62s %20s   %s %.3g: %s\n", what, fmt.Sprintf("%.3g %s", value, unit), kind, target, verdict)
}

// samples are times in milliseconds.
type samples []float64

func (s *samples) add(d time.Duration) { *s = append(*s, d.Seconds()*1000) }

func (s samples) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[int(q*float64(len(s)-1)+0.5)]
}

func (s samples) median() float64 { return s.quantile(0.5) }

func (s samples) String() string { return fmt.Sprintf("%.2f / %.2f ms", s.median(), s.quantile(0.99)) }
