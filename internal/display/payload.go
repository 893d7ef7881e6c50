package display

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"kseg/internal/row"
)

// Format is how to show a key or a value.
type Format string

// The formats. Bytes that do not fit the one asked for fall back to Auto.
const (
	Auto   Format = "auto"
	Hex    Format = "hex"
	Base64 Format = "base64"
	JSON   Format = "json"
	Int32  Format = "int32"
	Int64  Format = "int64"
	None   Format = "none"
	// Avro and Protobuf are bytes with no framing, which a schema decodes.
	Avro     Format = "avro"
	Protobuf Format = "protobuf"
	// Windowed is a key that ends in a Window.
	Windowed Format = "windowed"
)

// Formats lists the formats that keys and values have in common.
var Formats = []Format{Auto, Hex, Base64, JSON, Int32, Int64, Avro, Protobuf, None}

// Typed reports whether there are bytes that do not fit the format, whatever the schemas.
func (f Format) Typed() bool { return f == JSON || f == Int32 || f == Int64 }

// noun names a Typed format in an error, such as "an int32".
func (f Format) noun() string {
	if f == JSON {
		return "JSON"
	}
	return "an " + string(f)
}

// AppendAs appends data in a format other than Auto and None, unquoted, and
// reports whether it fits that format.
func AppendAs(dst, data []byte, format Format) ([]byte, bool) {
	switch {
	case data == nil:
	case format == Hex || format == Base64:
		return format.Encoder()(dst, data), true
	case format == Int32 && len(data) == 4:
		return row.AppendInt(dst, int64(int32(binary.BigEndian.Uint32(data)))), true
	case format == Int64 && len(data) == 8:
		return row.AppendInt(dst, int64(binary.BigEndian.Uint64(data))), true
	case format == JSON && utf8.Valid(data):
		// Compacting keeps the row on one line, and every digit of a number.
		buffer := bytes.NewBuffer(slices.Grow(dst, len(data)))
		if json.Compact(buffer, data) == nil {
			return buffer.Bytes(), true
		}
	}
	return dst, false
}

// FieldNames are the names of a key's or a value's JSON fields.
type FieldNames struct{ data, encoding, schemaID string }

// The field names for a key, for a value, and for a row that is named by a record's or a header's key.
var (
	KeyFields        = &FieldNames{"key", "keyEncoding", "keySchemaId"}
	ValueFields      = &FieldNames{"value", "valueEncoding", "valueSchemaId"}
	HeaderNameFields = &FieldNames{"name", "nameEncoding", "keySchemaId"}
)

// AppendPayload writes a key or a value in a form from which its exact bytes can be recovered.
func AppendPayload(o row.Object, names *FieldNames, data []byte, format Format, spill row.Spill) row.Object {
	if format == None {
		return o
	}
	return appendPayloadValue(o.Key(names.data), names, data, format, spill)
}

// appendPayloadValue is AppendPayload for an object whose field name has been written.
func appendPayloadValue(o row.Object, names *FieldNames, data []byte, format Format, spill row.Spill) row.Object {
	if data == nil {
		return append(o, "null"...)
	}
	if format != Hex && format != Base64 {
		if format != Auto {
			if typed, fits := AppendAs(o, data, format); fits {
				return typed
			}
		}
		if spill == nil {
			if quoted, isText := row.AppendQuoted(o, data); isText {
				return quoted
			}
		} else if utf8.Valid(data) {
			return append(spill.Text(append(o, '"'), data, row.AppendEscaped), '"')
		}
		format = Base64
	}
	o = append(spill.Bytes(append(o, '"'), data, format.Encoder()), '"')
	return o.Word(names.encoding, string(format))
}

// Encoder is the function that writes bytes as Hex, or else as Base64.
func (f Format) Encoder() func(dst, data []byte) []byte {
	if f == Hex {
		return hex.AppendEncode
	}
	return row.AppendBase64
}
