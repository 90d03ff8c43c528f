package pods

import (
	"cmp"
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestWhatAPodSaysOfItsNode(t *testing.T) {
	const (
		ready   = `"conditions": [{"type": "Ready", "status": "True"}]`
		init    = `"initContainers": [{"name": "burn"}]`
		sidecar = `"initContainers": [{"name": "burn", "restartPolicy": "Always"}]`
		crash   = `{"terminated": {"exitCode": 3, "message": "GPU 2:\n\u001b[31mfaulty"}}`
	)
	for _, c := range []struct{ metadata, spec, status, want string }{
		{"", init, `"phase": "Pending"`, "waits"},
		{"", init, `"initContainerStatuses": [{"name": "burn", "state": {"waiting": {"reason": "ErrImagePull"}}}]`, "waitsErrImagePull"},
		{"", init, ready, "passed"},
		{"", `"containers": [{"name": "burn", "readinessProbe": {}}]`, ready, "passed"},
		{"", `"containers": [{"name": "burn"}]`, ready, "hollow"},
		{"", sidecar, ready, "hollow"},
		{"", `"containers": [{"name": "burn"}]`, `"phase": "Succeeded"`, "passed"},
		{"", sidecar, `"phase": "Succeeded", "initContainerStatuses": [{"name": "burn", "state": ` + crash + `}]`, "passed"},
		{"", init, `"initContainerStatuses": [{"name": "burn", "state": ` + crash + `}]`, "its container burn exited with 3: GPU 2: \ufffd[31mfaulty"},
		{"", init, ready + `, "initContainerStatuses": [{"name": "burn", "lastState": ` + crash + `}]`, "its container burn exited with 3: GPU 2: \ufffd[31mfaulty"},
		{"", init, `"phase": "Failed", "reason": "UnexpectedAdmissionError"`, "it failed: UnexpectedAdmissionError"},
		{`"deletionTimestamp": "2027-01-01T00:00:00Z"`, init, `"initContainerStatuses": [{"name": "burn", "state": ` + crash + `}]`, "waits"},
		{`"deletionTimestamp": "2027-01-01T00:00:00Z"`, init, ready, "waits"},
	} {
		var pod corev1.Pod
		if err := json.Unmarshal(fmt.Appendf(nil, `{"metadata": {%s}, "spec": {%s}, "status": {%s}}`, c.metadata, c.spec, c.status), &pod); err != nil {
			t.Fatal(err)
		}
		trial, got := VerifierOf(&pod), "waits"
		if trial.Passed {
			got = "passed"
		} else if trial.Untested {
			got = "hollow"
		}
		if got = cmp.Or(trial.Failure, got+trial.Stuck); got != c.want {
			t.Errorf("%s %s: got %q, want %q", c.spec, c.status, got, c.want)
		}
	}
}
