package health

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// position orders records. syslog(2) gives no sequence number, and no time
// either on a kernel booted with printk.time=0; each is then -1.
type position struct{ micros, sequence int64 }

func (p position) after(other position) bool {
	switch {
	case p.sequence > 0 && other.sequence > 0:
		return p.sequence > other.sequence
	case p.micros < 0:
		return true
	default:
		return p.micros > other.micros
	}
}

// record is one line of the log. Its text is valid only during the callback.
type record struct {
	position
	kernel bool // facility 0; anything else was written from user space
	text   []byte
}

// kernelLog reads the host's log from the best source that it may use.
type kernelLog struct {
	host host
	// device is /dev/kmsg, kept open so that each read goes on from the last.
	device *kmsgDevice
}

func (l *kernelLog) read(each func(record)) error {
	if l.device == nil {
		path, err := l.host.resolve("/dev/kmsg")
		if err != nil {
			return readSyslog(each)
		}
		file, isDevice := openKmsg(path)
		switch {
		case file == nil:
			return readSyslog(each)
		case !isDevice:
			defer file.Close()
			return scanKmsg(file, each)
		}
		l.device = &kmsgDevice{file}
	}
	return scanKmsg(l.device, each)
}

// openKmsg refuses any other device: container runtimes put /dev/null or the
// console there, which would read as a log with nothing wrong in it.
func openKmsg(path string) (file *os.File, isDevice bool) {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return nil, false
	}
	isDevice = stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev == unix.Mkdev(1, 11)
	if !isDevice && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, false
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, false
	}
	return file, isDevice
}

func (l *kernelLog) close() error {
	if l.device == nil {
		return nil
	}
	return l.device.file.Close()
}

// kmsgDevice reads what the log holds now, and ends there instead of waiting.
type kmsgDevice struct{ file *os.File }

func (d *kmsgDevice) Read(p []byte) (n int, err error) {
	raw, err := d.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := raw.Control(func(fd uintptr) {
		// EPIPE says that records were overwritten; the next read works.
		for err = unix.EPIPE; errors.Is(err, unix.EPIPE) || errors.Is(err, unix.EINTR); {
			n, err = unix.Read(int(fd), p)
		}
	})
	if errors.Is(err, unix.EAGAIN) {
		return 0, io.EOF
	}
	return max(n, 0), errors.Join(controlErr, err)
}

// scanKmsg reads records in the format of /dev/kmsg. A line too long for the
// buffer is cut; the kernel's own are at most 8 KiB.
func scanKmsg(source io.Reader, each func(record)) error {
	lines := bufio.NewReaderSize(source, 16<<10)
	for overlong := false; ; {
		line, err := lines.ReadSlice('\n')
		if !overlong {
			parseKmsg(line, each)
		}
		overlong = errors.Is(err, bufio.ErrBufferFull)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !overlong {
			return err
		}
	}
}

// parseKmsg reads "priority,sequence,microseconds,flags;text" and reports each
// line of the text. It drops all else, such as the indented KEY=value lines.
// It decodes in place.
func parseKmsg(line []byte, each func(record)) {
	header, text, found := bytes.Cut(bytes.TrimRight(line, "\r\n"), []byte(";"))
	if !found {
		return
	}
	var fields [3]int64
	for i := range fields {
		var digits []byte
		digits, header, _ = bytes.Cut(header, []byte(","))
		if fields[i] = number(digits); fields[i] < 0 {
			return
		}
	}
	for part := range bytes.SplitSeq(unescape(text), []byte("\n")) {
		each(record{position{micros: fields[2], sequence: fields[1]}, fields[0]>>3 == 0, part})
	}
}

func unescape(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	out := text[:0]
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' && i+3 < len(text) && text[i+1] == 'x' {
			if code, err := strconv.ParseUint(string(text[i+2:i+4]), 16, 8); err == nil {
				c, i = byte(code), i+3
			}
		}
		out = append(out, c)
	}
	return out
}

// number returns -1 for anything but digits.
func number(digits []byte) int64 {
	n, err := strconv.ParseUint(string(digits), 10, 63)
	if err != nil {
		return -1
	}
	return int64(n)
}

// parseSyslog reads "<priority>[seconds.micros][caller] text", in which the
// kernel may leave out either bracket.
func parseSyslog(line []byte, each func(record)) {
	line, opened := bytes.CutPrefix(bytes.TrimRight(line, "\n"), []byte("<"))
	priority, text, closed := bytes.Cut(line, []byte(">"))
	if !opened || !closed || number(priority) < 0 {
		return
	}
	r := record{position: position{-1, -1}, kernel: number(priority)>>3 == 0}
	for bytes.HasPrefix(text, []byte("[")) {
		inside, rest, _ := bytes.Cut(text[1:], []byte("]"))
		inside = bytes.TrimLeft(inside, " ")
		if seconds, micros, _ := bytes.Cut(inside, []byte(".")); number(seconds) >= 0 && number(micros) >= 0 {
			r.micros = number(seconds)*1e6 + number(micros)
		} else if caller := bytes.TrimLeft(inside, "TC"); number(caller) < 0 {
			break
		}
		text = rest
	}
	r.text = bytes.TrimPrefix(text, []byte(" "))
	each(r)
}

func readSyslog(each func(record)) error {
	return withSyslogCapability(func() error {
		size, err := unix.Klogctl(unix.SYSLOG_ACTION_SIZE_BUFFER, nil)
		if err != nil {
			return err
		}
		// Prefixes make the text larger than the ring. The buffer is mapped,
		// so that its megabytes go back to the kernel at once.
		buffer, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return err
		}
		n, err := unix.Klogctl(unix.SYSLOG_ACTION_READ_ALL, buffer)
		if err == nil {
			for line := range bytes.Lines(buffer[:n]) {
				parseSyslog(line, each)
			}
		}
		return errors.Join(err, unix.Munmap(buffer))
	})
}

// withSyslogCapability makes CAP_SYSLOG effective for one thread during f. The
// binary has it only as permitted, so that it also starts in a container that
// was not given it.
func withSyslogCapability(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var before [2]unix.CapUserData
	if err := unix.Capget(&header, &before[0]); err != nil {
		return err
	}
	const word, bit = unix.CAP_SYSLOG / 32, 1 << (unix.CAP_SYSLOG % 32)
	raised := before
	raised[word].Effective |= before[word].Permitted & bit
	if raised == before {
		return f()
	}
	if err := unix.Capset(&header, &raised[0]); err != nil {
		return err
	}
	err := f()
	return errors.Join(err, unix.Capset(&header, &before[0]))
}
