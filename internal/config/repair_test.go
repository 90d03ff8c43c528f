package config

import (
	"strings"
	"testing"
	"time"
)

func TestWhatTheRepairLoopRefuses(t *testing.T) {
	const xid = "{name: xid, kernelLog: {}, taint: xid:NoSchedule"
	verify := func(fields string) string { return xid + ", verify: {" + fields + "}}" }
	retire := func(fields, more string) string {
		return xid + "}, {name: lemon, retire: {" + fields + "}" + more + "}"
	}
	const whole = "label: burn=in, namespace: burn, selector: app=burn"
	for rules, want := range map[string]string{
		verify("label: burn=in, namespace: burn"):                                     `rule "xid": verify: selector: is required`,
		verify(`label: burn=in, namespace: burn, selector: " "`):                      `rule "xid": verify: selector: is required`,
		verify("label: burn=in, selector: app=burn"):                                  `verify: namespace: is required`,
		verify("namespace: burn, selector: app=burn"):                                 `verify: label: is required`,
		verify(whole + ", timeout: 0s"):                                               `verify: timeout: is too short`,
		xid + ", verify: true}":                                                       `verify: needs its fields`,
		xid + ", verify: }":                                                           `verify: selector: is required`,
		"{name: xid, kernelLog: {}, verify: {" + whole + "}}":                         `verify: needs a taint`,
		xid + ", label: burn=on, verify: {" + whole + "}}":                            `has burn as its label`,
		xid + `, nodeSelector: "!burn", verify: {` + whole + "}}":                     `could then switch itself on and off`,
		"{name: a, gpu: {}, taint: a:NoSchedule, drain: true, task: {" + whole + "}}": `task: needs reboot`,
		"{name: a, gpu: {}, taint: a:NoSchedule, drain: true, reboot: true, task: {" + whole + "}, verify: {" + whole + "}}": `has burn in another way`,
		verify(whole) + ", {name: b, gpu: {}, taint: b:NoSchedule, verify: {" + whole + ", timeout: 1h}}":                    `has burn in another way`,
		retire("rules: [xdi]", ""):                            `rule "lemon": retire: rules: there is no rule "xdi"`,
		retire("rules: [xid, lemon]", ""):                     `"lemon" is this rule itself`,
		retire("faults: 2", ""):                               `retire: rules: is required`,
		retire("rules: [xid], faults: 0", ""):                 `faults: "0" is not a whole number of 1 or more`,
		retire("rules: [xid], faults: 101", ""):               `use at most 100`,
		retire("rules: [xid], within: 0s", ""):                `no fault would count`,
		retire("rules: [xid]", ", taint: a:PreferNoSchedule"): `must keep pods off`,
		retire("rules: [hot]", "") + ", {name: hot, gpu: {}}": `rule "hot" has no taint`,
		"{name: parked, manual: {reason: parts}}":             `manual: unknown key "reason"`,
	} {
		if _, err := Parse("f", []byte(head+"rules: ["+rules+"]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v\nwant %s", rules, err, want)
		}
	}

	c, err := Parse("f", []byte(head+"rules: ["+verify(whole)+", {name: lemon, retire: {rules: xid}}, {name: parked, manual: }]"))
	if err != nil {
		t.Fatal(err)
	}
	if retire := c.Rules[1].Probe; c.Rules[0].Verify.Timeout != 30*time.Minute || retire.Retire.Faults != 3 || retire.Retire.Within != 720*time.Hour || !retire.Fault || c.Rules[2].Probe.Fault {
		t.Errorf("the defaults are %+v and %+v", c.Rules[0].Verify, retire.Retire)
	}
}
