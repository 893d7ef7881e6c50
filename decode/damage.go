package decode

import (
	"errors"
	"math"

	"kseg/decode/internal/resync"
	"kseg/format"
)

// damageStart is a position where no valid batch starts, and the header there, if any.
type damageStart struct {
	pos    int64
	header format.Header
	// claimedEnd is the end that the length field gives, or 0 if there is no header.
	claimedEnd int64
	// zerosUntil is the end of the zeros that start at pos.
	zerosUntil int64
	// headerCutOff says that the log ends inside the header.
	headerCutOff bool
}

// readDamage makes a piece of the bytes at the current position, which are not a valid batch.
func (s *Scanner) readDamage() {
	search := s.scan.search
	if s.pos < s.scan.framedUntil && s.readBadBatch() {
		return
	}
	certain, notLog := s.checkIsLog()
	if certain {
		s.scan.err = notLog
		return
	}
	b := s.readDamageStart()
	// Fewer zeros than this could be the start of a header, and so are not padding.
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
		if s.scan.framedUntil = s.followLengths(end, found); s.pos < s.scan.framedUntil && s.readBadBatch() {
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
	s.setLostOffsets(b, fault, next)
	if s.pos > 0 || kind == Unreadable {
		return
	}
	// A compressed file can hold some batches unchanged, just after its header or before its trailer.
	plan := &s.scan.plan
	maybeCompressed := found && (next.Start < format.HeaderSize || plan.Ended && plan.Steps[len(plan.Steps)-1].End < search.DataEnd)
	switch {
	case notLog != nil && !found, maybeCompressed && errors.Is(notLog, ErrNotLog):
		s.scan.err = notLog
	case !found && !s.log.Named && fault.Cause != WrongLength && fault.Cause != WrongMagic && !b.plausible():
		s.scan.err = ErrNotLog
	}
}

func (s *Scanner) readDamageStart() *damageStart {
	b, head := &damageStart{pos: s.pos}, s.scan.search.Peek(s.pos, format.HeaderSize)
	h, size, framed := resync.ParseHeader(head)
	b.headerCutOff = len(head) < format.FrameSize || !framed && format.ParseFrame(head).Valid()
	if framed {
		b.header, b.claimedEnd = h, s.pos+size
	}
	b.zerosUntil = s.scan.search.SkipZeros(s.pos)
	return b
}

// nextStep finds the next batch of the log, and makes as many plans as that needs.
func (s *Scanner) nextStep(b *damageStart) (resync.Step, bool) {
	search, plan := s.scan.search, &s.scan.plan
	keepUntil := b.pos + resync.Lookahead
	if b.claimedEnd-b.pos <= search.MaxHeldBytes {
		keepUntil = max(keepUntil, b.claimedEnd+resync.Lookahead)
	}
	for len(plan.AdvanceTo(s.pos)) == 0 {
		if plan.Ended {
			return resync.Step{}, false
		}
		from := max(plan.Until, b.pos+1, b.zerosUntil-format.FrameSize)
		if from > keepUntil {
			search.Release(from)
		}
		s.makePlan(from, b.zerosUntil-b.pos >= format.FrameSize)
	}
	return plan.Steps[0], true
}

// plausible reports whether the bytes begin like a batch that a broker wrote.
func (b *damageStart) plausible() bool {
	return b.claimedEnd > 0 && resync.Plausible(&b.header, b.claimedEnd-b.pos)
}

// followLengths follows the length fields from the current position, and returns how far they
// describe whole batches: up to the next valid batch, or up to the padding or torn batch that
// ends the log.
func (s *Scanner) followLengths(end int64, beforeBatch bool) int64 {
	search, pos := s.scan.search, s.pos
	if search.ReleasedUntil > pos || s.src.TouchesBadSector(pos, end) {
		return s.pos
	}
	for pos < end {
		h, size, framed := resync.ParseHeader(search.Peek(pos, format.HeaderSize))
		if framed && pos+size <= end && size <= s.options.batchLimit() {
			// A batch whose end is part of the padding was never completely written.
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

// readBadBatch reads one of the batches that followLengths has found.
func (s *Scanner) readBadBatch() bool {
	search := s.scan.search
	h, size, framed := resync.ParseHeader(search.Peek(s.pos, format.HeaderSize))
	if !framed || size > s.options.batchLimit() || s.magicChanged(h.Magic, s.pos+size) {
		return false
	}
	b := s.readBytes(size)
	if int64(len(b)) < size {
		return false
	}
	s.setBatch(b)
	p := &s.piece
	if p.CRCValid {
		// The plan did not accept this batch.
		p.Misplaced, p.Fault = true, &Fault{Cause: OutOfOrder, Length: size, FirstOffset: s.firstUnaccounted(), LastOffset: -1}
		return true
	}
	p.Fault = &Fault{Cause: WrongCRC, Length: size, ClaimedSize: size, ComputedCRC: format.Checksum(b)}

	// The header may be damaged, so its offsets are used only if they fit between the neighbours.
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
	s.scan.lastLostOffset = max(s.scan.lastLostOffset, p.Fault.LastOffset)
	return true
}

// magicChanged reports whether the bytes up to end have a valid CRC under another magic than the stored one.
func (s *Scanner) magicChanged(stored int8, end int64) bool {
	for magic := range int8(3) {
		if magic != stored && s.scan.search.CRCMatchesAs(magic, s.pos, end) {
			return true
		}
	}
	return false
}

// classify returns the kind of the damage up to end, and sets the cause in fault. beforeBatch says that a batch of
// the log follows.
func (s *Scanner) classify(b *damageStart, end int64, beforeBatch bool, fault *Fault) Kind {
	search := s.scan.search
	if s.src.TouchesBadSector(s.pos, end) {
		fault.Err = s.src.MediaErr
		return Unreadable
	}
	if b.claimedEnd == end && !search.HasBytes(s.pos, end-s.pos) && end-s.pos > s.options.batchLimit() {
		// A stream cannot be held long enough to check it.
		return OverLimit
	}
	if head := search.Peek(s.pos, format.FrameSize); search.ReleasedUntil <= s.pos && len(head) == format.FrameSize {
		frame := format.ParseFrame(head)
		switch wrongMagic := s.magicChanged(frame.Magic, end); {
		case wrongMagic && frame.Size == end-s.pos:
			fault.Cause = WrongMagic
			return Damaged
		case wrongMagic || uint8(frame.Magic) <= 2 && search.CRCMatchesAs(frame.Magic, s.pos, end):
			fault.Cause, fault.ClaimedSize = WrongLength, frame.Size
			return Damaged
		}
	}
	endsInZeros := !beforeBatch && end-search.DataEnd > format.FrameSize
	if endsInZeros || b.zerosUntil-s.pos >= format.FrameSize || b.claimedEnd > 0 && b.claimedEnd < end && search.ZerosAt(b.claimedEnd) {
		fault.Cause = Zeroed
	}
	if !beforeBatch && (b.headerCutOff || b.plausible() && b.claimedEnd > search.DataEnd || endsInZeros && search.DataEnd-s.pos < format.HeaderSize) {
		return Torn
	}
	return Damaged
}

// setLostOffsets works out which offsets were lost in the current range, and sets them in fault.
func (s *Scanner) setLostOffsets(b *damageStart, fault *Fault, step resync.Step) {
	first, next := s.firstUnaccounted(), s.log.Next
	claimFits := b.plausible() && b.header.BaseOffset >= first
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
		fault.LastOffset, s.scan.lastLostOffset = next-1, next-1
	case next == first && first >= 0:
		fault.FirstOffset, fault.NothingLost = -1, true
	}
}
