package decode

import (
	"errors"
	"math"

	"kseg/decode/internal/resync"
	"kseg/format"
)

// breach is a place where no sound batch starts, and what its bytes claim.
type breach struct {
	pos    int64
	header format.Header
	// claimedEnd is where the length field leads, or 0 if there is no header.
	claimedEnd int64
	// zerosUntil ends the zeros that start at pos.
	zerosUntil int64
	short      bool
}

// readDamage makes a piece of the bytes at the current position, which are not
// a sound batch.
func (s *Scanner) readDamage() {
	search := s.scan.search
	if s.pos < s.scan.tiledUntil && s.readBadBatch() {
		return
	}
	proven, refusal := s.refuse()
	if proven {
		s.scan.err = refusal
		return
	}
	b := s.openBreach()
	// A log that ends a few bytes into a header ends in zeros too.
	if b.zerosUntil == s.src.Size && b.zerosUntil-s.pos >= format.LogOverhead {
		s.setRange(Padding, b.zerosUntil, nil)
		return
	}
	next, found := s.nextStep(b)
	end, misframed := next.Start, found && next.Start == s.pos
	if misframed {
		end = next.End
	} else if !found {
		end = max(s.pos, search.LogEnd())
	}
	if !misframed {
		if s.scan.tiledUntil = s.tile(end, found); s.pos < s.scan.tiledUntil && s.readBadBatch() {
			return
		}
	}

	fault := &Fault{ClaimedSize: max(0, b.claimedEnd-s.pos)}
	kind := s.classify(b, end, found, fault)
	s.setRange(kind, end, fault)
	if kind == OverLimit {
		s.piece.Header, s.piece.Fault = b.header, nil
		return
	}
	s.accountForRange(b, fault, next)
	if s.pos > 0 || kind == Unreadable {
		return
	}
	// A codec leaves some batches as they are, right behind its header or before its trailer.
	plan := &s.scan.plan
	wrapped := found && (next.Start < format.HeaderSize || plan.Ended && plan.Steps[len(plan.Steps)-1].End < search.DataEnd)
	switch {
	case refusal != nil && !found, wrapped && errors.Is(refusal, ErrNotLog):
		s.scan.err = refusal
	case !found && !s.log.Named && fault.Cause != WrongLength && fault.Cause != WrongMagic && !b.credible():
		s.scan.err = ErrNotLog
	}
}

func (s *Scanner) openBreach() *breach {
	b, head := &breach{pos: s.pos}, s.scan.search.Peek(s.pos, format.HeaderSize)
	h, size, framed := resync.ParseHeader(head)
	b.short = len(head) < format.FrameSize || !framed && format.ParseFrame(head).Valid()
	if framed {
		b.header, b.claimedEnd = h, s.pos+size
	}
	b.zerosUntil = s.scan.search.SkipZeros(s.pos)
	return b
}

// nextStep finds the batch with which the log goes on, and plans as far as that takes.
func (s *Scanner) nextStep(b *breach) (resync.Step, bool) {
	search, plan := s.scan.search, &s.scan.plan
	keepUntil := b.pos + resync.Lookahead
	if b.claimedEnd-b.pos <= search.Retention {
		keepUntil = max(keepUntil, b.claimedEnd+resync.Lookahead)
	}
	for len(plan.From(s.pos)) == 0 {
		if plan.Ended {
			return resync.Step{}, false
		}
		from := max(plan.Until, b.pos+1, b.zerosUntil-format.FrameSize)
		if from > keepUntil {
			search.Forget(from)
		}
		s.makePlan(from, b.zerosUntil-b.pos >= format.FrameSize)
	}
	return plan.Steps[0], true
}

// credible reports whether the bytes begin like a batch that a broker wrote.
func (b *breach) credible() bool {
	return b.claimedEnd > 0 && resync.Plausible(&b.header, b.claimedEnd-b.pos)
}

// tile follows the length fields from the current position, and returns how far
// they describe whole batches: up to the next sound batch, or up to the padding
// or torn batch that ends the log.
func (s *Scanner) tile(end int64, beforeBatch bool) int64 {
	search, pos := s.scan.search, s.pos
	if search.Forgotten > pos || s.src.TouchesBadSector(pos, end) {
		return s.pos
	}
	for pos < end {
		h, size, framed := resync.ParseHeader(search.Peek(pos, format.HeaderSize))
		if framed && pos+size <= end && size <= s.options.limit() {
			// A batch that fades into padding was never wholly written.
			if !beforeBatch && pos+size < end && pos+size-search.DataEnd > format.FrameSize {
				return pos
			}
			pos += size
			continue
		}
		torn := end-pos < format.HeaderSize || framed && resync.Plausible(&h, size) && pos+size > end
		if beforeBatch || !torn && pos < search.DataEnd {
			return s.pos
		}
		break
	}
	return pos
}

// readBadBatch reads one of a row of batches that tile has found.
func (s *Scanner) readBadBatch() bool {
	search := s.scan.search
	h, size, framed := resync.ParseHeader(search.Peek(s.pos, format.HeaderSize))
	if !framed || size > s.options.limit() || s.magicChanged(h.Magic, s.pos+size) {
		return false
	}
	b := s.bytesOf(size)
	if int64(len(b)) < size {
		return false
	}
	s.setBatch(b)
	p := &s.piece
	if p.CRCValid {
		// The plan has no place for it.
		p.Misplaced, p.Fault = true, &Fault{Cause: OutOfOrder, Length: size, FirstOffset: s.firstUnaccounted(), LastOffset: -1}
		return true
	}
	p.Fault = &Fault{Cause: WrongCRC, Length: size, ClaimedSize: size, ComputedCRC: format.Checksum(b)}

	// The header is suspect, so its offsets count only where the neighbours allow them.
	next := max(s.log.Next, s.log.ExpectedEnd)
	if step, found := s.scan.plan.StepAt(p.End()); found {
		next = step.First
	} else if h, _, ok := resync.ParseHeader(search.Peek(p.End(), format.HeaderSize)); ok {
		next = h.BaseOffset
	}
	first := s.firstUnaccounted()
	fits := resync.Plausible(&p.Header, size) && p.Count > 0 && p.BaseOffset >= first && (next <= first || p.LastOffset < next)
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
		if magic != stored && s.scan.search.CRCHoldsAs(magic, s.pos, end) {
			return true
		}
	}
	return false
}

func (s *Scanner) classify(b *breach, end int64, beforeBatch bool, fault *Fault) Kind {
	search := s.scan.search
	if s.src.TouchesBadSector(s.pos, end) {
		fault.Err = s.src.MediaErr
		return Unreadable
	}
	if b.claimedEnd == end && !search.Holds(s.pos, end-s.pos) && end-s.pos > s.options.limit() {
		// A stream cannot be held long enough to check it.
		return OverLimit
	}
	if head := search.Peek(s.pos, format.FrameSize); search.Forgotten <= s.pos && len(head) == format.FrameSize {
		frame := format.ParseFrame(head)
		switch wrongMagic := s.magicChanged(frame.Magic, end); {
		case wrongMagic && frame.Size == end-s.pos:
			fault.Cause = WrongMagic
			return Damaged
		case wrongMagic || uint8(frame.Magic) <= 2 && search.CRCHoldsAs(frame.Magic, s.pos, end):
			fault.Cause, fault.ClaimedSize = WrongLength, frame.Size
			return Damaged
		}
	}
	fades := !beforeBatch && end-search.DataEnd > format.FrameSize
	if fades || b.zerosUntil-s.pos >= format.FrameSize || b.claimedEnd > 0 && b.claimedEnd < end && search.ZerosAt(b.claimedEnd) {
		fault.Cause = Zeroed
	}
	if !beforeBatch && (b.short || b.credible() && b.claimedEnd > search.DataEnd || fades && search.DataEnd-s.pos < format.HeaderSize) {
		return Torn
	}
	return Damaged
}

// accountForRange works out which offsets the current range has taken with it.
func (s *Scanner) accountForRange(b *breach, fault *Fault, step resync.Step) {
	first, next := s.firstUnaccounted(), s.log.Next
	claimFits := b.credible() && b.header.BaseOffset >= first
	if first < 0 && claimFits && !b.header.Wrapper() {
		first = b.header.BaseOffset
	}
	switch {
	case step.End > s.piece.End():
		next = step.First
	case step.End == s.piece.End():
		if next = s.offsetAt(step.End); next <= step.Last {
			next = step.Last + 1
		}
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
