package main

import (
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/taintd/taintd/test/lab"
	"github.com/taintd/taintd/test/tools"
)

// nearMisses begin as faults do, so they cost the most.
const nearMisses = `4,1,1,-;NVRM: Xid (PCI:0000:3b:00): 13, pid=9, name=train, Graphics Exception: ESR 0x404600=0x80000002
6,1,1,-;XFS (dm-1): Mounting V5 Filesystem 037936d4-8de9-4b6e-9740-ae6c1fffa81c
6,1,1,-;EXT4-fs (dm-0): mounted filesystem 0ecd8945-0e3e-4ad5-905a-7eca991bb957 r/w with ordered data mode. Quota mode: none.
4,1,1,-;nvme nvme0: I/O tag 992 (13e0) opcode 0x2 (I/O Cmd) QID 1 timeout, reset controller
4,1,1,-;sd 0:0:1:0: [sdb] tag#7 timing out command, waited 180s
4,1,1,-;pcieport 0000:00:1c.0: PCIe Bus Error: severity=Correctable, type=Physical Layer, (Receiver ID)
`

// benchLog holds the kernel log's reader against the last release's, by turns.
func benchLog() {
	const size, turns = 64 << 20, 5
	c := lab.Cluster{T: lab.Console{}}
	config := c.Write(c.TempDir()+"/taintd.yaml", "apiVersion: taintd.io/v1\nkind: Config\nrules: [{name: log, kernelLog: {}}]\n")
	last := tools.LastRelease()
	for _, log := range []struct{ what, text string }{
		{"a real boot's log", c.Read(tools.Path("pkg/health/testdata/kernel-logs/healthy-boot.kmsg"))},
		{"near misses only", nearMisses},
	} {
		root, text := c.TempDir(), strings.Repeat(log.text, size/len(log.text))
		c.Write(root+"/dev/kmsg", text)
		read := func(binary string) time.Duration {
			began := time.Now()
			c.Run(exec.Command(binary, "check", "--config", config, "--host-root", root))
			return time.Since(began)
		}
		var ours, theirs samples
		for range turns {
			ours.add(read(lab.Binary()))
			theirs.add(read(last.Binary()))
		}
		perSecond := func(s samples) float64 { return float64(strings.Count(text, "\n")) / s.median() * 1000 }
		show(log.what+": lines a second, and the release's", fmt.Sprintf("%.0f and %.0f", perSecond(ours), perSecond(theirs)))
		atMost(log.what+": time, over the release's", ours.median()/theirs.median(), 2, "x")
	}
}
