package state

import (
	"errors"
	"testing"
	"time"
)

// version1 has every field of format 1. Every later build must open it whole.
const version1 = `{"version":1,"install":"taintd","node":"uid-1",` +
	`"taints":[{"key":"taintd.io/gpu","value":"unhealthy","effect":"NoSchedule","rules":["gpu"]}],` +
	`"labels":{"hardware":"gpu"},"cordon":true,` +
	`"rules":{"gpu":{"since":"2026-01-02T03:04:05Z","taint":"taintd.io/gpu=unhealthy:NoSchedule","label":"hardware=gpu",` +
	`"facts":{"gpus":"0000:3b:00.0 0000:5e:00.0","vendors":"nvidia"}}},` +
	`"released":["lease-1"],"reset":"token","startupTaint":"taintd.io/starting:NoSchedule","fence":2}`

func TestFormat1OpensWhole(t *testing.T) {
	s, err := Decode(version1)
	if err != nil || s.Encode() != version1 {
		t.Fatalf("got %s, %v", s.Encode(), err)
	}
	const factsOnly = `{"version":1,"install":"taintd","node":"uid-2","rules":{"gpu":{"facts":{"gpus":"0000:3b:00.0 0000:5e:00.0","vendors":"nvidia"}}},"reset":"token"}`
	if got := s.For("uid-2").Encode(); got != factsOnly {
		t.Errorf("on a re-created Node it is %s", got)
	}
}

// version1Later has the fields that format 1 has gained since its first release.
const version1Later = `{"version":1,"install":"taintd","node":"uid-1",` +
	`"rules":{"log":{"since":"2026-01-02T03:04:05Z","starting":"taintd.io/log:NoSchedule","facts":{"boot":"b1"},"probe":"kernelLog/e3b0c442"}},` +
	`"ticket":"17","boot":"b2"}`

func TestFormat1OpensWholeWithItsLaterFields(t *testing.T) {
	s, err := Decode(version1Later)
	if err != nil || s.Encode() != version1Later || s.Boot != "b2" {
		t.Fatalf("got %s, %v", s.Encode(), err)
	}
	const factsOnly = `{"version":1,"install":"taintd","node":"uid-2","rules":{"log":{"facts":{"boot":"b1"},"probe":"kernelLog/e3b0c442"}},"boot":"b2"}`
	if got := s.For("uid-2").Encode(); got != factsOnly {
		t.Errorf("on a re-created Node it is %s", got)
	}
}

func TestUnusableStates(t *testing.T) {
	for value, want := range map[string]error{
		"": ErrDamaged, "null": ErrDamaged, "[]": ErrDamaged, "{}": ErrDamaged, version1[:80]: ErrDamaged,
		`{"version":1,"install":"a","node":"b","taints":{}}`: ErrDamaged,
		`{"version":2,"taints":{}}`:                          ErrNewer,
	} {
		if _, err := Decode(value); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", value, err, want)
		}
	}
}

func TestResetTokensKeepUnseenRequests(t *testing.T) {
	value := WithResetToken(WithResetToken(WithResetToken("all", "gpu", "1"), "xid", "2"), "gpu", "3")
	for rule, want := range map[string]string{"gpu": "3", "xid": "2", "disk": "all"} {
		if got := ParseResets(value).Since(Resets{}, []string{rule}); got != want {
			t.Errorf("%s in %q has the token %q, want %q", rule, value, got, want)
		}
	}
	if got := ParseResets(WithResetToken(value, "", "again")).Since(ParseResets(value), []string{"gpu"}); got != "again" {
		t.Errorf("a reset of all gives gpu the token %q", got)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(version1)
	f.Add(`{"version":1,"install":"a","node":"b","rules":{"a":{"since":"9999-12-31T23:59:59-23:59"}}}`)
	f.Fuzz(func(t *testing.T, value string) {
		s, err := Decode(value)
		if err != nil {
			if !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) {
				t.Errorf("unclassified error: %v", err)
			}
			return
		}
		// If this did not settle, an agent would rewrite its state for ever.
		if again, err := Decode(s.Encode()); err != nil || again.Encode() != s.Encode() {
			t.Errorf("%s reads back as %s, %v", s.Encode(), again.Encode(), err)
		}
	})
}

// A command's times have whole seconds, so a script can repeat a request within one.
func TestARequestThatGainsAFlagIsANewOne(t *testing.T) {
	plain := Request{Note: Note{By: "ana", Reason: "disk", At: time.Date(2027, 1, 5, 9, 0, 0, 0, time.UTC)}}
	urgent, pastTheGates := plain, plain
	urgent.Urgent, pastTheGates.IgnoreGates = true, true
	if digests := map[string]bool{plain.Digest(): true, urgent.Digest(): true, pastTheGates.Digest(): true}; len(digests) != 3 {
		t.Errorf("the three have the digests %v", digests)
	}
}
