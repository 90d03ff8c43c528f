package api

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
)

// answerDNS says that every name is that address, or with none stays silent.
func answerDNS(c lab.Cluster, listen string, address net.IP) {
	socket, err := net.ListenPacket("udp", listen+":53")
	c.Must(err)
	c.Cleanup(func() { socket.Close() })
	go func() {
		for buffer := make([]byte, 1500); ; {
			n, from, err := socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if address == nil || m.Unpack(buffer[:n]) != nil {
				continue
			}
			m.Response, m.Authoritative = true, true
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: [4]byte(address.To4())}}}
			}
			answer, _ := m.Pack()
			_, _ = socket.WriteTo(answer, from)
		}
	}()
}

func TestACommandOutlastsASilentNameServer(t *testing.T) {
	h := parallelHost(t)
	server := strings.TrimPrefix(lab.Server, "https://")
	answerDNS(h.Cluster, "127.0.53.1", nil)
	answerDNS(h.Cluster, "127.0.53.2", net.ParseIP(server))
	resolvers := h.Write(h.TempDir()+"/resolv.conf", "nameserver 127.0.53.1\nnameserver 127.0.53.2\n")
	named := h.Write(h.TempDir()+"/kubeconfig", strings.Replace(h.Read(h.Kubeconfig), `"`+lab.Server+`"`,
		fmt.Sprintf(`"https://api.lab.test", "tls-server-name": %q`, server), 1))
	wantText(t, h.Read(named), "api.lab.test")
	h.Run(h.Command("unshare", "--mount", "sh", "-ec", `mount --bind $0 /etc/resolv.conf; exec "$@"`, resolvers, lab.Binary(), "history", h.name, "--kubeconfig", named))
}

// skewed has the API server's answers dated ahead, as they are to a laptop whose clock is slow.
type skewed struct {
	http.ResponseWriter
	ahead time.Duration
}

func (s skewed) WriteHeader(code int) {
	s.Header().Set("Date", time.Now().Add(s.ahead).UTC().Format(http.TimeFormat))
	s.ResponseWriter.WriteHeader(code)
}

func TestCommandsGoByTheAPIServersTime(t *testing.T) {
	const ahead = 10 * time.Minute
	h := pausingHost(t)
	h.start(faultRule)
	h.wantCondition("fault", "False/FileMissing")
	p := h.proxy()
	forward := p.forward
	p.forward = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { forward.ServeHTTP(skewed{w, ahead}, r) })
	laptop := " --kubeconfig " + h.Write(h.TempDir()+"/kubeconfig", strings.Replace(h.Read(h.kubeconfig), h.token, lab.AdminToken, 1))
	earliest := time.Now().Add(ahead + time.Minute - 2*time.Second)
	h.taintd(0, "maintenance start NODE --rule fault --at +1m --reason x"+laptop)
	h.taintd(0, "ignore NODE --rule fault --for 1m"+laptop)
	h.taintd(0, "pause fault --for 1m --reason x"+laptop)
	var pause corev1.ConfigMap
	h.Call(http.MethodGet, pausePath, "", &pause)
	for _, written := range []string{h.annotation("scheduled"), h.annotation("ignore-notes"), `{"fault": ` + pause.Data["fault"] + "}"} {
		var notes map[string]struct{ From, Until time.Time }
		h.Must(json.Unmarshal([]byte(written), &notes))
		if note := notes["fault"]; note.From.Before(earliest) && note.Until.Before(earliest) {
			t.Errorf("%s is before %s", written, earliest)
		}
	}
}
