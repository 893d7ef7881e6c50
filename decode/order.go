package decode

import (
	"cmp"

	"kseg/decode/internal/resync"
	"kseg/decode/internal/source"
	"kseg/format"
)

// No CRC covers a batch's offset. The checks here accept the batches that are clearly in order,
// which is nearly all. Package resync decides on the others.

// lookahead remembers how far ahead the offsets are known to rise. A compacted log has a gap at
// every batch, and with this each of its headers is read ahead only once.
type lookahead struct {
	pos int64
	// lastHeader is the header before pos.
	lastHeader format.Header
	// batchesAtPos is what the scanner's count of batches will be at pos.
	batchesAtPos int64
	cursor       resync.Cursor
	scratch      [format.HeaderSize]byte
}

// clearlyInOrder reports whether the current batch follows the last one directly, or after a gap
// that the next batches confirm, and no other file contradicts it.
func (s *Scanner) clearlyInOrder() bool {
	p := &s.piece
	switch {
	case s.options.Literal:
		return true
	case p.BaseOffset <= s.lastOffset || p.LastOffset >= s.log.nextBase:
		return false
	case s.mode == speculative && s.pos == s.guess.pos:
		// Whether a gap precedes the guessed batch is learnt only later.
		s.guess.validAfterGap = s.followedInOrder()
	case p.BaseOffset == s.lastOffset+1:
	case isHugeGap(s.lastOffset, p.BaseOffset) && (s.Batches > 0 || s.log.Named && s.pos == 0) || !s.followedInOrder():
		return false
	}
	return !s.isContradicted()
}

func isHugeGap(last, next int64) bool { return next-last > resync.HugeGap }

// followedInOrder reads ahead, and reports whether offsets keep rising for the next few batches, or up to an end of
// the log that another file confirms. It does not wait long for a stream.
func (s *Scanner) followedInOrder() bool {
	p, a := &s.piece, &s.ahead
	if a.batchesAtPos <= s.Batches || a.pos < p.End() {
		a.pos, a.lastHeader, a.batchesAtPos = p.End(), p.Header, s.Batches+1
	}
	for a.batchesAtPos-s.Batches <= resync.BatchesAfterGap && a.pos-s.pos < resync.Lookahead {
		if s.src.Stalled(a.pos + format.HeaderSize) {
			return true
		}
		h, size, ok := resync.ParseHeader(s.window.Peek(a.pos, a.scratch[:]))
		if !ok {
			return a.pos == s.src.Size && s.log.isKnownEnd(a.lastHeader.LastOffset+1)
		}
		// A wrapper's header does not give its first offset.
		if h.BaseOffset <= a.lastHeader.LastOffset || h.Wrapper() || resync.OutOfSequence(&a.lastHeader, &h) || size > resync.Lookahead {
			return false
		}
		a.pos, a.lastHeader = a.pos+size, h
		a.batchesAtPos++
	}
	return true
}

func (l *Log) isKnownEnd(offset int64) bool { return offset == l.Next || offset == l.ExpectedEnd }

// isContradicted checks a batch next to a gap against the other files and the batch before it. A
// log without gaps is read without those files.
func (s *Scanner) isContradicted() bool {
	p, next := &s.piece, s.offsetAfter
	if next != p.LastOffset+1 {
		next = s.nextOffset()
	}
	if s.mode == speculative && s.pos == s.guess.pos {
		s.guess.nextOffset = next
		return false
	}
	return s.log.contradicts(&s.ahead.cursor, &s.progress, &p.Header, next)
}

// nextOffset is the base offset of the next batch, or 0 if that is not known.
func (s *Scanner) nextOffset() int64 {
	if end := s.piece.End(); end+format.HeaderSize <= s.src.Available() {
		if h, _, ok := resync.ParseHeader(s.window.Peek(end, s.ahead.scratch[:])); ok {
			return h.BaseOffset
		}
	}
	return cmp.Or(max(s.log.Next, 0), s.log.ExpectedEnd)
}

// contradicts reports whether the batch h, at before.pos, is next to a gap, and its producer's sequence or another
// file gives it other offsets. next is the base offset of the following batch.
func (l *sharedLog) contradicts(cursor *resync.Cursor, before *progress, h *format.Header, next int64) bool {
	// The offsets that a seek has skipped are not a gap.
	gapBefore := h.BaseOffset > before.lastOffset+1 && (before.Batches > 0 || before.pos == 0)
	return (gapBefore || next > h.LastOffset+1) &&
		(before.producer.IsOutOfSequence(h) || l.Evidence != nil && l.hints().Contradicts(cursor, before.pos, h, before.lastOffset, max(next, h.LastOffset+1)))
}

// Align finds the start of a batch at or after pos, without an index. It reports false unless
// the batches that follow confirm it.
func Align(log *Log, pos int64) (int64, bool) {
	if log.Stream != nil {
		return 0, false
	}
	return resync.NewSearch(source.File(log.Data, log.Size), 0).Align(pos)
}
