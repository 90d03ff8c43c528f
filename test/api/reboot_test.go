package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// brokenRule is a fault rule, which faultRule with its probe for planned work is not.
const brokenRule = "\n- {name: fault, file: {path: /healthy, when: missing}, interval: 1h, taint: " + fault + "}"

// machine is a host with the real rebooter's socket, and a flag in place of systemd.
type machine struct {
	*host
	rules, socket string
	// refuses is true while a program blocks the shutdown.
	asked, refuses atomic.Bool
	requests       atomic.Int64
	boots          int
}

func (m *machine) Reach(context.Context) error { return nil }

func (m *machine) Reboot(context.Context) error {
	m.requests.Add(1)
	if m.refuses.Load() {
		return errors.New("a backup blocks the shutdown")
	}
	m.asked.Store(true)
	return nil
}

func newMachine(t *testing.T, rules string) *machine {
	t.Helper()
	return machineOn(parallelHost(t), rules)
}

func machineOn(h *host, rules string) *machine {
	m := &machine{host: h, rules: rules}
	m.socket = m.TempDir() + "/rebooter.sock"
	m.Cleanup(func() {
		// One has no owner, and the others must be gone before the next test.
		var leases coordinationv1.LeaseList
		const path = "/apis/coordination.k8s.io/v1/namespaces/taintd/leases"
		m.Call(http.MethodGet, path, "", &leases)
		for _, lease := range leases.Items {
			if *lease.Spec.HolderIdentity == m.name {
				m.Request(lab.AdminToken, http.MethodDelete, path+"/"+lease.Name, "")
			}
		}
	})
	m.setReady("True")
	m.put("/proc/sys/kernel/random/boot_id", "boot-0")
	return m
}

func (m *machine) startRebooter() {
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := reboot.Serve(m.t.Context(), m.socket, m, slog.New(slog.DiscardHandler)); err != nil {
			m.t.Error(err)
		}
	})
	m.Cleanup(serving.Wait)
}

func (m *machine) launch() { m.host.launch(m.rules, "--rebooter-socket", m.socket) }

// restart kills the agent, and is a reboot if one was asked for.
func (m *machine) restart() {
	m.agent.Kill()
	if m.asked.Swap(false) {
		m.boots++
		m.put("/proc/sys/kernel/random/boot_id", fmt.Sprint("boot-", m.boots))
	}
	m.launch()
}

func (m *machine) awaitRequest() {
	m.t.Helper()
	m.Eventually("a reboot is asked for", func() string { return lab.Unless(m.asked.Load(), m.agent.Log()) })
}

func (m *machine) awaitReboot() {
	m.t.Helper()
	m.awaitRequest()
	m.restart()
}

// They change every agent's rights, so they run alone.
func TestReboots(t *testing.T) {
	useManifests(suite.Use(t), tools.Path)
	t.Run("hosts", func(t *testing.T) {
		t.Run("an incurable fault", testAnIncurableFault)
		t.Run("no rebooter", testWithoutARebooter)
		t.Run("a request", testARequestedReboot)
		t.Run("standing taints", testStandingTaintsGoOneAtATime)
		t.Run("a slow API server", testASlowAPIServer)
		t.Run("a Node that is registered anew", testANodeThatIsRegisteredAnew)
		t.Run("a critical pod", testACriticalPodThatNeverComesBack)
		t.Run("one room for three nodes", testThreeNodesShareOneRoom)
		t.Run("two pods in one room", testTwoPodsOfOneNodeNeedTwoRooms)
		t.Run("budgets that cannot judge", testBudgetsThatCannotJudge)
		t.Run("a drain beside a reboot", testADrainWaitsForTheRoomOfAReboot)
		t.Run("a refused reboot", testAHostThatRefusesGivesItsRoomBack)
		t.Run("a person takes a blocked patch", testAPersonTakesANodeWhosePatchIsBlocked)
		t.Run("a person takes a sick node", testAPersonTakesANodeThatHasComeBackSick)
		t.Run("protect", testProtectHoldsUpTheDrainAndTheReboot)
		t.Run("--ignore-gates", testAPersonIgnoresTheGates)
		t.Run("a budget that has failed to count", testABudgetThatHasFailedToCountHoldsUpAReboot)
		t.Run("a missing daemon", testADaemonThatIsMissingAfterAReboot)
		t.Run("a dead Node", testDoctorNamesTheLeaseOfADeadNode)
	})
}

func testAnIncurableFault(t *testing.T) {
	m := newMachine(t, with(brokenRule, "drain: true, reboot: {maxAttempts: 3}"))
	m.startRebooter()
	m.launch()
	m.wantTaints(fault)
	history := m.RecordNode(m.name)
	random := rand.New(rand.NewPCG(1, 1))
	// The agent after the last boot must live to record its Event.
	for kills := 0; kills < 40 && m.boots < 3; kills++ {
		time.Sleep(time.Duration(random.Int64N(int64(150 * time.Millisecond))))
		m.restart()
	}
	for m.boots < 3 {
		m.awaitReboot()
	}
	m.wantCondition("fault", "True/RebootDidNotHelp", "3 reboots within 24h", "taintd reset")
	m.wantEvent("RebootDidNotHelp", "3 reboots")
	m.witnessed = true
	m.restart()
	m.catchUp()
	m.wantCondition("fault", "True/RebootDidNotHelp")
	if m.boots != 3 || m.asked.Load() {
		t.Fatalf("there were %d reboots, and another is asked for: %t", m.boots, m.asked.Load())
	}

	// The attempts outlive the fault.
	m.wantHistory(history, fault)
	m.put("/healthy", "")
	m.wantTaints()
	time.Sleep(time.Second) // stored times have whole seconds, and no real reboot is quicker
	m.drop("/healthy")
	m.wantTaints(fault)
	m.wantCondition("fault", "True/RebootLimit", "3 reboots within 24h")
	m.taintd(0, "reset NODE", "forgets 3 reboots")
	m.wantCondition("fault", "True/Rebooting", "attempt 1 of 3")
	m.WaitMetric(m.address, "taintd_rebooting", 1)
}

func testWithoutARebooter(t *testing.T) {
	m := newMachine(t, with(faultRule, "drain: true, reboot: true"))
	m.put("/fault", "")
	m.launch()
	m.wantCondition("fault", "True/RebooterMissing", "deploy/reboot.patch.yaml")
	m.wantTaints()
	m.taintd(2, "maintenance start NODE --rule fault --reason x --reboot", "needs the rebooter")
	m.startRebooter()
	m.wantCondition("fault", "True/Rebooting")
}

func testARequestedReboot(t *testing.T) {
	m := newMachine(t, with(faultRule, "drain: true"))
	m.witnessed = true
	m.startRebooter()
	m.launch()
	m.WaitMetric(m.address, "taintd_rebooter_up", 1)
	m.wantCondition("fault", "False/FileMissing")
	// More than any rule's attempts.
	for range 3 {
		m.setReady("False")
		m.taintd(0, "maintenance start NODE --rule fault --reason kernel --reboot", "with a reboot")
		m.awaitReboot()
		m.wantCondition("fault", "True/Returning")
		m.wantTaints(fault)
		m.setReady("True")
		m.wantTaints()
	}
	m.catchUp()
	m.wantTaints()
	if m.asked.Load() {
		t.Error("a spent request asks again")
	}
}
