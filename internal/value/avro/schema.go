// Package avro turns Avro's binary encoding into plain JSON.
//
// It writes JSON as it reads, without building a value, so memory use follows the size of the JSON and
// fields keep their order. It reads only those parts of a schema that affect the encoding, because
// registries hold many schemas whose defaults or names a strict parser would refuse. The tests compare the
// results with github.com/twmb/avro.
package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Document is the text of one schema, which may use names that others define.
type Document struct {
	// root is the schema's JSON, decoded.
	root        any
	definitions map[string]definition
	// shared has the types that CompileShared has compiled, by full name.
	shared map[string]*Type
}

// definition is the JSON of a record, an enum or a fixed.
type definition = map[string]any

// Parse reads a schema, and collects the names that it defines. Compile checks the rest.
func Parse(text string) (*Document, error) {
	d := &Document{definitions: map[string]definition{}}
	if err := json.Unmarshal(withoutComments(text), &d.root); err != nil {
		if syntax, is := errors.AsType[*json.SyntaxError](err); is {
			return nil, fmt.Errorf("line %d is not JSON: %w", 1+strings.Count(text[:syntax.Offset], "\n"), err)
		}
		return nil, err
	}
	return d, d.collectDefinitions(d.root, "")
}

// withoutComments replaces // and /* */ comments, which Java's Avro allows, with spaces. Line numbers stay the same.
func withoutComments(text string) []byte {
	bare := []byte(text)
	for i := 0; i < len(bare); i++ {
		var end string
		switch {
		case bare[i] == '"':
			for i++; i < len(bare) && bare[i] != '"'; i++ {
				if bare[i] == '\\' {
					i++
				}
			}
			continue
		case strings.HasPrefix(text[i:], "//"):
			end = "\n"
		case strings.HasPrefix(text[i:], "/*"):
			end = "*/"
		default:
			continue
		}
		_, rest, _ := strings.Cut(text[i+2:], end)
		for ; i < len(text)-len(rest); i++ {
			if bare[i] != '\n' {
				bare[i] = ' '
			}
		}
		i--
	}
	return bare
}

// Names lists the full names that d defines, in order.
func (d *Document) Names() []string { return slices.Sorted(maps.Keys(d.definitions)) }

// RootName is the full name of the outermost type, or "" if it has none.
func (d *Document) RootName() string {
	if object, ok := d.root.(definition); ok && isNamed(object) {
		return fullName(object, "")
	}
	return ""
}

func (d *Document) collectDefinitions(schema any, namespace string) error {
	var inner []any
	switch schema := schema.(type) {
	case []any:
		inner = schema
	case definition:
		inner = []any{schema["type"], schema["items"], schema["values"]}
		if !isNamed(schema) {
			break
		}
		name := fullName(schema, namespace)
		if name == "" {
			return fmt.Errorf("a %s has no name", schema["type"])
		}
		if earlier, twice := d.definitions[name]; twice && !reflect.DeepEqual(earlier, schema) {
			return fmt.Errorf("%s is defined twice", name)
		}
		d.definitions[name], namespace = schema, namespaceOf(name)
		fields, _ := schema["fields"].([]any)
		for _, field := range fields {
			field, _ := field.(definition)
			inner = append(inner, field["type"])
		}
	}
	for _, schema := range inner {
		if err := d.collectDefinitions(schema, namespace); err != nil {
			return err
		}
	}
	return nil
}

func isNamed(schema definition) bool {
	kind, _ := schema["type"].(string)
	return kind == "record" || kind == "error" || kind == "enum" || kind == "fixed"
}

func fullName(schema definition, enclosing string) string {
	name, _ := schema["name"].(string)
	if own, ok := schema["namespace"].(string); ok {
		enclosing = own
	}
	return qualify(name, enclosing)
}

func qualify(name, namespace string) string {
	if name == "" || namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func namespaceOf(fullName string) string {
	return fullName[:max(strings.LastIndexByte(fullName, '.'), 0)]
}
