package vm

import "testing"

// raiseFatalError returns once the kernel has dealt with it. Without SERR a device reports nothing.
func (m machine) raiseFatalError(c card) {
	m.t.Helper()
	const count = "dmesg | grep -c 'AER: device recovery'"
	_, before := m.Try(count + " || :")
	m.On("setpci -s " + c.address + " COMMAND=0100:0100")
	m.Monitor("pcie_aer_inject_error " + c.id + " MALF_TLP")
	m.Until("test $(" + count + ") -gt " + before)
}

// A root port counts until the next boot, so these tests keep to ports of their own.

func TestAFatalPCIeErrorOfAGPU(t *testing.T) {
	m := use(t)
	gpu := m.plugGPU("slot3")
	m.raiseFatalError(gpu)
	m.wantFault("gpu", "GPUPCIeError", gpuTaint, gpu.address)
	m.wantFault("log", "PCIeError", logTaint)
	m.Run(m.Taintd("reset", node))
	m.WaitCondition(node, "gpu", "False/GPUsOK")
}

func TestAGPUIsNotBlamedForItsNeighbour(t *testing.T) {
	m := use(t)
	neighbour := m.plugCard("shared1")
	m.plugGPU("shared2")
	history := m.RecordNode(node)
	m.raiseFatalError(neighbour)
	m.On("grep -qvx 0 $(readlink -e " + neighbour.sysfs() + ")/../../../aer_rootport_total_err_fatal")
	m.wantNeverFired(history, "gpu")
	m.unplugCard(neighbour)
	m.wantNeverFired(history, "gpu")
}

func TestAGPUThatIsUnplugged(t *testing.T) {
	m := use(t)
	gpu := m.plugGPU("slot1")
	m.unplugCard(gpu)
	m.wantFault("gpu", "GPUMissing", gpuTaint, gpu.address+" is gone")
}
