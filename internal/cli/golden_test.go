package cli

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/taintd/taintd/internal/model"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) {
	time.Local = time.UTC // the commands print local times
	os.Exit(m.Run())
}

// story is a timeline whose pictures are in its golden file, each with what the commands print for it.
type story struct {
	setup model.Setup
	// rule is the one to wait for on n1.
	rule   string
	events []string
}

var stories = map[string]story{
	"patch-night": {model.Setup{Example: "patch-night", Nodes: 2}, "patch", []string{
		"patch fires", "n2: patch fires", "4 minutes pass", "it boots", "it is Ready", "all calms down",
	}},
	"sick-control-plane": {model.Setup{Example: "patch-night", Nodes: 2, ControlPlane: 1}, "patch", []string{
		"patch fires", "4 minutes pass", "it boots", "runtime fires", "it is Ready", "n2: patch fires", "runtime passes",
	}},
	"no-reboot": {model.Setup{Example: "patch-night"}, "patch", []string{
		"the host refuses", "patch fires", "4 minutes pass", "pause", "resume", "the window closes",
	}},
	"waves": {model.Setup{Rules: model.OrderedRules, Nodes: 3, Places: "canary/a general/a general/b"}, "patch", []string{
		"deselect patch", "n2: patch fires", "patch fires", "undo deselect patch", "n3: patch fires", "4 minutes pass", "it boots", "it is Ready",
		"4 minutes pass", "4 minutes pass", "it dies", "it is Ready", "90 minutes pass", "all calms down",
	}},
	"given-up": {model.Setup{Example: "patch-night", Nodes: 2}, "patch", []string{"a pod blocks", "patch fires", "90 minutes pass", "pause", "a day passes"}},
	"task": {model.Setup{Rules: model.TaskRules}, "upgrade", []string{
		"upgrade fires", "the task fails", "15 seconds pass", "reset", "15 seconds pass", "the task passes", "all calms down",
	}},
	"request": {model.Setup{Example: "gpu-repair", Nodes: 2}, "parked", []string{
		"start parked --at +1h", "a pod blocks", "90 minutes pass", "the pod may go", "remove parked", "undo remove parked", "stop parked",
	}},
	"retirement": {model.Setup{Example: "gpu-repair", Nodes: 2}, "xid", []string{
		"xid fires", "it boots", "it is Ready", "the burn-in fails", "reset", "the burn-in passes",
	}},
	"incurable": {model.Setup{Rules: model.ProtectedRules, Nodes: 2}, "xid", []string{
		"xid fires", "90 minutes pass", "it reboots in vain", "it reboots in vain", "ignore xid",
	}},
}

func TestWhatStatusReportAndWaitPrint(t *testing.T) {
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			got, file := s.tell(t), filepath.Join("testdata", name+".golden")
			if *update {
				if err := os.WriteFile(file, got, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			if !bytes.Equal(got, want) {
				t.Errorf("the commands print something else than %s has; run the test with -update, and read git diff", file)
			}
		})
	}
}

func (s story) tell(t *testing.T) []byte {
	var out bytes.Buffer
	w := newServedWorld(t, s.setup)
	run := func(line string) { fmt.Fprintf(&out, "$ taintd %s\n%s", line, w.run(line)) }
	for _, text := range s.events {
		w.do(text)
		fmt.Fprintf(&out, "\n==== %s: %s\n", text, w.Picture())
		run("status")
		run("report")
		run("wait n1 --timeout 1s --for drained --rule " + s.rule)
		run("wait n1 --timeout 1s --for clear --rule " + s.rule)
	}
	run("report -o json")
	return out.Bytes()
}
