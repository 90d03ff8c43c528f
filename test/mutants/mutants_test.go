// Package mutants shows that the simulations and the explorer have teeth: it takes one
// safeguard out of the source, and expects them to fail. That takes a build for each, and the tag full.
package mutants

import (
	"os"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/tools"
)

func TestEveryMutantHasItsLine(t *testing.T) {
	for _, set := range []byTrial{mutants, nightMutants, repairMutants, {"": planMutants}} {
		for _, named := range set {
			for name, m := range named {
				t.Run(name, func(t *testing.T) { m.source(t) })
			}
		}
	}
	for name, m := range lawMutants {
		t.Run(name, func(t *testing.T) { m.source(t) })
	}
}

// source returns the changed file.
func (m mutant) source(t *testing.T) string {
	t.Helper()
	source, err := os.ReadFile(tools.Path(m.file))
	if err != nil || strings.Count(string(source), m.from) != 1 {
		t.Fatalf("%s does not have %q exactly once: %v", m.file, m.from, err)
	}
	return strings.Replace(string(source), m.from, m.to, 1)
}
