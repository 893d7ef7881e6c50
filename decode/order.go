package decode

import (
	"math"

	"kseg/format"
)

// The v2 CRC does not cover the base offset, nor the older CRC the offset. Only
// a batch's neighbours show that it has changed. A batch that directly follows
// the last is believed, one below it is misplaced, and one after a gap is held
// against those that follow, so that a single stray does not make them all look
// wrong.

// lookaheadBatches is how many batches must follow a gap in order.
const lookaheadBatches = 8

// lookahead remembers how far the headers ahead are known to rise, so that a
// compacted log, which has a gap at every batch, costs one hop a batch.
type lookahead struct {
	pos, last int64
	// batches counts those from the current batch up to pos.
	batches int
	scratch [format.HeaderSize]byte
}

// followsDirectly is the usual case of plainlyInOrder, small enough to be inlined.
func (s *Scanner) followsDirectly() bool {
	return s.piece.BaseOffset == s.last+1 && (s.log.Next == 0 || s.piece.LastOffset < s.log.Next)
}

func (s *Scanner) plainlyInOrder() bool {
	p := &s.piece
	switch {
	case s.options.Literal || s.followsDirectly():
		return true
	case p.BaseOffset <= s.last || s.log.Next > 0 && p.LastOffset >= s.log.Next:
		return false
	case s.scan == nil && s.pos == s.guess.pos:
		// Whether a gap precedes the guessed batch is learnt only later.
		s.guess.base, s.guess.survivesGap = p.BaseOffset, s.followedInOrder()
		return true
	}
	return s.followedInOrder()
}

func (s *Scanner) followedInOrder() bool {
	p, a, src := &s.piece, &s.ahead, s.window.src
	if a.batches <= 0 || a.pos < p.End() {
		a.pos, a.last, a.batches = p.End(), p.LastOffset, 1
	}
	for a.batches <= lookaheadBatches && a.pos-s.pos < lookaheadBytes {
		if src.stalled(a.pos + format.HeaderSize) {
			return true
		}
		h, size, ok := parseHeader(s.window.peek(a.pos, a.scratch[:]))
		if !ok {
			return a.pos == src.size && a.batches > 1
		}
		// A wrapper's header does not give its first offset.
		if h.BaseOffset <= a.last || h.Wrapper() || size > lookaheadBytes {
			return false
		}
		a.pos, a.last = a.pos+size, h.LastOffset
		a.batches++
	}
	return true
}

func parseHeader(b []byte) (h format.Header, size int64, ok bool) {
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

// place judges the order of the current batch, whose CRC is good, and moves on.
func (s *Scanner) place() {
	p := &s.piece
	cause := OutOfOrder
	switch {
	case s.plainlyInOrder():
		s.acceptInOrder()
		return
	case s.log.Named && p.BaseOffset < s.log.Base && s.last < s.log.Base:
		cause = BelowName
	case p.BaseOffset <= s.last:
	case p.BaseOffset > s.last+1 && s.strayedUp():
	case s.log.Next > 0 && p.LastOffset >= s.log.Next:
		cause = BeyondNext
	default:
		s.acceptInOrder()
		return
	}
	p.Misplaced = true
	if s.pos >= s.scan.misplacedUntil {
		p.Fault = s.describeMisplaced(cause)
		s.scan.misplacedUntil = s.pos + p.Fault.Length
	}
	s.recent, s.pos, s.ahead = p.LastOffset, p.End(), lookahead{}
	s.scan.damagedUntil = s.pos
}

// strayedUp reports whether the current batch, which follows a gap, has been
// moved up: a later batch needs its offsets, and is more likely to be right.
func (s *Scanner) strayedUp() bool {
	p, search := &s.piece, s.scan.search
	// Where the next batch would start if this one belonged right after the last.
	snugEnd := s.last + 1 + (p.LastOffset - p.BaseOffset + 1)
	if (!search.src.reaches(p.End()+1) || search.zerosAt(p.End())) && s.lastStrayedUp(snugEnd) {
		return true
	}
	if next, ok := s.baseOffsetAt(p.End()); ok && next == snugEnd && next <= p.LastOffset {
		return true
	}
	own := search.follow(s.pos, lookaheadBatches+1)
	if own.batches > lookaheadBatches || own.long {
		return false
	}
	for _, later := range search.runsAfter(own) {
		for skipped := 0; later.first <= s.last && later.batches > 1 && skipped < lookaheadBatches; skipped++ {
			later = search.withoutFirst(later)
		}
		if later.wrapped || later.first <= s.last || later.first > p.LastOffset {
			continue
		}
		// Blame the side that has fewer batches in the conflict. What lies behind
		// damage may be a payload, though, and only a wild jump is less likely than that.
		const wildJump = 1 << 16
		rivals, consecutive := search.countRivals(later, own)
		if later.start == own.end || p.BaseOffset-s.last >= wildJump {
			return rivals > own.batches || rivals == own.batches && (consecutive || later.first >= snugEnd)
		}
		if later.anchors() && !search.inWrapperAt(own.end, later) {
			return rivals > own.batches && consecutive
		}
	}
	return false
}

// lastStrayedUp judges a log's last batch, which has only other files to go by.
func (s *Scanner) lastStrayedUp(snugEnd int64) bool {
	p, log := &s.piece, s.log
	indexed := func(offset int64) bool { return log.LastIndexed != nil && log.LastIndexed(offset) }
	switch {
	case snugEnd == log.Next:
		return true
	case p.LastOffset+1 == log.ExpectedEnd || indexed(p.LastOffset):
		return false
	case s.last >= 0 && p.BaseOffset-s.last > math.MaxInt32 && s.pos > log.From:
		return true
	case s.pos == s.scan.damagedUntil:
		// The other files may be speaking of the batches that were lost.
		return false
	}
	return snugEnd == log.ExpectedEnd && snugEnd > 0 || snugEnd <= p.BaseOffset && indexed(snugEnd-1)
}

// baseOffsetAt gives the first offset of the sound batch at pos, if there is one.
func (s *Scanner) baseOffsetAt(pos int64) (int64, bool) {
	search := s.scan.search
	h, size, ok := search.soundAt(pos)
	if ok && h.Wrapper() && size <= min(ownBatchLimit, s.options.limit()) {
		wrapper := Piece{Extent: Extent{Header: h}, unpacker: &search.unpack}
		if b := search.window.at(pos, int(size)); int64(len(b)) >= size {
			wrapper.Bytes = b[:size]
			_, _ = wrapper.Payload()
		}
		return wrapper.BaseOffset, true
	}
	return h.BaseOffset, ok
}

// describeMisplaced takes in the batches after the current one that are out of
// place for the same reason.
func (s *Scanner) describeMisplaced(cause Cause) *Fault {
	p, search := &s.piece, s.scan.search
	end, last := p.End(), p.LastOffset
	for end-s.pos < lookaheadBytes {
		h, size, ok := search.soundAt(end)
		backward := p.BaseOffset <= s.last && h.BaseOffset <= s.last
		if !ok || !backward && (cause != BeyondNext || h.BaseOffset <= last) {
			break
		}
		end, last = end+size, max(last, h.LastOffset)
	}
	fault := &Fault{Cause: cause, Length: end - s.pos, FirstOffset: max(-1, p.BaseOffset), LastOffset: max(-1, last)}

	// If the neighbours leave a hole, that is where these batches belong.
	next, ok := s.baseOffsetAt(end)
	if !ok && !search.src.reaches(end+1) {
		next = max(s.log.Next, s.log.ExpectedEnd)
	}
	if first := s.firstUnaccounted(); cause != BeyondNext && first >= 0 && next > first {
		fault.FirstOffset, fault.LastOffset = first, next-1
		s.scan.lostUntil = fault.LastOffset
	}
	return fault
}

// firstUnaccounted is the offset after the last that was read or reported, or -1
// if nothing tells.
func (s *Scanner) firstUnaccounted() int64 {
	known := max(s.last, s.scan.lostUntil)
	if known < 0 && !s.log.Named {
		return -1
	}
	return known + 1
}
