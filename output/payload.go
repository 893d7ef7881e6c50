package output

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"unicode/utf8"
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
)

// Formats lists them all.
var Formats = []Format{Auto, Hex, Base64, JSON, Int32, Int64, None}

// appendAs appends data in a format other than Auto and None, unquoted, and
// reports whether it fits that format.
func appendAs(dst, data []byte, format Format) ([]byte, bool) {
	switch {
	case data == nil:
	case format == Hex:
		return hex.AppendEncode(dst, data), true
	case format == Base64:
		return base64.StdEncoding.AppendEncode(dst, data), true
	case format == Int32 && len(data) == 4:
		return appendInt(dst, int64(int32(binary.BigEndian.Uint32(data)))), true
	case format == Int64 && len(data) == 8:
		return appendInt(dst, int64(binary.BigEndian.Uint64(data))), true
	case format == JSON && utf8.Valid(data):
		// Compacting keeps the row on one line, and every digit of a number.
		buffer := bytes.NewBuffer(dst)
		if json.Compact(buffer, data) == nil {
			return buffer.Bytes(), true
		}
	}
	return dst, false
}

// payloadNames are the fields of a key or a value.
type payloadNames struct{ data, encoding string }

var (
	keyNames   = payloadNames{"key", "keyEncoding"}
	valueNames = payloadNames{"value", "valueEncoding"}
)

// payload writes a key or a value so that its bytes can be had back.
func (o object) payload(names payloadNames, data []byte, format Format) object {
	if format == None {
		return o
	}
	return o.key(names.data).payloadValue(names, data, format)
}

func (o object) payloadValue(names payloadNames, data []byte, format Format) object {
	if data == nil {
		return append(o, "null"...)
	}
	if format != Hex && format != Base64 {
		if format != Auto {
			if typed, fits := appendAs(o, data, format); fits {
				return typed
			}
		}
		if quoted, isText := appendQuoted(o, data); isText {
			return quoted
		}
		format = Base64
	}
	o, _ = appendAs(append(o, '"'), data, format)
	return append(o, '"').word(names.encoding, string(format))
}
