package config

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

func loadSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../../deploy/config.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func validate(t *testing.T, schema *jsonschema.Schema, content []byte) error {
	t.Helper()
	asJSON, err := yaml.YAMLToJSON(content)
	if err != nil {
		t.Fatal(err)
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
	if err != nil {
		t.Fatal(err)
	}
	return schema.Validate(instance)
}

func TestTheSchemaHasTheParsersKeysAndChoices(t *testing.T) {
	schema := loadSchema(t)
	same := func(what string, s *jsonschema.Schema, keys []string) {
		if got, want := slices.Sorted(maps.Keys(s.Properties)), slices.Sorted(slices.Values(keys)); !slices.Equal(got, want) {
			t.Errorf("%s: the schema has %v, the parser %v", what, got, want)
		}
	}
	rule := schema.Properties["rules"].Items.(*jsonschema.Schema).Ref
	same("top", schema, topKeys)
	same("controlPlane", schema.Properties["controlPlane"], controlPlaneKeys)
	same("protect", schema.Properties["protect"].Items.(*jsonschema.Schema).Ref, protectKeys)
	same("rule", rule, ruleKeys)
	budget := schema.Properties["budgets"].AdditionalProperties.(*jsonschema.Schema).Ref
	same("budget", budget, budgetKeys)
	same("taint", rule.Properties["taint"].AllOf[0].Ref.AnyOf[1], taintKeys)
	same("drain", rule.Properties["drain"], drainKeys)
	same("reboot", rule.Properties["reboot"], rebootKeys)
	for _, field := range userPodFields {
		same(field, rule.Properties[field].AllOf[0].Ref, userPodKeys)
	}
	same("wave", budget.Properties["waves"].Items.(*jsonschema.Schema), waveKeys)
	same("window", budget.Properties["windows"].Items.(*jsonschema.Schema).Ref, windowKeys)
	same("blackout", budget.Properties["blackouts"].Items.(*jsonschema.Schema).Ref, blackoutKeys)
	same("gate", budget.Properties["holdWhile"].Items.(*jsonschema.Schema).Ref, gateKinds)
	for _, p := range probes {
		same(p.name, rule.Properties[p.name], p.keys)
	}
	var alternatives []string
	for _, alternative := range rule.OneOf {
		alternatives = append(alternatives, alternative.Required...)
	}
	if !slices.Equal(alternatives, probeNames()) {
		t.Errorf("the schema wants one of %v, the parser one of %v", alternatives, probeNames())
	}
	for fields, valid := range map[string]bool{
		"systemd: {units: [a.service], when: failed}, severity: info":        true,
		"systemd: {units: a.service, when: inactive}":                        true,
		"gpu: {when: present, vendors: [nvidia, amd, intel]}":                true,
		"kernelLog: {presets: [xid, disk, hardware], ignoreXids: [79]}":      true,
		"file: {path: /a, when: missing}, for: 1m30s":                        true,
		"condition: {type: A, status: Unknown}":                              true,
		"disk: {minFree: 20 GiB}, taint: {key: a, effect: PreferNoSchedule}": true,
		"disk: {}, nodeSelector: {pool: gpu}, for: 1d12h":                    true,
		"disk: {}, nodeSelector: {matchLabels: {pool: gpu}}":                 false,
		"disk: {minFree: 20}":                                                false,
		"disk: {}, for: 30":                                                  false,
		"disk: {}, gpu: {}":                                                  false,
		"disk: {}, taint: a=b":                                               false,
		"file: {}":                                                           false,
		"gpu: {when: gone}":                                                  false,
		"for: 1s":                                                            false,
	} {
		content := []byte(head + "rules: [{name: r, " + fields + "}]")
		_, parseErr := Parse("f", content)
		if schemaErr := validate(t, schema, content); (schemaErr == nil) != valid || (parseErr == nil) != valid {
			t.Errorf("%s: the schema says %v, the parser %v", fields, schemaErr, parseErr)
		}
	}
}

func TestShippedFilesFitTheSchema(t *testing.T) {
	schema := loadSchema(t)
	for _, path := range shipped(t) {
		content, err := os.ReadFile(path)
		if err == nil {
			err = validate(t, schema, content)
		}
		if err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestTheManualHasEveryProbeAndField(t *testing.T) {
	manual, err := os.ReadFile("../../docs/probes.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range probes {
		_, section, _ := strings.Cut(string(manual), "\n## "+p.name+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		for _, key := range p.keys {
			if !strings.Contains(section, "`"+key+"`") {
				t.Errorf("docs/probes.md lacks the field %s of %s", key, p.name)
			}
		}
	}
}

// keyTree is deploy/chart/files/keys.yaml.
type keyTree map[string]keyTree

func TestTheChartKnowsTheParsersKeys(t *testing.T) {
	var top keyTree
	content, err := os.ReadFile("../../deploy/chart/files/keys.yaml")
	if err = errors.Join(err, yaml.Unmarshal(content, &top)); err != nil {
		t.Fatal(err)
	}
	same := func(what string, tree keyTree, keys []string) {
		if got, want := slices.Sorted(maps.Keys(tree)), slices.Sorted(slices.Values(keys)); !slices.Equal(got, want) {
			t.Errorf("%s: the chart has %v, the parser %v", what, got, want)
		}
	}
	rule, budget := top["rules"], top["budgets"]["*"]
	same("top", top, topKeys)
	same("controlPlane", top["controlPlane"], controlPlaneKeys)
	same("rule", rule, ruleKeys)
	same("budget", budget, budgetKeys)
	same("taint", rule["taint"], taintKeys)
	same("drain", rule["drain"], drainKeys)
	same("reboot", rule["reboot"], rebootKeys)
	same("verify", rule["verify"], userPodKeys)
	same("window", budget["windows"], windowKeys)
	same("blackout", budget["blackouts"], blackoutKeys)
	same("protect", top["protect"], protectKeys)
	for _, gates := range []keyTree{budget["holdWhile"], top["protect"]["beforeDrain"], top["protect"]["beforeReboot"]} {
		same("gate", gates, gateKinds)
	}
	for _, p := range probes {
		same(p.name, rule[p.name], p.keys)
	}
}
