package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taintd/taintd/internal/config"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/pkg/health"
)

func TestWhoInheritsWhat(t *testing.T) {
	parse := func(rules string) *config.Config {
		source := "{apiVersion: taintd.io/v1, kind: Config, rules: [" + strings.ReplaceAll(rules, "{name:", "{taint: t:NoSchedule, name:") + "]}"
		c, err := config.Parse("test", []byte(source))
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	const xid, disk = "kernelLog: {presets: [xid, hardware]}", "kernelLog: {presets: [disk]}"
	// Rule a has fired. Rule b has been reset, and is ok.
	before := parse("{name: a, " + xid + "}, {name: b, " + disk + "}")
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: state.ConditionType("a")}, {Type: state.ConditionType("b")}}}}
	stored := state.State{Rules: map[string]state.Record{
		"a": {Since: time.Unix(1, 0), Taint: "t:NoSchedule", Probe: before.Rules[0].Probe.Identity(), Facts: health.Facts{"of": "a"}},
		"b": {Probe: before.Rules[1].Probe.Identity(), Facts: health.Facts{"of": "b"}},
	}}
	for rules, want := range map[string]string{
		"{name: a, " + xid + "}, {name: b, " + disk + "}":        "a: true a, b: false b",
		"{name: b, " + disk + "}":                                "b: false b",
		"{name: c, " + xid + "}, {name: b, " + disk + "}":        "c: true a, b: false b",
		"{name: c, kernelLog: {presets: [hardware, ' xid']}}":    "c: true a",
		"{name: b, " + xid + "}":                                 "b: true a",
		"{name: a, " + disk + "}":                                "a: true b",
		"{name: a, kernelLog: {presets: [xid], fatalXids: [1]}}": "a: true a",
		"{name: a, gpu: {}}":                                     "a: true ",
		"{name: c, kernelLog: {patterns: [other]}}":              "c: true ",
	} {
		c := parse(rules)
		next := inherit(c, stored, node)
		var got []string
		for _, r := range c.Rules {
			got = append(got, fmt.Sprintf("%s: %t %s", r.Name, next.Rules[r.Name].Active(), next.Rules[r.Name].Facts["of"]))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: active and facts are %q, want %q", rules, got, want)
		}
	}
	// It is stored, so every later release must give the same.
	if got := before.Rules[1].Probe.Identity(); got != "kernelLog/e71d04b5" {
		t.Errorf("the identity is %s", got)
	}
}
