package config

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/taintd/taintd/internal/text"
)

// readDocument returns the one YAML document in content as a tree. Only a tree
// keeps line numbers, and scalars as typed: decoding makes `1.10` into 1.1.
func readDocument(content []byte) (*yaml.Node, error) {
	if len(content) > maxFileSize {
		return nil, errors.New("the file is larger than 1 MiB; is it the right one?")
	}
	switch documents, err := decodeAll(content); {
	case err != nil:
		return nil, syntaxError(err, content)
	case len(documents) == 0:
		return nil, errors.New("the file is empty; add rules, or leave out --config for the built-in ones")
	case len(documents) > 1:
		return nil, fmt.Errorf("a second document starts at line %d; put all rules in one", documents[1].Line)
	default:
		return documents[0], checkSize(documents[0])
	}
}

func syntaxError(err error, content []byte) error {
	message := text.Clean(strings.TrimPrefix(err.Error(), "yaml: "))
	switch {
	case bytes.Contains(content, []byte("```")):
		message += "; remove the ``` lines"
	case strings.Contains(message, "cannot start any token"), strings.Contains(message, "tab character"):
		message += "; indent with spaces, and quote a value that starts with a symbol"
	case strings.Contains(message, "UTF-8"):
		message += "; save the file as UTF-8"
	}
	return errors.New("not valid YAML: " + message)
}

func dealias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// reader collects the errors of one file, so that a user sees them together.
type reader struct {
	file   string
	faults []error
	// warnings are those about single values, and patternSize is that of the patterns so far.
	warnings    []string
	patternSize int
}

// field is a value and where it stands. An absent field has no node, and its
// getters return their defaults.
type field struct {
	reader *reader
	path   string
	line   int
	node   *yaml.Node
	// bare are the keys directly below it that mean something with no value.
	bare []string
}

func (f field) present() bool { return f.node != nil && !isNull(f.node) }

func (f field) where() string {
	if f.path == "" {
		return fmt.Sprintf("%s:%d", f.reader.file, f.line)
	}
	return fmt.Sprintf("%s:%d: %s", f.reader.file, f.line, f.path)
}

func (f field) fail(message string) {
	const shown = 20
	if len(f.reader.faults) < shown {
		f.reader.faults = append(f.reader.faults, errors.New(text.Printable(f.where())+": "+text.Clean(message)))
	}
}

func (f field) warn(message string) {
	f.reader.warnings = append(f.reader.warnings, text.Printable(f.where()+": "+message))
}

func (f field) child(name string, node *yaml.Node) field {
	if f.path != "" && name != "" {
		f.path += ": "
	}
	f.path, f.bare = f.path+name, nil
	if f.node = node; node != nil {
		f.line, f.node = node.Line, dealias(node)
	}
	return f
}

// object is a mapping whose keys have been checked.
type object struct {
	field
	keys   []string
	values map[string]*yaml.Node
}

func (o object) get(key string) field { return o.child(key, o.values[key]) }

// object reads a mapping. If any keys are given, no other is allowed. A key with no value is an
// error, since its lines may have been commented out, and leaving it out often means "no limit".
func (f field) object(known ...string) object {
	o := object{field: f, values: map[string]*yaml.Node{}}
	if !f.present() {
		return o
	}
	if f.node.Kind != yaml.MappingNode {
		f.fail("expected keys and values, such as " + append(known, "name")[0] + ": ...")
		return o
	}
	var merged []field
	for pair := range slices.Chunk(f.node.Content, 2) {
		at, key := f.child("", pair[0]), dealias(pair[0]).Value
		switch {
		case pair[0].Tag == "!!merge":
			merged = append(merged, f.child(key, pair[1]).valued().list()...)
		case o.values[key] != nil:
			at.fail(fmt.Sprintf("%q is set twice, first on line %d; keep one", key, o.values[key].Line))
		case len(known) > 0 && !slices.Contains(known, key):
			at.fail(fmt.Sprintf("unknown key %q; %s", key, suggest(key, known)))
		default:
			o.keys, o.values[key] = append(o.keys, key), pair[1]
			if !slices.Contains(f.bare, key) {
				o.get(key).valued()
			}
		}
	}
	for _, source := range merged {
		source.path, source.bare = f.path, f.bare
		base := source.object(known...)
		for _, key := range base.keys {
			if o.values[key] == nil {
				o.keys, o.values[key] = append(o.keys, key), base.values[key]
			}
		}
	}
	return o
}

// valued returns the field of a key that is written, and fails if it has no value.
func (f field) valued() field {
	if !f.present() {
		f.fail("has no value; give it one, or remove the key")
	}
	return f
}

// list reads a sequence. A single value is a list of one.
func (f field) list() []field {
	if !f.present() {
		return nil
	}
	if f.node.Kind != yaml.SequenceNode {
		return []field{f}
	}
	items := make([]field, len(f.node.Content))
	for i, node := range f.node.Content {
		items[i] = f.child("", node)
	}
	return items
}

func suggest(got string, known []string) string {
	plain := strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(got))
	for _, name := range known {
		if strings.TrimSuffix(plain, "s") == strings.TrimSuffix(strings.ToLower(name), "s") {
			return fmt.Sprintf("did you mean %q?", name)
		}
	}
	return "use one of " + strings.Join(known, ", ")
}
