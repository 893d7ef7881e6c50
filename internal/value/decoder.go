package value

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"kseg/format"
	"kseg/internal/value/emit"
	"kseg/internal/value/protobuf"
	"kseg/internal/value/registry"
)

// Decoded is the result for one key or value. If both JSON and Err are nil, it is null, or has no schema
// and was not expected to have one.
type Decoded struct {
	// JSON is compact and valid UTF-8. It is valid until the next call of the same method.
	JSON []byte
	// SchemaID is -1 if there is none. It is set with Err too, where the id could be read.
	SchemaID int64
	// Trailing is the number of bytes after an Avro value, which consumers ignore.
	Trailing int
	// Err is why it could not be decoded.
	Err error
}

// Decoder decodes for one worker.
type Decoder struct{ key, value sideDecoder }

// NewDecoder makes a decoder.
func (c *Catalogue) NewDecoder() *Decoder {
	newSide := func(plan sidePlan, name, header string) sideDecoder {
		return sideDecoder{catalogue: c, sidePlan: plan, header: header, use: registry.Use{Side: name}, codecs: map[schemaRef]*codec{}}
	}
	return &Decoder{newSide(c.key, "key", keyHeader), newSide(c.value, "value", valueHeader)}
}

// Key decodes a record's key. The error is only for what must stop the command, such as
// a registry that cannot be reached.
func (d *Decoder) Key(topic string, r *format.Record) (Decoded, error) {
	return d.key.decode(topic, r.Key, r.Headers)
}

// Value is Key for a record's value.
func (d *Decoder) Value(topic string, r *format.Record) (Decoded, error) {
	return d.value.decode(topic, r.Value, r.Headers)
}

// maxCached limits a decoder's cache of codecs, because each bad record can have another id.
const maxCached = 4096

// sideDecoder decodes the keys, or the values.
type sideDecoder struct {
	catalogue *Catalogue
	sidePlan
	header string

	// These fields cache look-ups for the current topic, so that workers seldom take the catalogue's locks.
	use                        registry.Use
	codecs                     map[schemaRef]*codec
	fromRegistry               *codec
	subjectChecked, hasSubject bool

	out      emit.Buffer
	protobuf protobuf.Decoder
	indexes  []int64
}

func (s *sideDecoder) decode(topic string, data []byte, headers format.Headers) (Decoded, error) {
	if data == nil || s.disabled() {
		return Decoded{SchemaID: -1}, nil
	}
	if topic != s.use.Topic {
		s.use.Topic, s.fromRegistry, s.subjectChecked = topic, nil, false
		clear(s.codecs)
	}
	f, noFrame := readFrame(data, headers, s.header)
	if s.namesType() {
		return s.decodeNamed(data, &f, noFrame == nil)
	}
	if noFrame != nil && f.inHeader {
		return Decoded{SchemaID: -1, Err: noFrame}, nil
	}
	if noFrame != nil {
		return s.ifExpected(Decoded{SchemaID: -1, Err: noFrame})
	}
	// Any data that begins with 1 looks like a GUID, and a running registry should not be asked for each.
	if f.isGUID && !f.inHeader && s.catalogue.remote {
		if expected, err := s.expected(); !expected {
			return Decoded{SchemaID: -1}, err
		}
	}
	c, err := s.lookUp(f.schemaRef)
	if err != nil {
		return Decoded{}, err
	}
	result := s.decodeFramed(c, &f)
	if (result.Err != nil || result.Trailing > 0) && f.mayBeUnframed(s.header == keyHeader) {
		return s.ifExpected(result)
	}
	return result, nil
}

// expected reports whether a registry has a subject for this side of the topic.
func (s *sideDecoder) expected() (bool, error) {
	if !s.subjectChecked {
		source, _, err := s.catalogue.subjectFor(s.use)
		if err != nil {
			return false, err
		}
		s.subjectChecked, s.hasSubject = true, source != nil
	}
	return s.hasSubject, nil
}

// ifExpected returns result if the topic has a subject for this side, and otherwise leaves the bytes undecoded.
func (s *sideDecoder) ifExpected(result Decoded) (Decoded, error) {
	if expected, err := s.expected(); !expected {
		return Decoded{SchemaID: -1}, err
	}
	return result, nil
}

func (s *sideDecoder) lookUp(ref schemaRef) (*codec, error) {
	if c := s.codecs[ref]; c != nil {
		return c, nil
	}
	c, err := s.catalogue.byRef(ref, s.use)
	if err != nil {
		return nil, err
	}
	if len(s.codecs) == maxCached {
		clear(s.codecs)
	}
	s.codecs[ref] = c
	return c, nil
}

// decodeNamed uses the type that the user named. Unframed Avro may begin like a schema id, so the id is
// used only if the bytes do not fit the named type exactly.
func (s *sideDecoder) decodeNamed(data []byte, f *frame, framed bool) (_ Decoded, err error) {
	named := s.fromFile
	if named == nil {
		if s.fromRegistry == nil {
			if s.fromRegistry, err = s.catalogue.byName(s.Side, s.use); err != nil {
				return Decoded{}, err
			}
		}
		named = s.fromRegistry
	}
	unframed := s.decodeUnframed(named, data)
	if !framed || !f.inHeader && unframed.Err == nil && unframed.Trailing == 0 {
		return unframed, nil
	}
	c, err := s.lookUp(f.schemaRef)
	switch {
	case err != nil:
		return Decoded{}, err
	case !c.missing:
		return s.decodeFramed(c, f), nil
	case f.inHeader || f.mayBeUnframed(false):
		return unframed, nil
	case s.unframed():
		if unframed.Err != nil {
			unframed.Err = fmt.Errorf("%w; if it begins with a schema id, leave out --%s-format", unframed.Err, s.use.Side)
		}
		return unframed, nil
	case s.fromFile == nil:
		return s.decodeFramed(c, f), nil
	}
	result := s.decodeAs(named, f)
	result.SchemaID = c.id
	return result, nil
}

// decodeAs ignores the frame's id. Schema files have no ids, so the named type is used for every id.
func (s *sideDecoder) decodeAs(named *codec, f *frame) Decoded {
	body, err := f.body, error(nil)
	if named.protobuf != nil {
		s.indexes, body, err = f.messageIndexes(s.indexes[:0])
	}
	if err != nil {
		return Decoded{Err: err}
	}
	return s.decodeBody(named, named.message, body, true)
}

func (s *sideDecoder) decodeUnframed(c *codec, data []byte) Decoded {
	if c.err != nil {
		return Decoded{SchemaID: -1, Err: c.err}
	}
	result := s.decodeBody(c, c.message, data, false)
	result.SchemaID = -1
	return result
}

func (s *sideDecoder) decodeFramed(c *codec, f *frame) Decoded {
	if c.err != nil {
		return Decoded{SchemaID: c.id, Err: c.err}
	}
	if c.protobuf == nil {
		return s.decodeBody(c, nil, f.body, true)
	}
	path, body, err := f.messageIndexes(s.indexes[:0])
	if s.indexes = path; err != nil {
		return Decoded{SchemaID: c.id, Err: err}
	}
	var message *protobuf.Message
	for i, index := range path {
		if message = c.protobuf.Nested(message, index); message == nil {
			return Decoded{SchemaID: c.id, Err: fmt.Errorf("its message indexes %v name no message of %s", path[:i+1], c.label)}
		}
	}
	return s.decodeBody(c, message, body, true)
}

func (s *sideDecoder) decodeBody(c *codec, message *protobuf.Message, body []byte, framed bool) Decoded {
	s.out.Reset(len(body))
	var trailing int
	var err error
	switch {
	case message != nil:
		err = s.protobuf.Decode(&s.out, message, body)
	case c.avro == nil:
		err = compact(&s.out, body)
	case framed && c.avro.IsBytes():
		err = c.avro.DecodeBytes(&s.out, body)
	default:
		trailing, err = c.avro.Decode(&s.out, body)
	}
	if err != nil {
		return Decoded{SchemaID: c.id, Err: fmt.Errorf("it does not fit %s: %w", c.label, err)}
	}
	return Decoded{JSON: s.out.JSON, SchemaID: c.id, Trailing: trailing}
}

// compact writes the body of a JSON Schema value. Like a consumer by default, it does not check it against the schema.
func compact(out *emit.Buffer, text []byte) error {
	if !utf8.Valid(text) {
		return emit.ErrNotUTF8
	}
	if tooDeep(text) {
		return emit.ErrTooDeep
	}
	buffer := bytes.NewBuffer(out.JSON)
	if err := json.Compact(buffer, text); err != nil {
		return fmt.Errorf("it is not JSON: %w", err)
	}
	out.JSON = buffer.Bytes()
	return nil
}

func tooDeep(text []byte) bool {
	if len(text) <= emit.MaxDepth {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(text) && depth <= emit.MaxDepth; i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth > emit.MaxDepth
}
