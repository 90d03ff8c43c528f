package health

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	godbus "github.com/godbus/dbus/v5"
)

// serveSystemd219 is a bus with such a systemd, as far as a probe comes. Its policy denies the methods that it does not know.
func serveSystemd219(conn net.Conn) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	for line, _ := in.ReadString('\n'); line != "" && !strings.HasPrefix(line, "BEGIN"); line, _ = in.ReadString('\n') {
		if strings.Contains(line, "AUTH EXTERNAL") {
			fmt.Fprint(conn, "OK 0123456789abcdef0123456789abcdef\r\n")
		} else {
			fmt.Fprint(conn, "REJECTED EXTERNAL\r\n")
		}
	}
	for call, err := godbus.DecodeMessage(in); err == nil; call, err = godbus.DecodeMessage(in) {
		reply := godbus.Message{Type: godbus.TypeMethodReply, Headers: map[godbus.HeaderField]godbus.Variant{godbus.FieldReplySerial: godbus.MakeVariant(call.Serial())}}
		switch call.Headers[godbus.FieldMember].Value() {
		case "Hello":
			reply.Body = append(reply.Body, ":1.7")
		case "Introspect":
			reply.Body = append(reply.Body, `<node><method name="ListUnits"/><method name="ListUnitsFiltered"/></node>`)
		case "ListUnitsByNames":
			reply.Type, reply.Headers[godbus.FieldErrorName] = godbus.TypeError, godbus.MakeVariant("org.freedesktop.DBus.Error.AccessDenied")
		}
		if len(reply.Body) > 0 {
			reply.Headers[godbus.FieldSignature] = godbus.MakeVariant(godbus.SignatureOf(reply.Body...))
		}
		if reply.EncodeTo(conn, binary.LittleEndian) != nil {
			return
		}
	}
}

func TestASystemdThatIsTooOldIsNamed(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	if err := os.MkdirAll(filepath.Dir("."+busSocket), 0o755); err != nil {
		t.Fatal(err)
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", "."+busSocket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serveSystemd219(conn)
		}
	}()
	p := &systemdProbe{host: ".", SystemdOptions: SystemdOptions{Units: []string{"a.target"}, When: UnitActive}}
	defer p.Close()
	expect(t, p, Input{}, "unknown/SystemdTooOld", "older than 230", "use the file probe")
}
