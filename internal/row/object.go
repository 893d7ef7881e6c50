// Package row builds the rows from which every machine-readable format is made. A row is a JSON
// object with a "type". It is appended directly to a buffer, because encoding/json would use
// reflection and allocate for each record.
package row

import (
	"math"
	"strconv"
	"strings"
)

// Object is a row being appended to a buffer. An empty one collects the fields of a nested object.
type Object []byte

// New starts a row of a type.
func New(dst []byte, kind string) Object {
	return append(append(append(dst, `{"type":"`...), kind...), '"')
}

// End ends the row and its line.
func (o Object) End() []byte { return append(o, '}', '\n') }

// Key starts a field, whose name needs no escaping and whose value the caller appends.
func (o Object) Key(name string) Object {
	return append(append(append(o, ',', '"'), name...), '"', ':')
}

// Null writes null, for a value that is not known.
func (o Object) Null(name string) Object { return append(o.Key(name), "null"...) }

// Int writes a number.
func (o Object) Int(name string, value int64) Object { return AppendInt(o.Key(name), value) }

// Bool writes true or false.
func (o Object) Bool(name string, value bool) Object { return strconv.AppendBool(o.Key(name), value) }

// IntOrNull writes a number, or null for a negative one.
func (o Object) IntOrNull(name string, value int64) Object {
	if value < 0 {
		return o.Null(name)
	}
	return o.Int(name, value)
}

// Float writes a number, or null for NaN and the infinities.
func (o Object) Float(name string, value float64) Object {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return o.Null(name)
	}
	return strconv.AppendFloat(o.Key(name), value, 'f', -1, 64)
}

// Word writes a string that needs no escaping.
func (o Object) Word(name, value string) Object {
	return append(append(append(o.Key(name), '"'), value...), '"')
}

// StringOrNull writes a string, or null for an empty one.
func (o Object) StringOrNull(name, value string) Object {
	if value == "" {
		return o.Null(name)
	}
	return o.String(name, value)
}

// String writes a string, even an empty one.
func (o Object) String(name, value string) Object { return AppendString(o.Key(name), value) }

// AppendString appends a JSON string, with U+FFFD for bytes that are not UTF-8.
func AppendString(dst []byte, value string) []byte {
	quoted, _ := AppendQuoted(dst, []byte(strings.ToValidUTF8(value, "\uFFFD")))
	return quoted
}

// Strings writes an array of strings.
func (o Object) Strings(name string, values []string) Object {
	return appendArray(o.Key(name), values, AppendString)
}

// Int32s writes an array of numbers.
func (o Object) Int32s(name string, values []int32) Object {
	return appendArray(o.Key(name), values, func(dst []byte, value int32) []byte { return AppendInt(dst, int64(value)) })
}

func appendArray[T string | int32](dst []byte, values []T, appendOne func([]byte, T) []byte) []byte {
	dst = append(dst, '[')
	for i, value := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendOne(dst, value)
	}
	return append(dst, ']')
}

// Nested writes an object whose fields were appended to an empty one.
func (o Object) Nested(name string, fields Object) Object {
	return append(append(append(o.Key(name), '{'), fields[min(1, len(fields)):]...), '}')
}

// Partition writes a topic and a partition's number, each null if it is not known.
func (o Object) Partition(topic string, number int32) Object {
	return o.StringOrNull("topic", topic).IntOrNull("partition", int64(number))
}
