// Package value decodes keys and values that have a schema: Avro, Protobuf and JSON Schema. They may be
// framed, which means that a registry's serializer has added a schema id, or unframed.
package value

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"kseg/internal/value/avro"
	"kseg/internal/value/protobuf"
	"kseg/internal/value/registry"
)

// The formats that mean bytes with no framing.
const (
	Avro     = "avro"
	Protobuf = "protobuf"
)

// Side holds the user's flags for the keys, or for the values.
type Side struct {
	// Format is Avro or Protobuf for unframed bytes, and "" or "auto" for framed ones. Any other format turns
	// decoding off for this side.
	Format string
	// Type names the record or the message.
	Type string
}

func (s Side) unframed() bool  { return s.Format == Avro || s.Format == Protobuf }
func (s Side) disabled() bool  { return !s.unframed() && s.Format != "" && s.Format != "auto" }
func (s Side) namesType() bool { return s.unframed() || s.Type != "" && !s.disabled() }

// flag returns the flag with which the user chose a type. name is "key" or "value".
func (s Side) flag(name string) string {
	if s.Type == "" {
		return fmt.Sprintf("--%s-format %s", name, s.Format)
	}
	return fmt.Sprintf("--%s-type %s", name, s.Type)
}

// Catalogue is all the schemas that were given. It compiles each when a record first
// needs it. Any number of workers may use it, each through a Decoder of its own.
type Catalogue struct {
	registries []registry.Source
	// remote says that a registry is asked over HTTP.
	remote     bool
	key, value sidePlan

	mutex    sync.Mutex
	compiled map[compiledKey]*codec
}

type sidePlan struct {
	Side
	// fromFile is the type that Side names, if a schema file has it.
	fromFile *codec
}

// compiledKey has the name of a type in the schema, or "" for the schema as a whole.
type compiledKey struct {
	schema *registry.Schema
	name   string
}

// codec is a compiled schema, or the reason why there is none.
type codec struct {
	// id is -1 if it is not known.
	id    int64
	label string
	err   error
	// missing says that no registry has the schema.
	missing bool

	// If err, avro and protobuf are all nil, the body is JSON text.
	avro     *avro.Type
	protobuf *protobuf.Schema
	// message is the type of a Protobuf body that has no message indexes.
	message *protobuf.Message
}

func unavailable(err error) bool {
	_, is := errors.AsType[*registry.UnavailableError](err)
	return is
}

// byRef returns the codec for a schema id or GUID. An error must stop the command.
func (c *Catalogue) byRef(ref schemaRef, use registry.Use) (*codec, error) {
	none := &codec{id: int64(ref.id), missing: true}
	if ref.isGUID {
		none.id = -1
	}
	for _, source := range c.registries {
		var schema *registry.Schema
		var err error
		if ref.isGUID {
			schema, err = source.ByGUID(ref.guid)
		} else {
			schema, err = source.ByID(ref.id, use)
		}
		switch {
		case err == nil:
			return c.compile(source, schema, "")
		case unavailable(err):
			return nil, err
		case none.err == nil:
			none.err = err
		}
	}
	if none.err == nil {
		none.err = fmt.Errorf("it has %v, and schema files have no ids: give --schemas a registry, or name the type with --%s-type", ref, use.Side)
	}
	return none, nil
}

// subjectFor returns the first registry that has a subject for use, or nil.
func (c *Catalogue) subjectFor(use registry.Use) (registry.Source, string, error) {
	for _, source := range c.registries {
		if subject, err := source.SubjectFor(use); subject != "" || err != nil {
			return source, subject, err
		}
	}
	return nil, "", nil
}

// byName returns the codec for unframed bytes whose type is in no schema file. It takes the latest version
// of the subject with the type's name, or else of the topic's own subject.
func (c *Catalogue) byName(side Side, use registry.Use) (*codec, error) {
	for _, source := range c.registries {
		if side.Type == "" {
			break
		}
		if schema, err := source.ByVersion(side.Type, registry.Latest); err == nil {
			return c.compile(source, schema, side.Type)
		} else if unavailable(err) {
			return nil, err
		}
	}
	source, subject, err := c.subjectFor(use)
	if source == nil || err != nil {
		return &codec{id: -1, err: fmt.Errorf("it has no schema id, and the registry has no subject %s", use.Subject())}, err
	}
	schema, err := source.ByVersion(subject, registry.Latest)
	switch {
	case err == nil:
		return c.compile(source, schema, side.Type)
	case unavailable(err):
		return nil, err
	}
	return &codec{id: -1, err: err}, nil
}

func (c *Catalogue) compile(source registry.Source, schema *registry.Schema, name string) (*codec, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := compiledKey{schema, name}
	if known := c.compiled[key]; known != nil {
		return known, nil
	}
	made := &codec{id: -1, label: "its schema"}
	if schema.ID != 0 {
		made.id, made.label = int64(schema.ID), schemaRef{id: schema.ID}.String()
	}
	if name == schema.Subject && schema.Type == registry.Avro {
		name = ""
	}
	err := made.build(source, schema, name)
	if reason, is := errors.AsType[*registry.UnavailableError](err); is {
		return nil, reason
	}
	if err != nil {
		made.err = fmt.Errorf("%s cannot be used: %w", made.label, err)
	}
	c.compiled[key] = made
	return made, nil
}

func (c *codec) build(source registry.Source, schema *registry.Schema, name string) error {
	if schema.Type == registry.JSON {
		return nil
	}
	if schema.Type != registry.Avro && schema.Type != registry.Protobuf {
		return fmt.Errorf("its type is %q, which kseg does not know", schema.Type)
	}
	referenced, err := registry.Referenced(source, schema)
	if err != nil {
		return err
	}
	if schema.Type == registry.Avro {
		return c.buildAvro(schema, referenced, name)
	}
	return c.buildProtobuf(schema, referenced, name)
}

func (c *codec) buildAvro(schema *registry.Schema, referenced []registry.Named, name string) error {
	root, err := avro.Parse(schema.Text)
	if err != nil {
		return err
	}
	others := make([]*avro.Document, len(referenced))
	for i, r := range referenced {
		if others[i], err = avro.Parse(r.Text); err != nil {
			return fmt.Errorf("its reference %q: %w", r.Name, err)
		}
	}
	if matches := matching(name, root.Names()); len(matches) == 1 {
		name = matches[0]
	}
	c.avro, err = root.Compile(name, others)
	return err
}

func (c *codec) buildProtobuf(schema *registry.Schema, referenced []registry.Named, name string) error {
	root, err := protobuf.Parse("its text", schema.Text)
	if err != nil {
		return err
	}
	parsed := map[*registry.Schema]*protobuf.File{}
	c.protobuf, err = root.Link(func(_ *protobuf.File, path string) (_ *protobuf.File, err error) {
		i := slices.IndexFunc(referenced, func(r registry.Named) bool { return r.Name == path })
		if i < 0 {
			return nil, nil
		}
		imported := referenced[i].Schema
		if parsed[imported] == nil {
			parsed[imported], err = protobuf.Parse(path, imported.Text)
		}
		return parsed[imported], err
	})
	if err != nil {
		return err
	}
	matches := matching(name, root.Names())
	switch {
	case len(matches) == 1:
		c.message = c.protobuf.Named(matches[0])
	case name == "" || name == schema.Subject:
		c.message = c.protobuf.Nested(nil, 0)
	}
	if c.message == nil {
		return errors.New(strings.TrimSpace("it has no message " + name))
	}
	return nil
}
