package protobuf

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"kseg/internal/value/emit"
)

// Decoder holds the scratch space of one goroutine. The zero value is ready.
type Decoder struct {
	// SkippedFields says that the last message had fields which its schema lacks, or has with another type.
	SkippedFields bool

	out    *emit.Buffer
	schema *Schema
	// runs and mapEntries are stacks, with a part for each message or map that is being written.
	runs       []fieldRun
	mapEntries []mapEntry
}

type mapEntry struct {
	key  wireValue
	body []byte
}

// Decode writes data as a message of type m.
func (d *Decoder) Decode(out *emit.Buffer, m *Message, data []byte) error {
	d.SkippedFields, d.out, d.schema, d.runs, d.mapEntries = false, out, m.schema, d.runs[:0], d.mapEntries[:0]
	return d.writeMessage(m, messageBytes{body: data}, 1)
}

func (d *Decoder) writeMessage(m *Message, from messageBytes, depth int) error {
	if err := d.out.Check(depth); err != nil {
		return err
	}
	runs, err := d.pushRuns(m, from)
	if err != nil {
		return err
	}
	written, err := d.writeWellKnown(m, runs, depth)
	if !written && err == nil {
		d.out.Byte('{')
		err = d.writeMembers(runs, depth)
	}
	d.popRuns(runs)
	return err
}

// writeMembers writes the fields and the closing brace.
func (d *Decoder) writeMembers(runs []fieldRun, depth int) error {
	for len(runs) > 0 {
		var own []fieldRun
		own, runs = cutFirstField(runs)
		if err := d.writeMember(own[0].field, own, depth); err != nil {
			return emit.InField(own[0].field.name, err)
		}
	}
	d.out.Close('}')
	return nil
}

func (d *Decoder) writeMember(f *field, runs []fieldRun, depth int) (err error) {
	start := len(d.out.JSON)
	d.out.Raw(f.jsonKey)
	var absent bool
	switch {
	case f.isMap:
		err = d.writeMap(f.message, runs, depth+1)
	case f.repeated:
		err = d.writeList(f, runs, depth+1)
		absent = len(d.out.JSON) == start+len(f.jsonKey)+len("[]")
	case f.message != nil:
		err = d.writeMessage(f.message, messageBytes{parts: runs}, depth+1)
	default:
		e := lastValue(runs)
		absent = f.implicitPresence && len(e.data) == 0 && f.asInt64(e.bits) == 0
		err = d.writeScalar(f, e)
	}
	if d.out.Byte(','); absent {
		d.out.JSON = d.out.JSON[:start]
	}
	return err
}

// writeSingularField writes a field that does not repeat, even if it has no runs.
func (d *Decoder) writeSingularField(f *field, runs []fieldRun, depth int) error {
	if f.message != nil {
		return d.writeMessage(f.message, messageBytes{parts: runs}, depth+1)
	}
	return d.writeScalar(f, lastValue(runs))
}

func (d *Decoder) writeList(f *field, runs []fieldRun, depth int) error {
	d.out.Byte('[')
	for e := range valuesIn(runs) {
		var err error
		switch {
		case f.message != nil:
			err = d.writeMessage(f.message, messageBytes{body: e.data}, depth+1)
			d.out.Byte(',')
		case e.wire != f.wire:
			err = d.writePacked(f, e.data, depth)
		default:
			err = d.writeListItem(f, e, depth)
		}
		if err != nil {
			return err
		}
	}
	d.out.Close(']')
	return nil
}

func (d *Decoder) writePacked(f *field, data []byte, depth int) error {
	for len(data) > 0 {
		e, size := consumeValue(f.number, f.wire, data)
		if size < 0 {
			return wireError(size)
		}
		if err := d.writeListItem(f, e, depth); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}

func (d *Decoder) writeListItem(f *field, e wireValue, depth int) error {
	if err := d.writeScalar(f, e); err != nil {
		return err
	}
	d.out.Byte(',')
	return d.out.Check(depth)
}

// writeMap writes a map field, sorted by key. Of equal keys, the last wins.
func (d *Decoder) writeMap(entryType *Message, runs []fieldRun, depth int) error {
	key, base := entryType.field(1), len(d.mapEntries)
	for e := range valuesIn(runs) {
		inner, err := d.pushRuns(entryType, messageBytes{body: e.data})
		if err != nil {
			return err
		}
		if len(d.mapEntries) == maxInMemory {
			return errTooManyInMemory
		}
		d.mapEntries = append(d.mapEntries, mapEntry{lastValue(runsOfField(inner, 1)), e.data})
		d.popRuns(inner)
	}
	pairs := d.mapEntries[base:]
	compare := func(a, b mapEntry) int {
		return cmp.Or(cmp.Compare(key.asInt64(a.key.bits), key.asInt64(b.key.bits)), bytes.Compare(a.key.data, b.key.data))
	}
	slices.SortStableFunc(pairs, compare)
	d.out.Byte('{')
	for i, p := range pairs {
		if i+1 < len(pairs) && compare(p, pairs[i+1]) == 0 {
			continue
		}
		if err := d.writeMapEntry(entryType, p, depth); err != nil {
			return err
		}
	}
	d.out.Close('}')
	d.mapEntries = d.mapEntries[:base]
	return nil
}

func (d *Decoder) writeMapEntry(entryType *Message, p mapEntry, depth int) error {
	start := len(d.out.JSON)
	if err := d.writeScalar(entryType.field(1), p.key); err != nil {
		return err
	}
	if d.out.JSON[start] != '"' {
		d.out.JSON = append(slices.Insert(d.out.JSON, start, '"'), '"')
	}
	d.out.Byte(':')
	inner, err := d.pushRuns(entryType, messageBytes{body: p.body})
	if err == nil {
		err = d.writeSingularField(entryType.field(2), runsOfField(inner, 2), depth)
	}
	if err != nil {
		return err
	}
	d.popRuns(inner)
	d.out.Byte(',')
	return d.out.Check(depth)
}

// asInt64 returns the value that bits stand for. A uint64 or a float keeps its bits.
func (f *field) asInt64(bits uint64) int64 {
	switch f.kind {
	case protoreflect.BoolKind:
		return int64(min(bits, 1))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind:
		return int64(int32(bits))
	case protoreflect.Uint32Kind:
		return int64(uint32(bits))
	case protoreflect.Sint32Kind:
		return protowire.DecodeZigZag(bits & math.MaxUint32)
	case protoreflect.Sint64Kind:
		return protowire.DecodeZigZag(bits)
	}
	return int64(bits)
}

func (d *Decoder) writeScalar(f *field, e wireValue) error {
	switch n := f.asInt64(e.bits); f.kind {
	case protoreflect.StringKind:
		return d.out.String(e.data)
	case protoreflect.BytesKind:
		return d.out.Base64(e.data)
	case protoreflect.BoolKind:
		d.out.Bool(n != 0)
	case protoreflect.FloatKind:
		d.out.Float(float64(math.Float32frombits(uint32(e.bits))), 32)
	case protoreflect.DoubleKind:
		d.out.Float(math.Float64frombits(e.bits), 64)
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		d.out.Byte('"')
		d.out.Int(n)
		d.out.Byte('"')
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		d.out.Byte('"')
		d.out.Uint(e.bits)
		d.out.Byte('"')
	default:
		if f.isNullValue {
			d.out.Raw("null")
		} else if symbol, named := f.symbols[int32(n)]; named {
			d.out.Raw(symbol)
		} else {
			d.out.Int(n)
		}
	}
	return nil
}
