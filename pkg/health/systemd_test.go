package health

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"
)

// The probe meets a real systemd in test/nodes. These are the states and the
// orders of signals that are too brief to arrange there.

func TestUnitStates(t *testing.T) {
	for status, want := range map[string]string{ // under active, failed and inactive
		"loaded active -":           "firing ok ok",
		"loaded activating -":       "firing ok ok",
		"loaded reloading -":        "firing ok ok",
		"loaded deactivating stop":  "firing ok ok",
		"loaded inactive start":     "firing ok ok",
		"loaded inactive restart":   "firing ok ok",
		"loaded inactive stop":      "ok ok firing",
		"loaded inactive -":         "ok ok firing",
		"masked inactive -":         "ok ok firing",
		"loaded failed -":           "ok firing firing",
		"not-found inactive -":      "ok unknown unknown",
		"not-found active -":        "firing ok ok",
		"bad-setting inactive stop": "ok ok firing",
	} {
		fields := strings.Fields(status)
		var got []string
		for _, when := range []UnitState{UnitActive, UnitFailed, UnitInactive} {
			p := systemdProbe{SystemdOptions: SystemdOptions{Units: []string{"a.service"}, When: when}}
			got = append(got, string(p.judge([]dbus.UnitStatus{{LoadState: fields[0], ActiveState: fields[1], JobType: fields[2]}}).Verdict))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", status, got, want)
		}
	}
}

// play takes one unit through a timeline of signals and questions, and counts the wake-ups.
// A question is "ask", then "reply" as the reader sees it, then "took:JOB" as the probe does.
func play(timeline string) (s *unitSignals, wakes int) {
	unit := dbus.UnitStatus{Name: "rescue.target", Path: "/unit", ActiveState: "inactive"}
	s = newUnitSignals()
	s.answered([]dbus.UnitStatus{unit})
	s.start(func() { wakes++ })
	defer s.stop()
	signal := func(member string, sig *godbus.Signal) {
		s.intercept(&godbus.Message{Type: godbus.TypeSignal})
		s.DeliverSignal("", member, sig)
	}
	for step := range strings.FieldsSeq(timeline) {
		switch job, took := strings.CutPrefix(step, "took:"); {
		case step == "ask":
			s.ask()
		case step == "reply":
			s.intercept(&godbus.Message{Type: godbus.TypeMethodReply})
		case step == "error":
			s.intercept(&godbus.Message{Type: godbus.TypeError})
		case took:
			unit.JobType = job
			s.answered([]dbus.UnitStatus{unit})
		case step == "wait":
			time.Sleep(time.Minute)
		case step == "Reloading" || step == "NameOwnerChanged":
			signal(step, &godbus.Signal{})
		case strings.HasPrefix(step, "Job"):
			signal(step, &godbus.Signal{Body: []any{uint32(1), godbus.ObjectPath("/job"), unit.Name}})
		default:
			changed := map[string]godbus.Variant{"ActiveState": godbus.MakeVariant(step)}
			signal("PropertiesChanged", &godbus.Signal{Path: unit.Path, Body: []any{"", changed, []string{}}})
		}
	}
	return s, wakes
}

func TestWhatCountsAsAStartWhenTheBusGoes(t *testing.T) {
	for timeline, want := range map[string]bool{
		"JobNew":                            true,
		"JobNew inactive":                   true, // a start first repeats the old state
		"JobNew active JobRemoved":          true,
		"JobNew ask reply took:start":       true,
		"JobNew ask reply took:stop":        false,
		"JobNew JobRemoved":                 false,
		"JobNew wait":                       false,
		"JobNew active JobRemoved inactive": false,
		"JobNew active JobRemoved wait":     false,
		"active wait JobNew":                false,
		"ask JobNew":                        true,
		"ask JobNew active JobRemoved":      true,
		"ask JobNew reply took:stop":        false,
		"ask reply JobNew took:":            true,
	} {
		synctest.Test(t, func(t *testing.T) {
			s, _ := play(timeline)
			s.Terminate()
			if got := s.starting() != ""; got != want {
				t.Errorf("%s: counts as a start: %t", timeline, got)
			}
		})
	}
}

func TestASignalBringsACheckUnlessAReplyIsSureToCoverIt(t *testing.T) {
	for timeline, want := range map[string]int{
		"JobNew active JobRemoved":                 3,
		"JobNew ask active JobRemoved reply took:": 1,
		"ask JobNew reply active took:start":       1,
		"ask reply JobNew took:":                   1,
		"ask reply took: JobNew":                   1,
		"ask error JobNew":                         1,
		"ask Reloading reply took:":                1,
		"ask NameOwnerChanged reply took:":         1,
	} {
		if _, got := play(timeline); got != want {
			t.Errorf("%s: %d wake-ups, want %d", timeline, got, want)
		}
	}
}

func TestAMissingBusIsRetriedWithoutSpinning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, woken := NewSystemd(t.TempDir(), SystemdOptions{Units: []string{"a.target"}}), make(chan struct{})
		in := Input{Wake: func() { woken <- struct{}{} }}
		for checks, end := 1, time.After(time.Minute); ; checks++ {
			expect(t, p, in, "unknown/NoSystemBus", "use the file probe")
			select {
			case <-woken:
			case <-end:
				if checks < 3 || checks > 20 {
					t.Errorf("%d attempts in a minute", checks)
				}
				return
			}
		}
	})
}

func TestABusThatHangsUpIsARefusalOnlyIfItNeverLetTheAgentIn(t *testing.T) {
	root := t.TempDir()
	if err := os.MkdirAll(filepath.Dir(root+busSocket), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Chdir(root) // a socket's path must be short
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", "."+busSocket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	p := &systemdProbe{host: ".", SystemdOptions: SystemdOptions{Units: []string{"a.target"}, When: UnitActive}}
	defer p.Close()
	expect(t, p, Input{}, "unknown/BusDenied", "appArmorProfile")
	p.admitted = true
	expect(t, p, Input{}, "unknown/BusUnavailable", "shuts down")

	p.admitted = false
	fixture{t, root}.put("/etc/os-release", "NAME=\"Talos\"\nID=talos\n")
	expect(t, p, Input{}, "unknown/NoSystemBus", "Talos", "use the file probe")
}
