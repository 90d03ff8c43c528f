package nodes

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
)

func TestExplainPredictsTheEvictionController(t *testing.T) {
	c := use(t, "")
	const execute, ours = `"effect": "NoExecute"`, `"key": "maintenance"`
	const exists, equal = ours + `, "operator": "Exists"`, ours + `, "operator": "Equal", "value": "true"`
	cases := map[string]struct{ tolerations, want string }{
		"none":              {``, "now"},
		"equal":             {`{` + equal + `, ` + execute + `}`, "never"},
		"equal-implied":     {`{` + ours + `, "value": "true", ` + execute + `}`, "never"},
		"other-value":       {`{` + ours + `, "value": "false", ` + execute + `}`, "now"},
		"empty-value":       {`{` + ours + `, "operator": "Equal", ` + execute + `}`, "now"},
		"other-key":         {`{"key": "other", "operator": "Exists"}`, "now"},
		"exists":            {`{` + exists + `, ` + execute + `}`, "never"},
		"empty-key":         {`{"operator": "Exists", ` + execute + `}`, "never"},
		"empty-effect":      {`{` + equal + `}`, "never"},
		"everything":        {`{"operator": "Exists"}`, "never"},
		"other-effect":      {`{` + exists + `, "effect": "NoSchedule"}`, "now"},
		"seconds":           {`{` + equal + `, ` + execute + `, "tolerationSeconds": 4}`, "later 4"},
		"zero-seconds":      {`{` + exists + `, ` + execute + `, "tolerationSeconds": 0}`, "now"},
		"negative-seconds":  {`{` + exists + `, ` + execute + `, "tolerationSeconds": -5}`, "now"},
		"empty-key-seconds": {`{"operator": "Exists", ` + execute + `, "tolerationSeconds": 5}`, "later 5"},
		"timed-first":       {`{` + exists + `, ` + execute + `, "tolerationSeconds": 4}, {` + equal + `}`, "later 4"},
		"timed-second":      {`{` + equal + `}, {` + exists + `, ` + execute + `, "tolerationSeconds": 4}`, "never"},
		"long-then-short":   {`{` + equal + `, ` + execute + `, "tolerationSeconds": 6}, {` + exists + `, ` + execute + `, "tolerationSeconds": 1}`, "later 6"},
	}
	// The Node already has a taint, which every pod tolerates.
	c.Kubectl("taint", "node", "n3", "earlier:NoExecute")
	t.Cleanup(func() { c.Kubectl("taint", "node", "n3", "earlier-") })
	for name, pod := range cases {
		c.addPod(name, "n3", strings.TrimSuffix(`{"key": "earlier", "operator": "Exists"}, `+pod.tolerations, ", "))
	}
	for name := range cases {
		c.waitPods(name, "n3")
	}
	var explained struct {
		Pods []struct {
			Name, Fate, Why string
			Seconds         int
		}
	}
	c.Must(json.Unmarshal([]byte(c.Run(c.Taintd("explain", "n3", "-o", "json"))), &explained))

	history := lab.Record[corev1.Pod](c.Cluster, "/api/v1/namespaces/default/pods")
	began := time.Now()
	c.On("n3", "systemctl start maintenance.target")
	evicted := map[string]time.Duration{}
	c.Eventually("the last pod is evicted", func() string {
		for _, v := range history.Versions() {
			if _, known := evicted[v.Object.Name]; !known && v.Object.DeletionTimestamp != nil {
				evicted[v.Object.Name] = v.Seen.Sub(began)
			}
		}
		return lab.Unless(evicted["long-then-short"] > 0, fmt.Sprint(evicted))
	})
	checked := 0
	for _, pod := range explained.Pods {
		expected, listed := cases[pod.Name]
		if !listed {
			continue
		}
		checked++
		if got := strings.TrimSuffix(fmt.Sprint(pod.Fate, " ", pod.Seconds), " 0"); got != expected.want {
			t.Errorf("%s: explain says %q (%s), want %q", pod.Name, got, pod.Why, expected.want)
		}
		after, gone := evicted[pod.Name]
		early := after < time.Duration(pod.Seconds)*time.Second
		if gone == (pod.Fate == "never") || early || pod.Fate == "now" && after > evicted["seconds"] {
			t.Errorf("%s: explain says %s %d, but the controller evicted it: %t, after %s", pod.Name, pod.Fate, pod.Seconds, gone, after)
		}
	}
	if checked != len(cases) {
		t.Errorf("explain covers %d of %d pods", checked, len(cases))
	}
}
