package value

import (
	"bytes"
	"fmt"

	"kseg/format"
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
	// UnknownFields says that a Protobuf message has fields which its schema lacks, and which JSON therefore does not show.
	UnknownFields bool
	// Err is why it could not be decoded.
	Err error
}

// Decoder decodes for one worker.
type Decoder struct{ key, value sideDecoder }

// NewDecoder makes a decoder.
func (c *Catalogue) NewDecoder() *Decoder {
	newSide := func(plan sidePlan, name string, headers *headerNames) sideDecoder {
		return sideDecoder{
			catalogue: c, sidePlan: plan, headers: headers, use: registry.Use{Side: name}, schemasByRef: map[schemaRef]*compiledSchema{},
			bodyDecoder: bodyDecoder{framing: c.framing},
		}
	}
	return &Decoder{newSide(c.key, "key", &keyHeaders), newSide(c.value, "value", &valueHeaders)}
}

// Key decodes a record's key. The error is only for what must stop the command, such as
// a registry that cannot be reached.
func (d *Decoder) Key(topic string, r *format.Record) (Decoded, error) {
	return d.key.decode(topic, r.Key, r.Headers)
}

// Value is like Key, for a record's value.
func (d *Decoder) Value(topic string, r *format.Record) (Decoded, error) {
	return d.value.decode(topic, r.Value, r.Headers)
}

// maxCachedSchemas limits a decoder's cache of schemas, because each bad record can have another id.
const maxCachedSchemas = 4096

// sideDecoder decodes the keys, or the values.
type sideDecoder struct {
	catalogue *Catalogue
	sidePlan
	headers *headerNames

	// These fields cache look-ups for the current topic, so that workers seldom take the catalogue's locks.
	use          registry.Use
	schemasByRef map[schemaRef]*compiledSchema
	// fromRegistry is the type that the user named, if no schema file has it.
	fromRegistry               *compiledSchema
	subjectChecked, hasSubject bool

	frame frame
	bodyDecoder
	// savedJSON has the JSON of one reading while another is tried.
	savedJSON []byte
}

func (s *sideDecoder) decode(topic string, data []byte, headers format.Headers) (Decoded, error) {
	if data == nil || s.disabled() {
		return Decoded{SchemaID: -1}, nil
	}
	if topic != s.use.Topic {
		s.use.Topic, s.fromRegistry, s.subjectChecked = topic, nil, false
		clear(s.schemasByRef)
	}
	f, framing := &s.frame, s.catalogue.framing
	noFrame := f.read(data, headers, s.headers, framing)
	if s.namesType() {
		return s.decodeNamed(data, f, noFrame)
	}
	if framing == NoFraming {
		return Decoded{SchemaID: -1}, nil
	}
	if noFrame != nil && f.inHeader {
		return Decoded{SchemaID: -1, Err: noFrame}, nil
	}
	if noFrame != nil {
		return s.ifTopicHasSubject(Decoded{SchemaID: -1, Err: noFrame})
	}
	// Any data that begins with 1 looks like a GUID, and a running registry should not be asked for each.
	if f.idKind == confluentGUID && !f.inHeader && s.catalogue.hasRemoteRegistry {
		if expected, err := s.topicHasSubject(); !expected {
			return Decoded{SchemaID: -1}, err
		}
	}
	c, err := s.lookUpSchema(f.schemaRef)
	if err != nil {
		return Decoded{}, err
	}
	result := s.decodeByID(c, f)
	if (result.Err != nil || result.Trailing > 0) && f.mayBeUnframed(s.headers == &keyHeaders) {
		return s.ifTopicHasSubject(result)
	}
	return result, nil
}

// topicHasSubject reports whether a registry has a subject for this side of the topic.
func (s *sideDecoder) topicHasSubject() (bool, error) {
	if !s.subjectChecked {
		source, _, err := s.catalogue.subjectFor(s.use)
		if err != nil {
			return false, err
		}
		s.subjectChecked, s.hasSubject = true, source != nil
	}
	return s.hasSubject, nil
}

// ifTopicHasSubject returns result if the topic has a subject for this side, and otherwise leaves the bytes undecoded.
func (s *sideDecoder) ifTopicHasSubject(result Decoded) (Decoded, error) {
	if expected, err := s.topicHasSubject(); !expected {
		return Decoded{SchemaID: -1}, err
	}
	return result, nil
}

func (s *sideDecoder) lookUpSchema(ref schemaRef) (*compiledSchema, error) {
	if c := s.schemasByRef[ref]; c != nil {
		return c, nil
	}
	c, err := s.catalogue.schemaByRef(ref, s.use)
	if err != nil {
		return nil, err
	}
	if len(s.schemasByRef) == maxCachedSchemas {
		clear(s.schemasByRef)
	}
	s.schemasByRef[ref] = c
	return c, nil
}

func (d Decoded) usedAllBytes() bool { return d.Err == nil && d.Trailing == 0 }

// refusingTrailing makes an error of the bytes that are left over, for a decoding that nothing else confirms.
func (d Decoded) refusingTrailing(c *compiledSchema) Decoded {
	if d.Err == nil && d.Trailing > 0 {
		return Decoded{SchemaID: d.SchemaID, Err: fmt.Errorf("it does not fit %s: %d bytes are left over", c.label, d.Trailing)}
	}
	return d
}

// decodeByID uses the schema that a registry has for the frame's id.
func (s *sideDecoder) decodeByID(c *compiledSchema, f *frame) Decoded {
	if c.conflicting != nil {
		return s.decodeAmongConflicting(c, f)
	}
	result := s.decodeFramed(c, f, nil)
	if f.idKind == globalID {
		return result.refusingTrailing(c)
	}
	return result
}

// decodeAmongConflicting gives a value only if all schemas with that id that fit the bytes give the same value.
func (s *sideDecoder) decodeAmongConflicting(c *compiledSchema, f *frame) Decoded {
	unsure := func(why string) Decoded {
		return Decoded{SchemaID: c.id, Err: fmt.Errorf("%w, and it fits %s; name its subject, or its type in a schema file, with --%s-type", c.err, why, s.use.Side)}
	}
	var found Decoded
	for _, rival := range c.conflicting {
		switch result := s.decodeFramed(rival, f, nil); {
		case rival.err != nil:
			return Decoded{SchemaID: c.id, Err: fmt.Errorf("%w; %w", c.err, rival.err)}
		case !s.fitsExactly(result):
		case found.JSON == nil:
			s.savedJSON = append(s.savedJSON[:0], result.JSON...)
			found = Decoded{JSON: s.savedJSON, SchemaID: c.id}
		case !bytes.Equal(found.JSON, result.JSON):
			return unsure("more than one")
		}
	}
	if found.JSON == nil {
		return unsure("none")
	}
	return found
}

// decodeNamed uses the type that the user named. Unframed Avro may begin like a frame, so both readings are tried.
func (s *sideDecoder) decodeNamed(data []byte, f *frame, noFrame error) (Decoded, error) {
	named, err := s.schemaOfNamedType()
	if err != nil {
		return Decoded{}, err
	}
	switch framing, hasFrame := s.catalogue.framing, noFrame == nil; {
	case !hasFrame && (f.inHeader || framing != Auto && framing != NoFraming):
		return Decoded{SchemaID: -1, Err: noFrame}, nil
	case !hasFrame && s.fromFile != nil && (s.unframed() || framing == NoFraming):
		// The user has given both the schema and the framing, so this reading is no guess.
		return s.decodeUnframed(named, data), nil
	case !hasFrame:
		return s.decodeUnframed(named, data).refusingTrailing(named), nil
	case f.inHeader || framing != Auto:
		return s.decodeFramedAs(named, f)
	}
	unframed := s.decodeUnframed(named, data).refusingTrailing(named)
	if unframed.Err == nil && s.unframed() {
		return unframed, nil
	}
	framed, err := s.decodeFramedAs(named, f)
	switch {
	case err != nil:
		return Decoded{}, err
	case unframed.Err == nil && framed.usedAllBytes():
		return Decoded{SchemaID: -1, Err: fmt.Errorf("it fits %s both with a schema id and without one; say which it has with --framing", named.label)}, nil
	case unframed.Err == nil:
		// The framed reading has overwritten the JSON.
		return s.decodeUnframed(named, data), nil
	case framed.Err != nil && f.mayBeUnframed(false):
		return unframed, nil
	}
	return framed, nil
}

// schemaOfNamedType returns the type that the user named, from a schema file or else from a registry.
func (s *sideDecoder) schemaOfNamedType() (_ *compiledSchema, err error) {
	if s.fromFile != nil {
		return s.fromFile, nil
	}
	if s.fromRegistry == nil {
		s.fromRegistry, err = s.catalogue.schemaByName(s.Side, s.use)
	}
	return s.fromRegistry, err
}

// decodeFramedAs lets the named type stand in for an id that no registry can answer for.
func (s *sideDecoder) decodeFramedAs(named *compiledSchema, f *frame) (Decoded, error) {
	c, err := s.lookUpSchema(f.schemaRef)
	if err != nil {
		return Decoded{}, err
	}
	standsIn := c.missing && s.fromFile != nil || c.conflicting != nil && s.Type != "" && named.err == nil
	if !standsIn {
		return s.decodeByID(c, f), nil
	}
	result := s.decodeFramed(named, f, named.message).refusingTrailing(named)
	result.SchemaID = c.id
	return result, nil
}
