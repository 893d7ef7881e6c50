package value

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"kseg/internal/value/emit"
	"kseg/internal/value/protobuf"
)

// A Protobuf schema has many messages, so a serializer says before the body which it has used:
//
//	Confluent  a count and that many indexes, as signed varints. A count of 0 means the first message.
//	Apicurio   a length and a message Ref { string name = 1; }, then indexes as above. Each may be turned off.
//	Glue       one unsigned varint
var errMessageIndexes = errors.New("its message indexes are cut off or malformed")

// lowestTag is that of field 1, so a body never begins with a lower byte.
const lowestTag = 1 << 3

func (b *bodyDecoder) decodeProtobuf(c *compiledSchema, f *frame, named *protobuf.Message) Decoded {
	if f.framing == Glue {
		index, size := binary.Uvarint(f.body)
		if size <= 0 {
			return Decoded{SchemaID: c.id, Err: errMessageIndexes}
		}
		return b.decodePickedOrNamed(c, c.protobuf.MessageByGlueIndex(index), named, f.body[size:], func() string { return fmt.Sprint([]uint64{index}) })
	}
	// A name that is read as indexes gives 5 for the first, and its letters for the others, so the two are not confused.
	if name, rest := cutTypeRef(f.body); f.framing == Apicurio || f.framing == Auto && name != nil {
		return b.decodeApicurio(c, f, named, name, rest)
	}
	body, err := b.cutIndexes(f.rest)
	if err != nil {
		return Decoded{SchemaID: c.id, Err: err}
	}
	if f.inHeader {
		body = f.body
	}
	return b.decodeByIndexes(c, named, body)
}

// cutIndexes puts the path to a message in b.messageIndexes, and returns the bytes after it.
func (b *bodyDecoder) cutIndexes(data []byte) (rest []byte, err error) {
	count, size := binary.Varint(data)
	if size <= 0 || count < 0 || count > emit.MaxDepth {
		return nil, errMessageIndexes
	}
	if rest, b.messageIndexes = data[size:], b.messageIndexes[:0]; count == 0 {
		b.messageIndexes = append(b.messageIndexes, 0)
	}
	for range count {
		index, size := binary.Varint(rest)
		if size <= 0 || index < 0 {
			return nil, errMessageIndexes
		}
		b.messageIndexes, rest = append(b.messageIndexes, index), rest[size:]
	}
	return rest, nil
}

// decodeByIndexes finds the message that b.messageIndexes lead to, and decodes body.
func (b *bodyDecoder) decodeByIndexes(c *compiledSchema, named *protobuf.Message, body []byte) Decoded {
	var message *protobuf.Message
	for _, index := range b.messageIndexes {
		if message = c.protobuf.NestedMessage(message, index); message == nil {
			break
		}
	}
	return b.decodePickedOrNamed(c, message, named, body, func() string { return fmt.Sprint(b.messageIndexes) })
}

// decodePickedOrNamed decodes with the message that a frame's indexes pick, which may be nil. A schema file need not have its
// messages in the registered order, so if the user has named another message, only the one that fits is taken.
func (b *bodyDecoder) decodePickedOrNamed(c *compiledSchema, picked, named *protobuf.Message, body []byte, indexes func() string) Decoded {
	if picked != nil && (named == nil || picked == named || b.framing != Auto) {
		return b.decodeBody(c, picked, body, false)
	}
	fits := func(m *protobuf.Message) bool { return m != nil && b.fitsExactly(b.decodeBody(c, m, body, false)) }
	switch pickedFits, namedFits := fits(picked), fits(named); {
	case pickedFits && !namedFits:
		return b.decodeBody(c, picked, body, false)
	case namedFits && !pickedFits:
		return b.decodeBody(c, named, body, false)
	case picked == nil:
		return Decoded{SchemaID: c.id, Err: fmt.Errorf("its message indexes %s name no message of %s", indexes(), c.label)}
	}
	return Decoded{SchemaID: c.id, Err: fmt.Errorf("its message indexes name %s in the file, not %s; if the file is as it was registered, say the framing with --framing",
		picked.FullName(), named.FullName())}
}

// cutTypeRef splits off the short name that Apicurio's ProtobufSerializer writes. The name is nil if there is none.
func cutTypeRef(data []byte) (name, rest []byte) {
	const nameTag = 1<<3 | byte(protowire.BytesType)
	ref, size := protowire.ConsumeBytes(data)
	if len(ref) < 3 || ref[0] != nameTag {
		return nil, data
	}
	name, nameSize := protowire.ConsumeBytes(ref[1:])
	if 1+nameSize != len(ref) || !protoreflect.Name(name).IsValid() {
		return nil, data
	}
	return name, data[size:]
}

// decodeApicurio decodes a Protobuf body in Apicurio's framing. name is the message's short name from before the
// body, or nil: release 2 leaves it out if it writes headers.
func (b *bodyDecoder) decodeApicurio(c *compiledSchema, f *frame, named *protobuf.Message, name, body []byte) Decoded {
	byName := func(name []byte) *protobuf.Message {
		if named != nil && named.HasShortName(name) {
			return named
		}
		return c.protobuf.MessageByShortName(name)
	}
	if name == nil {
		name = f.typeName
	}
	message := byName(name)
	if name == nil {
		message = byName(f.javaClass[bytes.LastIndexAny(f.javaClass, ".$")+1:])
	}
	if len(body) > 0 && body[0] < lowestTag {
		rest, err := b.cutIndexes(body)
		if err != nil {
			return Decoded{SchemaID: c.id, Err: err}
		}
		if body = rest; message == nil {
			return b.decodeByIndexes(c, named, body)
		}
	}
	switch {
	case message != nil:
		return b.decodeBody(c, message, body, false)
	case name != nil:
		return Decoded{SchemaID: c.id, Err: fmt.Errorf("it is a message %.100q, and the schema has no such message, or several", name)}
	}
	// Nothing names the message. Apicurio's deserializer then takes the first.
	result := b.decodeBody(c, c.message, body, false)
	if result.Err == nil && b.protobuf.SkippedFields && (named == nil || !f.inHeader && b.framing == Auto) {
		return schemaMismatch(c, fmt.Errorf("it does not name its message, and has fields that %s lacks", c.message.FullName()))
	}
	return result
}
