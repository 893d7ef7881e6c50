package schema

import (
	"errors"
	"fmt"
	"slices"

	"kseg/format"
)

// maxValues bounds the memory of one record. A value takes 72 bytes here, and
// as little as one on disk.
const maxValues = 1 << 21

var (
	errNull          = errors.New("a field that may not be null is null")
	errArrayCount    = errors.New("an array counts more elements than there are bytes")
	errTooManyValues = errors.New("it holds over two million values")
)

// interpreter reads one message by its layout.
type interpreter struct {
	format.Cursor
	decoder *Decoder
	version int16
	// flexible says that this version has compact lengths and tagged fields.
	flexible bool
	// root is the message's outermost struct.
	root *Value
}

// allocate returns n zeroed values. Values that it returned before do not move.
func (d *Decoder) allocate(n int) []Value {
	if cap(d.values)-len(d.values) < n {
		d.values = make([]Value, 0, max(n, 2*cap(d.values), 64))
	}
	start := len(d.values)
	d.values = d.values[:start+n]
	d.allocated += n
	clear(d.values[start:])
	return d.values[start : start+n : start+n]
}

// interpret decodes data into out, and returns how many bytes were left over.
func (d *Decoder) interpret(l *layout, version int16, data []byte, out *Value) (int, error) {
	in := interpreter{Cursor: format.NewCursor(data), decoder: d, version: version, flexible: l.flexibleVersions.has(version), root: out}
	in.readStruct(l.fields, out)
	if in.Err() != nil {
		return 0, fmt.Errorf("at byte %d, %w", in.Pos(), in.Err())
	}
	return in.Remaining(), nil
}

func (in *interpreter) readStruct(fields []*field, out *Value) {
	out.Kind, out.Items = Struct, in.allocate(int64(len(fields)))
	for i := range out.Items {
		f := fields[i]
		out.Items[i].field = f
		if f.versions.has(in.version) && !f.taggedVersions.has(in.version) {
			in.readField(f, &out.Items[i])
		}
	}
	if !in.flexible {
		return
	}
	for count := in.Uvarint(); count > 0 && in.Err() == nil; count-- {
		tag := in.Uvarint()
		data := in.Bytes(int64(in.Uvarint()))
		switch i := slices.IndexFunc(fields, func(f *field) bool { return f.tag == tag && f.taggedVersions.has(in.version) }); {
		case in.Err() != nil:
		case i >= 0:
			in.readTagged(data, &out.Items[i])
		default:
			out.Bytes = appendTagged(out.Bytes, tag, data)
		}
	}
}

func (in *interpreter) readTagged(data []byte, out *Value) {
	outer := in.Cursor
	in.Cursor = format.NewCursor(data)
	in.readField(out.field, out)
	err := in.Err()
	in.Cursor = outer
	if err != nil {
		in.Fail(err)
	} else if out.isDefault() {
		*out = Value{field: out.field}
	}
}

func (in *interpreter) allocate(n int64) []Value {
	if n > int64(maxValues-in.decoder.allocated) {
		in.Fail(errTooManyValues)
	}
	if in.Err() != nil {
		return nil
	}
	return in.decoder.allocate(int(n))
}

func (in *interpreter) readField(f *field, out *Value) {
	nullable := f.nullableVersions.has(in.version)
	if !f.array {
		in.readElement(f, nullable, out)
		return
	}
	count, null := in.readLength(4, nullable)
	if count > int64(in.Remaining()) {
		in.Fail(errArrayCount)
	}
	if out.Kind = Null; null {
		return
	}
	out.Kind, out.Items = Array, in.allocate(count)
	for i := range out.Items {
		out.Items[i].field = f
		in.readElement(f, false, &out.Items[i])
	}
}

func (in *interpreter) readLength(fixedSize int, nullable bool) (length int64, null bool) {
	if in.flexible {
		length = int64(min(in.Uvarint(), 1<<40)) - 1
	} else {
		length = in.Int(fixedSize)
	}
	if length < 0 && !nullable {
		in.Fail(errNull)
	}
	return max(length, 0), length < 0
}

// readElement reads a field that is not an array, or one element of an array.
func (in *interpreter) readElement(f *field, nullable bool, out *Value) {
	out.Kind = f.kind
	switch f.kind {
	case UUID:
		out.Bytes = in.Bytes(16)
	case String:
		in.readSized(2, nullable, out)
	case Bytes:
		if in.readSized(4, nullable, out); f.holds != "" && string(in.root.Field(f.whenField).Bytes) == f.whenValue {
			in.decoder.decodeEmbedded(f.holds, out)
		}
	case Struct:
		if nullable && in.readIsNull(f) {
			out.Kind = Null
			return
		}
		in.readStruct(f.fields, out)
	default:
		out.Int = in.Int(f.size)
		if f.unsigned {
			out.Int &= 1<<(8*f.size) - 1
		} else if f.kind == Bool && out.Int != 0 {
			out.Int = 1
		}
	}
}

// readSized reads a string or bytes. fixedSize is the size of the length in a version that is not flexible.
func (in *interpreter) readSized(fixedSize int, nullable bool, out *Value) {
	length, null := in.readLength(fixedSize, nullable)
	if out.Bytes = in.Bytes(length); null {
		out.Kind = Null
	}
}

// readIsNull reads the marker before a nullable struct, and reports whether it says null.
func (in *interpreter) readIsNull(f *field) bool {
	if f.taggedVersions.has(in.version) {
		return in.Uvarint() == 0
	}
	return in.Int(1) < 0
}

// decodeEmbedded replaces bytes by the message inside them. Clients choose these bytes,
// so bytes that do not match the layout stay as they are, as in kafka-dump-log.
func (d *Decoder) decodeEmbedded(layoutName string, out *Value) {
	l, c := builtInTable().byName[layoutName], format.NewCursor(out.Bytes)
	version := int16(c.Int(2))
	if l == nil || c.Err() != nil || !l.versions.has(version) {
		return
	}
	inner := &d.allocate(1)[0]
	if left, err := d.interpret(l, version, out.Bytes[c.Pos():], inner); err == nil {
		out.Kind, out.Int, out.Bytes, out.Items = Struct, int64(version), out.Bytes[len(out.Bytes)-left:], inner.Items
	}
}
