package protobuf

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"kseg/internal/value/emit"
)

// Message is a message type that is ready to decode with.
type Message struct {
	schema     *Schema
	descriptor protoreflect.MessageDescriptor
	// lowFields is indexed by field number, and highFields has the fields with numbers from firstHighNumber up.
	lowFields  []*field
	highFields map[protowire.Number]*field
	required   []*field
	// wellKnownName is empty unless the type has a JSON form of its own.
	wellKnownName protoreflect.Name
}

// FullName has the package, and the messages that m is nested in.
func (m *Message) FullName() string { return string(m.descriptor.FullName()) }

// HasShortName reports whether name is the last part of FullName.
func (m *Message) HasShortName(name []byte) bool { return string(m.descriptor.Name()) == string(name) }

// field caches what decoding needs from a field's descriptor.
type field struct {
	// jsonKey is name in quotes, with a colon.
	name, jsonKey string
	number        protowire.Number
	kind          protoreflect.Kind
	// wire is the wire type of one value, and acceptedWireTypes has a bit for each wire type that the field may have.
	wire              protowire.Type
	acceptedWireTypes uint8

	// isNullValue says that the type is google.protobuf.NullValue.
	repeated, isMap, isNullValue bool
	// implicitPresence says that the zero value is the same as none.
	implicitPresence bool
	// oneof is the index of the field's oneof, or -1.
	oneof   int
	message *Message
	// symbols are an enum's names, as JSON.
	symbols map[int32]string
}

const firstHighNumber = 128

func (m *Message) field(number protowire.Number) *field {
	if int(number) < len(m.lowFields) {
		return m.lowFields[number]
	}
	return m.highFields[number]
}

func (s *Schema) compileMessage(descriptor protoreflect.MessageDescriptor) *Message {
	if m, known := s.messages[descriptor.FullName()]; known {
		return m
	}
	if m := s.importedMessage(descriptor); m != nil {
		return m
	}
	m := &Message{schema: s, descriptor: descriptor, wellKnownName: wellKnownName(descriptor)}
	s.messages[descriptor.FullName()] = m
	for i := range descriptor.Fields().Len() {
		m.addField(descriptor.Fields().Get(i))
	}
	for _, extension := range s.extensions[descriptor.FullName()] {
		m.addField(extension)
	}
	return m
}

func (m *Message) addField(d protoreflect.FieldDescriptor) {
	f := &field{
		name: string(d.Name()), number: d.Number(), kind: d.Kind(), wire: wireType(d.Kind()), oneof: -1,
		repeated: d.Cardinality() == protoreflect.Repeated, isMap: d.IsMap(), implicitPresence: !d.HasPresence(),
	}
	if d.IsExtension() {
		f.name = "[" + string(d.FullName()) + "]"
	}
	f.jsonKey = emit.Quote(f.name) + ":"
	if f.acceptedWireTypes = 1 << f.wire; f.repeated && f.wire != protowire.StartGroupType {
		f.acceptedWireTypes |= 1 << protowire.BytesType
	}
	if oneof := d.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		f.oneof = oneof.Index()
	}
	if d.Enum() != nil {
		f.symbols, f.isNullValue = symbolsOf(d.Enum()), d.Enum().FullName() == "google.protobuf.NullValue"
	}
	if d.Message() != nil {
		f.message = m.schema.compileMessage(d.Message())
		// protodesc notices an edition's delimited encoding only in a descriptor that was linked before.
		if d.ParentFile().Syntax() == protoreflect.Editions {
			f.acceptedWireTypes |= 1 << protowire.StartGroupType
		}
	}
	if d.Cardinality() == protoreflect.Required {
		m.required = append(m.required, f)
	}
	if f.number >= firstHighNumber {
		if m.highFields == nil {
			m.highFields = map[protowire.Number]*field{}
		}
		m.highFields[f.number] = f
		return
	}
	for len(m.lowFields) <= int(f.number) {
		m.lowFields = append(m.lowFields, nil)
	}
	m.lowFields[f.number] = f
}

func symbolsOf(enum protoreflect.EnumDescriptor) map[int32]string {
	symbols := map[int32]string{}
	// Backwards, so that the first of several aliases stays.
	for i := enum.Values().Len() - 1; i >= 0; i-- {
		value := enum.Values().Get(i)
		symbols[int32(value.Number())] = emit.Quote(string(value.Name()))
	}
	return symbols
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	}
	return protowire.VarintType
}
