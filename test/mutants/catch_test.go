//go:build full

package mutants

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/taintd/taintd/test/tools"
)

func TestTheSimulationCatchesABrokenProtocol(t *testing.T) {
	catchInTrials(t, "TestSimulation", mutants)
}

func TestPatchNightCatchesABrokenSafeguard(t *testing.T) {
	catchInTrials(t, "TestPatchNight", nightMutants)
}

func TestPatchNightCatchesABrokenRepairLoop(t *testing.T) {
	catchInTrials(t, "TestPatchNight", repairMutants)
}

func TestThePlansTestsCatchWhatTheSimulationsRarelyMeet(t *testing.T) {
	t.Parallel()
	for name, m := range planMutants {
		catch(t, name, m, [][]string{{"./internal/plan", "./internal/state", "-run", m.symptom}})
	}
}

func TestTheExplorerCatchesABrokenLaw(t *testing.T) {
	t.Parallel()
	for name, m := range lawMutants {
		catch(t, name, m.mutant, [][]string{{"./internal/explorer", "-failfast", "-run", m.search, "-whole", "-long", "-states", "0"}})
	}
}

// catchInTrials allows several runs. One stops at its first failure, and a mutant may cause others than its symptom.
func catchInTrials(t *testing.T, simulation string, mutants byTrial) {
	t.Parallel()
	for trial, named := range mutants {
		var runs [][]string
		for _, seed := range []string{"1", "101", "201", "301", "401"} {
			runs = append(runs, []string{"./internal/agent", "-run", simulation + "$", "-trial", trial, "-seed", seed, "-runs", "40"})
		}
		for name, m := range named {
			catch(t, name, m, runs)
		}
	}
}

func catch(t *testing.T, name string, m mutant, runs [][]string) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
		for path, content := range map[string]string{
			mutant:  m.source(t),
			overlay: fmt.Sprintf(`{"Replace": {%q: %q}}`, tools.Path(m.file), mutant),
		} {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		t.Logf("caught %s", regexp.MustCompile(`SEED=\d+`).Find(failure(t, runs, overlay, m.symptom)))
	})
}

// failure returns the output of the first run that fails with the symptom.
func failure(t *testing.T, runs [][]string, overlay, symptom string) (output []byte) {
	t.Helper()
	for _, run := range runs {
		// Building is most of the cost, and takes half as long without inlining and with fewer collections.
		test := exec.Command("go", append([]string{"-C", tools.Root(), "test", "-overlay", overlay, "-vet=off", "-count=1", "-cpu=1", "-timeout=30m",
			"-gcflags=github.com/taintd/taintd/...=-l -dwarf=false"}, run...)...)
		test.Env = append(os.Environ(), "GOGC=400")
		var err error
		output, err = test.CombinedOutput()
		if err == nil {
			break
		}
		if regexp.MustCompile(symptom).Match(output) {
			return output
		}
	}
	t.Fatalf("want a failure with %q; got:\n%s", symptom, output)
	return nil
}
