package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/taintd/taintd/internal/rule"
	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
	"github.com/taintd/taintd/pkg/taint"
)

var (
	topKeys   = []string{"apiVersion", "kind", "dryRun", "startupTaint", "controlPlane", "protect", "budgets", "rules"}
	taintKeys = []string{"key", "value", "effect"}
	ruleKeys  = slices.Concat([]string{
		"name", "taint", "label", "annotations", "severity", "for", "clearAfter", "interval",
		"nodeSelector", "budget", "evictAfter", "drain", "cordon", "reboot", "planned", "dryRun",
	}, userPodFields, probeNames())
)

const minInterval = 10 * time.Millisecond

// Parse validates the content of a file; name is for its messages.
func Parse(name string, content []byte) (*Config, error) {
	root, err := readDocument(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", text.Printable(name), err)
	}
	return parseTree(name, root)
}

func parseTree(name string, root *yaml.Node) (*Config, error) {
	r := &reader{file: name}
	top := field{reader: r}.child("", root).object(topKeys...)
	if root.Kind != yaml.MappingNode {
		return nil, r.faults[0]
	}
	top.get("apiVersion").exactly("taintd.io/v1")
	top.get("kind").exactly("Config")
	c := &Config{StartupTaint: top.get("startupTaint").taint()}

	budgets := top.get("budgets").object()
	for _, name := range budgets.keys {
		c.Budgets = append(c.Budgets, parseBudget(name, top.child(fmt.Sprintf("budget %q", name), budgets.values[name])))
	}
	for i, item := range top.get("protect").list() {
		item.path = fmt.Sprintf("protect %d", i+1)
		c.Protect = append(c.Protect, parseProtection(item))
	}
	var sources []object
	rules := top.get("rules").list()
	if len(rules) > maxRules {
		top.get("rules").fail(fmt.Sprintf("there are %d; use at most %d, each with several paths, units or patterns", len(rules), maxRules))
		return nil, errors.Join(r.faults...)
	}
	for i, item := range rules {
		item.path, item.bare = fmt.Sprintf("rule %d", i+1), probeNames()
		// Errors about keys should name the rule too, so look ahead quietly.
		quiet := item
		quiet.reader = &reader{}
		if name, _ := quiet.object().get("name").text(); name != "" {
			item.path = fmt.Sprintf("rule %q", text.Clean(name))
		}
		o := item.object(ruleKeys...)
		sources, c.Rules = append(sources, o), append(c.Rules, c.parseRule(o))
	}
	if len(c.Rules) == 0 {
		top.get("rules").fail("at least one is required; to remove the agent, uninstall it and run taintd cleanup")
	}
	if len(r.faults) == 0 {
		c.crossCheck(sources)
	}
	c.parseDryRun(top, sources)
	c.joinBudgets()
	c.ControlPlane = parseControlPlane(top.get("controlPlane"), c.Rules)
	if len(r.faults) > 0 {
		return nil, errors.Join(r.faults...)
	}
	c.Warnings = append(c.Warnings, r.warnings...)
	return c, nil
}

func (f field) exactly(want string) {
	if got, ok := f.required(want); ok && !strings.EqualFold(got, want) {
		f.fail(fmt.Sprintf("%q is not supported; write %s", got, want))
	}
}

func (f field) dnsLabel(name string) {
	if len(content.IsDNS1123Label(name)) > 0 {
		f.fail(fmt.Sprintf("%q is not a DNS label; use at most 63 lower-case letters, digits and inner hyphens", name))
	}
}

func (f field) labelKey(key string) {
	if faults := content.IsLabelKey(key); len(faults) > 0 {
		f.fail(fmt.Sprintf("key %q: %s", key, faults[0]))
	}
}

func (f field) unreserved(key string) {
	for _, prefix := range []string{"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"} {
		if strings.HasPrefix(key, prefix) {
			f.fail(fmt.Sprintf("keys under %s belong to Kubernetes; use one such as taintd.io/%s", prefix, key[len(prefix):]))
		}
	}
}

func (c *Config) parseRule(o object) Rule {
	probe := parseProbe(o).planned(o.get("planned"))
	r := Rule{
		Probe:    probe,
		Policy:   rule.Policy{For: o.get("for").duration(0), ClearAfter: o.get("clearAfter").duration(0)},
		Taint:    o.get("taint").taint(),
		Label:    o.get("label").label(),
		Severity: choice(o.get("severity"), Warning, Info),
		Interval: o.get("interval").duration(cmp.Or(probe.Interval, 10*time.Second)),
		Selector: o.get("nodeSelector").selector(),
	}
	if name, ok := o.get("name").required("maintenance"); ok {
		o.get("name").dnsLabel(name)
		if c.Rule(name) != nil {
			o.get("name").fail("another rule has this name; give each its own")
		}
		r.Name = name
	}
	if r.Interval < minInterval {
		o.get("interval").fail(fmt.Sprintf("%s is too short; use %s or more", r.Interval, minInterval))
	}
	if name, ok := o.get("budget").text(); ok {
		if i := slices.IndexFunc(c.Budgets, func(b Budget) bool { return b.Name == name }); i >= 0 {
			r.Budget = &c.Budgets[i]
		} else {
			o.get("budget").fail(fmt.Sprintf("%q is not defined; add it under budgets, with its maxNodes", name))
		}
	}
	r.Annotations = o.get("annotations").annotations()
	r.parseActions(o)
	return r
}

// planned overrides what a probe's kind implies.
func (p Probe) planned(f field) Probe {
	switch {
	case !f.present():
	case !f.boolean():
		p.Fault, p.Manual = true, false
	case p.Retire != nil:
		f.fail("a retirement is no planned work; remove this field")
	case p.Fault:
		p.Fault, p.Sweeping = false, true
	}
	return p
}

func (f field) taint() *corev1.Taint {
	if !f.present() {
		return nil
	}
	var t corev1.Taint
	var err error
	if f.node.Kind == yaml.MappingNode {
		o := f.object(taintKeys...)
		key, _ := o.get("key").text()
		value, _ := o.get("value").text()
		effect, _ := o.get("effect").text()
		t, err = taint.New(key, value, effect)
	} else if s, ok := f.text(); ok {
		t, err = taint.Parse(s)
	} else {
		return nil
	}
	if err != nil {
		f.fail(err.Error())
		return nil
	}
	f.unreserved(t.Key)
	return &t
}

func (f field) label() *Label {
	s, ok := f.text()
	if !ok {
		return nil
	}
	key, value, found := strings.Cut(s, "=")
	if !found {
		f.fail(fmt.Sprintf("%q has no value; write key=value", s))
		return nil
	}
	l := &Label{Key: strings.TrimSpace(key), Value: strings.TrimSpace(value)}
	f.labelKey(l.Key)
	// Kubernetes reads this one, and leaves setting it to others.
	if l.Key != corev1.LabelNodeExcludeBalancers {
		f.unreserved(l.Key)
	}
	if faults := content.IsLabelValue(l.Value); len(faults) > 0 {
		f.fail(fmt.Sprintf("value %q: %s", l.Value, faults[0]))
	}
	return l
}

// annotations have values as a label may have them, since a receipt is one word.
func (f field) annotations() map[string]string {
	o := f.object()
	if len(o.keys) == 0 {
		return nil
	}
	annotations := map[string]string{}
	for _, key := range o.keys {
		value, _ := o.get(key).required(`"true"`)
		f.labelKey(key)
		f.unreserved(key)
		if strings.HasPrefix(key, state.Prefix) {
			o.get(key).fail("annotations under " + state.Prefix + " are taintd's own; use a prefix of yours")
		}
		if faults := content.IsLabelValue(value); len(faults) > 0 {
			o.get(key).fail(fmt.Sprintf("value %q: %s", value, faults[0]))
		}
		annotations[key] = value
	}
	return annotations
}
