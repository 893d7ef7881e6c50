package protobuf

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"kseg/internal/value/emit"
)

// maxInMemory limits the runs and the map entries that are in memory at once.
const maxInMemory = 1 << 20

var (
	errTooManyInMemory = errors.New("it exceeds the limit of 1048576 map entries or fields out of order")
	errMalformed       = errors.New("the bytes are not a Protobuf field")
)

// run is a sequence of adjacent values of one field, with their tags. A serializer writes one run for each
// field, but the format lets fields repeat and come in any order.
type run struct {
	field   *field
	entries []byte
}

// entry is one value on the wire: bits for a number, and data for anything else.
type entry struct {
	wire protowire.Type
	bits uint64
	data []byte
}

// source is a message's bytes: body, then the values in parts, which merge into one message.
type source struct {
	body  []byte
	parts []run
}

// consume reads the value at the start of b. A negative size is protowire's error.
func consume(number protowire.Number, wire protowire.Type, b []byte) (e entry, size int) {
	switch e.wire = wire; wire {
	case protowire.VarintType:
		e.bits, size = protowire.ConsumeVarint(b)
	case protowire.Fixed64Type:
		e.bits, size = protowire.ConsumeFixed64(b)
	case protowire.Fixed32Type:
		bits, n := protowire.ConsumeFixed32(b)
		e.bits, size = uint64(bits), n
	case protowire.BytesType:
		e.data, size = protowire.ConsumeBytes(b)
	default:
		e.data, size = protowire.ConsumeGroup(number, b)
	}
	return e, size
}

// wireError is the error that a negative size from protowire stands for.
func wireError(size int) error {
	if errors.Is(protowire.ParseError(size), io.ErrUnexpectedEOF) {
		return emit.ErrCutOff
	}
	return errMalformed
}

// entries returns the values in runs, which appendRuns has already checked.
func entries(runs []run) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for _, r := range runs {
			for rest := r.entries; len(rest) > 0; {
				number, wire, tagSize := protowire.ConsumeTag(rest)
				e, size := consume(number, wire, rest[tagSize:])
				if rest = rest[tagSize+size:]; !yield(e) {
					return
				}
			}
		}
	}
}

// lastEntry returns the value that counts for a field that does not repeat, or the zero value.
func lastEntry(runs []run) (final entry) {
	for e := range entries(runs) {
		final = e
	}
	return final
}

// firstField splits off the runs of the first field.
func firstField(runs []run) (first, rest []run) {
	n := 1
	for n < len(runs) && runs[n].field == runs[0].field {
		n++
	}
	return runs[:n], runs[n:]
}

// runsOfField returns the runs of one field.
func runsOfField(runs []run, number protowire.Number) []run {
	i := slices.IndexFunc(runs, func(r run) bool { return r.field.number == number })
	if i < 0 {
		return nil
	}
	own, _ := firstField(runs[i:])
	return own
}

// pushRuns returns a message's runs, sorted by field number. They are pushed on the stack d.runs, and popRuns pops them.
func (d *Decoder) pushRuns(m *Message, from source) ([]run, error) {
	base := len(d.runs)
	if err := d.scan(m, from.body); err != nil {
		return nil, err
	}
	for e := range entries(from.parts) {
		if err := d.scan(m, e.data); err != nil {
			return nil, err
		}
	}
	runs := dropReplaced(d.runs[base:])
	d.runs = d.runs[:base+len(runs)]
	byNumber := func(a, b run) int { return cmp.Compare(a.field.number, b.field.number) }
	if !slices.IsSortedFunc(runs, byNumber) {
		slices.SortStableFunc(runs, byNumber)
	}
	for _, f := range m.required {
		if runsOfField(runs, f.number) == nil {
			return nil, fmt.Errorf("the required field %s is missing", f.name)
		}
	}
	return runs, nil
}

func (d *Decoder) popRuns(runs []run) { d.runs = d.runs[:len(d.runs)-len(runs)] }

// scan appends the runs of body to d.runs. Like other parsers, it skips fields that the schema lacks or has
// with another type.
func (d *Decoder) scan(m *Message, body []byte) error {
	var previous *field
	for at, start := 0, 0; at < len(body); {
		number, wire, tagSize := protowire.ConsumeTag(body[at:])
		if tagSize < 0 || number > protowire.MaxValidNumber {
			return wireError(tagSize)
		}
		f := m.field(number)
		size := protowire.ConsumeFieldValue(number, wire, body[at+tagSize:])
		if size < 0 && f != nil {
			return emit.InField(f.name, wireError(size))
		} else if size < 0 {
			return wireError(size)
		}
		end := at + tagSize + size
		switch {
		case f == nil || f.acceptedWireTypes&(1<<wire) == 0:
			f, d.SkippedFields = nil, true
		case f == previous:
			d.runs[len(d.runs)-1].entries = body[start:end]
		case len(d.runs) == maxInMemory:
			return errTooManyInMemory
		default:
			d.runs, start = append(d.runs, run{f, body[at:end]}), at
		}
		previous, at = f, end
	}
	return nil
}

// dropReplaced removes what a later member of the same oneof has cleared.
func dropReplaced(runs []run) []run {
	// One bit for each oneof is a cheap way to see that none is set twice, which is the usual case.
	var seen, twice uint64
	for _, r := range runs {
		if r.field.oneof >= 0 {
			bit := uint64(1) << (r.field.oneof % 64)
			seen, twice = seen|bit, twice|seen&bit
		}
	}
	if twice == 0 {
		return runs
	}
	lastSet := map[int]*field{}
	for i, r := range slices.Backward(runs) {
		if later, known := lastSet[r.field.oneof]; known && later != r.field {
			lastSet[r.field.oneof], runs[i].field = nil, nil
		} else if r.field.oneof >= 0 {
			lastSet[r.field.oneof] = r.field
		}
	}
	return slices.DeleteFunc(runs, func(r run) bool { return r.field == nil })
}
