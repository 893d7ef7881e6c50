package avro

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"kseg/internal/value/emit"
)

type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindBytes
	kindString
	kindFixed
	kindEnum
	kindArray
	kindMap
	kindUnion
	kindRecord
)

// primitives are in the order of their kinds.
var primitives = [...]string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

// Type is a schema that is ready to decode with. Any number of goroutines may use it.
type Type struct {
	kind    kind
	logical logicalType
	// name is the full name of a record, an enum or a fixed.
	name string
	// digits is a decimal's scale, or the number of decimal places of a time's seconds.
	digits int
	// size is the length of a fixed type.
	size int
	// element is the type of an array's items or a map's values.
	element  *Type
	branches []*Type
	// showsBranchName says that a union has two records with the same field names, so the JSON must name the one that it
	// holds.
	showsBranchName bool
	// typeMember is the JSON member that names a record in such a union.
	typeMember string
	fields     []field
	// symbols are an enum's names, as JSON strings.
	symbols []string
}

type field struct {
	// jsonKey is name in quotes, with a colon.
	name, jsonKey string
	*Type
}

// IsBytes reports whether the whole schema is "bytes".
func (t *Type) IsBytes() bool { return t.kind == kindBytes }

// Compile builds the type that d defines under a full name, or its outermost type if
// name is empty. What d uses and does not define is looked for in others.
func (d *Document) Compile(name string, others []*Document) (*Type, error) {
	c := compiler{document: d, others: others, built: map[string]*Type{}}
	return c.compileRoot(name)
}

// CompileShared compiles d's types once, for all the documents that are later compiled with d among their others.
// If they do not compile by themselves, each of those documents builds its own.
func (d *Document) CompileShared(others []*Document) {
	c := compiler{document: d, others: others, built: map[string]*Type{}}
	if _, err := c.compileRoot(""); err == nil {
		d.shared = c.built
	}
}

func (c *compiler) compileRoot(name string) (t *Type, err error) {
	if name != "" {
		t, err = c.resolveName(name, "")
	} else {
		t, err = c.compile(c.document.root, "")
	}
	// A union may hold the record that it is in, whose fields are known only now.
	for _, union := range c.unions {
		union.showsBranchName = hasAlikeRecords(union.branches)
	}
	return t, err
}

// hasAlikeRecords reports whether two of the types are records with the same field names.
func hasAlikeRecords(types []*Type) bool {
	seen := map[string]bool{}
	for _, t := range types {
		if t.kind != kindRecord {
			continue
		}
		labels := make([]string, len(t.fields))
		for i, f := range t.fields {
			labels[i] = f.jsonKey
		}
		slices.Sort(labels)
		key := strings.Join(labels, "")
		if seen[key] {
			return true
		}
		seen[key] = true
	}
	return false
}

// compiler builds the types of one document. others may define the names that it lacks.
type compiler struct {
	document *Document
	others   []*Document
	// built has the named types so far, by full name.
	built  map[string]*Type
	unions []*Type
}

func (c *compiler) compile(schema any, namespace string) (*Type, error) {
	switch schema := schema.(type) {
	case string:
		if k := slices.Index(primitives[:], schema); k >= 0 {
			return &Type{kind: kind(k)}, nil
		}
		return c.resolveName(schema, namespace)
	case []any:
		return c.compileUnion(schema, namespace)
	case definition:
		return c.compileObject(schema, namespace)
	}
	return nil, errors.New("a type is missing, or is not a name, an object or a list")
}

func (c *compiler) compileUnion(branches []any, namespace string) (*Type, error) {
	t := &Type{kind: kindUnion}
	c.unions = append(c.unions, t)
	for _, schema := range branches {
		branch, err := c.compile(schema, namespace)
		if err != nil {
			return nil, err
		}
		if branch.kind == kindUnion {
			return nil, errors.New("a union holds a union")
		}
		t.branches = append(t.branches, branch)
	}
	return t, nil
}

func (c *compiler) compileObject(schema definition, namespace string) (*Type, error) {
	if isNamed(schema) {
		return c.compileDefinition(fullName(schema, namespace), schema)
	}
	switch name, _ := schema["type"].(string); name {
	case "array":
		items, err := c.compile(schema["items"], namespace)
		return &Type{kind: kindArray, element: items}, err
	case "map":
		values, err := c.compile(schema["values"], namespace)
		return &Type{kind: kindMap, element: values}, err
	}
	t, err := c.compile(schema["type"], namespace)
	if err == nil && t.kind <= kindString {
		t.setLogicalType(schema)
	}
	return t, err
}

// resolveName finds a name in the enclosing namespace, then in none, then in any.
func (c *compiler) resolveName(name, namespace string) (*Type, error) {
	for _, full := range []string{qualify(name, namespace), name} {
		if t, known := c.built[full]; known {
			return t, nil
		}
		if schema, known := c.document.definitions[full]; known {
			return c.compileDefinition(full, schema)
		}
		if t, err := c.compileFromOthers(name, func(other string) bool { return other == full }); t != nil || err != nil {
			return t, err
		}
	}
	t, err := c.compileFromOthers(name, func(other string) bool { return strings.HasSuffix(other, "."+name) })
	if t == nil && err == nil {
		err = fmt.Errorf("the type %q is defined in none of the schemas given", name)
	}
	return t, err
}

// compileFromOthers builds the one definition in the other documents that matches, if there is one.
func (c *compiler) compileFromOthers(name string, matches func(fullName string) bool) (*Type, error) {
	var found definition
	var foundName string
	var shared *Type
	for _, d := range c.others {
		for full, schema := range d.definitions {
			if !matches(full) {
				continue
			}
			if found != nil && (full != foundName || !sameShape(found, schema)) {
				return nil, fmt.Errorf("the schemas given define the type %q in more than one way", name)
			}
			found, foundName, shared = schema, full, d.shared[full]
		}
	}
	if found == nil || shared != nil {
		return shared, nil
	}
	return c.compileDefinition(foundName, found)
}

func sameShape(a, b definition) bool {
	for _, key := range []string{"type", "fields", "symbols", "size", "logicalType", "scale"} {
		if !reflect.DeepEqual(a[key], b[key]) {
			return false
		}
	}
	return true
}

func (c *compiler) compileDefinition(name string, schema definition) (*Type, error) {
	if t, known := c.built[name]; known {
		return t, nil
	}
	// The type is registered before its fields are built, because they may refer to it.
	t := &Type{name: name, typeMember: `"@type":` + emit.Quote(name) + ","}
	c.built[name] = t
	switch schema["type"] {
	case "fixed":
		size, ok := countAttribute(schema["size"])
		if !ok {
			return nil, fmt.Errorf("the fixed %s has no size", name)
		}
		t.kind, t.size = kindFixed, size
		t.setLogicalType(schema)
		return t, nil
	case "enum":
		return t, t.setSymbols(name, schema)
	}
	return t, c.setFields(t, name, schema)
}

func (t *Type) setSymbols(name string, schema definition) error {
	symbols, ok := schema["symbols"].([]any)
	for _, symbol := range symbols {
		text, isText := symbol.(string)
		t.symbols, ok = append(t.symbols, emit.Quote(text)), ok && isText
	}
	if t.kind = kindEnum; !ok {
		return fmt.Errorf("the enum %s has no list of symbols", name)
	}
	return nil
}

func (c *compiler) setFields(t *Type, name string, schema definition) error {
	fields, ok := schema["fields"].([]any)
	if t.kind = kindRecord; !ok {
		return fmt.Errorf("the record %s has no list of fields", name)
	}
	seen := map[string]bool{}
	for _, f := range fields {
		f, _ := f.(definition)
		fieldName, _ := f["name"].(string)
		if fieldName == "" || seen[fieldName] {
			return fmt.Errorf("a field of %s has no name, or the name of another field", name)
		}
		seen[fieldName] = true
		fieldType, err := c.compile(f["type"], namespaceOf(name))
		if err != nil {
			return emit.InField(fieldName, err)
		}
		t.fields = append(t.fields, field{fieldName, emit.Quote(fieldName) + ":", fieldType})
	}
	return nil
}

// countAttribute reads an attribute that must be a whole number, and not negative.
func countAttribute(attribute any) (int, bool) {
	n, ok := attribute.(float64)
	if !ok || n < 0 || n > math.MaxInt32 || n != math.Trunc(n) {
		return 0, false
	}
	return int(n), true
}
