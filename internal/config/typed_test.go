package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/taintd/taintd/pkg/health"
)

func TestANoBreakSpaceStaysInAValue(t *testing.T) {
	root := t.TempDir()
	for _, typed := range []string{"\"12\u00a0kB\"", "'12\u00a0kB'", "12\u00a0kB", "|\n      12\u00a0kB"} {
		file := head + "rules:\n- name: r\n  file:\n    path: /a\n    matches: " + typed + "\n"
		inValues := "config: |\n  " + strings.ReplaceAll(file, "\n", "\n  ")
		for _, saved := range []string{file, strings.ReplaceAll(file, " ", "\u00a0"), inValues} {
			c, err := Find("f", []byte(saved))
			if err != nil {
				t.Fatalf("%q: %v", saved, err)
			}
			for content, want := range map[string]health.Verdict{"12\u00a0kB": health.Firing, "12 kB": health.OK} {
				if err := os.WriteFile(root+"/a", []byte(content), 0o644); err != nil {
					t.Fatal(err)
				}
				if got := c.Rules[0].Probe.New(Host{Root: root}).Check(t.Context(), health.Input{}); got.Verdict != want {
					t.Errorf("%q says of %q: %s", saved, content, got.Message)
				}
			}
			if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "has a no-break space") {
				t.Errorf("%q: the warnings are %q", saved, c.Warnings)
			}
		}
	}
}

func TestASelectorMayBeAMap(t *testing.T) {
	selector := func(typed string) labels.Selector {
		c, err := Parse("f", []byte(head+"rules: [{name: r, gpu: {}, nodeSelector: "+typed+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		return c.Rules[0].Selector
	}
	for typed, same := range map[string]string{
		"{pool: gpu, example.com/os: 1.10}": `"pool=gpu,example.com/os=1.10"`,
		`{a: "", c: true}`:                  `"a=,c=true"`,
		"{}":                                `""`,
		"\"a\u00a0in\u00a0(b)\"":            `"a in (b)"`,
	} {
		if got, want := selector(typed), selector(same); !reflect.DeepEqual(got, want) {
			t.Errorf("%s is %#v, not %#v", typed, got, want)
		}
	}
}

// eachPair calls do with every key and value below a node.
func eachPair(n *yaml.Node, do func(key, value *yaml.Node)) {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			do(n.Content[i-1], child)
		}
		eachPair(child, do)
	}
}

// That is what is left when somebody comments out the lines below a key.
func TestAKeyWithNoValueIsAnErrorThatNamesIt(t *testing.T) {
	examples, _ := filepath.Glob("../../examples/*.yaml")
	tried := map[string]bool{}
	for _, example := range examples {
		content, err := os.ReadFile(example)
		if err != nil {
			t.Fatal(err)
		}
		root, err := readDocument(content)
		if err != nil {
			t.Fatal(err)
		}
		eachPair(root, func(key, value *yaml.Node) {
			written := *value
			*value = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: key.Line}
			_, err := parseTree("f", root)
			*value, tried[key.Value] = written, true
			if !slices.Contains(probeNames(), key.Value) && (err == nil || !strings.Contains(err.Error(), key.Value)) {
				t.Errorf("%s:%d: with nothing under %s: %v", example, key.Line, key.Value, err)
			}
		})
	}
	if !tried["windows"] || !tried["nodeSelector"] || len(tried) < 50 {
		t.Errorf("it has tried only %v", tried)
	}
	if _, err := Parse("f", []byte(head+"rules:\n- name: r\n  disk:\n")); err != nil {
		t.Errorf("a probe with its defaults: %v", err)
	}
	if _, err := Parse("f", []byte(head+"rules: [{name: r, disk: {}, nodeSelector: {gpu: }}]")); err == nil {
		t.Error("a label that is named as a probe is may have no value")
	}
}

func TestADateIsTakenAsPeopleTypeIt(t *testing.T) {
	parse := func(typed string) (*Config, error) {
		return Parse("f", []byte(head+"budgets: {b: {maxNodes: 1, blackouts: [{from: 2026-12-20, to: '"+typed+"'}]}}\nrules: [{name: r, disk: {}, taint: a:NoSchedule, budget: b}]"))
	}
	want, err := parse("2027-01-04")
	if err != nil {
		t.Fatal(err)
	}
	for _, typed := range []string{"2027/01/04", "2027/1/4", "2027.01.04", "4 Jan 2027", "04 january 2027", "Jan 4, 2027", "January  4 2027", "4-Jan-2027", "4. Jan. 2027"} {
		if got, err := parse(typed); err != nil || !reflect.DeepEqual(got.Budgets[0].Calendar, want.Budgets[0].Calendar) {
			t.Errorf("%q is another day: %v", typed, err)
		}
	}
	for _, typed := range []string{"04/01/2027", "4.1.2027", "01-04-2027", "27/01/04", "4 Jan 27", "4 Jan", "2027/02/30"} {
		if _, err := parse(typed); err == nil || !strings.Contains(err.Error(), "write the year") {
			t.Errorf("%q: %v", typed, err)
		}
	}
}

func TestAnIPv6AddressHasBracketsOnlyAsAHost(t *testing.T) {
	t.Setenv("NODE_IP", "fd00::7")
	for typed, want := range map[string]string{
		"http://$(NODE_IP)/a?ip=$(NODE_IP)":          "http://[fd00::7]/a?ip=fd00::7",
		"http://me@$(NODE_IP)":                       "http://me@[fd00::7]",
		`up{ip="$(NODE_IP)"}`:                        `up{ip="fd00::7"}`,
		`up{a=~"b",instance="$(NODE_IP):9100"}`:      `up{a=~"b",instance="[fd00::7]:9100"}`,
		`up{instance="[$(NODE_IP)]:9100"}`:           `up{instance="[fd00::7]:9100"}`,
		`up{instance =~ '(a|$(NODE_IP))(:[0-9]+)?'}`: `up{instance =~ '(a|[[]?fd00::7[]]?)(:[0-9]+)?'}`,
	} {
		forNode(func(fill func(string) string) health.Probe {
			if got := fill(typed); got != want {
				t.Errorf("%s becomes %s", typed, got)
			}
			return nil
		})(Host{})
	}
}

func TestARuleThatFiresWhileANodesOwnServiceRunsIsWarnedOf(t *testing.T) {
	for _, unit := range []string{"kubelet", "rke2-server", "rke2-agent", "k0scontroller", "k0sworker", "snap.microk8s.daemon-kubelite"} {
		c, err := Parse("f", []byte(head+"rules: [{name: r, systemd: {units: ["+unit+".service], when: active}, taint: a:NoSchedule}]"))
		if err != nil || !strings.Contains(strings.Join(c.Warnings, ""), "on every healthy node") {
			t.Errorf("%s gets no warning: %v", unit, err)
		}
	}
}
