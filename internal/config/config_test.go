package config

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"

	"sigs.k8s.io/yaml"

	"github.com/taintd/taintd/internal/window"
	"github.com/taintd/taintd/pkg/health"
)

const head = "apiVersion: taintd.io/v1\nkind: Config\n"

// meaning parses a file into what can be compared: probes instead of their
// constructors, and no warnings, which name lines.
func meaning(t *testing.T, content string) []any {
	t.Helper()
	c, err := Parse("taintd.yaml", []byte(content))
	if err != nil {
		t.Errorf("%v\nin %q", err, content)
		return nil
	}
	parts := []any{c.StartupTaint, c.Budgets}
	for _, r := range c.Rules {
		probe := reflect.ValueOf(r.Probe.New(Host{Root: "/"}))
		if r.Probe.Kind == "disk" {
			probe = probe.Elem().FieldByName("DiskOptions")
		}
		r.Probe.New = nil
		parts = append(parts, r, probe.Interface())
	}
	return parts
}

const clean = head + `budgets:
  b: {maxNodes: 3}
  c: {maxNodes: 10%}
rules:
  - name: a
    disk: {minFree: 20Gi, minFreeInodes: 10%, paths: [/var/lib]}
    taint: a.io/b=true:NoSchedule
    for: 90s
    drain: true
    budget: b
  - name: b
    gpu: {expect: 8}
    taint: key:NoSchedule
  - name: c
    condition: {type: X, status: "False"}
    taint: version=1.10:NoExecute
`

func inUTF16(s string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestFilesAsPeopleSaveAndTypeThem(t *testing.T) {
	asJSON, err := yaml.YAMLToJSON([]byte(clean))
	if err != nil {
		t.Fatal(err)
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	variants := []string{
		crlf, "\ufeff" + crlf, inUTF16(crlf, binary.LittleEndian), inUTF16(clean, binary.BigEndian),
		"---\n" + clean + "---\n", "# comment\n---\n---\n" + clean + "...\n", strings.TrimSpace(clean),
		string(asJSON), strings.ReplaceAll(string(asJSON), `,"`, ",\n\t\""), strings.ReplaceAll(string(asJSON), "/", `\/`),
	}
	for _, edit := range [][2]string{
		{"NoSchedule", "Noschedule"}, {"Config", "config"}, {" ", "\u00a0"}, {"20Gi", "20 GiB"}, {"20Gi", "20gib"}, {"20Gi", "20480Mi"}, {"20Gi", "20\u00a0Gi"},
		{"10%", "10 %"}, {"10%", "'10.0%'"}, {"maxNodes: 3", `maxNodes: "3"`}, {"expect: 8", `expect: "8"`}, {"expect: 8", "expect: 08"},
		{"a.io/b=true:NoSchedule", "{key: a.io/b, value: true, effect: NoSchedule}"},
		{"version=1.10:NoExecute", "{key: version, value: 1.10, effect: noexecute}"},
		{"key:NoSchedule", "key=:NoSchedule"}, {"key:NoSchedule", "{key: key, value: '', effect: NoSchedule}"},
		{"90s", "1m 30s"}, {"90s", "90 s"}, {"drain: true", "drain: yes"}, {"drain: true", `drain: "True"`},
		{"[/var/lib]", "/var/lib/"}, {`"False"`, "False"}, {"for: 90s", "<<: {for: 90s, drain: false}"},
		{"budget: b", "budget: b\n    evictAfter: never"},
	} {
		variants = append(variants, strings.ReplaceAll(clean, edit[0], edit[1]))
	}
	want := meaning(t, clean)
	for _, variant := range variants {
		if got := meaning(t, variant); got != nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%q reads as\n%+v, want\n%+v", variant, got, want)
		}
	}
}

func TestErrorsNameTheFileTheRuleTheFieldAndTheFix(t *testing.T) {
	rule := func(fields string) string {
		return head + "budgets: {b: {maxNodes: 1}}\nrules:\n- {name: r, " + fields + "}\n"
	}
	budget := func(fields string) string {
		return head + "budgets: {b: {" + fields + "}}\nrules: [{name: r, gpu: {}}]"
	}
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	const r = `taintd.yaml:5: rule "r": `
	for _, c := range [][2]string{
		{"", "taintd.yaml: the file is empty; add rules"},
		{"# nothing\n---\n", "the file is empty"},
		{clean + strings.Repeat("#", 1<<20), "larger than 1 MiB"},
		{bomb, "once its aliases are expanded; write the rules out"},
		{"a: &a [*a]", "once its aliases are expanded"},
		{clean + "---\n" + clean, "a second document starts at line"},
		{"rules:\n\t- a", "not valid YAML: line 2: found character that cannot start any token; indent with spaces"},
		{"```yaml\n" + clean + "```", "remove the ``` lines"},
		{"just text", "taintd.yaml:1: expected keys and values"},
		{head, "rules: at least one is required"},
		{strings.Replace(clean, "taintd.io/v1", "v1", 1), `apiVersion: "v1" is not supported; write taintd.io/v1`},
		{clean + "kind: Config\n", `"kind" is set twice, first on line 2; keep one`},
		{rule("disk: {}, clear_after: 1m"), r + `unknown key "clear_after"; did you mean "clearAfter"?`},
		{rule("disk: {free: 1%}"), r + `disk: unknown key "free"; use one of paths, minFree,`},
		{rule("disk: {}, for: 1s, for: 2s"), r + `"for" is set twice`},
		{rule("for: 1s"), r + "has no probe; add one of systemd, disk,"},
		{rule("disk: {}, gpu: {}"), r + "gpu: the rule already has the probe disk; make two rules"},
		{rule("disk: {}}\n- {name: r, gpu: {}"), `rule "r": name: another rule has this name`},
		{rule("disk: {}}\n- {gpu: {}"), "taintd.yaml:6: rule 2: name: is required"},
		{rule("disk: {}}\n- {name: \"A\\e[2J\", gpu: {}"), "rule \"A\ufffd[2J\": name: \"A\\x1b[2J\" is not a DNS label"},
		{rule("disk: {}, for: 30"), r + "for: 30 has no unit; write 30s for seconds"},
		{rule("disk: {}, for: 1w"), r + `for: "1w" is not a duration; use the units`},
		{rule("disk: {}, for: -1s"), r + "for: -1s is negative"},
		{rule("disk: {}, interval: 0s"), r + "interval: 0s is too short"},
		{rule("disk: {minFree: 20}"), r + "disk: minFree: 20 has no unit; write 20% or a size such as 20Gi"},
		{rule("disk: {minFree: 140%}"), r + "disk: minFree: 140% is more than the whole disk"},
		{rule("disk: {minFree: 500m}"), r + `disk: minFree: "500m" is neither a percentage nor a size`},
		{rule("disk: {minFree: '2,5%'}"), r + `disk: minFree: "2,5%" is not a percentage; write one like 5% or 2.5%`},
		{rule("disk: {minFreeInodes: 5}"), r + "disk: minFreeInodes: 5 has no unit; write 5%"},
		{rule("disk: {clearFree: 5%}"), r + "disk: clearFree: 5% is less than minFree (10%)"},
		{rule("disk: {paths: [var]}"), r + `disk: paths: "var" is not absolute`},
		{rule("disk: {paths: []}"), r + "disk: paths: has an empty list"},
		{rule("disk: {mounted: true}"), r + "disk: mounted: needs paths"},
		{rule("gpu: {vendors: [nvida]}"), r + `gpu: vendors: "nvida" is unknown; use one of nvidia, amd, intel`},
		{rule("gpu: {expect: 0}"), r + `gpu: expect: "0" is not a whole number of 1 or more`},
		{rule("gpu: {when: present, expect: 2}"), r + "gpu: when: present cannot go with expect"},
		{rule("systemd: {}"), r + "systemd: units: is required"},
		{rule("systemd: {units: [maintenance]}"), r + `systemd: units: "maintenance" is not a full unit name`},
		{rule("systemd: {units: [getty@.service]}"), r + `systemd: units: "getty@.service" is a template`},
		{rule("kernelLog: {patterns: ['(']}"), r + "kernelLog: patterns: error parsing regexp"},
		{rule("kernelLog: {patterns: ['a|']}"), r + `kernelLog: patterns: "a|" matches an empty line`},
		{rule("kernelLog: {presets: [disk], fatalXids: [94]}"), r + "kernelLog: fatalXids: needs the preset xid"},
		{rule("kernelLog: {fatalXids: [94], ignoreXids: [94]}"), r + "kernelLog: ignoreXids: 94 is in fatalXids too"},
		{rule("http: {url: 'localhost:80'}"), r + "http: url: is not an http or https URL"},
		{rule("http: {url: 'http://$NODE_IP/'}"), r + "http: url: is not an http or https URL; write one like http://$(NODE_IP)"},
		{rule("condition: {type: taintd.io/disk}"), r + "condition: type: a rule cannot follow taintd's own conditions"},
		{rule("gpu: {}, taint: node.kubernetes.io/x:NoSchedule"), r + "taint: keys under node.kubernetes.io/ belong to Kubernetes; use one such as taintd.io/x"},
		{rule("gpu: {}, taint: node.cloudprovider.kubernetes.io/x:NoSchedule"), "belong to Kubernetes"},
		{rule("gpu: {}, taint: a=b"), r + `taint: "a=b" has no effect; write key[=value]:Effect`},
		{rule("gpu: {}, taint: ''"), r + `taint: "" has no effect`},
		{rule("gpu: {}, label: a"), r + `label: "a" has no value; write key=value`},
		{rule("gpu: {}, nodeSelector: [a=b]"), r + "nodeSelector: write a map of labels, or text as kubectl -l takes it"},
		{rule("gpu: {}, nodeSelector: {matchLabels: {a: b}}"), r + "nodeSelector: matchLabels: write a map of labels"},
		{rule("gpu: {}, nodeSelector: {a: 'b,c'}"), r + `nodeSelector: a: value "b,c"`},
		{rule("gpu: {}, nodeSelector: {'!a': b}"), r + `nodeSelector: key "!a"`},
		{rule("gpu: {}, nodeSelector: !gpu "), r + "nodeSelector: a selector that starts with ! must be quoted"},
		{rule("gpu: {}, nodeSelector: '!a', label: a=b"), r + `nodeSelector: selects by a, which rule "r" sets`},
		{rule("gpu: {}, taint: a:NoSchedule, budget: c"), r + `budget: "c" is not defined; add it under budgets`},
		{rule("gpu: {}, cordon: true"), r + "cordon: needs a taint"},
		{rule("gpu: {}, taint: a:NoExecute, drain: true"), r + "drain: cannot go with NoExecute; give the taint the effect NoSchedule"},
		{rule("gpu: {}, taint: a:NoExecute, evictAfter: 1m"), r + "evictAfter: the taint already evicts at once"},
		{rule("gpu: {}, taint: a=1:NoSchedule}\n- {name: s, gpu: {}, taint: a=2:NoSchedule"), `rule "s": taint: rule "r" can also set a:NoSchedule, with another value`},
		{rule("gpu: {}, taint: a:NoSchedule, budget: b}\n- {name: s, gpu: {}, taint: a:PreferNoSchedule"), "a:PreferNoSchedule, with another budget"},
		{rule("gpu: {}, taint: a:NoSchedule, evictAfter: 1m}\n- {name: s, gpu: {}, taint: a:NoExecute"), "a:NoExecute, with another evictAfter"},
		{rule("gpu: {}, taint: a:NoSchedule, drain: true}\n- {name: s, gpu: {}, taint: a:NoSchedule"), "with another drain"},
		{rule("gpu: {}, taint: a:NoSchedule") + "startupTaint: a:NoSchedule", r + "taint: is also the startupTaint"},
		{budget(""), `taintd.yaml:3: budget "b": maxNodes: is required`},
		{budget("maxNodes: -1"), `budget "b": maxNodes: "-1" is not a whole number`},
		{budget("maxNodes: 1, maxGroups: 1"), `budget "b": maxGroups: needs per`},
		{budget("maxNodes: 1, per: r, maxGroups: 0"), `budget "b": maxGroups: "0" is not a whole number of 1 or more`},
		{budget("maxNodes: 1, waves: [{name: a, nodeSelector: p=a}, {name: a, nodeSelector: p=b}]"), `name: another wave has this name`},
		{budget("maxNodes: 1, waves: [{name: a}, {name: b, nodeSelector: p=b}]"), `would have no node, since wave "a" takes all that are left`},
		{budget("maxNodes: 1, waves: [{nodeSelector: p=b}]"), `name: is required`},
		{budget("maxNodes: 1, maxTotal: 5"), `budget "b": maxTotal: needs per`},
		{budget("maxNodes: 1, windows: []"), `budget "b": windows: has an empty list`},
		{budget("maxNodes: 1, windows: [{}]"), `budget "b": windows: the window is empty`},
		{budget("maxNodes: 1, windows: [{from: '4:00', to: '04:00'}]"), `budget "b": windows: the window is empty`},
		{budget("maxNodes: 1, windows: [{from: '4:00'}]"), `budget "b": windows: needs both from and to`},
		{budget("maxNodes: 1, windows: [{from: '25:00', to: '4:00'}]"), `windows: from: "25:00" is not a time of day`},
		{budget("maxNodes: 1, windows: [{from: 22, to: '4:00'}]"), `windows: from: "22" is not a time of day`},
		{budget("maxNodes: 1, windows: [{days: [sat, caturday]}]"), `windows: days: "caturday" is not a day`},
		{budget("maxNodes: 1, windows: [{days: s}]"), `windows: days: "s" is not a day`},
		{budget("maxNodes: 1, windows: [{days: ','}]"), `windows: days: "," is not a day`},
		{budget("maxNodes: 1, windows: [{days: sat, timeZone: Europe/Berln}]"), `timeZone: "Europe/Berln" is an unknown time zone`},
		{budget("maxNodes: 1, windows: [{days: sat, timeZone: Local}]"), `timeZone: "Local" is an unknown time zone`},
		{rule("prometheus: {url: 'http://p', query: up, headers: {'X Org': a}}"), `headers: X Org: is not a header's name`},
		{rule("prometheus: {url: 'http://p', query: up, headers: {X-Org: a, x-org: b}}"), `headers: x-org: is set twice`},
		{rule(`prometheus: {url: 'http://p', query: up, headers: {X-Org: "a\nb"}}`), `headers: X-Org: has a line break`},
		{rule("prometheus: {url: 'http://p', query: up, headers: {X-Org: }}"), `headers: X-Org: is required`},
		{rule("prometheus: {url: 'http://p', query: up, headers: {X-Org: $(NODE_NAME)}}"), `headers: X-Org: has a variable`},
		{rule("prometheus: {url: 'http://p', query: up, bearerTokenFile: /t, headers: {authorization: a}}"), `headers: has Authorization`},
		{budget("maxNodes: 1, windows: [{days: sat, weeks: [2, 6]}]"), `windows: weeks: "6" is not a week of a month`},
		{budget("maxNodes: 1, windows: [{days: sat, weeks: last}]"), `windows: weeks: "last" is not a week of a month`},
		{budget("maxNodes: 1, windows: [{days: sat, weeks: []}]"), `windows: weeks: has an empty list`},
		{budget("maxNodes: 1, blackouts: [{from: 2026-12-20}]"), `blackouts: to: is required`},
		{budget("maxNodes: 1, blackouts: [{from: 2026-12-20, to: 2026-01-04}]"), `blackouts: to: is before from`},
		{budget("maxNodes: 1, blackouts: [{from: 20.12.2026, to: 2027-01-04}]"), `blackouts: from: "20.12.2026" is not a date`},
		{budget("maxNodes: 1, blackouts: [{from: 2027-02-01, to: 2027-02-30}]"), `blackouts: to: "2027-02-30" is not a date`},
		{rule("gpu: {}, taint: a:NoSchedule, drain: {waitAtMost: 1h}"), `drain: waitAtMost: limits the wait for waitFor and honorDoNotDisrupt`},
		{rule("gpu: {}, annotations: {a: b}"), `annotations: needs a taint`},
		{rule("gpu: {}, taint: a:NoSchedule, annotations: {taintd.io/ignore: a}"), `annotations under taintd.io/ are taintd's own`},
		{rule("gpu: {}, taint: a:NoSchedule, annotations: {a: two words}"), `annotations: a: value "two words"`},
		{rule("gpu: {}, taint: a:NoSchedule, annotations: [a=b]"), `annotations: expected keys and values`},
		{budget("maxNodes: 1, holdWhile: [{disk: {}}]"), `holdWhile: each item is one probe of prometheus, metric, http, file, condition`},
		{budget("maxNodes: 1, holdWhile: [{prometheus: {url: 'http://p'}}]"), `holdWhile: prometheus: query: is required`},
		{rule("prometheus: {url: 'http://p', query: 'up{node=\"$(NODENAME)\"}'}"), r + `prometheus: query: $(NODENAME) is unknown`},
		{rule("file: {path: /a}, taint: a:NoSchedule, reboot: true"), r + `reboot: needs drain`},
		{rule("file: {path: /a}, taint: a:NoSchedule, drain: true, reboot: {maxAttempts: 0}"), r + `reboot: maxAttempts: "0" is not a whole number of 1`},
		{rule("file: {path: /a}, taint: a:NoSchedule, drain: {waitFor: ''}"), r + `drain: waitFor: is empty`},
		{rule("file: {path: /a}, taint: a:NoSchedule, drain: {giveUpAfter: 1h}"), r + `drain: giveUpAfter: would give a node back`},
		{rule("gpu: {}, taint: a:NoSchedule, drain: {giveUpAfter: 1h}, reboot: true"), r + `drain: giveUpAfter: would give a node back`},
		{rule("gpu: {}, label: node.kubernetes.io/exclude-from-all=x"), r + `label: keys under node.kubernetes.io/ belong to Kubernetes`},
		{rule("gpu: {}, taint: node.kubernetes.io/exclude-from-external-load-balancers:NoSchedule"), r + `taint: keys under node.kubernetes.io/ belong`},
	} {
		if _, err := Parse("taintd.yaml", []byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.200q\n got: %v\nwant: %s", c[0], err, c[1])
		}
	}
}

func TestWarnings(t *testing.T) {
	for fields, want := range map[string]int{
		"gpu: {}, taint: a:NoExecute":                                     1,
		"disk: {}, taint: a:NoSchedule, evictAfter: 1h":                   1,
		"disk: {}, taint: a:NoSchedule, drain: true":                      1,
		"systemd: {units: [a.service], when: failed}, taint: a:NoExecute": 1,
		"gpu: {}, taint: a:NoExecute, budget: b":                          0,
		"gpu: {}, taint: a:NoSchedule":                                    0,
		"systemd: {units: [a.target]}, taint: a:NoExecute":                0,
	} {
		c, err := Parse("f", []byte(head+"budgets: {b: {maxNodes: 1}}\nrules: [{name: r, "+fields+"}]"))
		if err != nil || len(c.Warnings) != want {
			t.Errorf("%s: %v, %v", fields, c, err)
		}
	}
}

func TestWindowsAreTakenAsPeopleTypeThem(t *testing.T) {
	file := func(window string) string {
		return head + "budgets: {b: {maxNodes: 1, windows: [{" + window + "}]}}\nrules: [{name: r, gpu: {}}]"
	}
	want := meaning(t, file(`days: [fri, sat, sun], from: "22:00", to: "04:00", timeZone: UTC`))
	for _, typed := range []string{
		"days: [Fri, Sat, Sun], from: 22:00, to: 4:00",
		"days: [sunday, SATURDAY, Fridays, sat], from: 10pm, to: 4 AM, timeZone: utc",
		`days: "fr, sa su.", from: "22:00:00", to: 4:00am`,
		"days: fri - sun, from: 10:00 pm, to: '04:00'",
	} {
		if got := meaning(t, file(typed)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s means %v, not %v", typed, got[1], want[1])
		}
	}
}

func TestWeeksAndBlackoutsAreTakenAsPeopleTypeThem(t *testing.T) {
	calendar := func(weeks, blackout string) window.Calendar {
		c, err := Parse("f", []byte(head+"budgets: {b: {maxNodes: 1, windows: [{days: sat, weeks: "+weeks+"}], blackouts: "+blackout+"}}\nrules: [{name: r, gpu: {}}]"))
		if err != nil {
			t.Fatal(err)
		}
		return c.Budgets[0].Calendar
	}
	want := calendar("[2, 4]", "[{from: 2026-12-20, to: 2027-01-04}]")
	for weeks, blackout := range map[string]string{
		`"2, 4"`:      `{from: "2026-12-20", to: 2027-1-4, timeZone: UTC}`,
		`[4, "2", 4]`: "[{from: 2026-12-20T00:00:00Z, to: 2027-01-04T00:00:00Z}]",
	} {
		if got := calendar(weeks, blackout); !reflect.DeepEqual(got, want) {
			t.Errorf("%s and %s mean %v, not %v", weeks, blackout, got, want)
		}
	}
}

// shipped returns the examples and the built-in file.
func shipped(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob("../../examples/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	return append(paths, "default.yaml")
}

func TestShippedFilesAreValidAndRaiseNoWarning(t *testing.T) {
	for _, path := range shipped(t) {
		if c, err := Load(path); err != nil || len(c.Warnings) > 0 {
			t.Errorf("%s: %v, %v", path, c, err)
		}
	}
}

// Sysfs cannot tell every processor's graphics from a card.
func TestTheGPUExampleLeavesOtherVendorsGraphicsAlone(t *testing.T) {
	root := t.TempDir()
	dir := root + "/sys/bus/pci/devices/0000:00:01.0/"
	err := os.MkdirAll(dir, 0o755)
	for name, content := range map[string]string{"vendor": "0x1002", "class": "0x030000", "config": strings.Repeat("\x00", 64)} {
		err = errors.Join(err, os.WriteFile(dir+name, []byte(content), 0o644))
	}
	c, loadErr := Load("../../examples/gpu-node.yaml")
	if err = errors.Join(err, loadErr); err != nil {
		t.Fatal(err)
	}
	var reasons []string
	for _, r := range c.Rules {
		if r.Probe.Kind == "gpu" {
			reasons = append(reasons, r.Probe.New(Host{Root: root}).Check(t.Context(), health.Input{}).Reason)
		}
	}
	if got := strings.Join(reasons, " "); got != "NoGPU NoGPU" {
		t.Errorf("its gpu rules say %s", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add(string(builtIn))
	f.Add(head + `rules: [&a {name: a, kernelLog: {patterns: [x], presets: xid, fatalXids: 9}, label: a=b}, {<<: *a, name: b},
		{name: c, http: {url: "http://a"}, nodeSelector: "a in (b)"}, {name: d, file: {path: /a}, taint: {key: a, effect: NoSchedule}}]`)
	f.Add(head + "rules:" + typedProbes)
	f.Fuzz(func(t *testing.T, content string) {
		c, err := Find("f", []byte(content))
		if errors.Is(err, ErrBuiltIn) {
			return
		}
		if err != nil {
			if strings.ContainsFunc(err.Error(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) || !strings.HasPrefix(err.Error(), "f:") {
				t.Errorf("the error is %q", err)
			}
			return
		}
		for _, r := range c.Rules {
			if r.Name == "" || r.Interval <= 0 || r.Selector == nil || r.Probe.New(Host{Root: "/"}) == nil || r.Taint == nil && (r.Drain || r.Budget != nil) {
				t.Errorf("an unusable rule passed: %+v", r)
			}
		}
	})
}
