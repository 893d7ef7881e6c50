package explain

import (
	"fmt"
	"time"

	"kseg/format"
)

// Field is some bytes and what they mean.
type Field struct {
	// Name is like "baseOffset" or "record[2].keyLength".
	Name     string
	Position int64
	Bytes    []byte
	// Decompressed says that Position counts in the decompressed records.
	Decompressed bool
	// IsNumber says that the field's value is Number, and Opaque that it has no value
	// to display. Otherwise its value is Bytes.
	IsNumber, Opaque bool
	Number           int64
	// Meaning is the lines of text that explain the value.
	Meaning []string
	// CRC is set on a CRC field.
	CRC *CRC
	// Masked says that some or all of Bytes are asterisks, in place of a secret.
	Masked bool

	// hasKey is set on the value of a record that has a key.
	hasKey bool
}

// CRC is the check of one CRC field.
type CRC struct {
	// From and Length are the bytes covered.
	From, Length int64
	Computed     uint32
	// Complete is false if some of those bytes are missing, and nothing was computed.
	Complete bool
}

// reader makes fields from bytes. After the first field that does not fit, it makes no more.
type reader struct {
	cursor format.Cursor
	data   []byte
	// origin is the position of data's first byte.
	origin       int64
	decompressed bool
	// prefix begins each field's name, as in "record[2].".
	prefix string
	// consumed counts the bytes that are in fields.
	consumed int
	emit     func(*Field)
}

func newReader(data []byte, origin int64, decompressed bool, emit func(*Field)) *reader {
	return &reader{cursor: format.NewCursor(data), data: data, origin: origin, decompressed: decompressed, emit: emit}
}

func (r *reader) ok() bool { return r.cursor.Err() == nil }

// emitField emits the bytes that were just read.
func (r *reader) emitField(name string, f Field) {
	if !r.ok() {
		return
	}
	f.Name, f.Position, f.Decompressed = r.prefix+name, r.origin+int64(r.consumed), r.decompressed
	f.Bytes, r.consumed = r.data[r.consumed:r.cursor.Pos()], r.cursor.Pos()
	r.emit(&f)
}

// meaning says what a number stands for.
type meaning func(int64) []string

// emitNumber emits the bytes that were just read as a field with this value, and returns the value.
func (r *reader) emitNumber(name string, value int64, explain meaning) int64 {
	f := Field{IsNumber: true, Number: value}
	if explain != nil {
		f.Meaning = explain(value)
	}
	r.emitField(name, f)
	return value
}

func (r *reader) readFixedInt(name string, size int, explain meaning) int64 {
	return r.emitNumber(name, r.cursor.Int(size), explain)
}

func (r *reader) readVarint(name string, explain meaning) int64 {
	return r.emitNumber(name, r.cursor.Varint(), explain)
}

// readBytes reads a key or value. A null or empty one has no bytes, and so no field.
func (r *reader) readBytes(name string, length int64, f Field) []byte {
	if length == -1 || length == 0 {
		return nil
	}
	data := r.cursor.Bytes(length)
	r.emitField(name, f)
	return data
}

// emitRest accounts for the bytes that no field has.
func (r *reader) emitRest(why string) {
	if r.consumed < len(r.data) {
		r.emit(&Field{
			Name: "unexplained", Position: r.origin + int64(r.consumed), Bytes: r.data[r.consumed:],
			Decompressed: r.decompressed, Opaque: true, Meaning: []string{why},
		})
	}
}

func oneLine(text string) []string { return []string{text} }

func timeMeaning(ms int64) []string {
	if ms < 0 {
		return oneLine("no timestamp")
	}
	return oneLine(time.UnixMilli(ms).UTC().Format("2006-01-02 15:04:05.000 UTC"))
}

// specialValue explains one value, such as -1, by text, and leaves the others unexplained.
func specialValue(special int64, text string) meaning {
	return func(value int64) []string {
		if value == special {
			return oneLine(text)
		}
		return nil
	}
}

// relativeTo explains a delta by the label and the sum with base.
func relativeTo(base int64, label string) meaning {
	return func(delta int64) []string { return oneLine(fmt.Sprintf("%s %d", label, base+delta)) }
}

func attributesMeaning(magic int8) meaning {
	return func(bits int64) []string {
		choose := func(mask int64, set, unset string) string {
			if bits&mask != 0 {
				return set
			}
			return unset
		}
		lines := oneLine("bits 0-2: codec " + format.Codec(bits&format.AttrCodecMask).String())
		defined := int64(format.AttrCodecMask)
		if magic >= 1 {
			lines = append(lines, "bit 3: "+choose(format.AttrLogAppendTime, "LogAppendTime", "CreateTime"))
			defined |= format.AttrLogAppendTime
		}
		if magic >= 2 {
			lines = append(lines,
				"bit 4: "+choose(format.AttrTransactional, "transactional", "not transactional"),
				"bit 5: "+choose(format.AttrControl, "control batch", "not control"),
				"bit 6: "+choose(format.AttrDeleteHorizon, "has delete horizon", "no delete horizon"))
			defined |= format.AttrTransactional | format.AttrControl | format.AttrDeleteHorizon
		}
		if bits&^defined != 0 {
			lines = append(lines, "unused bits are set")
		}
		return lines
	}
}
