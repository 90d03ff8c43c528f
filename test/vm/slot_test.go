package vm

import "testing"

// A test may crash the machine as soon as the one before it has unplugged its cards.
func TestAnUnpluggedCardStaysOutAfterACrash(t *testing.T) {
	m := use(t)
	n := m.plugNIC()
	m.On("sync")
	m.reboot(func() {
		m.unplugNIC(n)
		m.Monitor("system_reset")
	})
	m.On("test ! -e /sys/class/net/" + n.name)
}
