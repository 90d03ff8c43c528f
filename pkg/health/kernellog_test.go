package health

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/taintd/taintd/internal/text"
)

const xid = "NVRM: Xid (PCI:0000:3b:00): "

// lines maps kernel text to the reason that it fires with, or to "".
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
}

func kernelFixture(t *testing.T, log string, o KernelLogOptions) (fixture, Probe) {
	f := newFixture(t)
	f.put("/dev/kmsg", log)
	return f, NewKernelLog(f.root, o)
}

func TestKernelLines(t *testing.T) {
	for line, reason := range lines {
		want := "firing/" + reason
		if reason == "" {
			want = "ok/KernelLogOK"
		}
		t.Run(line, func(t *testing.T) {
			_, p := kernelFixture(t, "4,7,1000,-,caller=T1;"+line+"\n SUBSYSTEM=pci\n DEVICE=+pci:0000:00:1c.0\n", KernelLogOptions{})
			if r := expect(t, p, Input{}, want); strings.HasPrefix(reason, "GPU") && !strings.HasPrefix(r.Message, "GPU 0000:3b:00") {
				t.Errorf("the message does not name the device: %s", r.Message)
			}
			// From user space, or as a continuation line, it means nothing.
			_, p = kernelFixture(t, "12,7,1000,-;"+line+"\n 4,8,1000,-;"+line+"\n", KernelLogOptions{})
			expect(t, p, Input{}, "ok/KernelLogOK")

			m, got := newMatcher(KernelLogOptions{Presets: []Preset{PresetXid, PresetDisk, PresetHardware}}), ""
			for part := range strings.SplitSeq(line, `\x0a`) {
				parseSyslog([]byte("<4>[  12.000345][ T1234] "+part+"\n"), func(r record) {
					if got, _ = m.match(r.text); !r.kernel || r.micros != 12_000_345 {
						t.Errorf("syslog(2) record: %+v", r)
					}
				})
			}
			if got != reason {
				t.Errorf("through syslog(2): got %q", got)
			}
		})
	}
}

func TestXidPolicy(t *testing.T) {
	var fatal []int
	for code := 1; code < 200; code++ {
		if reason, _ := newMatcher(KernelLogOptions{Presets: []Preset{PresetXid}}).match(fmt.Appendf(nil, "%s%d, text", xid, code)); reason != "" {
			fatal = append(fatal, code)
		}
	}
	if got := fmt.Sprint(fatal); got != "[46 48 62 64 74 79 95 110 119 120 140 143]" {
		t.Errorf("the fatal Xids are %s", got)
	}
	const offBus = "4,1,1,-;" + xid + "79, x\n4,2,2,-;NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.\n"
	for want, c := range map[string]struct {
		log string
		o   KernelLogOptions
	}{
		"ok/KernelLogOK": {offBus, KernelLogOptions{IgnoreXids: []int{79}}},
		"firing/GPUXid":  {"4,1,1,-;" + xid + "94, x\n", KernelLogOptions{FatalXids: []int{94}}},
		"firing/GPUOffBus": {
			"4,1,1,-;NVRM: The NVIDIA GPU 0000:3b:00.0\n4,2,1,c;NVRM: installed in this system has\n4,3,1,c;NVRM: fallen off the bus and is not responding\n",
			KernelLogOptions{},
		},
		"firing/KernelLogMatch": {offBus + "4,3,3,-;task x blocked\n", KernelLogOptions{Patterns: []*regexp.Regexp{regexp.MustCompile(`^task \S+ blocked`)}}},
	} {
		_, p := kernelFixture(t, c.log, c.o)
		expect(t, p, Input{}, want)
	}
}

func TestAKernelFaultIsTiedToTheBoot(t *testing.T) {
	f, p := kernelFixture(t, strings.Repeat("x", 50_000)+"\n4,5,500,-;"+xid+"79, x\n", KernelLogOptions{})
	in := Input{Facts: expect(t, p, Input{}, "firing/GPUXid").Facts}
	f.put("/dev/kmsg", "6,900,9000,-;the ring has wrapped\n")
	expect(t, p, Input{}, "firing/GPUXid") // even if that result was dropped
	expect(t, NewKernelLog(f.root, KernelLogOptions{}), in, "firing/GPUXid")

	f.put("/dev/kmsg", "4,901,9001,-;"+xid+"79, x\n")
	after := Input{Facts: expect(t, p, Input{Facts: in.Facts, Reset: true}, "ok/KernelLogOK").Facts}
	expect(t, NewKernelLog(f.root, KernelLogOptions{}), after, "ok/KernelLogOK")

	// In the next boot, neither the fault nor the reset's position applies.
	f.put("/proc/sys/kernel/random/boot_id", "second\n")
	f.put("/dev/kmsg", "6,1,1,-;Linux\n")
	expect(t, p, in, "ok/KernelLogOK")
	f.put("/dev/kmsg", "4,2,2,-;"+xid+"48, x\n")
	expect(t, p, after, "firing/GPUXid", "Xid 48")
}

func TestAnotherDeviceIsNotTakenForAnEmptyLog(t *testing.T) {
	for _, path := range []string{os.DevNull, t.TempDir()} {
		if file, _ := openKmsg(path); file != nil {
			t.Errorf("%s passes for the kernel log", path)
		}
	}
}

func FuzzKernelRecord(f *testing.F) {
	for line := range lines {
		f.Add("4,7,1000,-;" + line)
		f.Add("<4>[   1.000000] " + line)
	}
	m := newMatcher(KernelLogOptions{Presets: []Preset{PresetXid, PresetDisk, PresetHardware}})
	f.Fuzz(func(t *testing.T, line string) {
		check := func(r record) {
			if len(r.text) > len(line) {
				t.Errorf("the text grew to %q", r.text)
			}
			reason, message := m.match(r.text)
			if clean := result(Firing, reason, message).Message; len(clean) > text.MaxBytes || !utf8.ValidString(clean) || strings.ContainsAny(clean, "\x00\x1b\r\n") {
				t.Errorf("the message is %q", clean)
			}
		}
		parseSyslog([]byte(line), check)
		if err := scanKmsg(strings.NewReader(line), check); err != nil {
			t.Error(err)
		}
		parseKmsg([]byte("14,"+line), func(r record) {
			if r.kernel {
				t.Errorf("a line from user space counts as the kernel's: %q", r.text)
			}
		})
	})
}

// BenchmarkKernelLog reads a file of harmless lines with all presets on. One
// line in two is a near miss, which is far worse than any real log.
func BenchmarkKernelLog(b *testing.B) {
	var harmless []string
	for line, reason := range lines {
		if reason == "" {
			harmless = append(harmless, line, "cni0: port 12(veth5c1d2e3f) entered forwarding state")
		}
	}
	for _, count := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(count, "lines"), func(b *testing.B) {
			var log strings.Builder
			for i := range count {
				fmt.Fprintf(&log, "4,%d,%[1]d,-;%s\n", i, harmless[i%len(harmless)])
			}
			f := newFixture(b)
			f.put("/dev/kmsg", log.String())
			log.Reset()
			p := NewKernelLog(f.root, KernelLogOptions{})
			runtime.GC()
			var peak uint64
			for b.Loop() {
				done := make(chan Result)
				go func() { done <- p.Check(b.Context(), Input{}) }()
				peak = max(peak, peakHeap(b, done))
			}
			b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), "lines/s")
			b.ReportMetric(float64(peak)/(1<<20), "peak-heap-MiB")
		})
	}
}

func peakHeap(b *testing.B, done <-chan Result) (peak uint64) {
	for {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		peak = max(peak, memory.HeapAlloc)
		select {
		case r := <-done:
			if r.Verdict != OK {
				b.Fatal(r.Message)
			}
			return peak
		case <-time.After(2 * time.Millisecond):
		}
	}
}
