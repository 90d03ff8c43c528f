package tools

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func TestAReleaseIsCheckedAgainstItsChecksum(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, ".sha256"):
			fmt.Fprintf(w, "%x", sha256.Sum256([]byte("genuine")))
		case r.URL.Path == "/tampered/kubelet":
			fmt.Fprint(w, "tampered")
		default:
			fmt.Fprint(w, "genuine")
		}
	}))
	defer server.Close()
	for release, want := range map[string]string{"good": "genuine", "tampered": ""} {
		bin := t.TempDir()
		err := downloadRelease(server.URL+"/"+release, bin)
		if got, _ := os.ReadFile(bin + "/kubelet"); string(got) != want || (err == nil) != (want != "") {
			t.Errorf("%s: the kubelet is %q, with the error %v", release, got, err)
		}
	}
}
