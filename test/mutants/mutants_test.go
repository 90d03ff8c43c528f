// Package mutants shows that the fleet simulation has teeth: it takes one rule
// of the slot protocol out of the source, and expects the simulation to fail.
package mutants

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/tools"
)

func TestTheSimulationCatchesABrokenProtocol(t *testing.T) {
	for name, m := range map[string]struct{ file, from, to, symptom string }{
		"no release fence": {
			"internal/plan/slots.go", "p.plan.State.Released, p.plan.Slots = released, request",
			"request.Released = released; p.plan.Slots = request", "tainted without a slot",
		},
		"any free number": {
			"internal/slot/sync.go", "s.IntN(min(limit-len(leases), widest))",
			"s.IntN(min(limit+1, widest))", "the budget is exceeded",
		},
	} {
		t.Run(name, func(t *testing.T) {
			source, err := os.ReadFile(tools.Path(m.file))
			if err != nil || !strings.Contains(string(source), m.from) {
				t.Fatalf("%s no longer has the line to change: %v", m.file, err)
			}
			mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			for path, content := range map[string]string{
				mutant:  strings.Replace(string(source), m.from, m.to, 1),
				overlay: fmt.Sprintf(`{"Replace": {%q: %q}}`, tools.Path(m.file), mutant),
			} {
				if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			// The simulation stops at its first failure, long before the last seed.
			output, err := exec.Command("go", "-C", tools.Root(), "test", "-overlay", overlay, "-count=1",
				"./internal/agent", "-run", "TestSimulation$", "-runs", "200").CombinedOutput()
			if err == nil || !strings.Contains(string(output), m.symptom) {
				t.Fatalf("want a failure with %q; got:\n%s", m.symptom, output)
			}
			t.Logf("caught with %s", regexp.MustCompile(`SEED=\d+`).Find(output))
		})
	}
}
