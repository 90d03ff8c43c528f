package health

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/taintd/taintd/internal/text"
)

// Preset is a built-in set of kernel log patterns.
type Preset string

// The presets of the kernel log probe.
const (
	PresetXid      Preset = "xid"
	PresetAMDGPU   Preset = "amdgpu"
	PresetDisk     Preset = "disk"
	PresetHardware Preset = "hardware"
	// PresetLastBoot is for errors that firmware or a machine check bank kept from the
	// boot before. A reboot may not end them, so it is not among the defaults.
	PresetLastBoot Preset = "lastBoot"
	// PresetHang is for hung tasks, lockups and RCU stalls. A pod's own volume or an
	// overloaded host can cause them, so it is not among the defaults.
	PresetHang Preset = "hang"
	// PresetLockup is the part of PresetHang that no volume can cause: lockups and RCU stalls.
	PresetLockup Preset = "lockup"
	// PresetNIC is for a network card's timeouts. It may outlive one, so they are best counted.
	PresetNIC Preset = "nic"
	// PresetMedia is for sectors that a disk cannot read. A RAID mends those by itself.
	PresetMedia Preset = "media"
)

var (
	// DefaultPresets are those whose every line is a fault of the node.
	DefaultPresets = []Preset{PresetXid, PresetAMDGPU, PresetDisk, PresetHardware}
	// Presets are all of them.
	Presets = slices.Concat(DefaultPresets, []Preset{PresetLastBoot, PresetHang, PresetLockup, PresetNIC, PresetMedia})
)

// KernelLogOptions configures NewKernelLog.
type KernelLogOptions struct {
	// Presets are DefaultPresets if there are neither presets nor patterns.
	Presets []Preset
	// Patterns are matched against each line, without its timestamp.
	Patterns []*regexp.Regexp
	// FatalXids are added to the codes that PresetXid fires for, and
	// IgnoreXids are taken from them.
	FatalXids, IgnoreXids []int
	// Count, unless it is zero, makes the probe fire only while that many lines
	// match Within that time, by the uptime below the root.
	Count  int
	Within time.Duration
}

// NewKernelLog returns a probe that fires once a kernel line of this boot
// matches, and until the next boot or Input.Reset. A new line wakes it. It reads dev/kmsg below
// root if it can, and otherwise calls syslog(2), for which it raises
// CAP_SYSLOG if the process is permitted to. PresetDisk passes over devices that
// back only pods' volumes, which it knows from the process's mount table and its Facts.
func NewKernelLog(root string, o KernelLogOptions) Probe {
	if len(o.Presets) == 0 && len(o.Patterns) == 0 {
		o.Presets = DefaultPresets
	}
	p := &kernelLogProbe{log: kernelLog{host: host(root)}, matcher: newMatcher(o), mountTable: ownMountTable}
	if o.Count > 0 {
		p.count = &lineCount{need: o.Count, within: o.Within}
	}
	return p
}

const (
	factReason = "reason"
	factFault  = "fault"
	// factAfter is the position up to which lines no longer count, such as the
	// log's last at a reset, or afterUnread if it has not been readable since.
	factAfter   = "after"
	afterUnread = "unread"
)

type kernelLogProbe struct {
	log        kernelLog
	matcher    *matcher
	mountTable string
	// found outlives a Result that the caller dropped: /dev/kmsg gives each
	// record only once.
	found Facts
	last  position
	// count is nil for a probe that fires until the next boot.
	count *lineCount
	watch *logWatch
	// placed is when the devices were last placed.
	placed time.Time
}

func (p *kernelLogProbe) Check(_ context.Context, in Input) (r Result) {
	p.watch.stop()
	if in.Wake == nil {
		return p.check(in)
	}
	logPace.charge(func() { r = p.check(in) })
	// No line can change a fault that lasts until the next boot.
	if r.Facts[factFault] == "" && r.Reason != "KernelLogDenied" && r.Reason != "KernelLogUnreadable" {
		p.watch = watchLog(p.log.await, in.Wake)
	}
	return r
}

func (p *kernelLogProbe) check(in Input) Result {
	boot, err := p.log.host.bootID()
	if err != nil {
		return unreadable("KernelLogUnreadable", "the boot ID", err)
	}
	facts := Facts{}
	switch {
	case in.Reset:
		p.found, facts = nil, Facts{factBoot: boot, factAfter: afterUnread}
		p.matcher.forget()
	case p.found[factBoot] == boot:
		facts = p.found
	case in.Facts[factBoot] == boot:
		facts = maps.Clone(in.Facts)
	}
	switch {
	case p.count != nil:
		err = p.recount(boot, facts, in)
	case facts[factFault] == "":
		err = p.findFirst(facts)
	}
	if len(facts) > 0 {
		facts[factBoot] = boot
	}
	r := result(OK, "KernelLogOK", "no kernel line of this boot matches")
	switch {
	case facts[factFault] != "":
		r = result(Firing, facts[factReason], facts[factFault])
	case errors.Is(err, fs.ErrPermission):
		r = result(Unknown, "KernelLogDenied", "reading the kernel log needs the SYSLOG capability; "+
			"patch the DaemonSet with deploy/kernel-log.patch.yaml, or run taintd check as root")
	case err != nil:
		r = unreadable("KernelLogUnreadable", "the kernel log", err)
	case p.count != nil:
		r = p.count.judge(p.log.host)
	}
	r.Facts = maps.Clone(facts)
	return r
}

// findFirst puts the first fault into the facts.
func (p *kernelLogProbe) findFirst(facts Facts) error {
	_, err := p.scan(facts, func(f fault) (more bool) {
		facts[factReason], facts[factFault] = f.reason, text.Clean(f.message)
		p.found = facts
		return false
	})
	return err
}

func (p *kernelLogProbe) recount(boot string, facts Facts, in Input) error {
	// These are from before the rule had a count.
	delete(facts, factReason)
	delete(facts, factFault)
	if in.Reset || p.count.boot != boot {
		*p.count = lineCount{need: p.count.need, within: p.count.within, boot: boot}
	}
	skipped, ok := parsePosition(facts[factAfter])
	if !ok {
		skipped = position{-1, -1}
	}
	var read lineRead
	var err error
	read.first, err = p.scan(facts, func(f fault) (more bool) {
		read.hit(f, p.count.need)
		return true
	})
	p.count.take(read, skipped, in.Active && !in.Reset)
	return err
}

// scan reads the log, and reports its faults for as long as more are wanted. It
// returns the position of the first record, or nil if there was none.
func (p *kernelLogProbe) scan(facts Facts, each func(fault) (more bool)) (first *position, err error) {
	after, hasAfter := parsePosition(facts[factAfter])
	skipAll := facts[factAfter] == afterUnread
	if skipAll && p.log.device == nil {
		p.last = position{}
	}
	volumes := &volumeFilter{host: p.log.host, mountTable: p.mountTable, facts: facts, since: p.last}
	wanted := true
	report := func(f fault) {
		if wanted && f.reason != "" {
			wanted = each(f)
		}
	}
	err = p.log.read(skipAll, func(r record) {
		if first == nil {
			first = new(r.position)
			if p.log.device == nil {
				p.matcher.forget()
			}
		}
		if r.after(p.last) {
			p.last = r.position
		}
		if skipAll || !r.kernel || !wanted || hasAfter && !r.after(after) {
			return
		}
		found := p.matcher.preset(r)
		found.at = r.position
		if found = volumes.sift(found, r.position); found.reason == "" {
			found = p.matcher.custom(r)
			found.at = r.position
		}
		report(found)
	})
	if err != nil {
		return first, err
	}
	report(p.matcher.finish())
	// A volume that is bound to a pod as a raw device logs nothing.
	if p.matcher.has(PresetDisk) && (first != nil || time.Since(p.placed) >= lookAgain) {
		p.placed = time.Now()
		report(volumes.finish(p.last))
	}
	if skipAll {
		facts[factAfter] = p.last.String()
	}
	return first, nil
}

func (p *kernelLogProbe) Close() error {
	p.watch.stop()
	return p.log.close()
}
