package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"unicode"

	"github.com/taintd/taintd/test/lab"
)

const (
	gpuRule = "\n- {name: gpu, gpu: {}, interval: 50ms, taint: " + fault + "}"
	pciBus  = "/sys/bus/pci/devices/"
)

func gpuAddress(i int) string { return fmt.Sprintf("0000:%02x:00.0", 0x10+i) }

// addGPUs makes each device appear whole, as the kernel does.
func (h *host) addGPUs(count int) {
	h.Must(os.MkdirAll(h.root+pciBus, 0o755))
	for i := range count {
		if _, err := os.Lstat(h.root + pciBus + gpuAddress(i)); err == nil {
			continue
		}
		device := "/sys/devices/" + gpuAddress(i)
		h.put(device+"/vendor", "0x10de\n")
		h.put(device+"/class", "0x030200\n")
		h.put(device+"/config", "\xde\x10\x30\x23\x00\x00\x00\x00\xa1\x00\x02\x03")
		h.Must(os.Symlink("../../../devices/"+gpuAddress(i), h.root+pciBus+gpuAddress(i)))
	}
}

func (h *host) removeGPU(i int) { h.drop(pciBus + gpuAddress(i)) }

func TestALostGPUStaysLostUntilAReset(t *testing.T) {
	h := parallelHost(t)
	h.addGPUs(8)
	h.start(gpuRule)
	h.wantCondition("gpu", "False/GPUsOK")
	h.removeGPU(3)
	h.wantCondition("gpu", "True/GPUMissing", "7 of 8", gpuAddress(3))
	history := h.RecordNode(h.name)

	h.agent.Kill()
	h.put("/proc/sys/kernel/random/boot_id", "the next boot")
	h.start(gpuRule)
	h.WaitMetric(h.address, `taintd_gpus{rule="gpu",state="expected"}`, 8)
	h.WaitMetric(h.address, `taintd_gpus{rule="gpu",state="usable"}`, 7)
	h.wantHistory(history, fault)

	wantText(t, h.Run(h.Taintd("reset", h.name, "--rule", "gpu")), "rule gpu forgets gpus:", gpuAddress(3))
	h.wantTaints()
	h.wantCondition("gpu", "False/GPUsOK")
	// The token is spent: after a restart, the next loss counts.
	h.agent.Kill()
	h.removeGPU(4)
	h.start(gpuRule)
	h.wantCondition("gpu", "True/GPUMissing", "6 of 7")
}

func TestAGPUNodeIsDedicated(t *testing.T) {
	h := parallelHost(t)
	h.addGPUs(0)
	h.start("\n- {name: dedicated, gpu: {when: present}, interval: 50ms, severity: info, label: hardware=gpu, taint: taintd.io/gpu-only:NoSchedule}")
	h.wantCondition("dedicated", "False/NoGPU")
	h.addGPUs(1)
	h.wantTaints("taintd.io/gpu-only:NoSchedule")
	h.removeGPU(0)
	h.AwaitChecks(h.address, "dedicated")
	if node := h.Node(h.name); node.Labels["hardware"] != "gpu" || lab.Taints(node) == "" {
		t.Errorf("the node has %v and %v", node.Labels, node.Spec.Taints)
	}
}

func TestABrokenProbeChangesNothing(t *testing.T) {
	h := parallelHost(t)
	h.addGPUs(2)
	history := h.RecordNode(h.name)
	h.start(gpuRule + "\n- {name: maintenance, systemd: {units: [maintenance.target]}, taint: " + maintenance + "}")
	h.wantCondition("maintenance", "Unknown/NoSystemBus", "use the file probe")
	hide := func(from, to string) { h.Must(os.Rename(h.root+from, h.root+to)) }

	hide("/sys", "/hidden")
	h.wantCondition("gpu", "Unknown/SysfsUnreadable")
	h.WaitMetric(h.address, "taintd_probe_unknown", 2)
	h.waitRoute("/readyz", http.StatusOK, "")
	hide("/hidden", "/sys")
	h.removeGPU(0)
	h.wantCondition("gpu", "True/GPUMissing")
	hide("/sys", "/hidden")
	h.wantCondition("gpu", "True/ProbeUnknown")
	h.wantHistory(history, "", fault)
}

const (
	logRule = "\n- {name: log, kernelLog: {}, interval: 50ms, taint: " + fault + "}"
	bootID  = "/proc/sys/kernel/random/boot_id"
	calm    = "6,1,100,-;Linux version 6.12\n"
)

func xid(sequence int) string {
	return fmt.Sprintf(`4,%d,%[1]d000,-;NVRM: Xid (PCI:0000:3b:00): 79, pid=7, name=\x1b[2J\xff\x07, %s`+"\n", sequence, strings.Repeat("long ", 200))
}

// kernelLog replaces the whole log at once.
func (h *host) kernelLog(content string) {
	h.put("/dev/next", content)
	h.Must(os.Rename(h.root+"/dev/next", h.root+"/dev/kmsg"))
}

func TestAKernelLogFaultLastsUntilARebootOrAReset(t *testing.T) {
	h := parallelHost(t)
	h.put(bootID, "first")
	h.kernelLog(calm)
	h.start(logRule)
	h.wantCondition("log", "False/KernelLogOK")

	h.kernelLog(calm + xid(2))
	h.wantTaints(fault)
	message := h.wantCondition("log", "True/GPUXid")
	h.wantEvent("TaintAdded", "name=\ufffd[2J\ufffd\ufffd")
	wantText(t, message, "GPU 0000:3b:00 reported Xid 79", "name=\ufffd[2J\ufffd\ufffd")
	_, checked := h.Try(h.Taintd("check", "--config", h.configFile(logRule), "--host-root", h.root))
	shown := message + checked + h.Run(h.Taintd("status", h.name)) + h.agent.Log()
	if len(message) > 512 || strings.ContainsFunc(shown, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		t.Errorf("log text is not cleaned and cut: %q", shown)
	}

	// The ring wraps while the agent is down.
	history := h.RecordNode(h.name)
	h.agent.Kill()
	h.kernelLog("6,900,900000,-;much later\n")
	h.start(logRule)
	h.wantHistory(history, fault)

	h.kernelLog(xid(901))
	wantText(t, h.Run(h.Taintd("reset", h.name)), "forgets fault: GPU 0000:3b:00")
	h.wantTaints()
	h.agent.Kill()
	h.start(logRule)
	h.waitRoute("/status", http.StatusOK, "KernelLogOK")
	h.kernelLog(xid(901) + xid(902))
	h.wantTaints(fault)

	h.agent.Kill()
	h.put(bootID, "second")
	h.kernelLog(calm)
	h.start(logRule)
	h.wantTaints()
}

func TestAnEndpointSetsAndClearsATaint(t *testing.T) {
	h := parallelHost(t)
	var status atomic.Int64
	status.Store(http.StatusOK)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }))
	t.Cleanup(server.Close)
	h.start("\n- {name: web, http: {url: " + server.URL + "}, interval: 50ms, taint: " + fault + "}")
	h.wantCondition("web", "False/HTTPOK")
	status.Store(http.StatusServiceUnavailable)
	h.wantTaints(fault)
	status.Store(http.StatusNoContent)
	h.wantTaints()
	server.Close()
	h.wantCondition("web", "True/HTTPNoAnswer")
}

func TestAnotherAgentsConditionSetsAndClearsATaint(t *testing.T) {
	h := parallelHost(t)
	h.start("\n- {name: deadlock, condition: {type: KernelDeadlock}, interval: 1h, taint: " + fault + "}")
	set := func(status string) {
		h.PatchNode(h.name+"/status", `{"status": {"conditions": [{"type": "KernelDeadlock", "status": "`+status+`", "reason": "DockerHung"}]}}`)
	}
	set("True")
	h.wantTaints(fault)
	h.wantCondition("deadlock", "True/ConditionMatches", "DockerHung")
	set("Unknown")
	h.wantCondition("deadlock", "True/ProbeUnknown")
	set("False")
	h.wantTaints()
}
