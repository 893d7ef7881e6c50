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

// Search finds batches in damaged bytes. It checks the CRC of a batch of any size in constant time.
type Search struct {
	// MaxHeldBytes is the most of a stream that may be held to check one batch.
	MaxHeldBytes int64
	// DataEnd is the position after the last byte seen that is not zero.
	DataEnd int64
	// ReleasedUntil is the position before which a stream's bytes have been released.
	ReleasedUntil int64

	src     *source.Source
	window  source.Window
	scratch [PeekLimit]byte
	// legacyCRC is for v0 and v1.
	legacyCRC, v2CRC rangeCRC
}

// NewSearch searches src. If that is a stream, it holds up to retention bytes to check one batch.
func NewSearch(src *source.Source, retention int64) *Search {
	s := &Search{src: src, MaxHeldBytes: math.MaxInt32 + format.LogOverhead}
	if src.IsStream() {
		s.MaxHeldBytes = retention
	}
	s.window.Reset(src)
	s.legacyCRC = newRangeCRC(src, format.CRCTable(0), crc32.IEEE)
	s.v2CRC = newRangeCRC(src, format.CRCTable(2), crc32.Castagnoli)
	return s
}

// MoveTo drops what is known about the bytes before pos.
func (s *Search) MoveTo(pos int64) {
	s.legacyCRC.moveTo(pos)
	s.v2CRC.moveTo(pos)
}

// Release releases a stream's bytes up to pos, so that long damage does not fill memory.
func (s *Search) Release(pos int64) {
	if s.src.IsStream() && pos > s.ReleasedUntil {
		s.ReleasedUntil = pos
		s.MoveTo(pos)
		s.src.Release(pos)
	}
}

// Peek returns up to n bytes at pos, valid until the next call.
func (s *Search) Peek(pos int64, n int) []byte { return s.window.Peek(pos, s.scratch[:n]) }

// HasBytes reports whether the log has size bytes at pos, and they can be held in memory.
func (s *Search) HasBytes(pos, size int64) bool {
	return size <= s.MaxHeldBytes && s.src.Reaches(pos+size)
}

func (s *Search) isFileEnd(pos int64) bool { return !s.src.Reaches(pos+1) && s.src.Size == pos }

// LogEnd returns the log's size in bytes. To learn it, a stream is read to its end and released.
func (s *Search) LogEnd() int64 {
	for s.src.Reaches(s.src.Available() + 1) {
		s.Release(s.src.Available())
	}
	return s.src.Size
}

// ZerosAt reports whether format.FrameSize zeros start at pos.
func (s *Search) ZerosAt(pos int64) bool {
	return leadingZeros(s.Peek(pos, format.FrameSize)) == format.FrameSize
}

// SkipZeros returns the first position from pos on that does not hold a zero.
func (s *Search) SkipZeros(pos int64) int64 {
	for start := pos; ; {
		b := s.window.At(pos, 1)
		zeros := leadingZeros(b)
		if pos += int64(zeros); zeros < len(b) || len(b) == 0 {
			return pos
		}
		if pos-start > Lookahead {
			s.Release(pos - format.FrameSize)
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

// checksum is the CRC of a range of bytes, with the polynomial of that magic.
func (s *Search) checksum(magic int8, from, end int64) uint32 {
	switch {
	case end-from <= 2*prefixStep:
		return crc32.Checksum(s.window.Peek(from, s.legacyCRC.scratch[:end-from]), format.CRCTable(magic))
	case magic < 2:
		return s.legacyCRC.checksum(from, end)
	}
	return s.v2CRC.checksum(from, end)
}

// ValidAt reports whether a whole batch with a valid CRC starts at pos. It returns the header
// and size whenever there is a header.
func (s *Search) ValidAt(pos int64) (h format.Header, size int64, valid bool) {
	h, size, framed := ParseHeader(s.Peek(pos, format.HeaderSize))
	valid = framed && s.HasBytes(pos, size) && s.checksum(h.Magic, pos+format.CRCStart(h.Magic), pos+size) == h.CRC &&
		!s.src.TouchesBadSector(pos, pos+size)
	return h, size, valid
}

// CRCMatchesAs reports whether the bytes from pos to end have a valid CRC as one batch of the
// given magic, whatever their length and magic fields say.
func (s *Search) CRCMatchesAs(magic int8, pos, end int64) bool {
	if end-pos < format.MinSize(magic) || !s.HasBytes(pos, end-pos) {
		return false
	}
	field := format.NewCursor(s.Peek(pos+format.CRCStart(magic)-4, 4))
	stored := uint32(field.Int(4))
	if magic >= 2 {
		return s.checksum(magic, pos+format.CRCStart(magic), end) == stored
	}
	// In v0 and v1 the CRC covers the magic.
	head, from := crc32.ChecksumIEEE([]byte{byte(magic)}), pos+format.FrameSize
	return s.legacyCRC.joiner.Join(head, s.checksum(magic, from, end), end-from) == stored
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

// Plausible reports whether a broker could have written the header. It is much cheaper than a CRC.
func Plausible(h *format.Header, size int64) bool {
	return h.BaseOffset >= 0 && h.LastOffset >= h.BaseOffset && wellFormed(h) && size <= math.MaxInt32
}

// wellFormed reports whether the attributes and the count are possible. Unlike the offsets and the length, they are
// under the CRC.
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
		for i+8 < limit && !mayHoldMagic(binary.LittleEndian.Uint64(b[i+magicAt:])) {
			i += 8
		}
		if b[i+magicAt] > 2 {
			continue
		}
		if binary.BigEndian.Uint32(b[i+8:]) == 0 {
			// No length is zero, so skip to where one could end.
			i += leadingZeros(b[i+format.LogOverhead:])
		} else if h, size, ok := ParseHeader(b[i:]); ok && Plausible(&h, size) && (h.Magic == 2 || keyAndValueMayFill(b[i:], h.Magic, size)) {
			return i
		}
	}
	return -1
}

// mayHoldMagic reports whether one of eight bytes is below 3.
func mayHoldMagic(word uint64) bool { return (word-0x0303030303030303)&^word&0x8080808080808080 != 0 }

// keyAndValueMayFill reports whether a v0 or v1 message's key and value fill its size, as far as b shows.
// The header alone is not enough: many places inside real batches look like one.
func keyAndValueMayFill(b []byte, magic int8, size int64) bool {
	pos := format.KeyLengthAt(magic)
	for range 2 {
		if pos+4 > min(size, int64(len(b))) {
			return pos+4 <= size
		}
		pos += 4 + max(0, int64(int32(binary.BigEndian.Uint32(b[pos:]))))
	}
	return pos == size
}

// Align finds the start of a batch at or after pos. It reports false unless the batches that
// follow confirm it.
func (s *Search) Align(pos int64) (int64, bool) {
	s.MoveTo(pos)
	r := examineRegion(s, &Log{NextBase: math.MaxInt64, Hints: new(Hints)}, Start{Position: pos, LastEnd: pos, Last: -1})
	if !r.resynced && (len(r.candidates) == 0 || !r.ended || s.DataEnd > r.candidates[len(r.candidates)-1].end) {
		return 0, false
	}
	// The first batch of the run could be inside the value of a v0 or v1 message, so a later one is used.
	last := r.candidates[len(r.candidates)-1]
	for _, c := range r.candidates[max(0, len(r.candidates)-1-last.runIndex):] {
		if c.runIndex > 0 && !c.inValue && c.state == valid {
			return c.start, true
		}
	}
	return 0, false
}
