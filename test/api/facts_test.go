package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/taintd/taintd/test/lab"
)

const diskLogRule = "\n- {name: disk-log, kernelLog: {presets: [disk]}, interval: 50ms, clearAfter: 1h, taint: " + fault + "}"

func renamed(rule string) string { return strings.Replace(rule, "{name: ", "{name: new-", 1) }

// logAnXid leaves a node with a remembered fault.
func (h *host) logAnXid(rules string) {
	h.t.Helper()
	h.put(bootID, "first")
	h.kernelLog(calm + xid(2))
	h.start(rules)
	h.wantCondition("log", "True/GPUXid")
}

func TestFactsStayWithTheProbeThatFoundThem(t *testing.T) {
	t.Parallel()
	for what, next := range map[string]string{
		"the other rule stays":      diskLogRule,
		"the other rule is renamed": renamed(diskLogRule),
	} {
		t.Run(what, func(t *testing.T) {
			h := parallelHost(t)
			h.logAnXid(logRule + diskLogRule)
			h.wantCondition("disk-log", "False/KernelLogOK")
			h.restart(next)
			h.waitRoute("/status", http.StatusOK, `"verdict":"ok"`)
			if next == diskLogRule {
				h.wantTaints() // at once, whatever its clearAfter
			}
		})
	}
}

func TestARenamedRuleKeepsItsFacts(t *testing.T) {
	h := parallelHost(t)
	h.logAnXid(logRule + diskLogRule)
	h.wantCondition("disk-log", "False/KernelLogOK")
	h.kernelLog(calm) // from here on, only the Node knows of the fault
	history := h.RecordNode(h.name)
	h.restart(renamed(logRule) + diskLogRule)
	h.wantCondition("new-log", "True/GPUXid")
	h.wantCondition("disk-log", "False/KernelLogOK")
	h.wantHistory(history, fault)
}

func TestARenamedRuleKeepsItsGPUCount(t *testing.T) {
	h := parallelHost(t)
	h.addGPUs(2)
	h.start(gpuRule)
	h.wantCondition("gpu", "False/GPUsOK")
	h.agent.Kill()
	h.removeGPU(1)
	h.start(renamed(with(gpuRule, "for: 10ms")))
	h.waitRoute("/status", http.StatusOK, "1 of 2 GPUs")
}

func TestAForgivenLineStaysForgivenUnderANewName(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{true, false} {
		t.Run(fmt.Sprint("the agent runs at the reset: ", running), func(t *testing.T) {
			h := parallelHost(t)
			h.logAnXid(logRule)
			if !running {
				h.agent.Kill()
			}
			h.Run(h.Taintd("reset", h.name, "--rule", "log"))
			if running {
				h.wantTaints()
			}
			h.restart(renamed(logRule))
			h.waitRoute("/status", http.StatusOK, "KernelLogOK")
			h.wantTaints()
			h.kernelLog(calm + xid(2) + xid(3))
			h.wantTaints(fault)
		})
	}
}

func TestAResetForgivesOnlyTheBootThatTheNodeHadRecorded(t *testing.T) {
	t.Parallel()
	for what, log := range map[string]string{"it had a fault": calm + xid(2), "it had none": calm} {
		t.Run(what, func(t *testing.T) {
			h := parallelHost(t)
			rules := logRule + "\n- {name: gpu, gpu: {}, interval: 50ms}"
			h.put(bootID, "first")
			h.kernelLog(log)
			h.addGPUs(3)
			h.start(rules)
			h.wantCondition("gpu", "False/GPUsOK")

			// While the host is off, a GPU is taken out for good.
			h.agent.Kill()
			h.removeGPU(2)
			h.Run(h.Taintd("reset", h.name))
			h.put(bootID, "second")
			h.kernelLog(calm + xid(2))
			h.put("/sys/devices/"+gpuAddress(0)+"/aer_dev_fatal", "MalfTLP 1\nTOTAL_ERR_FATAL 1\n")
			for range 2 {
				h.restart(rules)
				h.waitRoute("/status", http.StatusOK, "reported Xid 79")
				h.waitRoute("/status", http.StatusOK, "1 of 2 GPUs")
				h.wantTaints(fault)
			}

			// The new boot is on record now, so the next reset is for it.
			h.Eventually("the reset is on record", h.resetRecorded)
			h.agent.Kill()
			h.Run(h.Taintd("reset", h.name))
			h.start(rules)
			h.wantTaints()
			h.wantCondition("gpu", "False/GPUsOK")
		})
	}
}

func (h *host) resetRecorded() string {
	annotations := h.Node(h.name).Annotations
	return lab.Unless(strings.Contains(annotations[stateKey], annotations["taintd.io/reset"]), annotations[stateKey])
}
