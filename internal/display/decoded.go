package display

import (
	"encoding/base64"
	"math"
	"strings"

	"kseg/decode/schema"
	"kseg/internal/row"
)

// AppendValueJSON appends a decoded value as the JSON that Kafka prints for it.
func AppendValueJSON(dst []byte, v *schema.Value) []byte {
	switch v.Kind {
	case schema.String:
		if quoted, valid := row.AppendQuoted(dst, v.Bytes); valid {
			return quoted
		}
		dst, _ = row.AppendQuoted(dst, AppendJavaString(nil, v.Bytes))
		return dst
	case schema.UUID, schema.Bytes:
		return append(AppendScalar(append(dst, '"'), v), '"')
	case schema.Float:
		if number := math.Float64frombits(uint64(v.Int)); math.IsNaN(number) || math.IsInf(number, 0) {
			return append(AppendScalar(append(dst, '"'), v), '"')
		}
	case schema.Array, schema.Struct:
		return appendItems(dst, v, ",", func(dst []byte, item *schema.Value) []byte {
			if v.Kind == schema.Struct {
				dst = append(append(append(dst, '"'), item.Name()...), '"', ':')
			}
			return AppendValueJSON(dst, item)
		})
	}
	return AppendScalar(dst, v)
}

// appendItems appends an array in brackets, or a struct in braces.
func appendItems(dst []byte, v *schema.Value, separator string, appendItem func([]byte, *schema.Value) []byte) []byte {
	brackets := "[]"
	if v.Kind == schema.Struct {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, start := 0, len(dst); i < len(v.Items); i++ {
		if v.Items[i].Kind == schema.Absent {
			continue
		}
		if len(dst) > start {
			dst = append(dst, separator...)
		}
		dst = appendItem(dst, &v.Items[i])
	}
	return append(dst, brackets[1])
}

// AppendScalar appends a value that has no parts, unquoted.
func AppendScalar(dst []byte, v *schema.Value) []byte {
	switch v.Kind {
	case schema.Bool:
		return append(dst, [...]string{"false", "true"}[v.Int]...)
	case schema.Int:
		return row.AppendInt(dst, v.Int)
	case schema.Float:
		return appendJavaDouble(dst, math.Float64frombits(uint64(v.Int)))
	case schema.UUID:
		return base64.RawURLEncoding.AppendEncode(dst, v.Bytes)
	case schema.Bytes:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes)
	case schema.String:
		return AppendJavaString(dst, v.Bytes)
	}
	return append(dst, "null"...)
}

// AppendSummary appends a decoded record as one line of a table. Control characters are not escaped.
func AppendSummary(dst []byte, r *Record) []byte {
	switch {
	case r.DecodeErr != nil:
		return append(append(dst, "not decoded: "...), r.DecodeErr.Error()...)
	case r.Control != nil:
		return appendMessageSummary(append(dst, r.ControlType.String()...), r.Control)
	}
	key, value := &r.Decoded.Key, &r.Decoded.Value
	if key.Type == "" {
		return appendMessageSummary(append(dst, strings.TrimSuffix(value.Type, "Record")...), value)
	}
	if dst = AppendKeySummary(dst, r); value.Type == "" {
		return append(dst, " deleted"...)
	}
	return appendMessageSummary(dst, value)
}

// AppendKeySummary appends the part of an internal record's summary that comes from its key.
func AppendKeySummary(dst []byte, r *Record) []byte {
	if r.Decoded == nil {
		return dst
	}
	key := &r.Decoded.Key
	if dst = append(dst, strings.TrimSuffix(key.Type, "Key")...); key.Line != "" {
		return appendMessageSummary(dst, key)
	}
	for i := range key.Data.Items {
		dst = AppendValueText(append(dst, ' '), &key.Data.Items[i])
	}
	return dst
}

// appendMessageSummary appends the message's one-line template with its fields filled in, or else each field as name=value.
func appendMessageSummary(dst []byte, m *schema.Message) []byte {
	if m.Line == "" {
		for i := range m.Data.Items {
			if item := &m.Data.Items[i]; item.Kind != schema.Absent {
				dst = appendNameAndValue(append(dst, ' '), item)
			}
		}
		return dst
	}
	dst = append(dst, ' ')
	for rest := m.Line; rest != ""; {
		var literal, name string
		var hasField bool
		literal, rest, hasField = strings.Cut(rest, "{")
		name, rest, _ = strings.Cut(rest, "}")
		dst = append(dst, literal...)
		if array, counted := strings.CutPrefix(name, "#"); counted {
			dst = row.AppendInt(dst, int64(len(m.Data.Field(array).Items)))
		} else if hasField {
			dst = AppendValueText(dst, m.Data.Field(name))
		}
	}
	return dst
}

func appendNameAndValue(dst []byte, v *schema.Value) []byte {
	return AppendValueText(append(append(dst, v.Name()...), '='), v)
}

// AppendValueText appends a decoded field's value for people to read: unquoted, a state by its name, an array as
// [a,b], and a struct as {name=value name=value}.
func AppendValueText(dst []byte, v *schema.Value) []byte {
	switch {
	case v.Kind == schema.Array:
		return appendItems(dst, v, ",", AppendValueText)
	case v.Kind == schema.Struct:
		return appendItems(dst, v, " ", appendNameAndValue)
	case v.Label() != "":
		return append(dst, v.Label()...)
	}
	return AppendScalar(dst, v)
}
