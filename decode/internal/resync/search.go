package resync

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"

	"kseg/decode/internal/source"
	"kseg/format"
)

const (
	// Lookahead bounds how far a decision looks, and so how much of a stream it holds.
	Lookahead = 16 << 20
	// PeekLimit is the most that Peek returns.
	PeekLimit = 512
)

// Search looks into damaged bytes. It checks a batch of any claimed size in
// constant time.
type Search struct {
	// Retention is the most of a stream that may be held to check one batch.
	Retention int64
	// DataEnd follows the last byte seen that is not zero.
	DataEnd int64
	// Forgotten is the position before which a stream has been let go.
	Forgotten int64

	src          *source.Source
	window       source.Window
	scratch      [PeekLimit]byte
	older, newer summer
}

// NewSearch holds up to retention bytes if src is a stream.
func NewSearch(src *source.Source, retention int64) *Search {
	r := &Search{src: src, Retention: math.MaxInt32 + format.LogOverhead}
	if src.IsStream() {
		r.Retention = retention
	}
	r.window.Reset(src)
	r.older = newSummer(src, format.CRCTable(0), crc32.IEEE)
	r.newer = newSummer(src, format.CRCTable(2), crc32.Castagnoli)
	return r
}

// MoveTo drops what is known about the bytes before pos.
func (r *Search) MoveTo(pos int64) {
	r.older.moveTo(pos)
	r.newer.moveTo(pos)
}

// Forget lets a stream go up to pos, so that long damage does not fill memory.
func (r *Search) Forget(pos int64) {
	if r.src.IsStream() && pos > r.Forgotten {
		r.Forgotten = pos
		r.MoveTo(pos)
		r.src.Release(pos)
	}
}

// Peek returns up to n bytes at pos, valid until the next call.
func (r *Search) Peek(pos int64, n int) []byte { return r.window.Peek(pos, r.scratch[:n]) }

// Holds reports whether the log has size bytes at pos.
func (r *Search) Holds(pos, size int64) bool { return size <= r.Retention && r.src.Reaches(pos+size) }

func (r *Search) endsAt(pos int64) bool { return !r.src.Reaches(pos+1) && r.src.Size == pos }

// LogEnd reads a stream to its end to learn the size.
func (r *Search) LogEnd() int64 {
	for r.src.Reaches(r.src.Arrived() + 1) {
		r.Forget(r.src.Arrived())
	}
	return r.src.Size
}

// ZerosAt reports whether a frame's worth of zeros starts at pos.
func (r *Search) ZerosAt(pos int64) bool {
	return leadingZeros(r.Peek(pos, format.FrameSize)) == format.FrameSize
}

// SkipZeros returns the first position from pos on that does not hold a zero.
func (r *Search) SkipZeros(pos int64) int64 {
	for start := pos; ; {
		b := r.window.At(pos, 1)
		zeros := leadingZeros(b)
		if pos += int64(zeros); zeros < len(b) || len(b) == 0 {
			return pos
		}
		if pos-start > Lookahead {
			r.Forget(pos - format.FrameSize)
		}
	}
}

var zeroPage [4096]byte

func leadingZeros(b []byte) int {
	n := 0
	for bytes.HasPrefix(b[n:], zeroPage[:]) {
		n += len(zeroPage)
	}
	for n < len(b) && b[n] == 0 {
		n++
	}
	return n
}

// sum is the CRC of a range, by the table of a format.
func (r *Search) sum(magic int8, from, end int64) uint32 {
	switch {
	case end-from <= 2*markStride:
		return crc32.Checksum(r.window.Peek(from, r.older.scratch[:end-from]), format.CRCTable(magic))
	case magic < 2:
		return r.older.sum(from, end)
	}
	return r.newer.sum(from, end)
}

// SoundAt reports whether a whole batch with a good CRC starts at pos. The header
// and size are set whenever there is a header.
func (r *Search) SoundAt(pos int64) (h format.Header, size int64, sound bool) {
	h, size, framed := ParseHeader(r.Peek(pos, format.HeaderSize))
	sound = framed && r.Holds(pos, size) && r.sum(h.Magic, pos+format.CRCStart(h.Magic), pos+size) == h.CRC &&
		!r.src.TouchesBadSector(pos, pos+size)
	return h, size, sound
}

// CRCHoldsAs reports whether the bytes from pos to end have a good CRC when they
// are read as one batch of the given magic, whatever its frame says.
func (r *Search) CRCHoldsAs(magic int8, pos, end int64) bool {
	if end-pos < format.MinSize(magic) || !r.Holds(pos, end-pos) {
		return false
	}
	field := format.NewCursor(r.Peek(pos+format.CRCStart(magic)-4, 4))
	stored := uint32(field.Int(4))
	if magic >= 2 {
		return r.sum(magic, pos+format.CRCStart(magic), end) == stored
	}
	// The older CRC covers the magic itself.
	head, from := crc32.ChecksumIEEE([]byte{byte(magic)}), pos+format.FrameSize
	return r.older.joiner.Join(head, r.sum(magic, from, end), end-from) == stored
}

// ParseHeader reads the header at the start of b, if its frame is valid.
func ParseHeader(b []byte) (h format.Header, size int64, ok bool) {
	if len(b) < format.FrameSize {
		return h, 0, false
	}
	frame := format.ParseFrame(b)
	if !frame.Valid() || int64(len(b)) < format.MinSize(frame.Magic) {
		return h, 0, false
	}
	h.Parse(b)
	return h, frame.Size, true
}

// Plausible spares the CRC for headers that no broker writes.
func Plausible(h *format.Header, size int64) bool {
	return h.BaseOffset >= 0 && h.LastOffset >= h.BaseOffset && wellFormed(h) && size <= math.MaxInt32
}

// wellFormed looks only at the fields that the CRC covers.
func wellFormed(h *format.Header) bool {
	const definedBits = 0x7f
	return h.Attributes&^definedBits == 0 && h.Codec().Known() &&
		(h.Magic < 2 || h.Count >= 0 && int64(h.Count) <= h.LastOffset-h.BaseOffset+1)
}

// FindHeader returns the index of the first plausible header in b that starts
// before index limit, or -1.
func FindHeader(b []byte, limit int) int {
	const magicAt = format.FrameSize - 1
	limit = min(limit, len(b)-magicAt)
	for i := 0; i < limit; i++ {
		if b[i+magicAt] > 2 {
			continue
		}
		if binary.BigEndian.Uint32(b[i+8:]) == 0 {
			// No length is zero, so skip to where one could end.
			i += leadingZeros(b[i+format.LogOverhead:])
		} else if h, size, ok := ParseHeader(b[i:]); ok && Plausible(&h, size) && (h.Magic == 2 || mayAddUp(b[i:], h.Magic, size)) {
			return i
		}
	}
	return -1
}

// mayAddUp reports whether a v0 or v1 message's key and value fill its size, as
// far as b shows. Inside real batches, many places pass for its header alone.
func mayAddUp(b []byte, magic int8, size int64) bool {
	pos := format.KeyLengthAt(magic)
	for range 2 {
		if pos+4 > min(size, int64(len(b))) {
			return pos+4 <= size
		}
		pos += 4 + max(0, int64(int32(binary.BigEndian.Uint32(b[pos:]))))
	}
	return pos == size
}

// Align finds the start of a batch at or after pos. It reports false unless the
// batches that follow leave no doubt.
func (r *Search) Align(pos int64) (int64, bool) {
	r.MoveTo(pos)
	s := newSurvey(r, &Log{Ceiling: math.MaxInt64, Witnesses: new(Witnesses)}, Start{Position: pos, Since: pos, Last: -1})
	if !s.settled && (len(s.candidates) == 0 || !s.ended || r.DataEnd > s.candidates[len(s.candidates)-1].end) {
		return 0, false
	}
	// The run could begin in a v0 or v1 message's value, but not its last batches.
	last := s.candidates[len(s.candidates)-1]
	for _, c := range s.candidates[max(0, len(s.candidates)-1-last.rank):] {
		if c.rank > 0 && !c.enclosed && c.state == sound {
			return c.start, true
		}
	}
	return 0, false
}
