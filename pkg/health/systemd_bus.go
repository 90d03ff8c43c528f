package health

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"
)

const (
	busSocket    = "/run/dbus/system_bus_socket"
	systemdName  = "org.freedesktop.systemd1"
	systemdPath  = "/org/freedesktop/systemd1"
	managerIface = systemdName + ".Manager"
	// shutdownTarget is queued or active for as long as systemd calls the host stopping.
	shutdownTarget = "shutdown.target"
)

var (
	errUnitNames  = errors.New("systemd does not accept every unit name; check their spelling")
	errOldSystemd = errors.New("the host's systemd is older than 230, and lacks ListUnitsByNames")
	errHungUp     = errors.New("the bus hung up while the agent introduced itself")
)

// bus is one connection to the host's system bus. Calls and signals share it,
// so that they arrive in the order in which systemd sent them.
type bus struct {
	conn    *godbus.Conn
	systemd *dbus.Conn
	signals *unitSignals
	socket  net.Conn
	// deaf means that systemd answers questions, and refuses a subscription.
	deaf bool
}

// bufferedSocket spares some 25 system calls a message: godbus reads each field of a header by itself.
type bufferedSocket struct {
	io.Reader
	io.WriteCloser
}

// dialBus never falls back to systemd's private socket, as go-systemd's own
// dialer does: that socket is not below the host root.
func dialBus(ctx context.Context, h host, wake func()) (_ *bus, err error) {
	path, err := h.resolve(busSocket)
	if err != nil {
		return nil, err
	}
	socket, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	b := &bus{socket: socket, signals: newUnitSignals()}
	defer b.guard(ctx)()
	defer func() {
		if err != nil {
			b.close()
		}
	}()
	if b.conn, err = godbus.NewConn(bufferedSocket{bufio.NewReader(socket), socket},
		godbus.WithSignalHandler(b.signals), godbus.WithIncomingInterceptor(b.signals.intercept)); err != nil {
		return nil, err
	}
	if err = b.conn.Auth([]godbus.Auth{godbus.AuthExternal(strconv.Itoa(os.Getuid()))}); err == nil {
		err = b.conn.Hello()
	}
	if ctx.Err() == nil && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)) {
		return nil, errHungUp
	}
	if err != nil {
		return nil, err
	}
	if b.systemd, err = dbus.NewConnection(func() (*godbus.Conn, error) { return b.conn, nil }); err != nil {
		return nil, err
	}
	// go-systemd has just asked for the end of every unit's jobs. On a busy
	// host that would be most of the agent's work.
	if err = b.conn.RemoveMatchSignalContext(ctx,
		godbus.WithMatchInterface(managerIface), godbus.WithMatchMember("JobRemoved")); err != nil {
		return nil, err
	}
	if err = b.conn.AddMatchSignalContext(ctx, godbus.WithMatchSender("org.freedesktop.DBus"),
		godbus.WithMatchMember("NameOwnerChanged"), godbus.WithMatchArg(0, systemdName)); err != nil {
		return nil, err
	}
	if err = b.conn.AddMatchSignalContext(ctx, godbus.WithMatchSender(systemdName), godbus.WithMatchMember("Reloading")); err != nil {
		return nil, err
	}
	b.signals.start(wake)
	return b, nil
}

// guard breaks the connection if ctx ends first: the handshake and writes to a
// frozen bus heed no context.
func (b *bus) guard(ctx context.Context) (release func() bool) {
	return context.AfterFunc(ctx, func() { _ = b.socket.Close() })
}

func (b *bus) close() {
	b.signals.stop()
	_ = b.socket.Close()
	if b.conn != nil {
		_ = b.conn.Close()
	}
}

// units returns the status of each name, and then of the extras. It listens to a name's unit before
// it trusts an answer about it, so no change can fall between the two.
func (b *bus) units(ctx context.Context, names []string, extras ...string) ([]dbus.UnitStatus, error) {
	defer b.guard(ctx)()
	if b.signals.takeUnsubscribed() {
		err := b.conn.Object(systemdName, systemdPath).CallWithContext(ctx, managerIface+".Subscribe", 0).Err
		b.deaf = denied(err)
		if err != nil && !b.deaf && errorName(err) != systemdName+".AlreadySubscribed" {
			return nil, err
		}
	}
	for {
		b.signals.ask()
		units, err := b.systemd.ListUnitsByNamesContext(ctx, slices.Concat(names, extras))
		if err != nil && b.isOld(ctx) {
			return nil, errOldSystemd
		}
		if err != nil {
			return nil, err
		}
		if len(units) != len(names)+len(extras) {
			return nil, errUnitNames
		}
		// Signals carry a unit's main name, which only the answer reveals.
		unheard := b.signals.answered(units[:len(names)])
		if len(unheard) == 0 {
			return units, nil
		}
		for _, u := range unheard {
			if err := b.listen(ctx, u); err != nil {
				return nil, fmt.Errorf("listening to %s: %w", u.Name, err)
			}
		}
	}
}

// isOld asks systemd what it can do. The error of a call does not tell, since the bus denies the methods that its policy does not list.
func (b *bus) isOld(ctx context.Context) bool {
	var description string
	err := b.conn.Object(systemdName, systemdPath).CallWithContext(ctx, "org.freedesktop.DBus.Introspectable.Introspect", 0).Store(&description)
	return err == nil && strings.Contains(description, `"ListUnits"`) && !strings.Contains(description, `"ListUnitsByNames"`)
}

func (b *bus) listen(ctx context.Context, u dbus.UnitStatus) error {
	sender := godbus.WithMatchSender(systemdName)
	// JobNew and JobRemoved both have the unit's name as their third argument.
	if err := b.conn.AddMatchSignalContext(ctx, sender,
		godbus.WithMatchInterface(managerIface), godbus.WithMatchArg(2, u.Name)); err != nil {
		return err
	}
	return b.conn.AddMatchSignalContext(ctx, sender, godbus.WithMatchObjectPath(u.Path),
		godbus.WithMatchMember("PropertiesChanged"), godbus.WithMatchArg(0, systemdName+".Unit"))
}

// shutdown returns the status of shutdownTarget alone.
func (b *bus) shutdown(ctx context.Context) (dbus.UnitStatus, error) {
	defer b.guard(ctx)()
	units, err := b.systemd.ListUnitsByNamesContext(ctx, []string{shutdownTarget})
	if len(units) == 0 {
		return dbus.UnitStatus{}, cmp.Or(err, errUnitNames)
	}
	return units[0], nil
}

func errorName(err error) string {
	reply, _ := errors.AsType[godbus.Error](err)
	return reply.Name
}

func denied(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, errHungUp) ||
		errorName(err) == "org.freedesktop.DBus.Error.AccessDenied"
}
