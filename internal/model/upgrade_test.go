package model_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/model"
	"github.com/taintd/taintd/internal/state"
)

// Each file of testdata/stored is what a release's own agent and commands have left on a real API server.

// upgrades has, by a file's name, the probes that fire there and the picture once this tree's agent has taken over.
var upgrades = map[string]struct{ firing, want string }{
	"three-faults":      {"fault gpu log", "fault drained/Drained, gpu tainted/firing, log tainted/firing, tainted, cordoned"},
	"shared-taint":      {"log", "log tainted/firing, tainted"},
	"held":              {"fault", "fault drained/Drained, tainted, cordoned"},
	"reset-and-ignored": {"log", "gpu in service/Ignored"},
	"waiting":           {"work", "work rebooting/Rebooting, tainted, cordoned, going down"},
	"draining":          {"work", "work draining/DrainBlocked, tainted, cordoned"},
	"paused":            {"halted", "halted draining/Paused, tainted"},
	"requested":         {"", "asked drained/Drained, tainted, cordoned"},
	"rebooting":         {"work", "work rebooting/Rebooting, tainted, cordoned, going down"},
	"settling":          {"", "work settling/Settling"},
	"sick":              {"health", "health in service/firing, work settling/NotSettled"},
	"room":              {"xid", "xid rebooting/Rebooting, tainted, cordoned, going down"},
	"not-helped":        {"xid", "xid drained/RebootDidNotHelp, tainted, cordoned"},
	"verify-failed":     {"", "xid verifying/VerifyFailed, tainted, cordoned"},
	"retired":           {"gpu", "gpu yielded to a retirement/Retired, lemon drained/Drained, tainted, cordoned, faults=1"},
	"parked":            {"", "parked drained/Drained, tainted, cordoned"},
	"scheduled":         {"", "gpu in service/Ignored"},
}

// movesOn are the nodes that have something to do at once, since the model has no other node with their slot.
var movesOn = []string{"held", "waiting", "reset-and-ignored"}

func read(t *testing.T, file string) (stored model.Stored) {
	t.Helper()
	content, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(content, &stored)
	}
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

func upgrade(t *testing.T, stored model.Stored, firing ...string) *model.World {
	t.Helper()
	w, err := model.Upgrade(stored, firing...)
	if err != nil || w.Broken != "" {
		t.Fatalf("it does not open: %v %+v", err, w)
	}
	return w
}

func TestWhatEachReleaseHasStoredOpensWhole(t *testing.T) {
	files, _ := filepath.Glob("testdata/stored/*/*.json")
	if len(files) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, file := range files {
		t.Run(strings.TrimPrefix(file, "testdata/stored/"), func(t *testing.T) {
			name, stored := strings.TrimSuffix(filepath.Base(file), ".json"), read(t, file)
			w := upgrade(t, stored, strings.Fields(upgrades[name].firing)...)
			if w.Picture() != upgrades[name].want {
				t.Errorf("it is %q", w.Picture())
			}
			if !slices.Contains(movesOn, name) {
				wantNothingLost(t, stored, w)
			}
			if w.Calm(map[uint64]bool{}); w.Broken != "" {
				t.Errorf("%s; it is %q", w.Broken, w.Picture())
			}
		})
	}
}

func wantNothingLost(t *testing.T, stored model.Stored, w *model.World) {
	t.Helper()
	before, after := stateOf(t, stored.Node), stateOf(t, w.Nodes()[0])
	// A drain under way gains the cordon, if its rule said nothing of that.
	if before.Cordon = before.Cordon || after.Cordon && len(before.Taints) > 0; essence(after) != essence(before) {
		t.Errorf("it has\n%s\nand had\n%s", essence(after), essence(before))
	}
	if len(after.History) < len(before.History) || !slices.Equal(after.History[:len(before.History)], before.History) {
		t.Errorf("its history is %v, and was %v", after.History, before.History)
	}
	for _, lease := range stored.Leases {
		// An agent gives an admission's Lease back whenever it has been used.
		if !strings.Contains(fmt.Sprint(w.Leases()), string(lease.UID)) && lease.Labels["taintd.io/admission"] == "" {
			t.Errorf("the Lease %s has gone", lease.Name)
		}
	}
}

func stateOf(t *testing.T, node *corev1.Node) state.State {
	t.Helper()
	s, err := state.Of(node)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// essence leaves out a soft taint, which 0.2 did not give to a node that is sick.
func essence(s state.State) string {
	var parts []string
	for _, t := range s.Taints {
		if t.Effect != corev1.TaintEffectPreferNoSchedule {
			parts = append(parts, fmt.Sprint(t))
		}
	}
	for name, r := range s.Rules {
		if r.Active() || len(r.Facts) > 0 {
			parts = append(parts, fmt.Sprint(name, r.Since, r.Taint, r.Label, r.Facts, r.Requested, r.Paused, r.Verify.Failed))
		}
	}
	for _, settle := range s.Settles {
		parts = append(parts, fmt.Sprint(settle.Rule, settle.Taint, settle.Well, settle.Since))
	}
	for _, a := range append(s.Attempts, s.Reboot.Attempt) {
		parts = append(parts, fmt.Sprint(a.Boot, a.At))
	}
	slices.Sort(parts)
	return fmt.Sprint(parts, s.Labels, s.Cordon, s.Faults)
}

// Version 0.1 did not record which probe had found a rule's facts.
func TestFactsOfTheFirstReleaseGoOnlyToTheirOwnRule(t *testing.T) {
	stored := read(t, "testdata/stored/0.1/shared-taint.json")
	lines := strings.Split(stored.Rules, "\n")
	log, other := "\n"+lines[1], "\n"+lines[2]
	found := stateOf(t, stored.Node).Rules["log"].Facts["fault"]

	stored.Rules = "rules:" + other
	if w := upgrade(t, stored); w.Picture() != "" || stateOf(t, w.Nodes()[0]).Rules["disk-log"].Facts["fault"] != "" {
		t.Errorf("without its rule, it is %q with %s", w.Picture(), stateOf(t, w.Nodes()[0]).Encode())
	}
	stored.Rules = "rules:" + strings.Replace(log, "name: log", "name: kernel", 1) + other
	w := upgrade(t, stored, "kernel")
	if got := stateOf(t, w.Nodes()[0]).Rules["kernel"].Facts["fault"]; got != found || found == "" || w.Picture() != "kernel tainted/firing, tainted" {
		t.Errorf("under a new name, it is %q with the fault %q", w.Picture(), got)
	}
}
