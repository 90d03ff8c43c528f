package health

import "strings"

const xid = "NVRM: Xid (PCI:0000:3b:00): "

const (
	amd        = "amdgpu 0000:3b:00.0: "
	mlx5       = "mlx5_core 0000:3a:00.0"
	initFailed = "NVRM: GPU 0000:3b:00.0: RmInitAdapter failed! (0x24:0x72:1568)"
)

// lines maps kernel text to the reason that it fires with, or to "". In it, \x0a is a
// newline within a record, as /dev/kmsg writes it, and \n starts another record.
var lines = map[string]string{
	xid + "79, pid=1234, name=python, GPU has fallen off the bus.":                            "GPUXid",
	xid + "48, pid='<unknown>', name=<unknown>, An uncorrectable double bit error (DBE)":      "GPUXid",
	xid + "119, Timeout after 6s of waiting for RPC response from GPU0 GSP!":                  "GPUXid",
	"NVRM: Xid (0000:3b:00): 62, 0000(0000) 00000000 00000000":                                "GPUXid",
	"NVRM: Xid (PCI:0000:3b:00 GPU-I:05 GPU-CI:00): 95, pid=7, Uncontained: FBHUB":            "GPUXid",
	xid + "154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)":      "GPUXid",
	xid + "154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)":    "GPUXid",
	xid + "154, GPU recovery action changed from 0x0 (None) to 0x4 (Drain and Reset)":         "GPUXid",
	xid + "154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)":      "",
	xid + "13, pid=9, name=train, Graphics Exception: ESR 0x404600=0x80000002":                "",
	xid + "31, pid=9, name=train, Ch 00000008, MMU Fault":                                     "",
	xid + "43, pid=9, name=train, Ch 00000008":                                                "",
	xid + "45, pid=9, name=train, Ch 00000010 caused by previous Xid 79":                      "",
	xid + "63, Row Remapper: New row marked for remapping":                                    "",
	xid + "94, pid=9, Contained: SM":                                                          "",
	xid + "790, not the code that it starts with":                                             "",
	"NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.":                                     "GPUOffBus",
	"NVRM: GPU at 0000:3b:00.0 has fallen off the bus.":                                       "GPUOffBus",
	"NVRM: GPU at PCI:0000:3b:00: GPU-5fc0bcec-c2e1-38dc-8994-2a9f9f3b709e":                   "",
	"nvidia-nvswitch0: SXid (PCI:0000:3b:00.0): 20034, Fatal, Link 12 LTSSM Fault Up":         "NVSwitchSXid",
	"nvidia-nvswitch0: SXid (PCI:0000:3b:00.0): 12028, Non-fatal, Link 32 egress PRIV error":  "",
	"nvidia-nvswitch0: SXid (PCI:0000:3b:00.0): 79, Severity 0 Engine instance 32":            "",
	`audit: type=1400 name="NVRM: Xid (PCI:0000:3b:00): 79, EXT4-fs error (device sda1): no"`: "",

	`NVRM: The NVIDIA GPU 0000:3b:00.0\x0aNVRM: (PCI ID: 10de:26b5) installed in this system has\x0aNVRM: fallen off the bus and is not responding to commands.`: "GPUOffBus",

	"EXT4-fs error (device sda1): ext4_lookup:1855: inode #2: comm ls: deleted inode referenced: 12": "FilesystemError",
	"EXT4-fs (sda1): Remounting filesystem read-only":                                                "FilesystemReadOnly",
	"EXT4-fs (sda1): re-mounted. Opts: errors=remount-ro":                                            "",
	"Aborting journal on device sda1-8.":                                                             "FilesystemError",
	"XFS (dm-0): Metadata CRC error detected at xfs_agf_read_verify+0x1/0x2, xfs_agf block 0x1":      "FilesystemError",
	"XFS (dm-0): Log I/O Error (0x2) detected at xlog_force_shutdown.  Shutting down filesystem.":    "FilesystemShutdown",
	"XFS (dm-0): Filesystem has been shut down due to log error (0x2).":                              "FilesystemShutdown",
	"XFS (dm-0): Unmounting Filesystem":                                                              "",
	"BTRFS: error (device sdb) in btrfs_commit_transaction:2524: errno=-5 IO failure":                "FilesystemError",
	"BTRFS info (device sdb state E): forced readonly":                                               "FilesystemReadOnly",
	"nvme nvme0: Disabling device after reset failure: -19":                                          "NVMeControllerDead",
	"nvme nvme0: Removing after probe failure status: -19":                                           "NVMeControllerDead",
	"nvme nvme0: controller is down; will reset: CSTS=0xffffffff, PCI_STATUS=0xffff":                 "NVMeControllerDead",
	"nvme nvme0: I/O 12 QID 3 timeout, aborting":                                                     "",

	"mce: [Hardware Error]: CPU 4: Machine Check Exception: 5 Bank 7: be00000000010090":                "MachineCheck",
	"mce: [Hardware Error]: CPU 4: Machine Check: 0 Bank 7: 8c00004000010090":                          "",
	"mce: [Hardware Error]: Machine check events logged":                                               "",
	"mce: Uncorrected hardware memory error in user-access at 3a2b1c000":                               "MemoryError",
	"{1}[Hardware Error]: event severity: fatal":                                                       "HardwareError",
	"{1}[Hardware Error]: event severity: corrected":                                                   "",
	"EDAC MC0: 1 UE memory read error on CPU_SrcID#0_MC#0_Chan#1_DIMM#0 (channel:1 slot:0)":            "MemoryError",
	"EDAC MC0: 1 CE memory read error on CPU_SrcID#0_MC#0_Chan#1_DIMM#0 (channel:1 slot:0)":            "",
	"Memory failure: 0x3a2b1c: recovery action for dirty LRU page: Recovered":                          "MemoryError",
	"pcieport 0000:00:1c.0: PCIe Bus Error: severity=Uncorrectable (Fatal), type=Transaction Layer":    "PCIeError",
	"nvme 0000:01:00.0: AER: PCIe Bus Error: severity=Uncorrected (Non-Fatal), type=Transaction Layer": "PCIeError",
	"pcieport 0000:00:1c.0: PCIe Bus Error: severity=Correctable, type=Physical Layer, (Receiver ID)":  "",
	"pcieport 0000:00:1c.0: PCIe Bus Error: severity=Corrected, type=Physical Layer, (Receiver ID)":    "",
	"Oops: 0002 [#1] SMP PTI": "KernelOops",
	"Oops: general protection fault, probably for non-canonical address 0xdead: 0000 [#1] PREEMPT SMP": "KernelOops",
	"Internal error: Oops: 0000000096000004 [#1] SMP":                                                  "KernelOops",
	"traps: python[99] general protection fault ip:7f sp:7e error:0 in libc.so.6[7f2a3c000000+1c0000]": "",

	// NVLink 5, whose lines say how bad they are.
	xid + "149, NETIR_LINK_DOWN Fatal XC0 i0 Link 05 (0x026025c6 0x00000000)":                       "GPUXid",
	xid + "144, SAW_MVB  Fatal   XC1 i0 Link 00 (0x00000001 0x00000002)":                            "GPUXid",
	xid + "150, pid=5678, name=python, SAW_MSEFW Fatal XC0 i0 Link -1 (0x00000002 0xffffffff)":      "GPUXid",
	xid + "149, NETIR_LINK_DOWN Nonfatal XC0 i0 Link 05 (0x026025c6 0x00000000)":                    "",
	xid + "145, pid=5678, name=a, A Fatal XC0, RLW_RXPIPE Nonfatal XC0 i0 Link 00 (0x04080006 0x8)": "",
	xid + `145, pid=5678, name=, A Fatal XC0 \x0a, RLW_RXPIPE Nonfatal XC0 i0 Link 00 (0x4 0x8)`:    "",
	xid + "151, A Fatal XC0 i0 Link 00":                                                             "",

	// A GPU that its driver cannot start. One failed try may be that of a process that was killed.
	strings.Repeat(`\n`+initFailed, 3)[2:]: "GPUInitFailed",
	"NVRM: GPU at PCI:0000:3b:00: GPU-5fc0" + strings.Repeat(`\nNVRM: RmInitAdapter failed! (0x26:0xffff:1227)`, 3): "GPUInitFailed",
	initFailed + `\nNVRM: GPU 0000:3b:00.0: rm_init_adapter failed, device minor number 0`:                          "",
	initFailed + `\nNVRM: GPU 0000:5e:00.0: RmInitAdapter failed! (0x24:0x72:1568)\n` + initFailed:                  "",

	// amdgpu gives a GPU up, or only a job.
	amd + "amdgpu: device lost from bus!":                                               "AMDGPULost",
	amd + "device lost from bus!":                                                       "AMDGPULost",
	amd + "amdgpu: GPU reset(3) failed":                                                 "AMDGPUResetFailed",
	amd + "amdgpu: GPU reset end with ret = -62":                                        "AMDGPUResetFailed",
	amd + "amdgpu: ASIC reset failed with error, -62 for drm dev, 0000:3b:00.0":         "AMDGPUResetFailed",
	amd + "amdgpu: GPU Recovery Failed: -110":                                           "AMDGPUResetFailed",
	"[drm:amdgpu_job_timedout [amdgpu]] *ERROR* GPU Recovery Failed: -110":              "AMDGPUResetFailed",
	amd + "amdgpu: Fatal error during GPU init":                                         "AMDGPUInitFailed",
	amd + "amdgpu: Saved bad pages 129 reaches threshold value 128":                     "AMDGPUWornOut",
	amd + "amdgpu: Saved bad pages(129) reaches threshold value(128)":                   "AMDGPUWornOut",
	amd + "amdgpu: RAS records:129 exceed threshold:128":                                "AMDGPUWornOut",
	amd + "amdgpu: {1}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!": "AMDGPUHardwareError",
	amd + "amdgpu: uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!":    "AMDGPUHardwareError",
	amd + "amdgpu: GPU reset begin!":                                                    "",
	amd + "amdgpu: GPU reset(3) succeeded!":                                             "",
	amd + "amdgpu: GPU reset end with ret = 0":                                          "",
	amd + "amdgpu: ring gfx_0.0.0 timeout, signaled seq=41, emitted seq=43":             "",
	amd + "amdgpu: [gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:8 pasid:32770)": "",
	amd + "amdgpu: GPU fault detected: 146 0x0c80440c for process train pid 9":          "",
	amd + "amdgpu: RAS records:116 exceeds 90% of threshold:128":                        "",

	// Every trap of x86 as it reads before Linux 6.9, and some as they read since.
	"stack segment: 0000 [#1] PREEMPT SMP NOPTI":                                          "KernelOops",
	"Bad pagetable: 0009 [#1] SMP PTI":                                                    "KernelOops",
	"alignment check: 0000 [#1] SMP":                                                      "KernelOops",
	"bounds: 0000 [#1] SMP":                                                               "KernelOops",
	"coprocessor segment overrun: 0000 [#1] SMP":                                          "KernelOops",
	"divide error: 0000 [#2] SMP":                                                         "KernelOops",
	"double fault: 0000 [#1] PREEMPT SMP NOPTI":                                           "KernelOops",
	"fpu exception: 0000 [#1] SMP":                                                        "KernelOops",
	"int3: 0000 [#1] PREEMPT SMP NOPTI":                                                   "KernelOops",
	"invalid opcode: 0000 [#1] SMP KASAN PTI":                                             "KernelOops",
	"invalid TSS: 0000 [#1] SMP":                                                          "KernelOops",
	"iret exception: 0000 [#1] SMP":                                                       "KernelOops",
	"overflow: 0000 [#1] SMP":                                                             "KernelOops",
	"segment not present: 0000 [#1] SMP":                                                  "KernelOops",
	"simd exception: 0000 [#1] SMP":                                                       "KernelOops",
	"stack guard page: 0000 [#1] PREEMPT_RT SMP":                                          "KernelOops",
	"unexpected #NM exception: 0000 [#1] SMP":                                             "KernelOops",
	"VE fault: 0000 [#1] PREEMPT SMP NOPTI":                                               "KernelOops",
	`Split lock detected\x0a: 0000 [#1] SMP NOPTI`:                                        "KernelOops",
	"segment-related general protection fault: 0018 [#1] SMP":                             "KernelOops",
	"general protection fault, maybe for address 0xffff8880: 0000 [#1] PREEMPT SMP":       "KernelOops",
	"Oops: Oops: 0000 [#1] PREEMPT SMP NOPTI":                                             "KernelOops",
	"Oops: stack segment: 0000 [#1] SMP NOPTI":                                            "KernelOops",
	"Oops: Invalid or fatal FRED event: 0000 [#1] SMP NOPTI":                              "KernelOops",
	"Internal error: Oops - BUG: 00000000f2000800 [#1]  SMP":                              "KernelOops",
	"Internal error: Oops - Undefined instruction: 0 [#1] SMP":                            "KernelOops",
	"Internal error: synchronous external abort: 0000000096000010 [#1] PREEMPT SMP":       "KernelOops",
	"Internal error: level 3 (translation table walk): 96000017 [#1] SMP":                 "KernelOops",
	"Oops: 0000 [#1][120]: segfault at 0 ip 00005581 sp 00007ffc error 4 in x[5581+1000]": "",

	// A device that is given up, and trouble that passes.
	"sd 0:0:1:0: rejecting I/O to offline device":                                                          "DiskOffline",
	"scsi 2:0:0:1: rejecting I/O to dead device":                                                           "DiskOffline",
	"sd 0:0:1:0: Device offlined - not ready after error recovery":                                         "DiskOffline",
	"sd 0:0:1:0: [sdb] tag#12 Medium access timeout failure. Offlining disk!":                              "DiskOffline",
	"sd 0:0:1:0: [sdb] tag#3 device offline or changed":                                                    "", // also a removable medium
	"sr 6:0:0:0: rejecting I/O to offline device":                                                          "",
	"sd 0:0:1:0: [sdb] tag#7 timing out command, waited 180s":                                              "",
	"sd 0:0:1:0: [sdb] Synchronize Cache(10) failed: Result: hostbyte=DID_BAD_TARGET driverbyte=DRIVER_OK": "",
	" session1: session recovery timed out after 120 secs":                                                 "",

	"nvme nvme0: Device not ready; aborting reset, CSTS=0x1":                                       "NVMeControllerDead",
	"nvme nvme0: I/O tag 8 (0008) QID 0 timeout, disable controller":                               "NVMeControllerDead",
	"nvme nvme0: I/O 8 QID 0 timeout, disable controller":                                          "NVMeControllerDead",
	"nvme nvme1: Removing controller (-110)...":                                                    "NVMeControllerDead",
	"nvme nvme1: NVME-FC{0}: Max reconnect attempts (60) reached.":                                 "NVMeControllerDead",
	"nvme nvme1: NVME-FC{0}: reconnect failure":                                                    "NVMeControllerDead",
	"nvme nvme1: NVME-FC{0}: dev_loss_tmo (60) expired while waiting for remoteport connectivity.": "NVMeControllerDead",
	"nvme nvme1: identifiers changed for nsid 1":                                                   "DiskOffline",
	"block nvme1n1: no available path - failing I/O":                                               "DiskPathsLost",
	"block nvme1n1: no usable path - requeuing I/O":                                                "",
	"nvme nvme0: I/O tag 992 (13e0) opcode 0x2 (I/O Cmd) QID 1 timeout, reset controller":          "",
	`nvme nvme1: Removing ctrl: NQN "nqn.2014-08.org.nvmexpress.discovery"`:                        "",
	"nvme nvme1: failfast expired":                                                                 "",

	`md/raid1:md0: Disk failure on sdb, disabling device.\x0amd/raid1:md0: Operation continuing on 1 devices.`: "RAIDDiskFailed",
	"md/raid10:mdX: Disk failure on dm-3, disabling device.":                                                   "RAIDDiskFailed",
	"md/raid:md127: Disk failure on nvme0n1p2, disabling device.":                                              "RAIDDiskFailed",
	"md/raid0md0: Disk failure on sdb detected, failing array.":                                                "RAIDFailed",
	"md/linearmd0: Disk failure on sdb detected, failing array.":                                               "RAIDFailed",
	"md/raid:md0: Cannot continue operation (2/4 failed).":                                                     "RAIDFailed",
	"device-mapper: raid1: All replicated volumes dead, failing I/O":                                           "RAIDFailed",
	"multipath: IO failure on sdc, disabling IO path.":                                                         "DiskOffline",
	"md/raid1:md0: read error corrected (8 sectors at 2048 on sdb)":                                            "",
	"md/raid1:md0: active with 1 out of 2 mirrors":                                                             "",
	"device-mapper: multipath: queue_if_no_path timeout on 253:0, failing queued IO":                           "DiskPathsLost",
	"device-mapper: multipath: 253:0: Failing path 8:16.":                                                      "",

	`XFS (dm-1): metadata I/O error in "xfs_btree_read_buf_block+0xa1/0x120 [xfs]" at daddr 0x20 len 8 error 5`:                                                        "FilesystemError",
	"XFS (sda1): Corruption of in-memory data (0x8) detected at xfs_defer_finish_noroll+0x2a1/0x450 [xfs] (fs/xfs/libxfs/xfs_defer.c:573).  Shutting down filesystem.": "FilesystemShutdown",
	"XFS (sda1): I/O Error Detected. Shutting down filesystem":                                                                                                         "FilesystemShutdown",
	"XFS (sda1): Block device removal (0x20) detected at fs_bdev_mark_dead+0x2b/0x60 (fs/xfs/xfs_super.c:1178).  Shutting down filesystem.":                            "FilesystemShutdown",
	"EXT4-fs (nvme0n1): shut down requested (2)":                                                                                                                       "FilesystemShutdown",
	"EXT4-fs (sda1): error count since last fsck: 3":                                                                                                                   "",

	// A live machine check without an exception has the time at which it came.
	`mce: [Hardware Error]: CPU 4: Machine Check: 0 Bank 7: ac00000000010090\nmce: [Hardware Error]: TSC 3f1a5c2 ADDR 3a2b1c000 `: "MachineCheck",
}

// replayed are faults that the kernel tells of the boot before.
var replayed = []string{
	`BERT: Error records from previous boot:\n[Hardware Error]: event severity: fatal`,
	"[Hardware Error]: event severity: recoverable",
	"BERT: [Hardware Error]: Skipped 1 error records",
	`mce: [Hardware Error]: CPU 0: Machine Check: 0 Bank 2: b000000000000135\nmce: [Hardware Error]: TSC 0 `,
	"mce: [Hardware Error]: CPU 0: Machine Check: 0 Bank 5: be00000000800400",
	"x86/amd: Previous system reset reason [0x08000800]: an uncorrected error caused a data fabric sync flood event",
}

// hangs are the lines of PresetHang, with their reasons.
var hangs = map[string]string{
	"INFO: task jbd2/dm-0-8:816 blocked for more than 120 seconds.":              "TaskHung",
	"INFO: task kworker/u4:2:785 blocked for more than 5 seconds.":               "TaskHung",
	"INFO: task Web Content:9 blocked in I/O wait for more than 122 seconds.":    "TaskHung",
	"watchdog: BUG: soft lockup - CPU#3 stuck for 22s! [java:4012]":              "CPULockup",
	"NMI watchdog: BUG: soft lockup - CPU#0 stuck for 23s! [swapper/0:0]":        "CPULockup",
	"NMI watchdog: Watchdog detected hard LOCKUP on cpu 10":                      "CPULockup",
	"watchdog: CPU7: Watchdog detected hard LOCKUP on cpu 0":                     "CPULockup",
	"BUG: workqueue lockup - pool cpus=0 node=0 flags=0x0 nice=0 stuck for 54s!": "CPULockup",
	"rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:":                      "RCUStall",
	"rcu: INFO: rcu_sched self-detected stall on CPU":                            "RCUStall",

	"rcu: INFO: rcu_preempt detected expedited stalls on CPUs/tasks: { 12-... } 22 jiffies s: 277 root: 0x1/.": "",
	"NMI watchdog: Enabled. Permanently consumes one hw-PMU counter.":                                          "",
	"watchdog: Hard watchdog permanently disabled":                                                             "",
}

// optIn are the lines of PresetNIC and PresetMedia, with their reasons.
var optIn = map[string]string{
	mlx5 + " ens2np0: TX timeout detected": "NICTimeout",
	mlx5 + ": wait_func:1132:(pid 77): CREATE_MKEY(0x200) timeout. Will cause a leak of a command resource":                               "NICTimeout",
	mlx5 + ": cb_timeout_handler:947:(pid 8): cmd[3]: QUERY_VPORT_COUNTER(0x770) Async, timeout. Will cause a leak of a command resource": "NICTimeout",
	mlx5 + ": poll_health:825:(pid 0): device's health compromised - reached miss count":                                                  "NICTimeout",
	mlx5 + ": mlx5_cmd_out_err:797:(pid 9): CREATE_MKEY(0x200) op_mod(0x0) failed, status bad parameter(0x3)":                             "",
	mlx5 + " ens2np0: Link down": "",

	"ice 0000:17:00.0 eno1: NETDEV WATCHDOG: CPU: 1: transmit queue 0 timed out 5120 ms":                       "NICTimeout",
	"virtio_net virtio0 eth0: NETDEV WATCHDOG: CPU: 1: transmit queue 0 timed out 5120 ms":                     "NICTimeout",
	"hv_netvsc 000d3a1b-52f4-000d-3a1b-52f4000d3a1b eth0: NETDEV WATCHDOG: CPU: 1: transmit queue 0 timed out": "NICTimeout",
	"NETDEV WATCHDOG: eno1 (e1000e): transmit queue 0 timed out":                                               "NICTimeout",
	"NETDEV WATCHDOG: eno1 (r8169): transmit queue 0 timed out 8208 ms":                                        "NICTimeout",
	"bnxt_en 0002:01:00.0 eth0: TX timeout detected, starting reset task!":                                     "NICTimeout",
	"i40e 0000:3d:00.1 eno2: tx_timeout recovery level 1, txqueue 8":                                           "NICTimeout",
	"idpf 0016:01:00.0 eth1: Detected Tx timeout: Count 21, Queue 11":                                          "NICTimeout",
	"e1000e 0000:00:19.0 enp0s25: Detected Hardware Unit Hang:":                                                "NICTimeout",
	"ixgbe 0000:04:00.0 eth2: Detected Tx Unit Hang":                                                           "NICTimeout",
	"igb 0000:04:00.0: Detected Tx Unit Hang":                                                                  "NICTimeout",
	"tg3 0000:02:00.0 eno1: transmit timed out, resetting":                                                     "NICTimeout",
	"ena 0000:00:05.0 ens5: Transmit time out":                                                                 "NICTimeout",
	"gvnic 0000:00:04.0 ens4: Timeout on tx queue, 3":                                                          "NICTimeout",
	"vmxnet3 0000:0b:00.0 ens192: tx hang":                                                                     "NICTimeout",
	"virtio_net virtio1 ens3: TX timeout on queue: 0, sq: output.0, vq: 0x1, name: output.0, 5 usecs ago":      "NICTimeout",
	"mlx4_en: eth2: TX timeout on queue: 3, QP: 0x20b, CQ: 0x87, Cons: 0xffffffff, Prod: 0x12":                 "NICTimeout",
	"ice 0000:17:00.0 eno1: NIC Link is Down":                                                                  "",

	"critical medium error, dev nvme1n1, sector 1953520 op 0x0:(READ) flags 0x80700 phys_seg 1 prio class 2":        "MediumError",
	"blk_update_request: critical medium error, dev sda, sector 88 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 0": "MediumError",
	"print_req_error: critical medium error, dev sda, sector 88":                                                    "MediumError",
	"critical target error, dev sda, sector 0 op 0x3:(DISCARD) flags 0x800 phys_seg 1 prio class 2":                 "",
}
