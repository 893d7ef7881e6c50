package schema

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"kseg/format"
)

// Encode returns the key and the value of a record of an internal topic. The key of a
// metadata record is nil, and so is the value of a tombstone.
func (r Record) Encode() (key, value []byte, err error) {
	if r.Key.Type != "" {
		if key, err = r.Key.Encode(); err != nil {
			return nil, nil, err
		}
	}
	if r.Value.Type != "" {
		if value, err = r.Value.Encode(); err != nil {
			return nil, nil, err
		}
	}
	k, v := builtInTable().byName[r.Key.Type], builtInTable().byName[r.Value.Type]
	keyed := k != nil && k.isKey && (v == nil || v.layoutKey == layoutKey{k.section, k.id, false})
	if unkeyed := k == nil && v != nil && !Topic(v.section).Keyed() && !Topic(v.section).Mirror(); !keyed && !unkeyed {
		return nil, nil, fmt.Errorf("no record has the key %q and the value %q", r.Key.Type, r.Value.Type)
	}
	return key, value, nil
}

// Encode returns the message as a record's key or value, with the type or version that
// Kafka puts before the fields. It follows the code of Kafka's MessageDataGenerator.
func (m Message) Encode() ([]byte, error) {
	l := builtInTable().byName[m.Type]
	if l == nil {
		return nil, fmt.Errorf("record type %q is unknown as of Kafka %s", m.Type, KafkaRelease())
	}
	if !l.versions.has(m.Version) {
		return nil, &UnknownError{ID: int16(l.id), Type: l.name, Version: m.Version}
	}
	if m.Data.Kind != Struct {
		return nil, fmt.Errorf("%s: got %s, want struct", l.name, m.Data.Kind)
	}
	e := encoder{version: m.Version, flexible: l.flexibleVersions.has(m.Version)}
	var prefix []byte
	switch topic := Topic(l.section); {
	case l.isKey && topic.Mirror(), topic == MirrorOffsetSyncs:
	case l.isKey:
		prefix = appendInt(nil, l.id, 2)
	case topic.Internal() && !topic.Keyed():
		prefix = binary.AppendUvarint(binary.AppendUvarint([]byte{frameVersion}, uint64(l.id)), uint64(m.Version))
	case l.section == controlSection && !format.ControlType(l.id).Marker():
		// A KRaft control record has its version as its first field.
		if given := m.Data.Field("version"); given.Kind != Absent && given.Int != int64(m.Version) {
			return nil, fmt.Errorf("version %d of %s has %d in its version field", m.Version, l.name, given.Int)
		}
		m.Data = m.Data.With("version", IntOf(m.Version))
	default:
		prefix = appendInt(nil, int64(m.Version), 2)
	}
	data, err := e.appendStruct(prefix, l.fields, &m.Data)
	if err != nil {
		return nil, fmt.Errorf("version %d of %s: %w", m.Version, l.name, err)
	}
	return data, nil
}

// encoder writes the values of one message.
type encoder struct {
	version int16
	// flexible says that this version has compact lengths and tagged fields.
	flexible bool
}

func (e encoder) appendStruct(dst []byte, fields []*field, v *Value) ([]byte, error) {
	for _, item := range v.Items {
		i := slices.IndexFunc(fields, func(f *field) bool { return f.name == item.Name() })
		if i < 0 || item.Kind != Absent && !fields[i].versions.has(e.version) {
			return nil, fmt.Errorf("there is no field %q", item.Name())
		}
	}
	tagged := map[uint64][]byte{}
	for c := format.NewCursor(v.Bytes); c.Remaining() > 0 && c.Err() == nil; {
		tag := c.Uvarint()
		tagged[tag] = c.Bytes(int64(c.Uvarint()))
	}
	for _, f := range fields {
		if !f.versions.has(e.version) {
			continue
		}
		data, err := e.encodeField(f, v.Field(f.name))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
		if !f.taggedVersions.has(e.version) {
			dst = append(dst, data...)
		} else if byDefault, _ := e.encodeField(f, &absentValue); !bytes.Equal(data, byDefault) {
			tagged[f.tag] = data
		}
	}
	if !e.flexible {
		if len(tagged) > 0 {
			return nil, errors.New("the struct has unknown tagged fields, which this version cannot hold")
		}
		return dst, nil
	}
	dst = binary.AppendUvarint(dst, uint64(len(tagged)))
	for _, tag := range slices.Sorted(maps.Keys(tagged)) {
		dst = appendTagged(dst, tag, tagged[tag])
	}
	return dst, nil
}

func (e encoder) encodeField(f *field, v *Value) (data []byte, err error) {
	if v.Kind == Absent {
		v = f.defaultValue()
	}
	nullable := f.nullableVersions.has(e.version)
	switch {
	case v.Kind == Null && !nullable:
		return nil, errNull
	case v.Kind == Null && f.kind == Struct && !f.array:
		if f.taggedVersions.has(e.version) {
			return []byte{0}, nil
		}
		return []byte{0xff}, nil
	case v.Kind == Null:
		return e.appendLength(nil, -1, f.kind == String && !f.array), nil
	case !f.array && f.kind == Struct && nullable:
		return e.appendElement([]byte{1}, f, v)
	case !f.array:
		return e.appendElement(nil, f, v)
	case v.Kind != Array:
		return nil, fmt.Errorf("got %s, want array", v.Kind)
	}
	data = e.appendLength(nil, len(v.Items), false)
	for i := range v.Items {
		if data, err = e.appendElement(data, f, &v.Items[i]); err != nil {
			return nil, fmt.Errorf("element %d: %w", i, err)
		}
	}
	return data, nil
}

// appendElement appends a value that is not null: a whole field, or one element of an array.
func (e encoder) appendElement(dst []byte, f *field, v *Value) ([]byte, error) {
	switch {
	case v.Kind == Struct && f.holds != "":
		return e.appendEmbedded(dst, f, v)
	case v.Kind != f.kind:
		return nil, fmt.Errorf("got %s, want %s", v.Kind, f.kind)
	case v.Kind == Struct:
		return e.appendStruct(dst, f.fields, v)
	case v.Kind == UUID && len(v.Bytes) != 16:
		return nil, fmt.Errorf("a UUID has 16 bytes, not %d", len(v.Bytes))
	case v.Kind == UUID:
		return append(dst, v.Bytes...), nil
	case v.Kind == String && (len(v.Bytes) > math.MaxInt16 || !utf8.Valid(v.Bytes)):
		return nil, errors.New("a string must be UTF-8 and have at most 32767 bytes")
	case v.Kind == String || v.Kind == Bytes:
		return append(e.appendLength(dst, len(v.Bytes), v.Kind == String), v.Bytes...), nil
	}
	if unused := 64 - 8*f.size; f.unsigned && v.Int>>(8*f.size) != 0 || !f.unsigned && v.Int<<unused>>unused != v.Int {
		return nil, fmt.Errorf("%d is out of range for this field of %d bits", v.Int, 8*f.size)
	}
	return appendInt(dst, v.Int, f.size), nil
}

// appendEmbedded appends a struct as the bytes field that holds it. It reverses decodeEmbedded.
func (e encoder) appendEmbedded(dst []byte, f *field, v *Value) ([]byte, error) {
	data, err := Message{Type: f.holds, Version: int16(v.Int), Data: Value{Kind: Struct, Items: v.Items}}.Encode()
	if err != nil {
		return nil, err
	}
	return e.appendElement(dst, f, &Value{Kind: Bytes, Bytes: append(data, v.Bytes...)})
}

// appendLength appends the length of a string, of bytes or of an array. That of null is -1.
func (e encoder) appendLength(dst []byte, length int, ofString bool) []byte {
	switch {
	case e.flexible:
		return binary.AppendUvarint(dst, uint64(length+1))
	case ofString:
		return appendInt(dst, int64(length), 2)
	}
	return appendInt(dst, int64(length), 4)
}

func appendInt(dst []byte, n int64, size int) []byte {
	return append(dst, binary.BigEndian.AppendUint64(nil, uint64(n))[8-size:]...)
}

func appendTagged(dst []byte, tag uint64, data []byte) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(dst, tag), uint64(len(data))), data...)
}

func (f *field) defaultValue() *Value {
	switch {
	case f.defaultNull:
		return &Value{Kind: Null}
	case f.array:
		return &Value{Kind: Array}
	case f.kind == UUID:
		return &Value{Kind: UUID, Bytes: make([]byte, 16)}
	}
	return &Value{Kind: f.kind, Int: f.defaultInt}
}
