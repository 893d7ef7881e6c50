package value

import (
	"encoding/binary"
	"errors"
	"fmt"

	"kseg/format"
	"kseg/internal/value/emit"
	"kseg/internal/value/registry"
)

// A serializer says which schema it used before the body, or in a header:
//
//	0, id (int32)      ┐
//	1, GUID (16 bytes) ┴─ Protobuf's message indexes ─ the body, unless this is a header
const (
	magicID   = 0
	magicGUID = 1

	keyHeader   = "__key_schema_id"
	valueHeader = "__value_schema_id"
)

var (
	errEmpty      = errors.New("it is empty, so it has no schema id")
	errNoFrame    = errors.New("it does not begin with a schema id")
	errShortFrame = errors.New("it ends inside its schema id")
	errIndexes    = errors.New("its message indexes are cut off or malformed")
)

// schemaRef is an id or a GUID.
type schemaRef struct {
	id     int32
	guid   registry.GUID
	isGUID bool
}

func (r schemaRef) String() string {
	if r.isGUID {
		return "schema " + r.guid.String()
	}
	return fmt.Sprintf("schema %d", r.id)
}

// frame is a key or a value, with its schema id.
type frame struct {
	schemaRef
	inHeader bool
	// rest is the bytes after the id or the GUID. Unless inHeader is set, body is the same.
	rest, body []byte
}

// readFrame takes the schema id from the last header of that name, or else from the start of data.
func readFrame(data []byte, headers format.Headers, name string) (f frame, err error) {
	idBytes := data
	for len(headers) > 0 {
		key, value, ok := headers.Next()
		if !ok {
			break
		}
		if string(key) == name && value != nil {
			idBytes, f.inHeader = value, true
		}
	}
	switch {
	case len(idBytes) == 0:
		err = errEmpty
	case idBytes[0] > magicGUID:
		err = errNoFrame
	case idBytes[0] == magicID && len(idBytes) > 4:
		f.id, f.rest = int32(binary.BigEndian.Uint32(idBytes[1:])), idBytes[5:]
	case idBytes[0] == magicGUID && len(idBytes) > len(f.guid):
		f.guid, f.isGUID, f.rest = registry.GUID(idBytes[1:]), true, idBytes[1+len(f.guid):]
	default:
		err = errShortFrame
	}
	if f.body = f.rest; f.inHeader {
		if f.body = data; err != nil {
			err = fmt.Errorf("its header %s holds no schema id", name)
		}
	}
	return f, err
}

// messageIndexes appends the path to a Protobuf message type, and returns the body after it.
func (f *frame) messageIndexes(path []int64) (_ []int64, body []byte, err error) {
	count, size := binary.Varint(f.rest)
	if size <= 0 || count < 0 || count > emit.MaxDepth {
		return path, nil, errIndexes
	}
	rest := f.rest[size:]
	if count == 0 {
		path = append(path, 0)
	}
	for range count {
		index, size := binary.Varint(rest)
		if size <= 0 {
			return path, nil, errIndexes
		}
		path, rest = append(path, index), rest[size:]
	}
	if f.inHeader {
		return path, f.body, nil
	}
	return path, rest, nil
}

// mayBeUnframed reports whether data without a schema id could easily begin as this frame does. The usual
// case is a key that is a 64-bit number, whose first byte is nearly always 0.
func (f *frame) mayBeUnframed(isKey bool) bool {
	return !f.inHeader && (f.isGUID || f.id <= 0 || isKey && len(f.rest) == 3)
}

// LooksFramed reports whether a registry's serializer seems to have written the key or the value.
func LooksFramed(r *format.Record) bool {
	looks := func(data []byte, header string) bool {
		f, err := readFrame(data, r.Headers, header)
		return err == nil && !f.mayBeUnframed(header == keyHeader)
	}
	return looks(r.Value, valueHeader) || looks(r.Key, keyHeader)
}
