package health

// signature is one kind of line. Its pattern must match from the line's start, and
// may capture the name of the device that the line is about.
//
// Many of the kernel's lines begin with a process's name, which a user chooses, and
// go on to a file's. So a pattern must need more fixed text than the 15 bytes of
// such a name before it lets anything through.
type signature struct {
	preset  Preset
	reason  string
	pattern string
}

const (
	blockName   = `([\w!-]+)`
	scsiAddress = `(\d+:\d+:\d+:\d+)`
	// scsiCommand is how a disk's driver names the command that failed.
	scsiCommand = `sd ` + scsiAddress + `: \[\w+\] (?:tag#\d+ )?`
	nvme        = `nvme (nvme\d+): `
	xfs         = `XFS \(` + blockName + `\): `

	pciFunction = `[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]`
	// Some kernels name this driver twice, and it numbers its RAS events.
	amdgpu     = `amdgpu (` + pciFunction + `): (?:amdgpu: )?(?:\{\d+\} ?)?`
	mlx5Source = `mlx5_core ` + pciFunction + `: \w+:\d+:\(pid \d+\): `
	// card is how a network driver begins a line: its own name, the device's, and mostly the interface's.
	card        = `[\w-]+ (?:` + pciFunction + `|virtio\d+|[0-9a-f-]{36})(?: \S+)?: `
	mediumError = `critical medium error, dev [\w!-]+, sector \d`
	// In the status of a machine check's bank, bit 61 marks an uncorrected error.
	machineCheck      = `mce: \[Hardware Error\]: CPU \d+: Machine Check`
	uncorrectedInBank = `: [0-9a-f]+ Bank \d+: [abef][0-9a-f]{15}`
	// oopsCount ends the first line of every oops.
	oopsCount = `: [0-9a-f]+ \[#\d+\][ A-Z_]*$`
	lockup    = `(?:BUG: soft lockup - CPU#\d+ stuck for|(?:CPU\d+: )?Watchdog detected hard LOCKUP on cpu)`
)

// These reasons fire nothing by themselves.
const (
	// These two say that a device's name may have a new bearer.
	reasonAttached = "attached"
	reasonMounted  = "mounted"
	// reasonInquiry gives a SCSI disk's maker and model.
	reasonInquiry = "inquiry"
	// reasonPolled is a machine check that raised no exception. It was found at boot,
	// and so is of the boot before, unless reasonStamped follows.
	reasonPolled    = "polled"
	reasonStamped   = "stamped"
	reasonUnstamped = "unstamped"
)

const (
	reasonLastBoot   = "LastBootError"
	reasonNICTimeout = "NICTimeout"
	// reasonWatchdog is the kernel's own word of a reasonNICTimeout, which the driver may then repeat.
	reasonWatchdog = "watchdog"
)

// Each comment names the file of Linux that prints the line.
var signatures = []signature{
	// fs/ext4/super.c, fs/ext4/ioctl.c
	{PresetDisk, "FilesystemError", `EXT4-fs error \(device ` + blockName + `\)`},
	{PresetDisk, "FilesystemReadOnly", `EXT4-fs \(` + blockName + `\): Remounting filesystem read-only`},
	{PresetDisk, "FilesystemShutdown", `EXT4-fs \(` + blockName + `\): shut down requested`},
	{PresetDisk, reasonMounted, `EXT4-fs \(` + blockName + `\): mounted filesystem`},
	// fs/jbd2/journal.c, which adds the journal's inode to the name
	{PresetDisk, "FilesystemError", `Aborting journal on device (dm-\d+|[\w!]+)`},
	// fs/xfs/xfs_error.c, xfs_buf.c
	{PresetDisk, "FilesystemError", xfs + `Metadata corruption detected`},
	{PresetDisk, "FilesystemError", xfs + `Metadata CRC error detected`},
	{PresetDisk, "FilesystemError", xfs + `Corruption detected`},
	{PresetDisk, "FilesystemError", xfs + `metadata I/O error`},
	// fs/xfs/xfs_fsops.c, xfs_log.c, xfs_super.c
	{PresetDisk, "FilesystemShutdown", xfs + `(?:(?:Log |Metadata )?I/O Error|Corruption of|Block device removal|All device paths lost).*Shutting down filesystem`},
	{PresetDisk, "FilesystemShutdown", xfs + `Filesystem has been shut down`},
	{PresetDisk, reasonMounted, xfs + `Mounting V\d Filesystem`},
	// fs/btrfs/messages.c, disk-io.c
	{PresetDisk, "FilesystemError", `BTRFS: error \(device ` + blockName},
	{PresetDisk, "FilesystemReadOnly", `BTRFS info \(device ` + blockName + `[\w :]*\): forced readonly`},
	{PresetDisk, reasonMounted, `BTRFS info \(device ` + blockName + `\): first mount of`},

	// drivers/scsi/scsi_lib.c, scsi_error.c. A disk that its driver has let go is "scsi".
	{PresetDisk, "DiskOffline", `s(?:d|csi) ` + scsiAddress + `: rejecting I/O to (?:offline|dead) device`},
	{PresetDisk, "DiskOffline", `s(?:d|csi) ` + scsiAddress + `: Device offlined`},
	// drivers/scsi/scsi_scan.c
	{PresetDisk, reasonInquiry, `scsi ` + scsiAddress + `: Direct-Access +(.*) PQ: `},
	// drivers/scsi/sd.c
	{PresetDisk, "DiskOffline", scsiCommand + `Medium access timeout failure`},
	{PresetDisk, reasonAttached, scsiCommand + `Attached SCSI`},

	// drivers/nvme/host/pci.c, core.c
	{PresetDisk, "NVMeControllerDead", nvme + `Disabling device after reset failure`},
	{PresetDisk, "NVMeControllerDead", nvme + `Removing after probe failure`},
	{PresetDisk, "NVMeControllerDead", nvme + `Device not ready; aborting`},
	{PresetDisk, "NVMeControllerDead", nvme + `controller is down; will reset: CSTS=0xffffffff`},
	{PresetDisk, "NVMeControllerDead", nvme + `I/O .* timeout, disable controller`},
	{PresetDisk, "DiskOffline", nvme + `identifiers changed for nsid`},
	{PresetDisk, reasonAttached, nvme + `pci function`},
	{PresetDisk, reasonAttached, nvme + `new ctrl`},
	// drivers/nvme/host/tcp.c, fc.c, multipath.c
	{PresetDisk, "NVMeControllerDead", nvme + `Removing controller`},
	{PresetDisk, "NVMeControllerDead", nvme + `NVME-FC\{\d+\}: (?:Max reconnect attempts|reconnect failure|dev_loss_tmo \(\d+\) expired)`},
	{PresetDisk, "DiskPathsLost", `block (nvme\d+n\d+): no available path`},

	// drivers/md/raid1.c, raid10.c, raid5.c, raid0.c, md-linear.c, md-multipath.c
	{PresetDisk, "RAIDDiskFailed", `md/raid\d*:\w+: Disk failure on ` + blockName + `, disabling device`},
	{PresetDisk, "RAIDFailed", `md/raid:(\w+): Cannot continue operation`},
	{PresetDisk, "RAIDFailed", `md/(?:raid0|linear):?\w+: Disk failure on ` + blockName + ` detected, failing array`},
	{PresetDisk, "DiskOffline", `multipath: IO failure on ` + blockName + `, disabling IO path`},
	// drivers/md/dm-mpath.c, dm-raid1.c
	{PresetDisk, "DiskPathsLost", `device-mapper: multipath: queue_if_no_path timeout on (\d+:\d+)`},
	{PresetDisk, "RAIDFailed", `device-mapper: raid1: All replicated volumes dead`},

	// arch/x86/kernel/cpu/mce/core.c
	{PresetHardware, "MachineCheck", machineCheck + ` Exception` + uncorrectedInBank},
	{PresetHardware, "MemoryError", `mce: Uncorrected hardware memory error`},
	{"", reasonPolled, machineCheck + uncorrectedInBank},
	{"", reasonUnstamped, `mce: \[Hardware Error\]: TSC 0\b`},
	{"", reasonStamped, `mce: \[Hardware Error\]: TSC [1-9a-f]`},
	// drivers/firmware/efi/cper.c. drivers/acpi/apei/ghes.c numbers live records, and bert.c does not.
	{PresetHardware, "HardwareError", `\{\d+\}\[Hardware Error\]: event severity: (?:fatal|recoverable)`},
	{PresetLastBoot, reasonLastBoot, `\[Hardware Error\]: event severity: (?:fatal|recoverable)`},
	{PresetLastBoot, reasonLastBoot, `BERT: \[Hardware Error\]: Skipped \d+ error records`},
	// arch/x86/kernel/cpu/amd.c
	{PresetLastBoot, reasonLastBoot, `x86/amd: Previous system reset reason \[\w+\]: (?:an uncorrected error|a parity error)`},
	// drivers/edac/edac_mc.c
	{PresetHardware, "MemoryError", `EDAC MC\d+: \d+ UE (?:[\w"][^\[=]* )?on [^\[=]+ \(`},
	// mm/memory-failure.c
	{PresetHardware, "MemoryError", `Memory failure: 0x[0-9a-f]+: recovery action for `},
	// drivers/pci/pcie/aer.c
	{PresetHardware, "PCIeError", `\S+ [0-9a-f]{4,}:[0-9a-f:.]{7}: (?:AER: +)?PCIe Bus Error: severity=Uncorrect(?:ed|able)`},

	// arch/x86/kernel/dumpstack.c, which begins with "Oops: " since Linux 6.9, and arch/arm64/kernel/traps.c
	{PresetHardware, "KernelOops", `(?:Oops: [\w ,#-]+|Internal error: [^\[=]+|` + x86Traps + `)` + oopsCount},
	// This trap's name ends in a newline.
	{PresetHardware, "KernelOops", `(?:Oops: )?Split lock detected$`},

	// drivers/gpu/drm/amd/amdgpu/amdgpu_device.c, amdgpu_job.c. A job's own fault ends in a reset that succeeds.
	{PresetAMDGPU, "AMDGPULost", amdgpu + `device lost from bus`},
	{PresetAMDGPU, "AMDGPUInitFailed", amdgpu + `Fatal error during GPU init`},
	{PresetAMDGPU, "AMDGPUResetFailed", amdgpu + `(?:GPU reset\(\d+\) failed|GPU reset end with ret = -|ASIC reset failed with error|GPU Recovery Failed)`},
	{PresetAMDGPU, "AMDGPUResetFailed", `\[drm:amdgpu_job_timedout \[amdgpu\]\] \*ERROR\* GPU Recovery Failed`},
	// drivers/gpu/drm/amd/amdgpu/amdgpu_ras.c, amdgpu_ras_eeprom.c
	{PresetAMDGPU, "AMDGPUHardwareError", amdgpu + `[Uu]ncorrectable hardware error ?\(ERREVENT_ATHUB_INTERRUPT\)`},
	{PresetAMDGPU, "AMDGPUWornOut", amdgpu + `(?:Saved bad pages[ (]\d+\)? reaches threshold|RAS records:\d+ exceed threshold)`},

	// net/sched/sch_generic.c, for any card. The second form is the older, and comes only once in a boot.
	{PresetNIC, reasonWatchdog, card + `NETDEV WATCHDOG: CPU: \d+: transmit queue \d+ timed out`},
	{PresetNIC, reasonWatchdog, `NETDEV WATCHDOG: \S+ \([\w-]*\): transmit queue \d+ timed out`},
	// Below drivers/net: mlx5/core/en_main.c and bnxt.c; i40e_main.c and ice_main.c; idpf_txrx.c; e1000e/netdev.c;
	// igb_main.c, igc_main.c and ixgbe_main.c; tg3.c; ena_netdev.c; gve_main.c; vmxnet3_drv.c
	{PresetNIC, reasonNICTimeout, card + `TX timeout detected`},
	{PresetNIC, reasonNICTimeout, card + `tx_timeout recovery level \d`},
	{PresetNIC, reasonNICTimeout, card + `Detected Tx timeout: Count \d`},
	{PresetNIC, reasonNICTimeout, card + `Detected Hardware Unit Hang`},
	{PresetNIC, reasonNICTimeout, card + `Detected Tx Unit Hang`},
	{PresetNIC, reasonNICTimeout, card + `transmit timed out, resetting`},
	{PresetNIC, reasonNICTimeout, card + `Transmit time out`},
	{PresetNIC, reasonNICTimeout, card + `Timeout on tx queue, \d`},
	{PresetNIC, reasonNICTimeout, card + `tx hang$`},
	// drivers/net/virtio_net.c, ethernet/mellanox/mlx4/en_netdev.c. mlx5 has this line too, as its second.
	{PresetNIC, reasonNICTimeout, `virtio_net virtio\d+ \S+: TX timeout on queue: \d`},
	{PresetNIC, reasonNICTimeout, `mlx4_en: \S+: TX timeout on queue: \d`},
	// drivers/net/ethernet/mellanox/mlx5/core/cmd.c, health.c
	{PresetNIC, reasonNICTimeout, mlx5Source + `(?:cmd\[\d+\]: )?[\w ]+\(0x[0-9a-f]+\) (?:Async, )?timeout\. Will cause a leak`},
	{PresetNIC, reasonNICTimeout, mlx5Source + `device's health compromised`},

	// block/blk-mq.c, whose prefix has changed over the years
	{PresetMedia, "MediumError", mediumError},
	{PresetMedia, "MediumError", `blk_update_request: ` + mediumError},
	{PresetMedia, "MediumError", `print_req_error: ` + mediumError},

	// kernel/hung_task.c. Between the kernel's words there is room only for the task's name.
	{PresetHang, "TaskHung", `INFO: task .{0,15}:\d+ blocked (?:in I/O wait )?for more than \d+ seconds\.$`},
	// kernel/watchdog.c, whose prefix has changed over the years, and kernel/workqueue.c
	{PresetLockup, "CPULockup", `watchdog: ` + lockup},
	{PresetLockup, "CPULockup", `NMI watchdog: ` + lockup},
	{PresetLockup, "CPULockup", `BUG: workqueue lockup - pool `},
	// kernel/rcu/tree_stall.h. An expedited stall may be of only 20 ms.
	{PresetLockup, "RCUStall", `rcu: INFO: rcu_(?:sched|preempt|bh) (?:self-detected stall on CPU|detected stalls on CPUs/tasks)`},
}

// x86Traps are what the callers of die() name, before Linux 6.9.
const x86Traps = `Oops|Bad pagetable|alignment check|bounds|coprocessor segment overrun|divide error|double fault|fpu exception|int3|` +
	`invalid opcode|invalid TSS|iret exception|overflow|segment not present|simd exception|stack guard page|stack segment|` +
	`unexpected #NM exception|VE fault|(?:segment-related )?general protection fault(?:, [a-z -]+ 0x[0-9a-f]+)?`
