package decode

import (
	"bytes"
	"math"
	"unicode/utf8"

	"kseg/format"
)

// breach is a place where no sound batch starts, and what its bytes claim.
type breach struct {
	pos    int64
	header format.Header
	// claimedEnd is where the length field leads, or 0 if there is no header.
	claimedEnd int64
	// confirmed says that claimedEnd is the log's end or a sound batch, whose
	// first offset is then offsetAfter.
	confirmed   bool
	offsetAfter int64
	// floor is the offset that the log's next batch must lie above.
	floor int64
	// recordAt is how far the walk over the claimed records has come.
	recordAt int64
	// zerosUntil ends the zeros that start at pos.
	zerosUntil int64
	short      bool
	text       bool
}

// readDamage makes a piece of the bytes at the current position, which are not
// a sound batch.
func (s *Scanner) readDamage() {
	search := s.scan.search
	if s.pos < s.scan.tiledUntil && s.readBadBatch() {
		return
	}
	b := s.openBreach()
	// A log that ends a few bytes into a header ends in zeros too.
	if b.zerosUntil == search.src.size && b.zerosUntil-s.pos >= format.LogOverhead {
		s.setRange(Padding, b.zerosUntil, nil)
		return
	}
	next, found := search.resume(b)
	end := next.start
	if !found {
		end = max(s.pos, search.logEnd())
	}
	if s.scan.tiledUntil = s.tile(end, found); s.pos < s.scan.tiledUntil && s.readBadBatch() {
		return
	}

	fault := &Fault{ClaimedSize: max(0, b.claimedEnd-s.pos)}
	kind := s.classify(b, end, found, fault)
	s.setRange(kind, end, fault)
	if kind == OverLimit {
		s.piece.Header, s.piece.Fault = b.header, nil
		return
	}
	s.accountForRange(b, fault, found)
	if s.pos == 0 && !found && kind != Unreadable {
		switch {
		case b.text:
			s.scan.err = ErrText
		case !s.log.Named && fault.Cause != WrongLength && fault.Cause != WrongMagic && !b.credible():
			s.scan.err = ErrNotLog
		}
	}
}

func (s *Scanner) openBreach() *breach {
	search := s.scan.search
	b := &breach{pos: s.pos, floor: min(s.last, s.recent), recordAt: s.pos + format.HeaderSize, offsetAfter: -1}
	head := search.peek(s.pos, sniffSize)
	b.text = LooksLikeText(head)
	h, size, framed := parseHeader(head)
	b.short = len(head) < format.FrameSize || !framed && format.ParseFrame(head).Valid()
	if framed {
		b.header, b.claimedEnd = h, s.pos+size
	}
	if framed && search.holds(s.pos, size) {
		if after, _, sound := search.soundAt(b.claimedEnd); sound {
			b.confirmed, b.offsetAfter = true, after.BaseOffset
		} else {
			b.confirmed = !search.src.reaches(b.claimedEnd+1) || search.zerosAt(b.claimedEnd)
		}
	}
	b.zerosUntil = search.skipZeros(s.pos)
	return b
}

// credible reports whether the bytes begin like a batch that a broker wrote.
func (b *breach) credible() bool {
	return b.claimedEnd > 0 && plausible(&b.header, b.claimedEnd-b.pos)
}

// tile follows the length fields from the current position, and returns how far
// they describe whole batches: up to the next sound batch, or up to the padding
// or torn batch that ends the log.
func (s *Scanner) tile(end int64, beforeBatch bool) int64 {
	search, pos := s.scan.search, s.pos
	if search.forgotten > pos || search.src.touchesBadSector(pos, end) {
		return s.pos
	}
	for pos < end {
		h, size, framed := parseHeader(search.peek(pos, format.HeaderSize))
		if framed && pos+size <= end && size <= s.options.limit() {
			// A batch that fades into padding was never wholly written.
			if !beforeBatch && pos+size < end && pos+size-search.dataEnd > format.FrameSize {
				return pos
			}
			pos += size
			continue
		}
		torn := end-pos < format.HeaderSize || framed && plausible(&h, size) && pos+size > end
		if beforeBatch || !torn && pos < search.dataEnd {
			return s.pos
		}
		break
	}
	return pos
}

// readBadBatch reads one of a row of batches that tile has found.
func (s *Scanner) readBadBatch() bool {
	search := s.scan.search
	h, size, framed := parseHeader(search.peek(s.pos, format.HeaderSize))
	if !framed || size > s.options.limit() || s.magicChanged(h.Magic, s.pos+size) {
		return false
	}
	b := s.bytesOf(size)
	if int64(len(b)) < size {
		return false
	}
	s.setBatch(b)
	p := &s.piece
	p.Fault = &Fault{Cause: WrongCRC, Length: size, ClaimedSize: size, ComputedCRC: format.Checksum(b)}

	// The header is suspect, so its offsets count only where the neighbours allow them.
	next := max(s.log.Next, s.log.ExpectedEnd)
	if base, ok := s.baseOffsetAt(p.End()); ok {
		next = base
	} else if h, _, ok := parseHeader(search.peek(p.End(), format.HeaderSize)); ok {
		next = h.BaseOffset
	}
	first := s.firstUnaccounted()
	fits := plausible(&p.Header, size) && p.Count > 0 && p.BaseOffset >= first && (next <= first || p.LastOffset < next)
	switch {
	case fits:
		p.Fault.FirstOffset, p.Fault.LastOffset = p.BaseOffset, p.LastOffset
	case next > first && (first < 0 || next-first <= math.MaxInt32):
		p.Fault.FirstOffset, p.Fault.LastOffset = first, next-1
	default:
		p.Fault.FirstOffset, p.Fault.LastOffset = first, -1
	}
	s.scan.lostUntil = max(s.scan.lostUntil, p.Fault.LastOffset)
	return true
}

func (s *Scanner) magicChanged(stored int8, end int64) bool {
	for magic := range int8(3) {
		if magic != stored && s.scan.search.crcHoldsAs(magic, s.pos, end) {
			return true
		}
	}
	return false
}

func (s *Scanner) classify(b *breach, end int64, beforeBatch bool, fault *Fault) Kind {
	search := s.scan.search
	if search.src.touchesBadSector(s.pos, end) {
		fault.Err = search.src.readErr
		return Unreadable
	}
	if b.claimedEnd == end && !search.holds(s.pos, end-s.pos) && end-s.pos > s.options.limit() {
		// A stream cannot be held long enough to check it.
		return OverLimit
	}
	if head := search.peek(s.pos, format.FrameSize); search.forgotten <= s.pos && len(head) == format.FrameSize {
		frame := format.ParseFrame(head)
		switch {
		case uint8(frame.Magic) <= 2 && search.crcHoldsAs(frame.Magic, s.pos, end):
			fault.Cause, fault.ClaimedSize = WrongLength, frame.Size
			return Damaged
		case frame.Size == end-s.pos && s.magicChanged(frame.Magic, end):
			fault.Cause = WrongMagic
			return Damaged
		}
	}
	fades := !beforeBatch && end-search.dataEnd > format.FrameSize
	if fades || b.zerosUntil-s.pos >= format.FrameSize || b.claimedEnd > 0 && b.claimedEnd < end && search.zerosAt(b.claimedEnd) {
		fault.Cause = Zeroed
	}
	if !beforeBatch && (b.short || b.credible() && b.claimedEnd > search.dataEnd || fades && search.dataEnd-s.pos < format.HeaderSize) {
		return Torn
	}
	return Damaged
}

// accountForRange works out which offsets the current range has taken with it.
func (s *Scanner) accountForRange(b *breach, fault *Fault, beforeBatch bool) {
	first, next := s.firstUnaccounted(), s.log.Next
	claimFits := b.credible() && b.header.BaseOffset >= first
	if first < 0 && claimFits && !b.header.Wrapper() {
		first = b.header.BaseOffset
	}
	switch {
	case beforeBatch:
		next, _ = s.baseOffsetAt(s.piece.End())
	case next > 0:
	case s.log.ExpectedEnd > first && (!claimFits || s.log.ExpectedEnd > b.header.LastOffset):
		next = s.log.ExpectedEnd
	case claimFits && (s.piece.Kind == Torn || fault.Cause == WrongLength):
		next = b.header.LastOffset + 1
	default:
		next = -1
	}
	fault.FirstOffset, fault.LastOffset = first, -1
	switch {
	case first >= 0 && next-first > math.MaxInt32:
		// The next batch's offset is damaged too.
	case next > max(first, 0):
		fault.LastOffset, s.scan.lostUntil = next-1, next-1
	case next == first && first >= 0:
		fault.FirstOffset, fault.NothingLost = -1, true
	}
}

const sniffSize = 512

// LooksLikeText reports whether a file that begins with head is text. Every one
// of Kafka's binary files has a zero byte near its start.
func LooksLikeText(head []byte) bool {
	head = head[:min(len(head), sniffSize)]
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		return len(head) >= 4 && (head[2] == 0) != (head[3] == 0)
	}
	invalid := 0
	for rest := head; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if r < ' ' && !bytes.ContainsRune([]byte("\t\n\r\f\x1b"), r) {
			return false
		}
		if r == utf8.RuneError {
			invalid++
		}
		rest = rest[size:]
	}
	// A few accents in an older encoding are still text.
	return len(head) > 0 && invalid*8 <= len(head)
}
