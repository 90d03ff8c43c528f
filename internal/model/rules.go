package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/taintd/taintd/internal/config"
)

// Examples is that folder, as the tests of a package under internal/ see it.
const Examples = "../../examples"

// rules is a configuration as it has been rolled out: the one of the Setup, with some edits.
// A rule's id is its name in the Setup.
type rules struct {
	*source
	edits  []edit
	config *config.Config
}

// source is the configuration of a Setup.
type source struct {
	top   fields
	rules []fields
	ids   []string
	// written is the configuration before any edit.
	written     *config.Config
	verifyLabel string
	hasRebooter bool
	edited      cache[string, *rules]
}

// fields is one object of the configuration.
type fields map[string]json.RawMessage

// edit is one change of one rule.
type edit struct{ kind, id string }

const renamedSuffix = "-new"

// editKinds have each row of the manual's "Changing rules". The undoing of a loss is a gain.
var editKinds = map[string]func(r fields){
	"rename":   func(r fields) { r.set("name", r.text("name")+renamedSuffix) },
	"retaint":  func(r fields) { r.set("taint", strings.Replace(r.text("taint"), "=", "-new=", 1)) },
	"escalate": func(r fields) { r.set("evictAfter", "2m") },
	"undrain":  func(r fields) { r.drop("drain", "reboot", "task") },
	"unbudget": func(r fields) { r.drop("budget") },
	"strip":    func(r fields) { r.drop("cordon", "label", "annotations", "verify", "task") },
	"untaint": func(r fields) {
		r.drop("taint", "drain", "reboot", "budget", "cordon", "label", "annotations", "verify", "task", "evictAfter")
	},
	"dry-run": func(r fields) { r["dryRun"] = json.RawMessage("true") },
	"remove":  func(r fields) { clear(r) },
}

func (f fields) text(key string) (value string) {
	_ = json.Unmarshal(f[key], &value) // a missing key has no text
	return value
}

func (f fields) set(key, value string) { f[key] = json.RawMessage(strconv.Quote(value)) }

func (f fields) drop(keys ...string) {
	for _, key := range keys {
		delete(f, key)
	}
}

func idOf(name string) string { return strings.TrimSuffix(name, renamedSuffix) }

// selectorLabel is what the model has each rule select, so that a node can be deselected.
func selectorLabel(id string) string { return "example.com/" + id + selectorSuffix }

const selectorSuffix = "-applies"

var sources = cache[Setup, *rules]{}

func rulesOf(s Setup) *rules {
	return sources.get(s, func() *rules {
		r, err := load(s)
		if err != nil {
			panic(fmt.Sprintf("the rules of %+v: %v", s, err))
		}
		return r
	})
}

func load(s Setup) (r *rules, err error) {
	text := []byte("apiVersion: taintd.io/v1\nkind: Config\n" + s.Rules)
	if s.Example != "" {
		if text, err = os.ReadFile(filepath.Join(Examples, s.Example+".yaml")); err != nil {
			return nil, err
		}
	}
	src := &source{}
	if err := yaml.Unmarshal(text, &src.top); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(src.top["rules"], &src.rules); err != nil {
		return nil, err
	}
	// The trial is explored as it is once enforced. A dry run is one of the edits.
	src.top.drop("dryRun")
	if s.ControlPlane > 0 {
		src.top["controlPlane"] = json.RawMessage(fmt.Sprintf(`{"maxNodes": %d}`, s.ControlPlane))
	}
	for _, rule := range src.rules {
		src.ids = append(src.ids, rule.text("name"))
		rule.set("nodeSelector", selectorLabel(rule.text("name")))
	}
	if src.written, err = src.parse(nil); err != nil {
		return nil, err
	}
	for _, rule := range src.written.Rules {
		if rule.Verify != nil {
			src.verifyLabel = rule.Verify.Label.Key
		}
	}
	src.hasRebooter = src.written.Reboots()
	return &rules{source: src, config: src.written}, nil
}

func (s *source) parse(edits []edit) (*config.Config, error) {
	names := map[string]string{}
	var edited []fields
	for i, rule := range s.rules {
		rule = maps.Clone(rule)
		for _, e := range edits {
			if len(rule) > 0 && s.applies(e, i) {
				editKinds[e.kind](rule)
			}
		}
		if len(rule) > 0 {
			edited = append(edited, rule)
		}
		if rule.text("taint") != "" {
			names[s.ids[i]] = rule.text("name")
		}
	}
	for _, rule := range edited {
		if err := followInRetire(rule, names); err != nil {
			return nil, err
		}
	}
	top := maps.Clone(s.top)
	var err error
	if top["rules"], err = json.Marshal(edited); err != nil {
		return nil, err
	}
	text, err := json.Marshal(top)
	if err != nil {
		return nil, err
	}
	return config.Parse("model", text)
}

// applies is also true for a rule with the same taint, where the two have to agree.
func (s *source) applies(e edit, rule int) bool {
	agreed := e.kind == "escalate" || e.kind == "undrain" || e.kind == "unbudget"
	return s.ids[rule] == e.id || agreed && s.rules[rule].text("taint") == s.rules[slices.Index(s.ids, e.id)].text("taint")
}

// followInRetire has a rule that retires name the rules as they are now.
func followInRetire(rule fields, names map[string]string) (err error) {
	if rule["retire"] == nil {
		return nil
	}
	var probe fields
	var ids, present []string
	if err := json.Unmarshal(rule["retire"], &probe); err != nil {
		return err
	}
	if err := json.Unmarshal(probe["rules"], &ids); err != nil {
		return err
	}
	for _, id := range ids {
		if name, found := names[id]; found {
			present = append(present, name)
		}
	}
	if probe["rules"], err = json.Marshal(present); err != nil {
		return err
	}
	rule["retire"], err = json.Marshal(probe)
	return err
}

// with returns the rules after an edit or its undoing, or nil if that is invalid or changes nothing.
func (r *rules) with(e edit) *rules {
	if r.has("remove", e.id) && e.kind != "remove" {
		return nil
	}
	edits := slices.DeleteFunc(slices.Clone(r.edits), func(other edit) bool { return other == e })
	if len(edits) == len(r.edits) {
		rule := r.rules[slices.Index(r.ids, e.id)]
		changed := maps.Clone(rule)
		if editKinds[e.kind](changed); maps.EqualFunc(rule, changed, slices.Equal) {
			return nil
		}
		edits = append(edits, e)
	}
	slices.SortFunc(edits, func(a, b edit) int { return strings.Compare(a.kind+a.id, b.kind+b.id) })
	return r.edited.get(describe(edits), func() *rules {
		c, err := r.parse(edits)
		if err != nil {
			return nil
		}
		return &rules{source: r.source, edits: edits, config: c}
	})
}

func describe(edits []edit) (words string) {
	for _, e := range edits {
		words += e.kind + " " + e.id + ";"
	}
	return words
}

func (r *rules) has(kind, id string) bool { return slices.Contains(r.edits, edit{kind, id}) }

func (r *rules) nameOf(id string) string {
	if r.has("rename", id) {
		return id + renamedSuffix
	}
	return id
}

// rule is nil for one that has been removed.
func (r *rules) rule(id string) *config.Rule { return r.config.Rule(r.nameOf(id)) }

// cache remembers what a function has returned. It is safe for concurrent use.
type cache[K comparable, V comparable] struct {
	mu     sync.RWMutex
	values map[K]V
}

func (c *cache[K, V]) get(key K, compute func() V) V {
	c.mu.RLock()
	value, known := c.values[key]
	c.mu.RUnlock()
	if known {
		return value
	}
	value = compute()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil {
		c.values = map[K]V{}
	}
	c.values[key] = value
	return value
}
