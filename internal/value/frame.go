package value

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"kseg/format"
	"kseg/internal/value/registry"
)

// Framing is the way in which a registry's serializers say which schema they have used.
type Framing string

// The values of --framing. The zero value means Auto.
const (
	Auto      Framing = "auto"
	Confluent Framing = "confluent"
	Apicurio  Framing = "apicurio"
	Glue      Framing = "glue"
	NoFraming Framing = "none"
)

// allows reports whether, with --framing f, a frame may be read as one of maker's.
func (f Framing) allows(maker Framing) bool { return f == Auto || f == maker }

// What comes before the body, unless a header says it:
//
//	Confluent  0, id (int32), or 1, GUID (16 bytes). Its header holds the same bytes.
//	Apicurio   0, id (int32 or int64)
//	Glue       3, compression (1 byte), the schema version's UUID (16 bytes)
const (
	magicID   = 0
	magicGUID = 1
	magicGlue = 3

	glueUncompressed, glueZlib = 0, 5

	confluentKeyHeader   = "__key_schema_id"
	confluentValueHeader = "__value_schema_id"
)

var (
	errEmpty      = errors.New("it is empty, so it has no schema id")
	errNoFrame    = errors.New("it does not begin with a schema id")
	errShortFrame = errors.New("it ends inside its schema id")
)

// idKind says what kind of id a frame has.
type idKind uint8

const (
	// registryID is Confluent's id, or Apicurio's content id, which its imitation of Confluent's API serves.
	registryID idKind = iota
	// globalID is, or may be, Apicurio's global id. The imitation of Confluent's API gives another schema for the same
	// number.
	globalID
	// confluentGUID names a schema by its content, and glueID a schema version in AWS Glue.
	confluentGUID
	glueID
	// noID is for Apicurio's headers that hold only a name or a hash.
	noID
)

// schemaRef is an id or a GUID.
type schemaRef struct {
	idKind idKind
	id     int64
	guid   registry.GUID
}

func (r schemaRef) String() string {
	switch r.idKind {
	case confluentGUID:
		return "schema " + r.guid.String()
	case glueID:
		return "Glue's schema version " + r.guid.String()
	}
	return fmt.Sprintf("schema %d", r.id)
}

// frame is a key or a value, with its schema id.
type frame struct {
	schemaRef
	// framing is Auto for a 0 and a 4-byte id, which both Confluent and Apicurio write.
	framing Framing
	// inHeader says that the id is in a record header, and not before the body.
	inHeader bool
	// rest is the bytes after the id. It is the same as body, unless the id is in Confluent's header.
	rest, body []byte
	// zlib says that the body is still compressed, as Glue's may be.
	zlib bool
	// Apicurio's headers may say that Avro is JSON text, and give a Protobuf message's name or its Java class.
	avroJSON            bool
	typeName, javaClass []byte
}

// headerNames are the names of the headers for keys, or for values.
type headerNames struct{ confluent, apicurioPrefix, protobufType string }

var (
	keyHeaders   = headerNames{confluentKeyHeader, "apicurio.key.", "apicurio.protobuf.type.key"}
	valueHeaders = headerNames{confluentValueHeader, "apicurio.value.", "apicurio.protobuf.type"}
)

// read takes the schema id from the headers, where the last header of a name counts, or else from the start of data.
func (f *frame) read(data []byte, headers format.Headers, names *headerNames, framing Framing) error {
	*f = frame{}
	var confluent, global, content []byte
	var namesArtifact bool
	for len(headers) > 0 {
		key, value, ok := headers.Next()
		if !ok {
			break
		}
		switch name, isApicurio := bytes.CutPrefix(key, []byte(names.apicurioPrefix)); {
		case value == nil:
		case string(key) == names.confluent:
			confluent = value
		case string(key) == names.protobufType:
			f.typeName = value
		case !isApicurio:
		case string(name) == "globalId":
			global = value
		case string(name) == "contentId":
			content = value
		case string(name) == "artifactId", string(name) == "contentHash":
			namesArtifact = true
		case string(name) == "encoding":
			f.avroJSON = string(value) == "JSON"
		case string(name) == "msgType":
			f.javaClass = value
		}
	}
	hasApicurio := framing.allows(Apicurio) && (global != nil || content != nil || namesArtifact)
	switch hasConfluent := framing.allows(Confluent) && confluent != nil; {
	case hasConfluent && hasApicurio:
		f.inHeader = true
		return errors.New("it has the headers of both Confluent and Apicurio; say with --framing which count")
	case hasConfluent:
		err := f.readPrefix(confluent, Confluent)
		if f.inHeader, f.body = true, data; err != nil {
			return fmt.Errorf("its header %s holds no schema id", names.confluent)
		}
		return nil
	case hasApicurio:
		f.framing, f.inHeader, f.rest, f.body = Apicurio, true, data, data
		return f.readApicurioID(global, content)
	}
	f.avroJSON, f.typeName, f.javaClass = false, nil, nil
	return f.readPrefix(data, framing)
}

func (f *frame) readApicurioID(global, content []byte) error {
	id := content
	if id == nil {
		id, f.idKind = global, globalID
	}
	switch {
	case id == nil:
		f.idKind = noID
	case len(id) != 8:
		return errors.New("its Apicurio header holds no id of 8 bytes")
	default:
		f.id = int64(binary.BigEndian.Uint64(id))
	}
	return nil
}

// readPrefix takes the schema id from the start of data.
func (f *frame) readPrefix(data []byte, framing Framing) error {
	const idEnd, longIDEnd, guidEnd, glueEnd = 1 + 4, 1 + 8, 1 + 16, 2 + 16
	switch {
	case len(data) == 0:
		return errEmpty
	case data[0] == magicID && (framing.allows(Confluent) || framing == Apicurio):
		if len(data) < idEnd {
			return errShortFrame
		}
		f.framing, f.idKind, f.id, f.rest = framing, registryID, int64(int32(binary.BigEndian.Uint32(data[1:]))), data[idEnd:]
		// Ids start at 1, so these zeros are the first half of an id of 8 bytes.
		if f.id == 0 && len(data) >= longIDEnd && framing.allows(Apicurio) {
			f.framing, f.idKind, f.id, f.rest = Apicurio, globalID, int64(binary.BigEndian.Uint64(data[1:])), data[longIDEnd:]
		}
	case data[0] == magicGUID && framing.allows(Confluent):
		if len(data) < guidEnd {
			return errShortFrame
		}
		f.framing, f.idKind, f.guid, f.rest = Confluent, confluentGUID, registry.GUID(data[1:]), data[guidEnd:]
	case data[0] == magicGlue && framing.allows(Glue) && len(data) >= glueEnd && (data[1] == glueUncompressed || data[1] == glueZlib):
		f.framing, f.idKind, f.guid, f.zlib, f.rest = Glue, glueID, registry.GUID(data[2:]), data[1] == glueZlib, data[glueEnd:]
	default:
		return errNoFrame
	}
	f.body = f.rest
	return nil
}

// mayBeUnframed reports whether data without a schema id could easily begin as this frame does. The usual
// case is a key that is a 64-bit number, whose first byte is nearly always 0.
func (f *frame) mayBeUnframed(isKey bool) bool {
	switch {
	case f.inHeader:
		return false
	case f.idKind == glueID:
		// Glue's ids are random UUIDs, which have these bits.
		return f.guid[6]>>4 != 4 || f.guid[8]>>6 != 2
	}
	return f.idKind == confluentGUID || f.id <= 0 || isKey && len(f.rest) == 3 || f.idKind == globalID && len(f.rest) == 0
}

// LooksFramed reports whether Confluent's serializer seems to have written the key or the value.
func LooksFramed(r *format.Record) bool {
	looks := func(data []byte, names *headerNames) bool {
		var f frame
		return f.read(data, r.Headers, names, Confluent) == nil && !f.mayBeUnframed(names == &keyHeaders)
	}
	return looks(r.Value, &valueHeaders) || looks(r.Key, &keyHeaders)
}
