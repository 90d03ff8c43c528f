package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/taintd/taintd/internal/model"
)

// serveWorld answers the reads of status, report and wait from a model, and returns a kubeconfig for that.
func serveWorld(t *testing.T, w *model.World) (kubeconfig string) {
	mux := http.NewServeMux()
	serve := func(path string, find func(*http.Request) runtime.Object) {
		mux.HandleFunc("GET "+path, func(out http.ResponseWriter, r *http.Request) {
			// An idle connection would keep virtual time from passing.
			out.Header().Set("Connection", "close")
			out.Header().Set("Date", w.Now.UTC().Format(http.TimeFormat))
			out.Header().Set("Content-Type", runtime.ContentTypeJSON)
			if err := json.NewEncoder(out).Encode(find(r)); err != nil {
				t.Error(err)
			}
		})
	}
	serve("/api/v1/nodes", func(*http.Request) runtime.Object {
		list := &corev1.NodeList{}
		for _, node := range w.Nodes() {
			list.Items = append(list.Items, *node)
		}
		return list
	})
	serve("/api/v1/nodes/{name}", func(r *http.Request) runtime.Object {
		nodes := w.Nodes()
		return nodes[slices.IndexFunc(nodes, func(node *corev1.Node) bool { return node.Name == r.PathValue("name") })]
	})
	serve("/api/v1/pods", func(r *http.Request) runtime.Object { return podsOf(w, r.FormValue("fieldSelector")) })
	serve("/api/v1/namespaces/taintd/configmaps/{name}", func(*http.Request) runtime.Object { return pauseOf(t, w) })
	serve("/apis/coordination.k8s.io/v1/", func(r *http.Request) runtime.Object { return leasesOf(t, w, r.FormValue("labelSelector")) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	const format = "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}"
	if err := os.WriteFile(kubeconfig, fmt.Appendf(nil, format, server.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	return kubeconfig
}

// podsOf has the pods of the node that a selector names, or with none an agent on each node.
func podsOf(w *model.World, fieldSelector string) *corev1.PodList {
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}, Items: []corev1.Pod{}}
	if node, named := strings.CutPrefix(fieldSelector, "spec.nodeName="); named {
		for _, pod := range w.Pods(node) {
			list.Items = append(list.Items, *pod)
		}
		return list
	}
	for _, node := range w.Nodes() {
		agent := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "taintd", Name: "taintd-" + node.Name}, Spec: corev1.PodSpec{NodeName: node.Name}}
		agent.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		agent.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "taintd", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
		list.Items = append(list.Items, agent)
	}
	return list
}

func pauseOf(t *testing.T, w *model.World) *corev1.ConfigMap {
	object := &corev1.ConfigMap{Data: map[string]string{}}
	for key, note := range w.Pause() {
		encoded, err := json.Marshal(note)
		if err != nil {
			t.Error(err)
		}
		object.Data[key] = string(encoded)
	}
	return object
}

func leasesOf(t *testing.T, w *model.World, labelSelector string) *coordinationv1.LeaseList {
	selector, err := labels.Parse(labelSelector)
	if err != nil {
		t.Error(err)
	}
	return &coordinationv1.LeaseList{Items: slices.DeleteFunc(w.Leases(), func(lease coordinationv1.Lease) bool {
		return !selector.Matches(labels.Set(lease.Labels))
	})}
}

// servedWorld is a model on which commands can be run.
type servedWorld struct {
	*model.World
	t          *testing.T
	kubeconfig string
	// skew is how far the command's own clock is ahead.
	skew time.Duration
}

func newServedWorld(t *testing.T, setup model.Setup) *servedWorld {
	w := model.New(setup)
	return &servedWorld{World: w, t: t, kubeconfig: serveWorld(t, w)}
}

func (w *servedWorld) do(events ...string) {
	for _, text := range events {
		e, err := w.Parse(text)
		if err != nil || !w.Possible(e) {
			w.t.Fatalf("%q cannot happen: %v", text, err)
		}
		if w.Do(e); w.Broken != "" {
			w.t.Fatalf("after %q: %s", text, w.Broken)
		}
	}
}

// run returns what a command prints, and its exit code unless that is 0.
func (w *servedWorld) run(line string) string {
	var out strings.Builder
	synctest.Test(w.t, func(t *testing.T) {
		time.Sleep(time.Until(w.Now) + w.skew)
		args := append(strings.Fields("taintd "+line), "--kubeconfig", w.kubeconfig)
		if code := execute(t.Context(), args, nil, &out, &out); code != 0 {
			fmt.Fprintln(&out, "exit", code)
		}
	})
	return out.String()
}

func (w *servedWorld) want(line string, parts ...string) {
	w.t.Helper()
	got := w.run(line)
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(got), " "), part) {
			w.t.Errorf("taintd %s does not say %q:\n%s", line, part, got)
		}
	}
}
