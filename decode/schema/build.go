package schema

import (
	"maps"
	"math"
	"slices"
)

// Fields are the values of a struct, by the names that [Value.Name] gives. A field
// that is left out has Kafka's default.
type Fields map[string]Value

// NewMessage returns a message of a type in layouts.txt, such as "TopicRecord".
// [Message.Encode] checks the type, the version and the fields.
func NewMessage(typeName string, version int16, fields Fields) Message {
	return Message{Type: typeName, Version: version, Data: StructOf(fields)}
}

// NullValue returns Kafka's null.
func NullValue() Value { return Value{Kind: Null} }

// BoolOf returns a Bool.
func BoolOf(b bool) Value {
	if b {
		return Value{Kind: Bool, Int: 1}
	}
	return Value{Kind: Bool}
}

// IntOf returns an Int, for an integer field of any size.
func IntOf[T ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint16 | ~uint32](n T) Value {
	return Value{Kind: Int, Int: int64(n)}
}

// FloatOf returns a Float.
func FloatOf(f float64) Value { return Value{Kind: Float, Int: int64(math.Float64bits(f))} }

// UUIDOf returns a UUID.
func UUIDOf[T ~[16]byte](id T) Value { return Value{Kind: UUID, Bytes: id[:]} }

// StringOf returns a String.
func StringOf(s string) Value { return Value{Kind: String, Bytes: []byte(s)} }

// BytesOf returns Bytes. A nil slice is empty, not null.
func BytesOf(b []byte) Value { return Value{Kind: Bytes, Bytes: b} }

// ArrayOf returns an Array, as in ArrayOf(replicas, IntOf). A nil slice is empty, not null.
func ArrayOf[T any](elements []T, valueOf func(T) Value) Value {
	array := Value{Kind: Array, Items: make([]Value, len(elements))}
	for i, element := range elements {
		array.Items[i] = valueOf(element)
	}
	return array
}

// StructOf returns a Struct.
func StructOf(fields Fields) Value {
	v := Value{Kind: Struct}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		v = v.With(name, fields[name])
	}
	return v
}

// With returns a copy of a Struct in which one field has a new value. The zero Value
// stands for Kafka's default. If v is not a Struct, the result has only that field.
func (v *Value) With(name string, value Value) Value {
	out := Value{Kind: Struct}
	if v.Kind == Struct {
		out = *v
		out.Items = slices.Clone(v.Items)
	}
	if old := out.Field(name); old != &absentValue {
		value.field = old.field
		*old = value
		return out
	}
	value.field = &field{name: name}
	out.Items = append(out.Items, value)
	return out
}
