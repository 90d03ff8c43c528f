package cluster

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestOnlyAWholeListOfPodsIsRead(t *testing.T) {
	read := func(body string) (string, error) {
		var names []string
		version, err := decodePods(strings.NewReader(body), func(pod *corev1.Pod) { names = append(names, pod.Name) })
		return strings.Join(append(names, version), " "), err
	}
	for body, want := range map[string]string{
		`{"kind":"PodList","metadata":{"resourceVersion":"7"},"items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}`: "a b 7",
		`{"items":[],"metadata":{"resourceVersion":"7"}}`:                                                                     "7",
		`{"metadata":{"resourceVersion":"7"},"items":null}`:                                                                   "7",
	} {
		if got, err := read(body); got != want || err != nil {
			t.Errorf("%s: got %q, %v", body, got, err)
		}
		for end := range len(body) {
			if got, err := read(body[:end]); err == nil {
				t.Errorf("%s reads as %q", body[:end], got)
			}
		}
	}
	for _, body := range []string{`{}`, `[]`, `null`, `{"kind":"Status","metadata":{}}`, `<html>`} {
		if got, err := read(body); err == nil {
			t.Errorf("%s reads as %q", body, got)
		}
	}
}
