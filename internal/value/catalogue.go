// Package value decodes keys and values that have a schema: Avro, Protobuf and JSON Schema. They may be
// framed, which means that a registry's serializer has added a schema id, or unframed.
package value

import (
	"errors"
	"fmt"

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

// unframed reports whether the user has said that the bytes have no schema id.
func (s Side) unframed() bool  { return s.Format == Avro || s.Format == Protobuf }
func (s Side) disabled() bool  { return !s.unframed() && s.Format != "" && s.Format != "auto" }
func (s Side) namesType() bool { return s.unframed() || s.Type != "" && !s.disabled() }

// typeFlag returns the flag with which the user chose a type. name is "key" or "value".
func (s Side) typeFlag(name string) string {
	if s.Type == "" {
		return fmt.Sprintf("--%s-format %s", name, s.Format)
	}
	return fmt.Sprintf("--%s-type %s", name, s.Type)
}

// Catalogue is all the schemas that were given. It compiles each when a record first
// needs it. Any number of workers may use it, each through a Decoder of its own.
type Catalogue struct {
	registries []registry.Source
	// hasRemoteRegistry says that a registry is asked over HTTP.
	hasRemoteRegistry bool
	// glue has the saved replies of AWS Glue, by the id of the schema version.
	glue       map[registry.GUID]*registry.Schema
	framing    Framing
	key, value sidePlan

	compiler
}

// sidePlan says how to decode the keys, or the values.
type sidePlan struct {
	Side
	// fromFile is the type that Side names, if a schema file has it.
	fromFile *compiledSchema
}

// compiledSchema is a schema that is ready to decode with, or the reason why there is none.
type compiledSchema struct {
	// id is -1 if it is not known.
	id int64
	// label is what errors call the schema.
	label string
	err   error
	// missing says that no registry has the schema.
	missing bool
	// conflicting are the schemas that have this id, if there are several. Then err says so.
	conflicting []*compiledSchema

	// If err, avro and protobuf are all nil, the body is JSON text.
	avro     *avro.Type
	protobuf *protobuf.Schema
	// message is the type of a Protobuf body that has no message indexes.
	message *protobuf.Message
}

func isUnavailable(err error) bool {
	_, is := errors.AsType[*registry.UnavailableError](err)
	return is
}

// schemaByRef returns the compiled schema for an id or GUID. An error must stop the command.
func (c *Catalogue) schemaByRef(ref schemaRef, use registry.Use) (*compiledSchema, error) {
	none := &compiledSchema{id: ref.id, missing: true}
	if ref.idKind >= confluentGUID {
		none.id = -1
	}
	if schema := c.glue[ref.guid]; schema != nil && ref.idKind == glueID {
		return c.compile(nil, schema, "")
	}
	advice := fmt.Sprintf("name the type with --%s-type", use.Side)
	switch {
	case ref.idKind == glueID:
		none.err = fmt.Errorf("it has %v: give --schemas the reply of aws glue get-schema-version, or a schema file and %s", ref, advice)
		return none, nil
	case ref.idKind == noID:
		none.err = fmt.Errorf("its Apicurio headers hold no id: give --schemas a schema file, and %s", advice)
		return none, nil
	case ref.idKind == globalID && c.framing != Apicurio:
		none.err = fmt.Errorf("it has Apicurio's id %d, which may be a global id: give --schemas a schema file and %s, "+
			"or add --framing apicurio if the registry serves the same ids", ref.id, advice)
		return none, nil
	}
	for _, source := range c.registries {
		var schema *registry.Schema
		var err error
		switch {
		case ref.idKind == confluentGUID:
			schema, err = source.ByGUID(ref.guid)
		case ref.id == int64(int32(ref.id)):
			schema, err = source.ByID(int32(ref.id), use)
			if client, isClient := source.(*registry.Client); isClient && err == nil && c.framing == Auto {
				err = client.CheckGlobalID(schema)
			}
		default:
			err = fmt.Errorf("%v is above the ids that a registry's Confluent API has", ref)
		}
		switch conflict, _ := errors.AsType[*registry.ConflictError](err); {
		case conflict != nil:
			return c.compileConflicting(source, conflict)
		case err == nil:
			return c.compile(source, schema, "")
		case isUnavailable(err):
			return nil, err
		case none.err == nil:
			none.err = err
		}
	}
	if none.err == nil {
		none.err = fmt.Errorf("it has %v, and schema files have no ids: give --schemas a registry, or %s", ref, advice)
	}
	return none, nil
}

// logRegistries returns the registries that are not asked over HTTP.
func (c *Catalogue) logRegistries() (logs []*registry.Log) {
	for _, source := range c.registries {
		if log, isLog := source.(*registry.Log); isLog {
			logs = append(logs, log)
		}
	}
	return logs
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

// schemaByName returns the schema for unframed bytes whose type is in no schema file. It takes the latest version
// of the subject with the type's name, or else of the topic's own subject.
func (c *Catalogue) schemaByName(side Side, use registry.Use) (*compiledSchema, error) {
	for _, source := range c.registries {
		if side.Type == "" {
			break
		}
		if schema, err := source.ByVersion(side.Type, registry.Latest); err == nil {
			return c.compile(source, schema, side.Type)
		} else if isUnavailable(err) {
			return nil, err
		}
	}
	source, subject, err := c.subjectFor(use)
	for _, log := range c.logRegistries() {
		// A subject that is permanently deleted may still have its text in the log.
		if _, notFound := log.ByVersion(use.Subject(), registry.Latest); source == nil && notFound == nil {
			source, subject = log, use.Subject()
		}
	}
	if source == nil || err != nil {
		return &compiledSchema{id: -1, err: fmt.Errorf("it has no schema id, and the registry has no subject %s", use.Subject())}, err
	}
	schema, err := source.ByVersion(subject, registry.Latest)
	switch {
	case err == nil:
		return c.compile(source, schema, side.Type)
	case isUnavailable(err):
		return nil, err
	}
	return &compiledSchema{id: -1, err: err}, nil
}
