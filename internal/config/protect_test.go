package config

import (
	"strings"
	"testing"
)

func TestWhatProtectRefuses(t *testing.T) {
	for protect, want := range map[string]string{
		"[{nodeSelector: a=b}]":                  "protect 1: has no gate",
		"[{beforeDrain: []}]":                    "protect 1: has no gate",
		"[{beforeReboot: [{disk: {}}]}]":         "each item is one probe of prometheus",
		"[{beforedrain: [{file: {path: /a}}]}]":  `did you mean "beforeDrain"`,
		"[{beforeDrain: [{file: {}}]}]":          "protect 1: beforeDrain",
		"[{nodeSelector: =, beforeDrain: [{}]}]": "protect 1: nodeSelector",
	} {
		if _, err := Parse("f", []byte(head+"protect: "+protect+"\nrules: [{name: a, disk: {}}]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v\nwant %s", protect, err, want)
		}
	}
}

func TestARuleThatCanGetPastProtectIsAWarning(t *testing.T) {
	const drains, evicts = "manual: {}, taint: a:NoSchedule, drain: true", "manual: {}, taint: a:NoExecute"
	const noBudget, noDrain = "drains protected nodes with no budget", "evicts from protected nodes with no drain"
	for rule, want := range map[string]string{
		drains: noBudget,
		drains + ", nodeSelector: 'pool in (ceph, web)'":                                noBudget,
		drains + ", nodeSelector: rack=a":                                               noBudget,
		drains + ", nodeSelector: pool=web":                                             "",
		drains + ", nodeSelector: pool!=ceph":                                           "",
		drains + ", nodeSelector: '!pool'":                                              "",
		drains + ", budget: b, evictAfter: 1h":                                          "",
		evicts + ", budget: b":                                                          noDrain,
		"manual: {}, taint: a:NoSchedule, evictAfter: 1h":                               "evicts from",
		"manual: {}, taint: a:NoSchedule":                                               "",
		"systemd: {units: [rescue.target]}, taint: a:NoExecute":                         "",
		"systemd: {units: [rescue.target, maintenance.target]}, taint: a:NoExecute":     noDrain,
		"cloud: {provider: aws, kinds: [preemption]}, taint: a:NoSchedule, drain: true": "",
	} {
		c, err := Parse("f", []byte(head+"protect: [{nodeSelector: pool=ceph, beforeDrain: [{file: {path: /a}}]}]\nbudgets: {b: {maxNodes: 1}}\nrules: [{name: a, "+rule+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(c.Warnings, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s\ngives %q\nwant %q", rule, got, want)
		}
	}
}
