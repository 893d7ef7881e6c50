package schema

// Kind is the type of a Value.
type Kind uint8

// The kinds of value.
const (
	// Absent is a field that this version lacks, or a tagged one at its default.
	// Kafka prints neither.
	Absent Kind = iota
	Null
	Bool
	Int
	Float
	UUID
	String
	Bytes
	Array
	Struct
)

// String is the kind's name in lower case.
func (k Kind) String() string {
	if k > Struct {
		return "unknown"
	}
	return [...]string{"absent", "null", "bool", "int", "float", "uuid", "string", "bytes", "array", "struct"}[k]
}

// Value is the value of a field. A decoded one points into the record's bytes and the
// Decoder's memory, and is valid until the Decoder is next used.
type Value struct {
	field *field
	Kind  Kind
	// Int holds an Int, a Bool as 0 or 1, the bits of a Float, or the version of a
	// Struct that was decoded from a bytes field.
	Int int64
	// Bytes holds a UUID, a String or Bytes. In a Struct it holds what the layout does
	// not describe, so that encoding loses nothing: the unknown tagged fields, or, if
	// the Struct was decoded from a bytes field, what follows its last field.
	Bytes []byte
	// Items holds an Array's elements, or a Struct's fields in the layout's order.
	Items []Value
}

var absentValue Value

// Name is the field's name as Kafka's JSON has it.
func (v *Value) Name() string {
	if v.field == nil {
		return ""
	}
	return v.field.name
}

// Label is the name of an Int that stands for a state, or else empty.
func (v *Value) Label() string {
	if v.field == nil || v.Kind != Int || v.Int < 0 || v.Int >= int64(len(v.field.valueNames)) {
		return ""
	}
	return v.field.valueNames[v.Int]
}

// Field returns a Struct's field, which is Absent if there is none of that name.
func (v *Value) Field(name string) *Value {
	for i := range v.Items {
		if v.Items[i].Name() == name {
			return &v.Items[i]
		}
	}
	return &absentValue
}

func (v *Value) isDefault() bool {
	switch {
	case v.Kind == Absent:
		return true
	case v.Kind == Null || v.field.defaultNull:
		return v.Kind == Null && v.field.defaultNull
	case v.Kind == UUID:
		return [16]byte(v.Bytes) == [16]byte{}
	case v.Kind == Struct:
		for i := range v.Items {
			if !v.Items[i].isDefault() {
				return false
			}
		}
		return len(v.Bytes) == 0
	}
	return v.Int == v.field.defaultInt && len(v.Bytes) == 0 && len(v.Items) == 0
}

// Message is a record's key or value.
type Message struct {
	// Type is the layout's name. It is empty for a key or value that is not there.
	Type string
	// ID is Kafka's number for the record type.
	ID      int16
	Version int16
	// Line, if not empty, is a template for a one-line summary: {name} stands
	// for a field, and {#name} for the length of an array.
	Line string
	// Data is the Struct of its fields.
	Data Value
}
