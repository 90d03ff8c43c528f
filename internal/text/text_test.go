package text

import (
	"strings"
	"testing"
)

func TestClean(t *testing.T) {
	for in, want := range map[string]string{
		"two \r\n\tlines":              "two lines",
		"\x1b[2J\x00\xff\u202e\u009bé": "\ufffd[2J\ufffd\ufffd\ufffd\ufffdé",
		strings.Repeat("a", 512):       strings.Repeat("a", 512),
		strings.Repeat("a", 513):       strings.Repeat("a", 509) + "...",
		strings.Repeat("é", 300):       strings.Repeat("é", 254) + "...",
	} {
		if got := Clean(in); got != want {
			t.Errorf("Clean(%q) = %q, want %q", in, got, want)
		}
	}
}
