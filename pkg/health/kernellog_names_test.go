package health

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// carriers are the kernel's records that quote a user. NAME is a process's or an interface's
// name, of at most 15 bytes. TEXT is longer: a file's name, a cgroup's, a mount option, a firewall rule's prefix.
var carriers = []string{
	"NAME[120]: segfault at 0 ip 000055d4 sp 00007ffc error 4 in TEXT[55d4+1000] likely on CPU 0 (core 0, socket 0)",
	"NAME[120]: unhandled exception: DABT (lower EL), ESR 0x92000004, level 0 translation fault in TEXT[aaaa+1000]",
	"traps: NAME[120] general protection fault ip:7f4b sp:7ffc error:0 in TEXT[7f4b+163000]",
	"NAME invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0",
	"NAME: page allocation failure: order:4, mode:0x40cc0(GFP_KERNEL), nodemask=(null),cpuset=TEXT,mems_allowed=0",
	"NAME (120): drop_caches: 3",
	"NAME/120: reached RLIMIT_SIGPENDING, dropped signal 34",
	"NAME uses obsolete (PF_INET,SOCK_PACKET)",
	`NAME: attempt to access beyond end of device\x0aloop0: rw=0, sector=2, nr_sectors = 2 limit=0`,
	"[    735]     0   735     2653     2365     2016      349         0    61440        0             0 NAME",
	"Memory cgroup out of memory: Killed process 735 (NAME) total-vm:10612kB, anon-rss:8064kB",
	"tmpfs: Unknown parameter 'TEXT'",
	"process 'TEXT' started with executable stack",
	"TEXT: NAME: potentially unexpected fatal signal 11.",
	"TEXTIN=eth0 OUT= MAC=02:00 SRC=10.0.0.1 DST=10.0.0.2",
	xid + "13, pid=9, name=NAME, Graphics Exception",
}

// shortest are what an attacker would write: the briefest lines that could pass for a fault.
var shortest = []string{
	"Oops: 0000 [#1]", "int3: 0000 [#1]", "Oops: a: 0000 [#1]", "Internal error: a: 0 [#1]", "EDAC MC0: 1 UE a on b (c)",
	"XFS (a): Shutting down filesystem", "XFS (a): I/O Error Detected. Shutting down filesystem", "NVRM: fallen off the bus",
	"NVRM: Xid (0:0): 79", "NVRM: Xid (0000:0): 79", "a 0: PCIe Bus Error: severity=Uncorrected", "md/raid0a: Disk failure on a detected, failing array.",
	"INFO: task :1 blocked for more than 1 seconds.", "NVRM: RmInitAdapter failed! (0x1:0x1:1)", "amdgpu 0: device lost from bus!",
	"mlx5_core 0 a: TX timeout detected", "critical medium error, dev a, sector 1",
	"a b c: tx hang", "a b c: NETDEV WATCHDOG: CPU: 1: transmit queue 0 timed out", "NETDEV WATCHDOG: a (b): transmit queue 0 timed out",
}

// forgeries spreads a fault's line over the names in each carrier, in every way.
func forgeries(fault string) (records []string) {
	const maxName = 15
	fault = strings.NewReplacer(`\x0a`, "\n", `\n`, "\n").Replace(fault)
	texts := []string{fault, "\n" + fault + "\n", fault + "\n" + strings.Repeat("\n", 100)}
	var names []string
	for i := 1; i <= len(fault); i++ {
		// A forgery gains nothing by a cut within a word.
		if i != maxName && i != len(fault) && !strings.ContainsAny(fault[i-1:i+1], " :()[") {
			continue
		}
		if i <= maxName {
			names = append(names, fault[:i], "\n"+fault[:i-1])
		}
		if i <= 3*maxName {
			texts = append(texts, fault[i:])
		}
	}
	for _, carrier := range carriers {
		for _, named := range fill(carrier, "NAME", names) {
			for _, forged := range fill(named, "TEXT", texts) {
				records = append(records, strings.ReplaceAll(forged, "\n", `\x0a`))
			}
		}
	}
	return records
}

func fill(form, blank string, values []string) (filled []string) {
	if !strings.Contains(form, blank) {
		return []string{form}
	}
	for _, value := range values {
		filled = append(filled, strings.Replace(form, blank, value, 1))
	}
	return filled
}

func TestNoNameThatAUserChoosesFiresAPreset(t *testing.T) {
	faults := slices.Concat(shortest, replayed, slices.Collect(maps.Keys(hangs)), slices.Collect(maps.Keys(optIn)))
	for line, reason := range lines {
		if reason != "" {
			faults = append(faults, line)
		}
	}
	all := KernelLogOptions{Presets: Presets}
	for _, fault := range faults {
		var log strings.Builder
		for _, forged := range forgeries(fault) {
			// Some lines count only when they come again.
			log.WriteString(strings.Repeat("4,7,1000,-;"+forged+"\n", failedTries))
		}
		_, p := kernelFixture(t, log.String(), all)
		expect(t, p, Input{}, "ok/KernelLogOK")
	}
}
