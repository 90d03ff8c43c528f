package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/test/lab"
)

// addPod creates a pod on the host's Node. metadata and spec are more fields,
// each followed by a comma.
func (h *host) addPod(name, metadata, spec string) {
	h.t.Helper()
	h.Call(http.MethodPost, "/api/v1/namespaces/default/pods", fmt.Sprintf(`{"metadata": {%s "name": "%s-%s", "labels": {"host": %[2]q}},
		"spec": {%[4]s "nodeName": %[2]q, "containers": [{"name": "c", "image": "none"}]}}`, metadata, h.name, name, spec), nil)
}

// ownedBy names an owner that the garbage collector cannot look up, and so
// leaves alone.
func ownedBy(kind string) string {
	return `"ownerReferences": [{"apiVersion": "example.com/v1", "kind": "` + kind + `", "name": "owner", "uid": "1", "controller": true}],`
}

func TestExplainPredictsTheEvictionController(t *testing.T) {
	h := parallelHost(t)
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
	h.Kubectl("taint", "node", h.name, "earlier:NoExecute")
	for name, c := range cases {
		h.addPod(name, "", `"tolerations": [`+strings.TrimSuffix(`{"key": "earlier", "operator": "Exists"}, `+c.tolerations, ", ")+`],`)
	}
	var explained struct {
		Pods []struct {
			Name, Fate, Why string
			Seconds         int
		}
	}
	h.Must(json.Unmarshal([]byte(h.Run(h.Taintd("explain", h.name, "-o", "json"))), &explained))

	history := lab.Record[corev1.Pod](h.Cluster, "/api/v1/namespaces/default/pods?labelSelector=host="+h.name)
	began := time.Now()
	h.Kubectl("taint", "node", h.name, maintenance)
	evicted := map[string]time.Duration{}
	h.Eventually("the last pod is evicted", func() string {
		for _, v := range history.Versions() {
			if _, known := evicted[v.Object.Name]; !known && v.Object.DeletionTimestamp != nil {
				evicted[v.Object.Name] = v.Seen.Sub(began)
			}
		}
		return lab.Unless(evicted[h.name+"-long-then-short"] > 0, fmt.Sprint(evicted))
	})
	checked := 0
	for _, pod := range explained.Pods {
		c, ours := cases[strings.TrimPrefix(pod.Name, h.name+"-")]
		if !ours {
			continue
		}
		checked++
		if got := strings.TrimSuffix(fmt.Sprint(pod.Fate, " ", pod.Seconds), " 0"); got != c.want {
			t.Errorf("%s: explain says %q (%s), want %q", pod.Name, got, pod.Why, c.want)
		}
		after, gone := evicted[pod.Name]
		early := after < time.Duration(pod.Seconds)*time.Second
		if gone == (pod.Fate == "never") || early || pod.Fate == "now" && after > evicted[h.name+"-seconds"] {
			t.Errorf("%s: explain says %s %d, but the controller evicted it: %t, after %s", pod.Name, pod.Fate, pod.Seconds, gone, after)
		}
	}
	if checked != len(cases) {
		t.Errorf("explain covers %d of %d pods", checked, len(cases))
	}
}

func TestExplainWarns(t *testing.T) {
	h := parallelHost(t)
	h.addPod("bare", "", `"volumes": [{"name": "scratch", "emptyDir": {}}],`)
	h.addPod("daemon", ownedBy("DaemonSet"), "")
	h.Kubectl("create", "pdb", h.name, "--selector", "host="+h.name, "--min-available", "2")
	wantText(t, h.Run(h.Taintd("explain", "node/"+h.name)), "no toleration for "+maintenance, "no controller will bring it back",
		"emptyDir data is lost (scratch)", "DaemonSet pod that does not tolerate", "PodDisruptionBudget "+h.name+" is bypassed", "2 evicted now, 0 later, 1 never")
	wantText(t, h.Run(h.Taintd("explain", h.name, "--taint", fault)), "evicts nothing", "could not return", "0 evicted now")

	h.addPod("timed", "", `"tolerations": [{"key": "maintenance", "operator": "Exists"},
		{"key": "earlier", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 900}],`)
	h.Kubectl("taint", "node", h.name, "earlier:NoExecute")
	wantText(t, h.Run(h.Taintd("explain", h.name)), "later (900s)", "the node already has earlier:NoExecute")
}
