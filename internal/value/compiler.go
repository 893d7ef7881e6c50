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

// compiler compiles the schemas of registries: each only once, even one that many others refer to.
type compiler struct {
	mutex    sync.Mutex
	compiled map[schemaAndName]*compiledSchema
	// documents and files are the referenced schemas, parsed. origins says where a Protobuf file has come from.
	documents map[*registry.Schema]*avro.Document
	files     map[schemaAndName]*protobuf.File
	origins   map[*protobuf.File]origin
	linker    protobuf.Linker
}

// schemaAndName is a key of the caches. name is a type in the schema, "" for the whole, or the path that imports it.
type schemaAndName struct {
	schema *registry.Schema
	name   string
}

type origin struct {
	source registry.Source
	schema *registry.Schema
}

func (c *compiler) compile(source registry.Source, schema *registry.Schema, name string) (*compiledSchema, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.compiled == nil {
		c.compiled, c.documents = map[schemaAndName]*compiledSchema{}, map[*registry.Schema]*avro.Document{}
		c.files, c.origins, c.linker.Find = map[schemaAndName]*protobuf.File{}, map[*protobuf.File]origin{}, c.findImport
	}
	key := schemaAndName{schema, name}
	if known := c.compiled[key]; known != nil {
		return known, nil
	}
	made := &compiledSchema{id: -1, label: "its schema"}
	if schema.ID != 0 {
		made.id, made.label = int64(schema.ID), schemaRef{id: int64(schema.ID)}.String()
	}
	var err error
	switch schema.Type {
	case registry.JSON:
	case registry.Avro:
		made.avro, err = c.compileAvro(source, schema, name)
	case registry.Protobuf:
		made.protobuf, made.message, err = c.compileProtobuf(source, schema, name)
	default:
		err = fmt.Errorf("its type is %q, which kseg does not know", schema.Type)
	}
	if reason, is := errors.AsType[*registry.UnavailableError](err); is {
		return nil, reason
	}
	if err != nil {
		made.err = fmt.Errorf("%s cannot be used: %w", made.label, err)
	}
	c.compiled[key] = made
	return made, nil
}

// compileConflicting compiles each of the schemas that one id has stood for.
func (c *compiler) compileConflicting(source registry.Source, conflict *registry.ConflictError) (*compiledSchema, error) {
	made := &compiledSchema{id: int64(conflict.ID), err: conflict}
	for _, schema := range conflict.Schemas {
		rival, err := c.compile(source, schema, "")
		if err != nil {
			return nil, err
		}
		made.conflicting = append(made.conflicting, rival)
	}
	return made, nil
}

func (c *compiler) compileAvro(source registry.Source, schema *registry.Schema, name string) (*avro.Type, error) {
	others, err := c.parseAvroReferences(source, schema)
	if err != nil {
		return nil, err
	}
	root, err := avro.Parse(schema.Text)
	if err != nil {
		return nil, err
	}
	if name == schema.Subject {
		name = ""
	} else if matches := matchingNames(name, root.Names()); len(matches) == 1 {
		name = matches[0]
	}
	return root.Compile(name, others)
}

func (c *compiler) parseAvroReferences(source registry.Source, schema *registry.Schema) ([]*avro.Document, error) {
	referenced, err := registry.Referenced(source, schema)
	if err != nil {
		return nil, err
	}
	documents := make([]*avro.Document, len(referenced))
	for i, r := range referenced {
		if documents[i] = c.documents[r.Schema]; documents[i] != nil {
			continue
		}
		if documents[i], err = avro.Parse(r.Text); err != nil {
			return nil, fmt.Errorf("its reference %q: %w", r.Name, err)
		}
		c.documents[r.Schema] = documents[i]
		// An error here only keeps the types from being shared. It is met again if they are needed.
		if others, err := c.parseAvroReferences(source, r.Schema); err == nil {
			documents[i].CompileShared(others)
		}
	}
	return documents, nil
}

func (c *compiler) compileProtobuf(source registry.Source, schema *registry.Schema, name string) (*protobuf.Schema, *protobuf.Message, error) {
	// This checks the limit on references, and fetches them, before the linker keeps any result.
	if _, err := registry.Referenced(source, schema); err != nil {
		return nil, nil, err
	}
	root, err := c.parseProtobuf(source, schema, "its text")
	if err != nil {
		return nil, nil, err
	}
	linked, err := c.linker.Link(root)
	if err != nil {
		return nil, nil, err
	}
	var message *protobuf.Message
	if matches := matchingNames(name, root.Names()); len(matches) == 1 {
		message = linked.MessageByName(matches[0])
	} else if name == "" || name == schema.Subject {
		message = linked.NestedMessage(nil, 0)
	}
	if message == nil {
		return nil, nil, errors.New(strings.TrimSpace("it has no message " + name))
	}
	return linked, message, nil
}

func (c *compiler) parseProtobuf(source registry.Source, schema *registry.Schema, path string) (*protobuf.File, error) {
	key := schemaAndName{schema, path}
	if c.files[key] == nil {
		file, err := protobuf.Parse(path, schema.Text)
		if err != nil {
			return nil, err
		}
		c.files[key], c.origins[file] = file, origin{source, schema}
	}
	return c.files[key], nil
}

// findImport looks for path among the references of the importing schema, and then among theirs.
func (c *compiler) findImport(from *protobuf.File, path string) (*protobuf.File, error) {
	o, registered := c.origins[from]
	if !registered {
		return nil, nil
	}
	if i := slices.IndexFunc(o.schema.References, func(r registry.Reference) bool { return r.Name == path }); i >= 0 {
		target, err := registry.ResolveReference(o.source, o.schema, o.schema.References[i])
		if err != nil {
			return nil, err
		}
		return c.parseProtobuf(o.source, target, path)
	}
	referenced, err := registry.Referenced(o.source, o.schema)
	if i := slices.IndexFunc(referenced, func(r registry.NamedSchema) bool { return r.Name == path }); i >= 0 {
		return c.parseProtobuf(o.source, referenced[i].Schema, path)
	}
	return nil, err
}
