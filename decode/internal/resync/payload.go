package resync

import (
	"encoding/binary"
	"unicode/utf8"

	"kseg/format"
)

// maxValuePrefix is how far before a batch to look for the start of a record that holds it.
const maxValuePrefix = 1 << 20

// outerValue is a record's value that seems to hold batches, by the lengths that are left in
// damaged bytes.
type outerValue struct {
	// firstBatchAt is the position of the first batch in it.
	firstBatchAt, end int64
	// legacy says that the value is a v0 or v1 message's, so the next batch may follow it directly.
	legacy bool
}

// findOuterValue looks in the damage before the valid batch at start for a record whose value
// holds that batch.
func (r *region) findOuterValue(start int64) {
	if start < r.enclosingValue.end {
		return
	}
	innerHeader, size, _ := ParseHeader(r.Peek(start, format.HeaderSize))
	from := max(r.validUntil, start-maxValuePrefix)
	prefix := make([]byte, start-from)
	prefix = prefix[:r.src.Read(prefix, from, len(prefix))]
	for i := 0; i < len(prefix); i++ {
		if prefix[i] == 0 {
			// Skip the zeros, except those that could start a key's length.
			i += max(0, leadingZeros(prefix[i:])-4)
		}
		at := from + int64(i)
		if value, end, ok := recordAt(prefix[i:]); ok && at+value >= start+size && r.recordHeadersFill(at+value, at+end) {
			r.enclosingValue = outerValue{firstBatchAt: start, end: at + value}
		} else if end, ok := keyAndValueAt(prefix[i:]); ok && at+end >= start+size && r.messageMayEndAt(at+end, innerHeader.Magic) {
			r.enclosingValue = outerValue{firstBatchAt: start, end: at + end, legacy: true}
		}
		if r.enclosingValue.end > start {
			r.maybeValueUntil = max(r.maybeValueUntil, min(r.enclosingValue.end, r.examineUntil))
			return
		}
	}
	r.enclosingValue = r.valueByLengthBefore(prefix, start, size)
}

// valueByLengthBefore reads the last bytes of prefix as the length of a value that starts at start.
func (r *region) valueByLengthBefore(prefix []byte, start, size int64) outerValue {
	fills := func(length int64) bool {
		end := start + size
		for end < start+min(length, Lookahead) {
			_, next, framed := ParseHeader(r.Peek(end, format.HeaderSize))
			if !framed {
				return false
			}
			end += next
		}
		return end == start+length
	}
	if n := len(prefix); n >= 4 {
		if length := int64(binary.BigEndian.Uint32(prefix[n-4:])); length <= Lookahead && fills(length) {
			return outerValue{firstBatchAt: start, end: start + length, legacy: true}
		}
	}
	for width := 1; width <= min(len(prefix), 4); width++ {
		if length, n := binary.Varint(prefix[len(prefix)-width:]); n == width && length <= Lookahead && fills(length) && r.recordHeadersMayStartAt(start+length) {
			return outerValue{firstBatchAt: start, end: start + length}
		}
	}
	return outerValue{}
}

// recordHeadersMayStartAt reports whether a record's headers could start at pos, and no batch does.
func (r *region) recordHeadersMayStartAt(pos int64) bool {
	_, fit := recordHeadersSize(r.Peek(pos, PeekLimit))
	h, isBatch := r.headerAs(2, pos)
	return fit && (!isBatch || h.Count <= 0)
}

// recordAt reads b as a v2 record up to its value, which must start within b, and
// returns where the value and the record end.
func recordAt(b []byte) (valueEnd, end int64, ok bool) {
	length, n := binary.Varint(b)
	if n <= 0 || n > 5 || length < format.MinSize(0) || n == len(b) || b[n] != 0 {
		return 0, 0, false
	}
	c := format.NewCursor(b)
	c.Bytes(int64(n) + 1)
	_, offsetDelta, keyLength := c.Varint(), c.Varint(), c.Varint()
	if keyLength != -1 {
		c.Bytes(keyLength)
	}
	valueLength := c.Varint()
	valueEnd, end = int64(c.Pos())+valueLength, int64(n)+length
	return valueEnd, end, c.Err() == nil && offsetDelta >= 0 && valueLength > 0 && valueLength < length && valueEnd < end
}

// recordHeadersFill reports whether a record's headers fill the bytes from pos to end, or would if the
// batch were not cut off.
func (r *region) recordHeadersFill(pos, end int64) bool {
	if end-pos > PeekLimit || end-r.start.Position > 2*Lookahead {
		return false
	}
	// Compression leaves the first bytes of some records unchanged, and their lengths then point
	// anywhere.
	if end > r.trustedEnd && (r.ZerosAt(pos-format.FrameSize/2) || !r.recordMayEndAt(end)) {
		return false
	}
	b := r.Peek(pos, int(end-pos))
	if end-pos == 1 {
		return len(b) == 0 && end <= r.trustedEnd || len(b) == 1 && b[0] == 0
	}
	size, ok := recordHeadersSize(b)
	return ok && int64(size) == end-pos
}

func (r *region) recordMayEndAt(pos int64) bool {
	b := r.Peek(pos, PeekLimit)
	if leadingZeros(b) == len(b) || startsRecord(b) {
		return true
	}
	h, isBatch := r.headerAs(2, pos)
	return isBatch && h.Count > 0
}

func recordHeadersSize(b []byte) (int, bool) {
	count, n := binary.Varint(b)
	if n != 1 || count < 0 {
		return 0, false
	}
	rest := format.Headers(b[n:])
	for range count {
		if _, _, ok := rest.Next(); !ok {
			return 0, false
		}
	}
	return len(b) - len(rest), true
}

// keyAndValueAt reads b as a v0 or v1 message from its key's length on, and returns
// where it ends. An empty key is left out, since any zeros would pass for one.
func keyAndValueAt(b []byte) (end int64, ok bool) {
	if len(b) < 8 {
		return 0, false
	}
	key := int64(int32(binary.BigEndian.Uint32(b)))
	if key == 0 || key < -1 || key+8 > int64(len(b)) {
		return 0, false
	}
	key = max(key, 0)
	value := int64(binary.BigEndian.Uint32(b[4+key:]))
	return 8 + key + value, value <= Lookahead
}

// messageMayEndAt reports whether a v0 or v1 message could end at pos. It needs another sign of
// those formats, since fields of a v2 header can look like a null key and a length.
func (r *region) messageMayEndAt(pos int64, innerMagic int8) bool {
	next, _, isValid := r.ValidAt(pos)
	return pos == r.trustedEnd || isValid && min(next.Magic, innerMagic) < 2 || r.isFileEnd(pos) && innerMagic < 2
}

// markInValue marks the candidates of a run that are inside r.enclosingValue, unless the run shows that
// there is no such value.
func (r *region) markInValue(run []candidate) {
	for i, c := range run {
		across := c.start < r.enclosingValue.end && r.enclosingValue.end < c.end || c.end < r.enclosingValue.end && i == len(run)-1 && r.isFileEnd(c.end)
		if across || c.start == r.enclosingValue.end && i > 0 && !r.enclosingValue.legacy {
			for k := r.firstCandidateFrom(r.enclosingValue.firstBatchAt); k < len(r.candidates); k++ {
				r.candidates[k].inValue = false
			}
			r.enclosingValue = outerValue{}
		}
	}
	for i := range run {
		run[i].inValue = run[i].end <= r.enclosingValue.end
	}
}

// tail classifies the bytes after a batch, where no other candidate starts.
type tail uint8

const (
	// tailEnd is the log's end, and tailPadding zeros up to that or for a sector. tailFewZeros is at least eight, but
	// fewer than padding.
	tailEnd tail = iota
	tailPadding
	tailFewZeros
	// tailCutOff begins like a batch's offset, as a header that is cut off does.
	tailCutOff
	// tailRecord looks like what follows the value of a v2 record. tailTooShort is too short for a
	// batch, like the end of a compressed frame.
	tailRecord
	tailTooShort
	// tailBinary is typical of an overwritten header, and tailText could be more of a value.
	tailBinary
	tailText
)

// tailAt classifies the bytes from pos to the next candidate, at next. offset is those bytes
// read as a batch's offset.
func (r *region) tailAt(pos, next int64) (kind tail, offset int64) {
	b := r.Peek(pos, int(min(PeekLimit, next-pos)))
	zeros, atEnd := leadingZeros(b), int64(len(b)) < min(PeekLimit, next-pos)
	size, hasHeaders := recordHeadersSize(b)
	if offset = none; int64(len(b)) >= format.MinSize(0) || atEnd && len(b) >= 8 {
		offset = int64(binary.BigEndian.Uint64(b))
	}
	switch {
	case len(b) == 0:
		return tailEnd, offset
	case hasHeaders && (size == len(b) || startsRecord(b[size:])):
		return tailRecord, none
	case zeros == PeekLimit || atEnd && zeros == len(b):
		return tailPadding, none
	case int64(len(b)) < format.MinSize(0) && atEnd && zeros >= min(len(b), 2):
		return tailCutOff, offset
	case int64(len(b)) < format.MinSize(0):
		return tailTooShort, offset
	case zeros >= 8:
		return tailFewZeros, none
	case zeros >= 2:
		// Every real offset starts with two zero bytes.
		return tailCutOff, offset
	case !utf8.Valid(b[:8]):
		return tailBinary, offset
	}
	return tailText, offset
}

// startsRecord reports whether b begins like a v2 record that is not its batch's first.
func startsRecord(b []byte) bool {
	c := format.NewCursor(b)
	length, attributes, _, offsetDelta, keyLength := c.Varint(), c.Int(1), c.Varint(), c.Varint(), c.Varint()
	return c.Err() == nil && length >= 6 && attributes == 0 && offsetDelta > 0 && keyLength >= -1 && keyLength < length
}
