package health

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"time"
)

// fault is what a line says is wrong. Its zero value is a harmless line.
type fault struct {
	reason, message string
	// device is the name of the one that the line is about, if any.
	device string
	// virtual is true if that is a drive that a BMC makes up.
	virtual bool
	at      position
}

func logged(reason string, line []byte) fault {
	return fault{reason: reason, message: "the kernel logged: " + string(line)}
}

// matcher judges lines. It must see them in order.
type matcher struct {
	options    KernelLogOptions
	signatures []compiledSignature
	nvidia     *nvidiaMatcher
	// polled is a machine check that waits for its next line.
	polled fault
	// virtualDrives are by their SCSI address.
	virtualDrives map[string]bool
	// watchdog is the kernel's last line on a card's timeout, until the driver has repeated it. Otherwise it is nil.
	watchdog *position
}

// compiledSignature has literals that spare most lines the regular expression.
type compiledSignature struct {
	reason       string
	prefix, hint []byte
	pattern      *regexp.Regexp
}

func (s signature) compile() compiledSignature {
	prefix, _ := regexp.MustCompile(s.pattern).LiteralPrefix()
	c := compiledSignature{reason: s.reason, prefix: []byte(prefix), pattern: regexp.MustCompile("^" + s.pattern)}
	// The hint is the longest of the later literals that every match has.
	if parsed, err := syntax.Parse(s.pattern, syntax.Perl); err == nil && parsed.Op == syntax.OpConcat {
		for _, part := range parsed.Sub[1:] {
			if part.Op == syntax.OpLiteral && len(part.Rune) > len(c.hint) {
				c.hint = []byte(string(part.Rune))
			}
		}
	}
	return c
}

func newMatcher(o KernelLogOptions) *matcher {
	m := &matcher{options: o, virtualDrives: map[string]bool{}}
	for _, s := range signatures {
		if m.has(s.preset) || s.preset == "" && (m.has(PresetHardware) || m.has(PresetLastBoot)) {
			m.signatures = append(m.signatures, s.compile())
		}
	}
	if m.has(PresetXid) {
		m.nvidia = newNVIDIAMatcher(o)
	}
	return m
}

func (m *matcher) has(p Preset) bool {
	return slices.Contains(m.options.Presets, p) || p == PresetLockup && m.has(PresetHang)
}

// custom applies the user's own patterns, which see every line.
func (m *matcher) custom(r record) fault {
	for _, pattern := range m.options.Patterns {
		if pattern.Match(r.text) {
			return logged("KernelLogMatch", r.text)
		}
	}
	return fault{}
}

// preset applies the presets, which believe only what a user cannot have written.
func (m *matcher) preset(r record) fault {
	if m.nvidia != nil {
		if f := m.nvidia.match(r); f.reason != "" {
			return f
		}
	}
	for i := range m.signatures {
		s := &m.signatures[i]
		if !bytes.HasPrefix(r.text, s.prefix) || !bytes.Contains(r.text, s.hint) {
			continue
		}
		if parts := s.pattern.FindSubmatch(r.text); parts != nil && r.trusted() {
			f := logged(s.reason, r.text)
			f.at = r.position
			if len(parts) > 1 {
				f.device = string(parts[1])
			}
			if f.reason == reasonInquiry {
				m.noteDrive(f.device, parts[2])
				return fault{}
			}
			f.virtual = m.virtualDrives[f.device]
			return m.dateMachineCheck(m.oncePerTimeout(f))
		}
	}
	return fault{}
}

func (m *matcher) noteDrive(address string, model []byte) {
	delete(m.virtualDrives, address)
	if virtualDrive.Match(model) {
		m.virtualDrives[address] = true
	}
}

// oncePerTimeout drops a driver's line that follows the kernel's own at once, so that a count is one of timeouts.
func (m *matcher) oncePerTimeout(f fault) fault {
	switch f.reason {
	case reasonWatchdog:
		f.reason, m.watchdog = reasonNICTimeout, new(f.at)
	case reasonNICTimeout:
		last := m.watchdog
		if m.watchdog = nil; last != nil && f.at.sinceBoot()-last.sinceBoot() < time.Second {
			return fault{}
		}
	}
	return f
}

// dateMachineCheck tells from two lines to which boot a machine check belongs.
func (m *matcher) dateMachineCheck(f fault) fault {
	switch f.reason {
	case reasonPolled:
		m.polled = f
		return fault{}
	case reasonStamped:
		return m.takePolled(PresetHardware, "MachineCheck")
	case reasonUnstamped:
		return m.finish()
	default:
		return f
	}
}

// finish judges what still waits at the end of the log.
func (m *matcher) finish() fault { return m.takePolled(PresetLastBoot, reasonLastBoot) }

func (m *matcher) takePolled(p Preset, reason string) fault {
	polled := m.polled
	m.polled = fault{}
	if polled.reason == "" || !m.has(p) {
		return fault{}
	}
	return fault{reason: reason, message: polled.message, at: polled.at}
}

// forget comes before lines that the matcher may have seen, or that no longer count.
func (m *matcher) forget() {
	clear(m.virtualDrives)
	m.watchdog = nil
	if m.nvidia != nil {
		clear(m.nvidia.failedStarts)
	}
}
