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

// fieldRun is a sequence of adjacent values of one field, with their tags. A serializer writes one run for each
// field, but the format lets fields repeat and come in any order.
type fieldRun struct {
	field   *field
	encoded []byte
}

// wireValue is one value on the wire: bits for a number, and data for anything else.
type wireValue struct {
	wire protowire.Type
	bits uint64
	data []byte
}

// messageBytes is a message's bytes: body, then the values in parts, which merge into one message.
type messageBytes struct {
	body  []byte
	parts []fieldRun
}

// consumeValue reads the value at the start of b. A negative size is protowire's error.
func consumeValue(number protowire.Number, wire protowire.Type, b []byte) (e wireValue, size int) {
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

// valuesIn returns the values in runs, which appendRuns has already checked.
func valuesIn(runs []fieldRun) iter.Seq[wireValue] {
	return func(yield func(wireValue) bool) {
		for _, r := range runs {
			for rest := r.encoded; len(rest) > 0; {
				number, wire, tagSize := protowire.ConsumeTag(rest)
				e, size := consumeValue(number, wire, rest[tagSize:])
				if rest = rest[tagSize+size:]; !yield(e) {
					return
				}
			}
		}
	}
}

// lastValue returns the value that counts for a field that does not repeat, or the zero value.
func lastValue(runs []fieldRun) (final wireValue) {
	for e := range valuesIn(runs) {
		final = e
	}
	return final
}

// cutFirstField splits off the runs of the first field.
func cutFirstField(runs []fieldRun) (first, rest []fieldRun) {
	n := 1
	for n < len(runs) && runs[n].field == runs[0].field {
		n++
	}
	return runs[:n], runs[n:]
}

// runsOfField returns the runs of one field.
func runsOfField(runs []fieldRun, number protowire.Number) []fieldRun {
	i := slices.IndexFunc(runs, func(r fieldRun) bool { return r.field.number == number })
	if i < 0 {
		return nil
	}
	own, _ := cutFirstField(runs[i:])
	return own
}

// pushRuns returns a message's runs, sorted by field number. They are pushed on the stack d.runs, and popRuns pops them.
func (d *Decoder) pushRuns(m *Message, from messageBytes) ([]fieldRun, error) {
	base := len(d.runs)
	if err := d.appendRuns(m, from.body); err != nil {
		return nil, err
	}
	for e := range valuesIn(from.parts) {
		if err := d.appendRuns(m, e.data); err != nil {
			return nil, err
		}
	}
	runs := dropReplaced(d.runs[base:])
	d.runs = d.runs[:base+len(runs)]
	byNumber := func(a, b fieldRun) int { return cmp.Compare(a.field.number, b.field.number) }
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

func (d *Decoder) popRuns(runs []fieldRun) { d.runs = d.runs[:len(d.runs)-len(runs)] }

// appendRuns appends the runs of body to d.runs. Like other parsers, it skips fields that the schema lacks or has
// with another type.
func (d *Decoder) appendRuns(m *Message, body []byte) error {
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
			d.runs[len(d.runs)-1].encoded = body[start:end]
		case len(d.runs) == maxInMemory:
			return errTooManyInMemory
		default:
			d.runs, start = append(d.runs, fieldRun{f, body[at:end]}), at
		}
		previous, at = f, end
	}
	return nil
}

// dropReplaced removes what a later member of the same oneof has cleared.
func dropReplaced(runs []fieldRun) []fieldRun {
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
	return slices.DeleteFunc(runs, func(r fieldRun) bool { return r.field == nil })
}
