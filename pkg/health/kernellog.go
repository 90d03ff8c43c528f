package health

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
)

// Preset is a built-in set of kernel log patterns.
type Preset string

// The presets of the kernel log probe.
const (
	PresetXid      Preset = "xid"
	PresetDisk     Preset = "disk"
	PresetHardware Preset = "hardware"
)

// KernelLogOptions configures NewKernelLog.
type KernelLogOptions struct {
	// Presets are all three if there are neither presets nor patterns.
	Presets []Preset
	// Patterns are matched against each line, without its timestamp.
	Patterns []*regexp.Regexp
	// FatalXids are added to the codes that PresetXid fires for, and
	// IgnoreXids are taken from them.
	FatalXids, IgnoreXids []int
}

// NewKernelLog returns a probe that fires once a kernel line of this boot
// matches, and until the next boot or Input.Reset. It reads dev/kmsg below
// root if it can, and otherwise calls syslog(2), for which it raises
// CAP_SYSLOG if the process is permitted to.
func NewKernelLog(root string, o KernelLogOptions) Probe {
	if len(o.Presets) == 0 && len(o.Patterns) == 0 {
		o.Presets = []Preset{PresetXid, PresetDisk, PresetHardware}
	}
	return &kernelLogProbe{log: kernelLog{host: host(root)}, matcher: newMatcher(o)}
}

const (
	factReason = "reason"
	factFault  = "fault"
	// factAfter is the position of the log's last record at a reset, or
	// afterUnread if the log has not been readable since.
	factAfter   = "after"
	afterUnread = "unread"
)

type kernelLogProbe struct {
	log     kernelLog
	matcher *matcher
	// found outlives a Result that the caller dropped: /dev/kmsg gives each
	// record only once.
	found Facts
	last  position
}

func (p *kernelLogProbe) Check(_ context.Context, in Input) Result {
	boot, err := p.log.host.bootID()
	if err != nil {
		return unreadable("KernelLogUnreadable", "the boot ID", err)
	}
	facts := Facts{}
	switch {
	case in.Reset:
		p.found, facts = nil, Facts{factBoot: boot, factAfter: afterUnread}
	case p.found[factBoot] == boot:
		facts = p.found
	case in.Facts[factBoot] == boot:
		facts = maps.Clone(in.Facts)
	}
	if facts[factFault] == "" {
		err = p.scan(boot, facts)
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
	}
	r.Facts = maps.Clone(facts)
	return r
}

func (p *kernelLogProbe) scan(boot string, facts Facts) error {
	var after position
	_, parseErr := fmt.Sscan(facts[factAfter], &after.micros, &after.sequence)
	wasReset, skipAll := parseErr == nil, facts[factAfter] == afterUnread
	if skipAll && p.log.device == nil {
		p.last = position{}
	}
	err := p.log.read(func(r record) {
		if r.after(p.last) {
			p.last = r.position
		}
		if skipAll || !r.kernel || facts[factFault] != "" || wasReset && !r.after(after) {
			return
		}
		if reason, message := p.matcher.match(r.text); reason != "" {
			facts[factBoot], facts[factReason], facts[factFault] = boot, reason, result(Firing, reason, message).Message
			p.found = facts
		}
	})
	if skipAll && err == nil {
		facts[factAfter] = fmt.Sprint(p.last.micros, p.last.sequence)
	}
	return err
}

func (p *kernelLogProbe) Close() error { return p.log.close() }
