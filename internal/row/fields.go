package row

import (
	"bytes"
	"encoding/base64"
	"unicode/utf8"
)

// Cell is one field of a row. A record's key or value is kept as it is, since its JSON could be
// six times as large.
type Cell struct {
	// Bytes is nil for a field that the row lacks, or that is Large.
	Bytes []byte
	Large Large
	// IsText says that Bytes is not JSON but the text of a string, after Encode if that is set.
	// The text may itself be JSON.
	IsText bool
	// Encode, if set, appends the text that stands for Bytes, such as base64.
	Encode func(dst, data []byte) []byte
	// Unchecked says that text may not be UTF-8, and is then shown as base64.
	Unchecked bool
	// FromSchema says that the JSON was decoded with a schema, so a decimal or a large integer is
	// a string.
	FromSchema bool
}

// Large is an array or an object that is too large to hold as JSON.
type Large interface {
	// Append appends its JSON, and hands dst to spill whenever that has grown large.
	Append(dst []byte, spill Spill) []byte
	// Part is the element or member of that number or name.
	Part(step string) Cell
}

// Checked returns the cell with base64 as its encoding if it is not UTF-8. Callers skip this for
// valid JSON, which is always UTF-8.
func (c Cell) Checked() Cell {
	if c.Unchecked && !utf8.Valid(c.Bytes) {
		c.Encode = AppendBase64
	}
	c.Unchecked = false
	return c
}

// AppendBase64 is the encoding of bytes that are not text.
func AppendBase64(dst, data []byte) []byte { return base64.StdEncoding.AppendEncode(dst, data) }

// Fields is a row, read field by field. Its cells may be used as long as the row.
type Fields interface {
	// Field returns the field of that name, or the zero Cell if the row lacks it.
	Field(name string) Cell
	// Names lists the fields, in order.
	Names() []string
}

// Line is the Fields of a row that is already JSON.
type Line struct{ names, values [][]byte }

// Read parses a row.
func (l *Line) Read(line []byte) *Line {
	l.names, l.values = l.names[:0], l.values[:0]
	for name, value := range Parts(line) {
		l.names, l.values = append(l.names, name), append(l.values, value)
	}
	return l
}

// Field finds a field.
func (l *Line) Field(name string) Cell {
	for i := range l.names {
		if string(l.names[i]) == name {
			return Cell{Bytes: l.values[i]}
		}
	}
	return Cell{}
}

// Names lists the fields.
func (l *Line) Names() []string {
	names := make([]string, len(l.names))
	for i, name := range l.names {
		names[i] = string(name)
	}
	return names
}

// TypeOf is the type of a row that New has started.
func TypeOf(line []byte) []byte {
	kind, _, _ := bytes.Cut(line[len(`{"type":"`):], []byte{'"'})
	return kind
}
