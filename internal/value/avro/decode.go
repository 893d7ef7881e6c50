package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"kseg/internal/value/emit"
)

var (
	errLongNumber     = errors.New("a number is too long for its type")
	errNegativeLength = errors.New("a length is negative")
)

// Decode writes the value at the start of data, and returns how many bytes follow it.
func (t *Type) Decode(out *emit.Buffer, data []byte) (trailing int, err error) {
	r := transcoder{data, out}
	err = r.writeValue(t, 1)
	return len(r.rest), err
}

// DecodeBytes writes data as a value of a type that IsBytes, with no length before it.
func (t *Type) DecodeBytes(out *emit.Buffer, data []byte) error {
	if t.logical == decimal {
		return writeDecimal(out, data, t.digits)
	}
	return out.Base64(data)
}

// transcoder reads Avro from rest. Each of its write methods reads one value, and writes it to out as JSON.
type transcoder struct {
	rest []byte
	out  *emit.Buffer
}

func (r *transcoder) writeValue(t *Type, depth int) error {
	switch t.kind {
	case kindNull:
		r.out.Raw("null")
		return nil
	case kindInt, kindLong:
		return r.writeInteger(t)
	case kindBoolean:
		return r.writeBoolean()
	case kindFloat, kindDouble:
		return r.writeFloat(t)
	case kindString:
		return r.writeString()
	case kindBytes, kindFixed:
		return r.writeBytes(t)
	case kindEnum:
		i, err := r.readIndex(len(t.symbols), "an enum has no symbol")
		if err == nil {
			r.out.Raw(t.symbols[i])
		}
		return err
	case kindUnion:
		i, err := r.readIndex(len(t.branches), "a union has no branch")
		if err != nil {
			return err
		}
		branch := t.branches[i]
		if t.showsBranchName && branch.kind == kindRecord {
			return r.writeRecord(branch, branch.typeMember, depth)
		}
		return r.writeValue(branch, depth)
	case kindRecord:
		return r.writeRecord(t, "", depth)
	case kindMap:
		return r.writeCollection(t, depth, '{', '}')
	}
	return r.writeCollection(t, depth, '[', ']')
}

func (r *transcoder) readLong() (int64, error) {
	n, size := binary.Varint(r.rest)
	if size == 0 {
		return 0, emit.ErrCutOff
	}
	if size < 0 {
		return 0, errLongNumber
	}
	r.rest = r.rest[size:]
	return n, nil
}

func (r *transcoder) readBytes(size int64) ([]byte, error) {
	if size < 0 {
		return nil, errNegativeLength
	}
	if size > int64(len(r.rest)) {
		return nil, emit.ErrCutOff
	}
	data := r.rest[:size]
	r.rest = r.rest[size:]
	return data, nil
}

// readIndex reads the number of an enum's symbol or a union's branch, which must be below among.
func (r *transcoder) readIndex(among int, message string) (int64, error) {
	i, err := r.readLong()
	if err == nil && (i < 0 || i >= int64(among)) {
		err = fmt.Errorf("%s number %d", message, i)
	}
	return i, err
}

func (r *transcoder) writeInteger(t *Type) error {
	n, err := r.readLong()
	switch {
	case err != nil:
		return err
	case t.kind == kindInt && n != int64(int32(n)):
		return errLongNumber
	case t.logical == noLogicalType:
		r.out.Int(n)
	default:
		t.writeTime(r.out, n)
	}
	return nil
}

func (r *transcoder) writeBoolean() error {
	data, err := r.readBytes(1)
	if err != nil {
		return err
	}
	// Java reads any other byte as false, and Python as true.
	if data[0] > 1 {
		return fmt.Errorf("a boolean is %d", data[0])
	}
	r.out.Bool(data[0] == 1)
	return nil
}

func (r *transcoder) writeFloat(t *Type) error {
	if t.kind == kindFloat {
		data, err := r.readBytes(4)
		if err == nil {
			r.out.Float(float64(math.Float32frombits(binary.LittleEndian.Uint32(data))), 32)
		}
		return err
	}
	data, err := r.readBytes(8)
	if err == nil {
		r.out.Float(math.Float64frombits(binary.LittleEndian.Uint64(data)), 64)
	}
	return err
}

func (r *transcoder) readSized() ([]byte, error) {
	size, err := r.readLong()
	if err != nil {
		return nil, err
	}
	return r.readBytes(size)
}

func (r *transcoder) writeString() error {
	data, err := r.readSized()
	if err != nil {
		return err
	}
	return r.out.String(data)
}

func (r *transcoder) writeBytes(t *Type) (err error) {
	var data []byte
	if t.kind == kindFixed {
		data, err = r.readBytes(int64(t.size))
	} else {
		data, err = r.readSized()
	}
	if err != nil {
		return err
	}
	return t.DecodeBytes(r.out, data)
}

func (r *transcoder) writeRecord(t *Type, firstMember string, depth int) error {
	if err := r.out.Check(depth); err != nil {
		return err
	}
	r.out.Byte('{')
	r.out.Raw(firstMember)
	for i := range t.fields {
		f := &t.fields[i]
		r.out.Raw(f.jsonKey)
		if err := r.writeValue(f.Type, depth+1); err != nil {
			return emit.InField(f.name, err)
		}
		r.out.Byte(',')
	}
	r.out.Close('}')
	return nil
}

// writeCollection writes an array or a map, block by block.
func (r *transcoder) writeCollection(t *Type, depth int, opening, closing byte) error {
	r.out.Byte(opening)
	for {
		items, err := r.readBlockCount()
		if err != nil {
			return err
		}
		if items == 0 {
			r.out.Close(closing)
			return r.out.Check(depth)
		}
		for range items {
			if err := r.writeItem(t, depth); err != nil {
				return err
			}
		}
	}
}

func (r *transcoder) readBlockCount() (int64, error) {
	items, err := r.readLong()
	if err == nil && items < 0 {
		// The block's size in bytes follows, for a reader that wants to skip it.
		items = -items
		_, err = r.readLong()
	}
	// An item may be encoded in no bytes at all, but takes at least two bytes of JSON.
	if err == nil && (items < 0 || items > int64(r.out.Room()/2)) {
		err = fmt.Errorf("with a count of %d, %w", uint64(items), emit.ErrTooBig)
	}
	return items, err
}

func (r *transcoder) writeItem(t *Type, depth int) error {
	if err := r.out.Check(depth); err != nil {
		return err
	}
	if t.kind == kindMap {
		if err := r.writeString(); err != nil {
			return err
		}
		r.out.Byte(':')
	}
	err := r.writeValue(t.element, depth+1)
	r.out.Byte(',')
	return err
}
