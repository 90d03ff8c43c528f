package health

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

// signature is one kind of line. Each is anchored, because the kernel also
// quotes names that users choose. The hint is a literal that every match
// contains, which spares most lines the regular expression.
type signature struct {
	preset  Preset
	reason  string
	hint    string
	pattern string
}

// Each comment names the file of Linux that prints the line.
var signatures = []signature{
	// fs/ext4/super.c
	{PresetDisk, "FilesystemError", "-fs error", `^EXT4-fs error \(device `},
	{PresetDisk, "FilesystemReadOnly", "read-only", `^EXT4-fs \(\S+\): Remounting filesystem read-only`},
	// fs/jbd2/journal.c
	{PresetDisk, "FilesystemError", "Aborting journal", `^Aborting journal on device `},
	// fs/xfs/xfs_error.c
	{PresetDisk, "FilesystemError", "XFS (", `^XFS \(\S+\): (Metadata (corruption|CRC error)|Corruption) detected`},
	// fs/xfs/xfs_fsops.c, fs/xfs/xfs_log.c
	{PresetDisk, "FilesystemShutdown", "XFS (", `^XFS \(\S+\): (.*Shutting down filesystem|Filesystem has been shut down)`},
	// fs/btrfs/messages.c
	{PresetDisk, "FilesystemError", "BTRFS", `^BTRFS: error \(device `},
	{PresetDisk, "FilesystemReadOnly", "BTRFS", `^BTRFS info \(device [^)]+\): forced readonly`},
	// drivers/nvme/host/pci.c, core.c
	{PresetDisk, "NVMeControllerDead", "nvme nvme", `^nvme nvme\d+: (Disabling device after reset failure|Removing after probe failure|Device not ready; aborting|controller is down; will reset: CSTS=0xffffffff)`},
	// arch/x86/kernel/cpu/mce/core.c. Corrected errors print the first line
	// too; bit 61 of the bank's status marks an uncorrected one.
	{PresetHardware, "MachineCheck", "Machine Check", `^mce: \[Hardware Error\]: CPU \d+: Machine Check( Exception)?: [0-9a-f]+ Bank \d+: [abef][0-9a-f]{15}`},
	{PresetHardware, "MemoryError", "Uncorrected hardware", `^mce: Uncorrected hardware memory error`},
	// drivers/firmware/efi/cper.c
	{PresetHardware, "HardwareError", "event severity", `^(\{\d+\})?\[Hardware Error\]: event severity: (fatal|recoverable)`},
	// drivers/edac/edac_mc.c
	{PresetHardware, "MemoryError", "EDAC", `^EDAC MC\d+: \d+ UE `},
	// mm/memory-failure.c
	{PresetHardware, "MemoryError", "Memory failure", `^Memory failure: 0x[0-9a-f]+: recovery action for `},
	// drivers/pci/pcie/aer.c
	{PresetHardware, "PCIeError", "PCIe Bus Error", `^\S+ [0-9a-f:.]+: (AER: +)?PCIe Bus Error: severity=Uncorrect(ed|able)`},
	// arch/x86/kernel/dumpstack.c, arch/arm64/kernel/traps.c
	{PresetHardware, "KernelOops", " [#", `^(Oops|Internal error|general protection fault|invalid opcode|divide error)\b.*: [0-9a-f]{4,16} \[#\d+\]`},
}

// fatalXids are those that NVSentinel, the EKS node monitoring agent and gpud
// all treat as fatal.
var fatalXids = []int{46, 48, 62, 64, 74, 79, 95, 110, 119, 120, 140, 143}

const (
	xidOffBus         = 79
	xidRecoveryAction = 154
)

// matcher judges lines. It must see them in order.
type matcher struct {
	options KernelLogOptions
	hints   [][]byte
	lines   []*regexp.Regexp
	reasons []string

	xid, sxid, recovery, gpuNamed, offBus *regexp.Regexp
	// lastGPU is the address in an earlier line of a message that has several.
	lastGPU string
}

func newMatcher(o KernelLogOptions) *matcher {
	m := &matcher{options: o}
	add := func(hint string, pattern *regexp.Regexp, reason string) {
		m.hints, m.lines, m.reasons = append(m.hints, []byte(hint)), append(m.lines, pattern), append(m.reasons, reason)
	}
	for _, s := range signatures {
		if slices.Contains(o.Presets, s.preset) {
			add(s.hint, regexp.MustCompile(s.pattern), s.reason)
		}
	}
	for _, pattern := range o.Patterns {
		add("", pattern, "KernelLogMatch")
	}
	if slices.Contains(o.Presets, PresetXid) {
		const address = `([0-9a-fA-F]+:[0-9a-fA-F:.]*[0-9a-fA-F])`
		m.xid = regexp.MustCompile(`^NVRM: Xid \((?:PCI:)?` + address + `[^)]*\): (\d+)`)
		m.sxid = regexp.MustCompile(`^nvidia-nvswitch\d+: SXid \((?:PCI:)?` + address + `\): (\d+), Fatal`)
		m.recovery = regexp.MustCompile(`(?i) to 0x[0-9a-f]+ \([^)]*(reset|reboot)[^)]*\)\W*$`)
		m.gpuNamed = regexp.MustCompile(`^NVRM: (?:The NVIDIA )?GPU (?:at )?(?:PCI:)?` + address)
		m.offBus = regexp.MustCompile(`^NVRM: .*fallen off the bus`)
	}
	return m
}

// match returns an empty reason for a harmless line.
func (m *matcher) match(line []byte) (reason, message string) {
	if m.xid != nil {
		if reason, message = m.nvidia(bytes.TrimLeft(line, " \t")); reason != "" {
			return reason, message
		}
	}
	for i, hint := range m.hints {
		if bytes.Contains(line, hint) && m.lines[i].Match(line) {
			return m.reasons[i], "the kernel logged: " + string(line)
		}
	}
	return "", ""
}

func (m *matcher) nvidia(line []byte) (reason, message string) {
	ignored := func(code int) bool { return slices.Contains(m.options.IgnoreXids, code) }
	if bytes.HasPrefix(line, []byte("nvidia-nvswitch")) {
		if parts := m.sxid.FindSubmatch(line); parts != nil && !ignored(int(number(parts[2]))) {
			return "NVSwitchSXid", fmt.Sprintf("NVSwitch %s reported SXid %s: %s", parts[1], parts[2], line)
		}
	}
	if !bytes.HasPrefix(line, []byte("NVRM: ")) {
		return "", ""
	}
	if parts := m.xid.FindSubmatch(line); parts != nil {
		code := int(number(parts[2]))
		fatal := slices.Contains(fatalXids, code) || slices.Contains(m.options.FatalXids, code) ||
			code == xidRecoveryAction && m.recovery.Match(line)
		if !fatal || ignored(code) {
			return "", ""
		}
		return "GPUXid", fmt.Sprintf("GPU %s reported Xid %d: %s", parts[1], code, line)
	}
	if parts := m.gpuNamed.FindSubmatch(line); parts != nil {
		m.lastGPU = string(parts[1])
	}
	if m.offBus.Match(line) && !ignored(xidOffBus) {
		return "GPUOffBus", "GPU " + m.lastGPU + " has fallen off the bus"
	}
	return "", ""
}
