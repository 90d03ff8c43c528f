package main

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/taintd/taintd/test/lab"
)

const fullNode = 110

// benchDrain empties nodes that are only objects. Their pods have no grace period, so each goes with its eviction.
func benchDrain() {
	c := lab.Start(lab.Console{}, lab.Options{Bare: true})
	c.Kubectl("apply", "-f", "deploy/daemonset.yaml", "-f", "deploy/drain.yaml")
	c.AwaitPolicy()
	for i, webhook := range []time.Duration{0, 2 * time.Second} {
		what := fmt.Sprintf("draining %d pods", fullNode)
		if webhook > 0 {
			defer slowEvictions(c, webhook).Close()
			what += fmt.Sprintf(" behind a webhook of %s", webhook)
		}
		a := startBare(c, fmt.Sprint("taintd-", i), lab.Binary(), drainRule)
		ours := timeDrain(c, a.name, func() {
			c.Write(a.root+"/drain", "")
			c.WaitCondition(a.name, "drain", "True/Drained")
		})
		a.stop()
		other := fmt.Sprint("kubectl-", i)
		c.Call(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": %q}}`, other), nil)
		theirs := timeDrain(c, other, func() { c.Kubectl("drain", other) })
		show(what+": taintd, kubectl", fmt.Sprintf("%.1f s, %.1f s", ours.Seconds(), theirs.Seconds()))
		atMost("the same, as a ratio", ours.Seconds()/theirs.Seconds(), 1.2, "x")
	}
}

func fillNode(c lab.Cluster, node string) {
	for i := range fullNode {
		c.Call(http.MethodPost, "/api/v1/namespaces/default/pods", fmt.Sprintf(`{"metadata": {"name": "%s-%d", "labels": {"node": %[1]q},
			"ownerReferences": [{"apiVersion": "example.com/v1", "kind": "ReplicaSet", "name": "owner", "uid": "1", "controller": true}]},
			"spec": {"nodeName": %[1]q, "terminationGracePeriodSeconds": 0, "containers": [{"name": "c", "image": "none"}]}}`, node, i), nil)
	}
}

func timeDrain(c lab.Cluster, node string, drain func()) time.Duration {
	fillNode(c, node)
	began := time.Now()
	drain()
	took := time.Since(began)
	if left := c.Pods("default", "node="+node); len(left) > 0 {
		c.Fatalf("%d pods are left on %s", len(left), node)
	}
	return took
}

// slowEvictions has a webhook allow each after that long.
func slowEvictions(c lab.Cluster, d time.Duration) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		c.Must(json.NewDecoder(r.Body).Decode(&review))
		time.Sleep(d)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		c.Must(json.NewEncoder(w).Encode(review))
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	c.Call(http.MethodPost, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", fmt.Sprintf(`{"metadata": {"name": "slow"}, "webhooks": [{
		"name": "slow.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": {"url": %q, "caBundle": %q},
		"rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}]}]}`,
		server.URL, base64.StdEncoding.EncodeToString(ca)), nil)
	c.AwaitPolicy() // the webhook is loaded sooner than a policy
	return server
}
