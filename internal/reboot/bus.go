package reboot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/godbus/dbus/v5"

	"github.com/taintd/taintd/pkg/health"
)

// SystemBus is the Host whose root is at this path. It needs UID 0, and no capability.
type SystemBus string

const (
	logind  = "org.freedesktop.login1"
	systemd = "org.freedesktop.systemd1"
	ping    = "org.freedesktop.DBus.Peer.Ping"
	// heedInhibitors makes logind refuse even root while a program blocks a shutdown.
	heedInhibitors uint64 = 1
)

// Reach implements Host.
func (b SystemBus) Reach(ctx context.Context) error {
	return b.with(ctx, func(bus *dbus.Conn) error { return object(bus, systemd).CallWithContext(ctx, ping, 0).Err })
}

// Reboot implements Host. Only logind waits for the kubelet's graceful shutdown, so
// systemd is asked directly only on a host that has none.
func (b SystemBus) Reboot(ctx context.Context) error {
	return b.with(ctx, func(bus *dbus.Conn) error {
		switch err := askLogind(ctx, object(bus, logind)); {
		case failedWith(err, logind+".OperationInProgress"):
			return nil
		case failedWith(err, "org.freedesktop.DBus.Error.ServiceUnknown", "org.freedesktop.DBus.Error.NameHasNoOwner",
			"org.freedesktop.DBus.Error.Spawn.", systemd+".NoSuchUnit", systemd+".UnitMasked"):
			return object(bus, systemd).CallWithContext(ctx, systemd+".Manager.StartUnit", 0, "reboot.target", "replace-irreversibly").Err
		default:
			return err
		}
	})
}

// inhibitor is a row of logind's ListInhibitors.
type inhibitor struct {
	What, Who, Why, Mode string
	UID, PID             uint32
}

// blocksShutdown is false for a lock that only delays one, as the kubelet's does.
func (i inhibitor) blocksShutdown() bool {
	return i.Mode != "delay" && slices.Contains(strings.Split(i.What, ":"), "shutdown")
}

// askLogind reads the locks itself. An older logind, such as systemd 252's, overlooks
// those of the caller's own user, and a package manager's are root's too.
func askLogind(ctx context.Context, manager dbus.BusObject) error {
	var locks []inhibitor
	first, cancel := context.WithTimeout(ctx, hostPatience/2)
	defer cancel()
	switch err := manager.CallWithContext(first, logind+".Manager.ListInhibitors", 0).Store(&locks); {
	case errors.Is(err, context.DeadlineExceeded), failedWith(err, "org.freedesktop.DBus.Error.TimedOut", "org.freedesktop.DBus.Error.NoReply"):
		return errors.New("logind does not answer, as after a restart of the system bus; run systemctl restart systemd-logind on the host")
	case err != nil:
		return err
	}
	for _, lock := range locks {
		if lock.blocksShutdown() {
			return fmt.Errorf("process %d holds a shutdown inhibitor, as %q: %s", lock.PID, lock.Who, lock.Why)
		}
	}
	err := manager.CallWithContext(ctx, logind+".Manager.RebootWithFlags", 0, heedInhibitors).Err
	if failedWith(err, "org.freedesktop.DBus.Error.UnknownMethod") { // before systemd 248
		return manager.CallWithContext(ctx, logind+".Manager.Reboot", 0, false).Err
	}
	return err
}

func object(bus *dbus.Conn, name string) dbus.BusObject {
	return bus.Object(name, dbus.ObjectPath("/"+strings.ReplaceAll(name, ".", "/")))
}

func failedWith(err error, prefixes ...string) bool {
	refusal, _ := errors.AsType[dbus.Error](err)
	for _, prefix := range prefixes {
		if strings.HasPrefix(refusal.Name, prefix) {
			return true
		}
	}
	return false
}

func (b SystemBus) with(ctx context.Context, use func(*dbus.Conn) error) error {
	if health.IsTalos(string(b)) {
		return fmt.Errorf("the rebooter cannot reboot the host: %w", health.ErrTalos)
	}
	path, err := securejoin.SecureJoin(string(b), "/run/dbus/system_bus_socket")
	if err != nil {
		return err
	}
	socket, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return fmt.Errorf("the rebooter cannot reach the system bus: %w", err)
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })() // the handshake heeds no context
	bus, err := dbus.NewConn(socket)
	if err != nil {
		return err
	}
	defer bus.Close()
	if err = bus.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Getuid()))}); err == nil {
		err = bus.Hello()
	}
	if err != nil {
		return fmt.Errorf("the system bus refuses the rebooter: %w", err)
	}
	return use(bus)
}
