package resync

import (
	"encoding/binary"
	"unicode/utf8"

	"kseg/format"
)

// maxValueLead is how far before a batch the start of its record is looked for.
const maxValueLead = 1 << 20

// enclosure is where a record's value ends, going by lengths that have survived.
type enclosure struct {
	// found is the position of the first batch in it.
	found, end int64
	// legacy says that the next batch may follow the value directly.
	legacy bool
}

// findEnclosure looks in the damage before the sound batch at start for a record
// whose value holds it.
func (s *survey) findEnclosure(start int64) {
	if start < s.value.end {
		return
	}
	inner, size, _ := ParseHeader(s.Peek(start, format.HeaderSize))
	from := max(s.soundUntil, start-maxValueLead)
	lead := make([]byte, start-from)
	lead = lead[:s.src.Read(lead, from, len(lead))]
	for i := 0; i < len(lead); i++ {
		if lead[i] == 0 {
			// A key's length is found by its last bytes.
			i += max(0, leadingZeros(lead[i:])-4)
		}
		at := from + int64(i)
		if value, end, ok := recordAt(lead[i:]); ok && at+value >= start+size && s.headersFill(at+value, at+end) {
			s.value = enclosure{found: start, end: at + value}
		} else if end, ok := keyAndValueAt(lead[i:]); ok && at+end >= start+size && s.messageMayEndAt(at+end, inner.Magic) {
			s.value = enclosure{found: start, end: at + end, legacy: true}
		}
		if s.value.end > start {
			s.unsettledUntil = max(s.unsettledUntil, min(s.value.end, s.horizon))
			return
		}
	}
	s.value = s.lengthBefore(lead, start, size)
}

// lengthBefore reads the last bytes of lead as the length of a value that starts at start.
func (s *survey) lengthBefore(lead []byte, start, size int64) enclosure {
	fills := func(length int64) bool {
		end := start + size
		for end < start+min(length, Lookahead) {
			_, next, framed := ParseHeader(s.Peek(end, format.HeaderSize))
			if !framed {
				return false
			}
			end += next
		}
		return end == start+length
	}
	if n := len(lead); n >= 4 {
		if length := int64(binary.BigEndian.Uint32(lead[n-4:])); length <= Lookahead && fills(length) {
			return enclosure{found: start, end: start + length, legacy: true}
		}
	}
	for width := 1; width <= min(len(lead), 4); width++ {
		if length, n := binary.Varint(lead[len(lead)-width:]); n == width && length <= Lookahead && fills(length) && s.headersAt(start+length) {
			return enclosure{found: start, end: start + length}
		}
	}
	return enclosure{}
}

// headersAt reports whether a record's headers could start at pos, and no batch does.
func (s *survey) headersAt(pos int64) bool {
	_, fit := headersSize(s.Peek(pos, PeekLimit))
	h, isBatch := s.headerAs(2, pos)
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

// headersFill reports whether a record's headers lie from pos to end, or would if
// a torn batch went on.
func (s *survey) headersFill(pos, end int64) bool {
	if end-pos > PeekLimit || end-s.start.Position > 2*Lookahead {
		return false
	}
	// A codec leaves some records' first bytes as they are, with lengths that lead anywhere.
	if end > s.alignedClaim && (s.ZerosAt(pos-format.FrameSize/2) || !s.recordMayEndAt(end)) {
		return false
	}
	b := s.Peek(pos, int(end-pos))
	if end-pos == 1 {
		return len(b) == 0 && end <= s.alignedClaim || len(b) == 1 && b[0] == 0
	}
	size, ok := headersSize(b)
	return ok && int64(size) == end-pos
}

func (s *survey) recordMayEndAt(pos int64) bool {
	b := s.Peek(pos, PeekLimit)
	if leadingZeros(b) == len(b) || startsRecord(b) {
		return true
	}
	h, isBatch := s.headerAs(2, pos)
	return isBatch && h.Count > 0
}

func headersSize(b []byte) (int, bool) {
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

// messageMayEndAt wants some other sign of v0 or v1, since a v2 header has fields
// that pass for a null key and a length.
func (s *survey) messageMayEndAt(pos int64, innerMagic int8) bool {
	next, _, isSound := s.SoundAt(pos)
	return pos == s.alignedClaim || isSound && min(next.Magic, innerMagic) < 2 || s.endsAt(pos) && innerMagic < 2
}

// enclose marks the candidates of a run that lie in the value, unless the run shows
// that there is no such value.
func (s *survey) enclose(run []candidate) {
	for i, c := range run {
		across := c.start < s.value.end && s.value.end < c.end || c.end < s.value.end && i == len(run)-1 && s.endsAt(c.end)
		if across || c.start == s.value.end && i > 0 && !s.value.legacy {
			for k := s.firstFrom(s.value.found); k < len(s.candidates); k++ {
				s.candidates[k].enclosed = false
			}
			s.value = enclosure{}
		}
	}
	for i := range run {
		run[i].enclosed = run[i].end <= s.value.end
	}
}

// tail is what follows a batch at which no other candidate starts.
type tail uint8

const (
	// tailEnd is the log's end, and tailPadding zeros for a sector or more.
	tailEnd tail = iota
	tailPadding
	tailFewZeros
	// tailCutOff is less than a header, at the log's end.
	tailCutOff
	// tailRecord is what follows a v2 record's value, and tailScrap is too short to
	// have been a batch, as what ends a codec's frame is.
	tailRecord
	tailScrap
	// tailNoise is binary, as what overwrites a header mostly is, and tailData could be more of a value.
	tailNoise
	tailData
)

// tailAt classifies the bytes from pos to the next candidate, at next. offset is what
// they would give as a batch's offset.
func (s *survey) tailAt(pos, next int64) (kind tail, offset int64) {
	b := s.Peek(pos, int(min(PeekLimit, next-pos)))
	zeros, atEnd := leadingZeros(b), int64(len(b)) < min(PeekLimit, next-pos)
	size, hasHeaders := headersSize(b)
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
		return tailScrap, offset
	case zeros >= 8:
		return tailFewZeros, none
	case zeros >= 2:
		// Every offset begins so.
		return tailCutOff, offset
	case !utf8.Valid(b[:8]):
		return tailNoise, offset
	}
	return tailData, offset
}

// startsRecord reports whether b begins like a v2 record that is not its batch's first.
func startsRecord(b []byte) bool {
	c := format.NewCursor(b)
	length, attributes, _, offsetDelta, keyLength := c.Varint(), c.Int(1), c.Varint(), c.Varint(), c.Varint()
	return c.Err() == nil && length >= 6 && attributes == 0 && offsetDelta > 0 && keyLength >= -1 && keyLength < length
}
