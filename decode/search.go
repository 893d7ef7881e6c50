package decode

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"

	"kseg/format"
)

const (
	// longRun is how much sound log settles that a run is the log itself.
	longRun = 2 << 20
	// lookaheadBytes and lookaheadRuns bound how far a decision looks ahead.
	lookaheadBytes = 16 << 20
	lookaheadRuns  = 256
)

// run is sound batches that follow each other, in position and in offset.
type run struct {
	start, end  int64
	first, last int64
	batches     int
	// wrapped says that a length just before the run makes it a record's value.
	wrapped bool
	// final says that only padding, if anything, follows, and long that the run
	// was not followed to its end.
	final, long bool
}

// anchors reports whether the run can only be the log itself.
func (r run) anchors() bool { return !r.wrapped && (r.final || r.long) }

// search finds sound batches in damaged bytes. It looks at each byte once, and
// checks a candidate of any claimed size in constant time.
type search struct {
	src          *source
	window       window
	scratch      [sniffSize]byte
	older, newer summer
	unpack       unpacker
	// retention is the most of a stream that may be held to check one batch.
	retention int64

	// runs holds every run that starts between the scanner and searched.
	runs     []run
	searched int64
	// dataEnd follows the last byte seen that is not zero.
	dataEnd int64
	// forgotten is the position before which a stream has been let go.
	forgotten int64
}

func newSearch(src *source, unpackLimit int, limit int64) *search {
	r := &search{src: src, retention: math.MaxInt32 + format.LogOverhead}
	if src.stream != nil {
		r.retention = max(limit, DefaultMaxBatchBytes)
	}
	r.window.reset(src, firstRead)
	r.older = newSummer(src, format.CRCTable(0), crc32.IEEE)
	r.newer = newSummer(src, format.CRCTable(2), crc32.Castagnoli)
	r.unpack = unpacker{ownLimit: unpackLimit, limit: unpackLimit}
	return r
}

// moveTo drops what is known about the bytes before pos.
func (r *search) moveTo(pos int64) {
	for len(r.runs) > 0 && r.runs[0].start < pos {
		r.runs = r.runs[1:]
	}
	r.older.moveTo(pos)
	r.newer.moveTo(pos)
}

// forget lets a stream go up to pos, so that long damage does not fill memory.
func (r *search) forget(pos int64) {
	if r.src.stream != nil && pos > r.forgotten {
		r.forgotten = pos
		r.moveTo(pos)
		r.src.release(pos)
	}
}

// peek returns up to n bytes at pos, valid until the next call.
func (r *search) peek(pos int64, n int) []byte { return r.window.peek(pos, r.scratch[:n]) }

// holds reports whether the log has size bytes at pos.
func (r *search) holds(pos, size int64) bool { return size <= r.retention && r.src.reaches(pos+size) }

// logEnd reads a stream to its end to learn the size.
func (r *search) logEnd() int64 {
	for r.src.stream != nil && r.src.reaches(r.src.stream.end+1) {
		r.forget(r.src.stream.end)
	}
	return r.src.size
}

// zerosAt reports whether a frame's worth of zeros starts at pos.
func (r *search) zerosAt(pos int64) bool {
	b := r.peek(pos, format.FrameSize)
	return len(b) == format.FrameSize && leadingZeros(b) == len(b)
}

// skipZeros returns the first position from pos on that does not hold a zero.
func (r *search) skipZeros(pos int64) int64 {
	for start := pos; ; {
		b := r.window.at(pos, 1)
		zeros := leadingZeros(b)
		if pos += int64(zeros); zeros < len(b) || len(b) == 0 {
			return pos
		}
		if pos-start > lookaheadBytes {
			r.forget(pos - format.FrameSize)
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

// checksum computes the CRC that a batch from pos to end would have.
func (r *search) checksum(magic int8, pos, end int64) uint32 {
	from := pos + format.CRCStart(magic)
	if end-from <= 2*markStride {
		return crc32.Checksum(r.window.peek(from, r.older.scratch[:end-from]), format.CRCTable(magic))
	}
	if magic < 2 {
		return r.older.sum(from, end)
	}
	return r.newer.sum(from, end)
}

// soundAt reports whether a whole batch with a good CRC starts at pos. The header
// and size are set whenever there is a header.
func (r *search) soundAt(pos int64) (h format.Header, size int64, sound bool) {
	h, size, framed := parseHeader(r.peek(pos, format.HeaderSize))
	sound = framed && r.holds(pos, size) && r.checksum(h.Magic, pos, pos+size) == h.CRC &&
		!r.src.touchesBadSector(pos, pos+size)
	return h, size, sound
}

// plausible spares the CRC for headers that no broker writes.
func plausible(h *format.Header, size int64) bool {
	const definedBits = 0x7f
	return h.BaseOffset >= 0 && h.LastOffset >= h.BaseOffset && h.Attributes&^definedBits == 0 && h.Codec().Known() &&
		(h.Magic < 2 || h.Count >= 0 && int64(h.Count) <= h.LastOffset-h.BaseOffset+1) && size <= math.MaxInt32
}

// findHeader returns the index of the first plausible header in b that starts
// before index limit, or -1.
func findHeader(b []byte, limit int) int {
	const magicAt = format.FrameSize - 1
	limit = min(limit, len(b)-magicAt)
	for i := 0; i < limit; i++ {
		if b[i+magicAt] > 2 {
			continue
		}
		if binary.BigEndian.Uint32(b[i+8:]) == 0 {
			// No length is zero, so skip to where one could end.
			i += leadingZeros(b[i+format.LogOverhead:])
		} else if h, size, ok := parseHeader(b[i:]); ok && plausible(&h, size) && (h.Magic == 2 || mayAddUp(b[i:], h.Magic, size)) {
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

// nextSound returns the position of the first sound batch that starts in [from, to).
func (r *search) nextSound(from, to int64) (int64, bool) {
	for pos := from; pos < to; {
		b := r.window.at(pos, 2*format.HeaderSize)
		limit := len(b)
		if limit >= 2*format.HeaderSize {
			limit -= format.HeaderSize
		}
		if limit == 0 {
			break
		}
		limit = int(min(int64(limit), to-pos))
		found := findHeader(b, limit)
		if found >= 0 {
			limit = found + 1
		}
		if data := len(bytes.TrimRight(b[:limit], "\x00")); data > 0 {
			r.dataEnd = max(r.dataEnd, pos+int64(data))
		}
		if pos += int64(limit); found < 0 {
			continue
		}
		if _, _, sound := r.soundAt(pos - 1); sound {
			return pos - 1, true
		}
	}
	return 0, false
}

// follow measures the run that starts with the sound batch at start.
func (r *search) follow(start int64, maxBatches int) run {
	var before [binary.MaxVarintLen32]byte
	if back := min(start, int64(len(before))); back > 0 {
		copy(before[int64(len(before))-back:], r.peek(start-back, int(back)))
	}
	fixedLength := int64(binary.BigEndian.Uint32(before[1:]))

	found := run{start: start, end: start}
	for found.batches < maxBatches && found.end-start < longRun && !found.wrapped {
		r.window.at(found.end, format.HeaderSize)
		h, size, sound := r.soundAt(found.end)
		if found.batches == 0 {
			found.first, found.last = h.BaseOffset, h.BaseOffset
		} else if !sound || h.BaseOffset <= found.last {
			var varint [binary.MaxVarintLen64]byte
			found.final = !r.src.reaches(found.end+1) || r.zerosAt(found.end) && r.paddedFrom(found.end)
			found.wrapped = bytes.HasSuffix(before[:], binary.AppendVarint(varint[:0], found.end-start))
			break
		}
		found.end, found.last = found.end+max(size, 1), max(h.BaseOffset, h.LastOffset)
		found.batches++
		found.wrapped = fixedLength == found.end-start
	}
	found.long = found.end-start >= longRun
	r.dataEnd = max(r.dataEnd, found.end)
	return found
}

// paddedFrom reports whether zeros run from pos to the end, or as far as is worth looking.
func (r *search) paddedFrom(pos int64) bool {
	for stop := pos + longRun; pos < stop; {
		b := r.window.at(pos, 1)
		if len(b) == 0 || leadingZeros(b) < len(b) {
			return len(b) == 0
		}
		pos += int64(len(b))
	}
	return true
}

// extend looks for one more run that starts before to, and reports whether it found one.
func (r *search) extend(to int64) bool {
	start, found := r.nextSound(r.searched, to)
	if !found {
		r.searched = max(r.searched, to)
		return false
	}
	next := r.follow(start, math.MaxInt)
	r.runs, r.searched = append(r.runs, next), next.end
	return true
}

// runsAfter returns the runs that follow own, up to the first that anchors.
func (r *search) runsAfter(own run) []run {
	r.searched = max(r.searched, own.end)
	first := 0
	for first < len(r.runs) && r.runs[first].start < own.end {
		first++
	}
	end := first
	for end-first < lookaheadRuns && (end == first || !r.runs[end-1].anchors()) {
		if end == len(r.runs) && !r.extend(own.end+lookaheadBytes) {
			break
		}
		end++
	}
	return r.runs[first:end]
}

// countRivals counts the batches of later that claim offsets up to own's last,
// until they outnumber own's, and says whether its first two are consecutive.
func (r *search) countRivals(later, own run) (rivals int, consecutive bool) {
	var last int64
	for pos := later.start; pos < later.end && rivals <= own.batches; rivals++ {
		h, size, _ := parseHeader(r.peek(pos, format.HeaderSize))
		if rivals == 1 {
			consecutive = h.BaseOffset == last+1
		}
		if h.BaseOffset > own.last {
			break
		}
		pos, last = pos+size, h.LastOffset
	}
	return rivals, consecutive
}
